//! One pass over rows in memory, block by block, with the same bits on any number of threads.

use super::{Memory, Sums, TOGETHER};
use crate::linear::loss::{Criterion, Totals, Want};
use crate::linear::matrix::{Matrix, Picks};
use crate::{buffer, parallel, simd};
use std::array::from_fn;

/// Stored values per block: few enough to be still in cache for a second product.
const BLOCK: usize = 1 << 13;

/// The least work, in stored values, that is worth a thread.
const PART: usize = 1 << 15;

/// Picking values out of a dense row is quicker than reading it, for up to one in this many.
const FEW: usize = 8;

/// Scratch space for a block of rows.
#[derive(Clone, Default)]
pub(crate) struct Block {
    /// A score per row and output, which a loss then replaces with its slope or curvature.
    pub scores: Vec<f64>,
    y: Vec<f64>,
    weights: Vec<f64>,
}

impl Block {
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

/// Adds the intercepts, if there are any, to each row of scores.
#[inline(always)]
pub(crate) fn add_intercepts(scores: &mut [f64], intercepts: &[f64]) {
    match *intercepts {
        [] => {}
        [b] => scores.iter_mut().for_each(|score| *score += b),
        _ => scores
            .chunks_exact_mut(intercepts.len())
            .for_each(|row| simd::add_scaled(row, 1.0, intercepts)),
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

/// The columns that any of the models uses, with their weights.
fn used<const N: usize>(models: [&[f64]; N]) -> Vec<(usize, [f64; N])> {
    let used = (0..models[0].len()).filter(|&j| models.iter().any(|w| w[j] != 0.0));
    used.map(|j| (j, models.map(|w| w[j]))).collect()
}

/// Weights, ready to score blocks of rows.
pub(super) struct Scorer<'a> {
    x: &'a Matrix<'a>,
    weights: &'a [f64],
    intercepts: &'a [f64],
    outputs: usize,
    /// The nonzero weights with their columns, if only those need be read.
    few: Option<Vec<(usize, [f64; 1])>>,
}

impl Scorer<'_> {
    pub fn score(&self, picks: Picks, block: &mut Block) {
        block.scores.resize(picks.len() * self.outputs, 0.0);
        match &self.few {
            Some(few) => self.x.multiply_few(picks, few, [&mut block.scores]),
            None => self.x.multiply(picks, self.weights, self.outputs, &mut block.scores),
        }
        add_intercepts(&mut block.scores, self.intercepts);
    }
}

impl Memory<'_> {
    /// Rows per block.
    pub(crate) fn block_rows(&self, outputs: usize) -> usize {
        // A product of matrices needs more rows to be quick.
        let least = if outputs > 1 { 16 } else { 4 };
        (BLOCK * self.x.rows() / self.x.stored().max(1)).clamp(least, 1024).next_multiple_of(4)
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

    pub(super) fn scorer<'a>(&'a self, w: &'a [f64], outputs: usize) -> Scorer<'a> {
        let (weights, intercepts) = w.split_at(self.x.columns() * outputs);
        let may_pick = outputs == 1 && self.x.pattern().is_none();
        let few =
            may_pick.then(|| used([weights])).filter(|few| FEW * (few.len() + 4) < weights.len());
        Scorer { x: &self.x, weights, intercepts, outputs, few }
    }

    /// The sums of up to [`TOGETHER`] models of one output, from one pass over dense rows.
    pub(super) fn evaluate_together(&self, criterion: Criterion, ws: &[Vec<f64>]) -> Vec<Sums> {
        let columns = self.x.columns();
        let few = used::<TOGETHER>(from_fn(|m| &ws[m.min(ws.len() - 1)][..columns]));
        let (gradients, parts) = self.sum_parts(TOGETHER * columns, TOGETHER, |part, sums| {
            let (mut blocks, mut totals) =
                (<[Block; TOGETHER]>::default(), [(Totals::default(), 0.0); TOGETHER]);
            for picks in part.picks.chunks(self.block_rows(1)) {
                blocks.iter_mut().for_each(|block| block.scores.resize(picks.len(), 0.0));
                self.x.multiply_few(
                    picks,
                    &few,
                    blocks.each_mut().map(|block| &mut block.scores[..]),
                );
                for ((block, w), (totals, slope)) in blocks.iter_mut().zip(ws).zip(&mut totals) {
                    add_intercepts(&mut block.scores, &w[columns..]);
                    totals.add(block.apply(self, picks, criterion, Want::Slopes));
                    *slope += simd::sum(&block.scores);
                }
                self.x.accumulate_each(
                    picks,
                    blocks.each_ref().map(|block| &block.scores[..]),
                    sums,
                );
            }
            totals
        });
        let sums = |(m, (w, gradient)): (usize, (&Vec<f64>, &[f64]))| {
            let slope = parts.iter().map(|part| part[m].1).sum();
            let gradient = gradient.iter().copied().chain([slope]).take(w.len()).collect();
            Sums { totals: parts.iter().map(|part| part[m].0).sum(), gradient }
        };
        ws.iter().zip(gradients.chunks(columns)).enumerate().map(sums).collect()
    }

    /// Adds the transpose of [`Scorer::score`]'s map, applied to `slopes`, to `sums`.
    pub(super) fn spread(&self, picks: Picks, slopes: &[f64], outputs: usize, sums: &mut [f64]) {
        let (weights, intercepts) = sums.split_at_mut(self.x.columns() * outputs);
        self.x.accumulate(picks, slopes, outputs, weights);
        add_by_output(slopes, intercepts);
    }
}
