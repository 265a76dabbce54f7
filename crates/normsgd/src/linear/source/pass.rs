//! One pass over rows in memory, block by block, with the same bits on any number of threads.

use super::Memory;
use crate::linear::loss::{Criterion, Totals, Want};
use crate::linear::matrix::Picks;
use crate::{buffer, parallel, simd};

/// Stored values per block: few enough to be still in cache for a second product.
const BLOCK: usize = 1 << 13;

/// The least work, in stored values, that is worth a thread.
const PART: usize = 1 << 15;

/// Scratch space for a block of rows.
#[derive(Clone, Default)]
pub(crate) struct Block {
    /// A score per row and output, which a loss then replaces with its slope or curvature.
    pub scores: Vec<f64>,
    y: Vec<f64>,
    weights: Vec<f64>,
}

impl Block {
    /// Adds the intercepts, if there are any, to the scores.
    pub fn add_intercepts(&mut self, intercepts: &[f64]) {
        match *intercepts {
            [b] => self.scores.iter_mut().for_each(|score| *score += b),
            _ => self
                .scores
                .iter_mut()
                .zip(intercepts.iter().cycle())
                .for_each(|(score, b)| *score += b),
        }
    }

    /// Replaces the scores of the picked rows with what is wanted of the loss.
    pub fn apply(
        &mut self,
        rows: &Memory,
        picks: Picks,
        criterion: Criterion,
        want: Want,
    ) -> Totals {
        let weights = match &rows.weights {
            Some(weights) => picks.of(weights, &mut self.weights),
            None => {
                self.weights.resize(picks.len(), 1.0 / rows.y.len() as f64);
                &self.weights
            }
        };
        criterion.apply(&mut self.scores, picks.of(&rows.y, &mut self.y), weights, want)
    }

    /// The weights of the rows that [`Self::apply`] last saw, and their scores.
    pub fn weighted<'a>(&'a mut self, rows: &'a Memory, picks: Picks) -> (&'a [f64], &'a [f64]) {
        let weights = if let Some(weights) = &rows.weights {
            picks.of(weights, &mut self.weights)
        } else {
            &self.weights
        };
        (weights, &self.scores)
    }
}

/// Adds to each of `sums` its output's entries of `scores`.
pub(crate) fn add_by_output(scores: &[f64], sums: &mut [f64]) {
    match sums {
        [] => {}
        [sum] => *sum += simd::sum(scores),
        _ => scores.chunks_exact(sums.len()).for_each(|row| simd::add_scaled(sums, 1.0, row)),
    }
}

/// The rows that one thread sums, and where they start among all the rows.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub picks: Picks<'a>,
    pub first: usize,
}

impl Memory<'_> {
    /// Rows per block.
    pub(crate) fn block_rows(&self) -> usize {
        (BLOCK * self.x.rows() / self.x.stored().max(1)).clamp(4, 1024).next_multiple_of(4)
    }

    /// Cuts the rows into parts, for sums of `width` numbers at `effort` operations per value.
    pub(super) fn parts(&self, width: usize, effort: usize) -> impl Iterator<Item = Part<'_>> {
        let (picks, work) = (self.picks(), (self.x.stored() + 4 * self.x.rows()) * effort);
        // Each part has sums of its own to clear and add up, which must stay cheap beside its rows.
        let affordable = (work / (32 * width.max(1))).max(if 2 * work >= width { 2 } else { 1 });
        let parts = 1 << (work / PART).min(affordable).clamp(1, 32).ilog2();
        parallel::split(picks.len(), parts)
            .map(move |range| Part { first: range.start, picks: picks.slice(range) })
    }

    /// Adds up `width` numbers over the parts. `visit` gets a part and sums of its own.
    pub(super) fn sum_parts<R: Send>(
        &self,
        width: usize,
        effort: usize,
        visit: impl Fn(Part, &mut [f64]) -> R + Sync,
    ) -> (Vec<f64>, Vec<R>) {
        let parts = parallel::map(self.parts(width, effort), |part| {
            let mut sums = buffer::sums(width);
            let result = visit(part, &mut sums);
            (sums, result)
        });
        let (mut sums, results): (Vec<Vec<f64>>, Vec<R>) = parts.into_iter().unzip();
        let mut total = sums.remove(0);
        const CHUNK: usize = 1 << 16;
        parallel::map(total.chunks_mut(CHUNK).enumerate(), |(index, total)| {
            sums.iter().for_each(|sums| simd::add_scaled(total, 1.0, &sums[index * CHUNK..]));
        });
        (total, results)
    }

    /// Fills the block with the scores at `w`.
    pub(super) fn score(&self, picks: Picks, w: &[f64], outputs: usize, block: &mut Block) {
        let (weights, intercepts) = w.split_at(self.x.columns() * outputs);
        block.scores.resize(picks.len() * outputs, 0.0);
        self.x.multiply(picks, weights, outputs, &mut block.scores);
        block.add_intercepts(intercepts);
    }

    /// Adds the transpose of [`Self::score`]'s map, applied to `slopes`, to `sums`.
    pub(super) fn spread(&self, picks: Picks, slopes: &[f64], outputs: usize, sums: &mut [f64]) {
        let (weights, intercepts) = sums.split_at_mut(self.x.columns() * outputs);
        self.x.accumulate(picks, slopes, outputs, weights);
        add_by_output(slopes, intercepts);
    }
}
