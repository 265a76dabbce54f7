//! Rows in memory, and a pass over them block by block, with the same bits on any number of threads.

use crate::linear::data::Targets;
use crate::linear::loss::{Criterion, Totals, Want};
use crate::linear::matrix::{Design, Form, HeldDesign, Matrix, Picks};
use crate::{buffer, parallel, simd};
use std::sync::Arc;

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
    /// The scores, with the targets and the weights of the picked rows.
    pub fn with_targets<'a>(
        &'a mut self,
        targets: &'a Targets,
        picks: Picks,
    ) -> (&'a mut [f64], &'a [f64], &'a [f64]) {
        let weights = match &targets.weights {
            Some(weights) => picks.of(weights, 1, &mut self.weights),
            None => {
                self.weights.resize(picks.len(), 1.0 / targets.rows() as f64);
                &self.weights
            }
        };
        (&mut self.scores, picks.of(&targets.y, targets.width, &mut self.y), weights)
    }

    pub fn add_offsets(&mut self, targets: &Targets, picks: Picks) {
        if let Some(offsets) = &targets.offsets {
            add_offsets(&mut self.scores, picks.of(offsets, 1, &mut self.y));
        }
    }

    /// Replaces the scores of the picked rows with what is wanted of the loss, at their offsets.
    pub fn apply(
        &mut self,
        targets: &Targets,
        picks: Picks,
        criterion: Criterion,
        want: Want,
    ) -> Totals {
        self.add_offsets(targets, picks);
        let (scores, y, weights) = self.with_targets(targets, picks);
        criterion.apply(scores, y, weights, want)
    }
}

/// Adds its offset to each row of scores.
pub(crate) fn add_offsets(scores: &mut [f64], offsets: &[f64]) {
    match scores.len() / offsets.len().max(1) {
        0 | 1 => simd::add_scaled(scores, 1.0, offsets),
        outputs => {
            for (row, offset) in scores.chunks_exact_mut(outputs).zip(offsets) {
                row.iter_mut().for_each(|score| *score += offset);
            }
        }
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

/// Columns, each with its weight in N models.
type Used<const N: usize> = Vec<(usize, [f64; N])>;

/// The columns that any of the models uses.
pub(super) fn used<const N: usize>(models: [&[f64]; N]) -> Used<N> {
    let used = (0..models[0].len()).filter(|&j| models.iter().any(|w| w[j] != 0.0));
    used.map(|j| (j, models.map(|w| w[j]))).collect()
}

/// Weights, ready to score blocks of rows.
pub(super) struct Scorer<'a> {
    x: &'a dyn Design,
    weights: &'a [f64],
    intercepts: &'a [f64],
    outputs: usize,
    /// Dense rows, and the nonzero weights with their columns, if only those need be read.
    few: Option<(&'a Matrix<'a>, Used<1>)>,
}

impl Scorer<'_> {
    pub fn score(&self, picks: Picks, block: &mut Block) {
        block.scores.resize(picks.len() * self.outputs, 0.0);
        match &self.few {
            Some((x, few)) => x.multiply_few(picks, few, [&mut block.scores]),
            None => self.x.multiply(picks, self.weights, self.outputs, &mut block.scores),
        }
        add_intercepts(&mut block.scores, self.intercepts);
    }
}

pub(crate) struct Memory<'a> {
    pub x: HeldDesign<'a>,
    pub form: Form,
    /// Their weights, if they have any, sum to 1.
    pub targets: Arc<Targets<'a>>,
    /// The rows with a weight above 0, unless that is all of them.
    pub live: Option<Vec<u32>>,
}

impl<'a> Memory<'a> {
    /// Some row must have a weight above 0.
    pub fn new(x: HeldDesign<'a>, mut targets: Targets<'a>) -> Self {
        let total = targets.total_weight();
        targets.weights.iter_mut().flat_map(|all| all.to_mut()).for_each(|weight| *weight /= total);
        let partial = targets.weights.as_ref().filter(|weights| weights.contains(&0.0));
        let live = partial.map(|weights| {
            (0..x.form().rows as u32).filter(|&i| weights[i as usize] > 0.0).collect()
        });
        Self { form: x.form(), x, targets: Arc::new(targets), live }
    }

    pub fn picks(&self) -> Picks<'_> {
        self.live.as_deref().map_or(Picks::range(0, self.form.rows), Picks::list)
    }

    /// Multiplies every weight, for rows that stand for more or less than their number.
    pub fn scale_weights(&mut self, factor: f64) {
        if (factor - 1.0).abs() > 1e-9 {
            let (rows, targets) = (self.form.rows, Arc::make_mut(&mut self.targets));
            let weights =
                targets.weights.get_or_insert_with(|| vec![1.0 / rows as f64; rows].into());
            weights.to_mut().iter_mut().for_each(|weight| *weight *= factor);
        }
    }

    /// The rows, if they are a dense matrix, from which single values can be picked.
    pub fn dense(&self) -> Option<&Matrix<'_>> {
        self.x.as_matrix().filter(|x| x.pattern().is_none())
    }

    /// Rows per block.
    pub(crate) fn block_rows(&self, outputs: usize) -> usize {
        // A product of matrices needs more rows to be quick.
        let least = if outputs > 1 { 16 } else { 4 };
        (BLOCK * self.form.rows / self.form.stored.max(1)).clamp(least, 1024).next_multiple_of(4)
    }

    /// Cuts the rows into parts, for sums of `width` numbers at `effort` operations per value.
    pub(super) fn parts(&self, width: usize, effort: usize) -> impl Iterator<Item = Part<'_>> {
        let (picks, work) = (self.picks(), (self.form.stored + 4 * self.form.rows) * effort);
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

    pub(super) fn scorer<'w>(&'w self, w: &'w [f64], outputs: usize) -> Scorer<'w> {
        let (weights, intercepts) = w.split_at(self.form.columns * outputs);
        let few = self.dense().filter(|_| outputs == 1).map(|x| (x, used([weights])));
        let few = few.filter(|(_, few)| FEW * (few.len() + 4) < weights.len());
        Scorer { x: &*self.x, weights, intercepts, outputs, few }
    }

    /// Adds the transpose of [`Scorer::score`]'s map, applied to `slopes`, to `sums`.
    pub(super) fn spread(&self, picks: Picks, slopes: &[f64], outputs: usize, sums: &mut [f64]) {
        let (weights, intercepts) = sums.split_at_mut(self.form.columns * outputs);
        self.x.accumulate(picks, slopes, outputs, weights);
        add_by_output(slopes, intercepts);
    }
}
