//! Threads that never change a result.
//!
//! Work is cut into parts whose number depends on the data alone, and the parts' results are
//! combined in order. Each job builds its own pool, because a global one is lost in a forked child.

use crate::{Error, Result};
use rayon::prelude::*;
use std::ops::Range;

/// The most threads that a job may ask for.
pub const MAX_THREADS: usize = 1024;

/// Refuses a number of threads that [`with_threads`] would refuse.
pub fn check_threads(threads: Option<usize>) -> Result<()> {
    let allowed = threads.is_none_or(|threads| (1..=MAX_THREADS).contains(&threads));
    crate::error::ensure!(allowed, "threads must be between 1 and {MAX_THREADS}");
    Ok(())
}

/// Runs `job` on `threads` threads, or on one per core.
pub fn with_threads<R: Send>(threads: Option<usize>, job: impl FnOnce() -> R + Send) -> Result<R> {
    check_threads(threads)?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build();
    Ok(pool.map_err(|error| Error::External(error.into()))?.install(job))
}

/// [`with_threads`] if they are `worthwhile`. Starting them takes longer than a small job.
pub fn with_threads_if<R: Send>(
    worthwhile: bool,
    threads: Option<usize>,
    job: impl FnOnce() -> R + Send,
) -> Result<R> {
    if worthwhile { with_threads(threads, job) } else { check_threads(threads).map(|()| job()) }
}

/// Maps `items` in order: in parallel inside [`with_threads`], and on this thread outside it.
pub fn map<I: Send, R: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    let items: Vec<I> = items.into_iter().collect();
    if items.len() > 1 && rayon::current_thread_index().is_some() {
        items.into_par_iter().with_max_len(1).map(&work).collect()
    } else {
        items.into_iter().map(work).collect()
    }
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
