//! Threads that never change a result.
//!
//! Work is cut into parts whose number depends on the data alone, and the parts' results are
//! combined in order. Each job builds its own pool, because a global one is lost in a forked child.

use rayon::prelude::*;
use std::io;
use std::ops::Range;
use std::sync::Mutex;

/// Runs `job` in a new pool of `threads` threads, or of one per core.
pub fn in_pool<R: Send>(threads: Option<usize>, job: impl FnOnce() -> R + Send) -> io::Result<R> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build();
    Ok(pool.map_err(io::Error::other)?.install(job))
}

/// Maps `items` in order: in parallel inside [`in_pool`], and on this thread outside it.
pub fn map<I: Send, R: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    let items: Vec<I> = items.into_iter().collect();
    if items.len() < 2 || rayon::current_thread_index().is_none() {
        return items.into_iter().map(work).collect();
    }
    let slots = Vec::from_iter(items.into_iter().map(|item| Mutex::new((Some(item), None))));
    for_each_index(slots.len(), &|index| {
        let (item, result) = &mut *slots[index].lock().expect("each slot is locked once");
        *result = item.take().map(&work);
    });
    slots.into_iter().map(|slot| slot.into_inner().ok()?.1).collect::<Option<_>>().expect("all ran")
}

// Not generic, so that rayon's machinery is compiled once and not for each caller of `map`.
fn for_each_index(len: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..len).into_par_iter().with_max_len(1).for_each(work);
}

/// Cuts `0..len` into `parts` ranges of nearly equal length.
pub fn split(len: usize, parts: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..parts).map(move |part| len * part / parts..len * (part + 1) / parts)
}

/// Cuts `values` into consecutive pieces of the given lengths.
pub fn pieces<T>(
    mut values: &mut [T],
    lengths: impl IntoIterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.into_iter().map(move |len| values.split_off_mut(..len).expect("the lengths fit"))
}
