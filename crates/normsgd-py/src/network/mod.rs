//! A step of `normsgd.torch` on the CPU, in one pass over the tensors, or two for slices.
//!
//! `python/normsgd/torch/_block.py` takes the same step in torch operations, on any device.

mod entries;
mod moves;
mod pieces;
mod step;
mod tensor;

use crate::convert::Result;
use normsgd::parallel;
use pieces::{Expanded, Piece, cut};
use pyo3::prelude::*;
use step::{Penalty, Rule, Step};
use tensor::Tensor;

/// The fewest entries that repay the start of a thread.
const ENTRIES_PER_THREAD: usize = 1 << 19;

/// Steps the tensors. Returns each one's nonzeros and whether its members changed, unless it has
/// slices.
#[pyfunction]
pub fn network_step(
    py: Python,
    mut tensors: Vec<Tensor>,
    rule: Rule,
    penalty: Penalty,
    threads: usize,
) -> Result<Vec<(usize, bool)>> {
    for count in tensors.iter_mut().filter_map(|tensor| tensor.moments.2.as_mut()) {
        count.as_array_mut().mapv_inplace(|count| count + 1.0);
    }
    let (step, expanded) = (Step { rule, penalty }, expand(&tensors)?);
    let parts =
        map_pieces(py, &mut tensors, &expanded, threads, |piece| (piece.tensor, step.run(piece)))?;

    let mut totals = vec![(0, false); tensors.len()];
    for slices in tensors.iter_mut().filter_map(|tensor| tensor.slices.as_mut()) {
        slices.squares.as_array_mut().fill(0.0);
    }
    for (index, found) in parts {
        totals[index] = (totals[index].0 + found.live, totals[index].1 | found.changed);
        if let (Some(slices), Some(expanded)) = (&mut tensors[index].slices, &expanded[index]) {
            let totals = slices.squares.as_slice_mut().map_err(PyErr::from)?;
            for (total, squares) in totals.iter_mut().zip(found.squares.chunks(expanded.repeats)) {
                *total += squares.iter().sum::<f32>();
            }
        }
    }
    Ok(totals)
}

/// Completes a step of slices, whose factors are now those of the new z.
#[pyfunction]
pub fn network_shrink(py: Python, mut tensors: Vec<Tensor>, threads: usize) -> Result<()> {
    // The last tensors of the step are still in the cache.
    tensors.reverse();
    let expanded = expand(&tensors)?;
    map_pieces(py, &mut tensors, &expanded, threads, step::shrink).map(drop)
}

fn expand(tensors: &[Tensor]) -> PyResult<Vec<Option<Expanded>>> {
    tensors.iter().map(|tensor| tensor.slices.as_ref().map(Expanded::new).transpose()).collect()
}

fn map_pieces<R: Send>(
    py: Python,
    tensors: &mut [Tensor],
    expanded: &[Option<Expanded>],
    threads: usize,
    work: impl Fn(Piece) -> R + Send + Sync,
) -> Result<Vec<R>> {
    let mut pieces = Vec::new();
    for (index, (tensor, expanded)) in tensors.iter_mut().zip(expanded).enumerate() {
        cut(index, tensor, expanded.as_ref(), &mut pieces)?;
    }
    let entries: usize = pieces.iter().map(|piece| piece.entries.z.len()).sum();
    let threads = threads.min(entries / ENTRIES_PER_THREAD).clamp(1, parallel::MAX_THREADS);
    let job = || parallel::map(pieces, work);
    Ok(py.detach(|| parallel::with_threads_if(threads > 1, Some(threads), job))?)
}
