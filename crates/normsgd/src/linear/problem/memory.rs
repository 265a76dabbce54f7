//! The mean loss and its derivatives on rows in memory.

use super::pass::{Block, Memory, add_by_output, add_intercepts, used};
use super::smooth::{Curvature, Fidelity, Shape, Smooth, Sums, TOGETHER, pairs};
use crate::linear::loss::{Convexity, Criterion, Totals, Want};
use crate::linear::matrix::{Design, HeldDesign, Matrix, Moments, Picks, moments_from, on_block};
use crate::linear::scores::ScoreSums;
use crate::simd::{dot, sum};
use crate::{Result, Rng, buffer};
use rand::{RngExt, SeedableRng};
use std::{array::from_fn, sync::Arc};

impl Memory<'_> {
    /// Adds up `width` numbers over blocks of rows, and the totals that `visit` returns.
    fn sum(
        &self,
        width: usize,
        outputs: usize,
        visit: impl Fn(Picks, &mut Block, &mut [f64]) -> Totals + Sync,
    ) -> (Totals, Vec<f64>) {
        let (sums, parts) = self.sum_parts(width, outputs, |part, sums| {
            let mut block = Block::default();
            part.picks
                .chunks(self.block_rows(outputs))
                .map(|picks| visit(picks, &mut block, sums))
                .sum::<Totals>()
        });
        (parts.into_iter().sum(), sums)
    }

    /// The totals with no weights but `intercept`, and each column's moments there, whose slopes
    /// are those of the first output.
    pub fn moments(&self, criterion: Criterion, intercept: &[f64]) -> (Totals, Vec<Moments>) {
        let (totals, sums) = self.sum(4 * self.form.columns, 1, |picks, block, sums| {
            block.scores.clear();
            block.scores.resize(picks.len() * criterion.outputs, 0.0);
            add_intercepts(&mut block.scores, intercept);
            let totals = block.apply(&self.targets, picks, criterion, Want::Slopes);
            if criterion.outputs > 1 {
                (0..picks.len())
                    .for_each(|i| block.scores[i] = block.scores[i * criterion.outputs]);
            }
            let (slopes, _, weights) = block.with_targets(&self.targets, picks);
            self.x.accumulate_moments(picks, weights, &slopes[..picks.len()], sums);
            totals
        });
        (totals, moments_from(sums, self.form.is_sparse))
    }

    /// How well the weights `w` predict these rows. The AUC needs them `ranked`.
    pub fn score(&self, criterion: Criterion, w: &[f64], ranked: bool) -> ScoreSums {
        let (scorer, mut all) = (self.scorer(w, criterion.outputs), ScoreSums::default());
        let (_, parts) = self.sum_parts(0, criterion.outputs, |part, _| {
            let (mut block, mut sums) = (Block::default(), ScoreSums::default());
            for picks in part.picks.chunks(self.block_rows(criterion.outputs)) {
                scorer.score(picks, &mut block);
                block.add_offsets(&self.targets, picks);
                let (scores, y, weights) = block.with_targets(&self.targets, picks);
                sums.add(criterion, scores, y, weights, ranked);
            }
            sums
        });
        parts.into_iter().for_each(|part| all.merge(part, 1.0));
        all
    }

    /// A copy of the rows that have a weight, with only these columns.
    pub fn select(&self, columns: &[u32], narrow: bool) -> Self {
        let targets = match self.live {
            None => self.targets.clone(),
            Some(_) => Arc::new(self.targets.select(self.picks())),
        };
        let x = self.x.gather(self.picks(), columns, narrow);
        Self { form: x.form(), x: HeldDesign::Owned(x), targets, live: None }
    }

    /// The same rows with `shifts[j]` taken from column j.
    pub fn shifted(&self, shifts: &[f64]) -> Self {
        let x = on_block(&*self.x, Picks::range(0, self.form.rows), |x, _| x.shifted(shifts));
        Self {
            form: x.form(),
            x: HeldDesign::Owned(x),
            targets: self.targets.clone(),
            live: self.live.clone(),
        }
    }

    /// The sums of up to [`TOGETHER`] models of one output, from one pass over dense rows.
    fn evaluate_together(&self, x: &Matrix, criterion: Criterion, ws: &[Vec<f64>]) -> Vec<Sums> {
        let columns = self.form.columns;
        let few = used::<TOGETHER>(from_fn(|m| &ws[m.min(ws.len() - 1)][..columns]));
        let (gradients, parts) = self.sum_parts(TOGETHER * columns, TOGETHER, |part, sums| {
            let (mut blocks, mut totals) =
                (<[Block; TOGETHER]>::default(), [(Totals::default(), 0.0); TOGETHER]);
            for picks in part.picks.chunks(self.block_rows(1)) {
                blocks.iter_mut().for_each(|block| block.scores.resize(picks.len(), 0.0));
                x.multiply_few(picks, &few, blocks.each_mut().map(|block| &mut block.scores[..]));
                for ((block, w), (totals, slope)) in blocks.iter_mut().zip(ws).zip(&mut totals) {
                    add_intercepts(&mut block.scores, &w[columns..]);
                    totals.add(block.apply(&self.targets, picks, criterion, Want::Slopes));
                    *slope += sum(&block.scores);
                }
                x.accumulate_each(picks, blocks.each_ref().map(|block| &block.scores[..]), sums);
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

    /// The Hessian at `w` times `v`, for when there is no place to keep the rows' curvatures.
    pub fn product(&self, criterion: Criterion, w: &[f64], damping: f64, v: &[f64]) -> Vec<f64> {
        let ([at, along], outputs) =
            ([w, v].map(|w| self.scorer(w, criterion.outputs)), criterion.outputs);
        let visit = |picks: Picks, block: &mut Block, product: &mut [f64]| {
            at.score(picks, block);
            let totals = block.apply(&self.targets, picks, criterion, Want::Curvatures { damping });
            let curvatures = std::mem::take(&mut block.scores);
            along.score(picks, block);
            bend(&mut block.scores, &curvatures, criterion);
            self.spread(picks, &block.scores, outputs, product);
            totals
        };
        self.sum(w.len(), outputs, visit).1
    }

    /// The curvature of each picked row at `w`, which `visit` also sees block by block.
    fn curvatures(
        &self,
        picks: Picks,
        criterion: Criterion,
        w: &[f64],
        damping: f64,
        mut visit: impl FnMut(Picks, &mut [f64]),
    ) -> Vec<f64> {
        let (mut block, mut all) =
            (Block::default(), buffer::zeros(picks.len() * criterion.outputs));
        let (scorer, size) =
            (self.scorer(w, criterion.outputs), self.block_rows(criterion.outputs));
        for (picks, out) in picks.chunks(size).zip(all.chunks_mut(size * criterion.outputs)) {
            match criterion.loss.facts().convexity {
                Convexity::Quadratic => block.scores.resize(out.len(), 0.0),
                _ => scorer.score(picks, &mut block),
            }
            block.apply(&self.targets, picks, criterion, Want::Curvatures { damping });
            out.copy_from_slice(&block.scores);
            visit(picks, &mut block.scores);
        }
        all
    }
}

/// Entry (k, l) of a softmax row's Hessian, diag(c) − ccᵀ/Σc.
fn softmax_entry(c: &[f64], total: f64, k: usize, l: usize) -> f64 {
    // Summed apart from c[k], the others keep their digits when they are tiny.
    c[k] / total * if k == l { sum(&c[..k]) + sum(&c[k + 1..]) } else { -c[l] }
}

/// Multiplies each row's scores by its Hessian.
fn bend(scores: &mut [f64], curvatures: &[f64], criterion @ Criterion { outputs, .. }: Criterion) {
    if !criterion.is_softmax() {
        return scores.iter_mut().zip(curvatures).for_each(|(score, h)| *score *= h);
    }
    for (scores, c) in scores.chunks_exact_mut(outputs).zip(curvatures.chunks_exact(outputs)) {
        let mean = dot(c, scores) / sum(c);
        scores.iter_mut().zip(c).for_each(|(score, c)| *score = c * (*score - mean));
    }
}

impl Smooth for Memory<'_> {
    fn shape(&self) -> Shape {
        let (rows, columns) = (self.picks().len(), self.form.columns);
        let stored = (self.form.stored as u128 * rows as u128 / self.form.rows as u128) as usize;
        Shape { rows, columns, stored, single: self.form.is_single, ..Shape::default() }
    }

    fn evaluate(&self, criterion: Criterion, w: &[f64]) -> Result<Sums> {
        let scorer = self.scorer(w, criterion.outputs);
        let (totals, gradient) = self.sum(w.len(), criterion.outputs, |picks, block, gradient| {
            scorer.score(picks, block);
            let totals = block.apply(&self.targets, picks, criterion, Want::Slopes);
            self.spread(picks, &block.scores, criterion.outputs, gradient);
            totals
        });
        Ok(Sums { totals, gradient })
    }

    fn evaluate_each(&self, criterion: Criterion, ws: &[Vec<f64>]) -> Result<Vec<Sums>> {
        match self.dense() {
            Some(x) => Ok(self.evaluate_together(x, criterion, ws)),
            None => ws.iter().map(|w| self.evaluate(criterion, w)).collect(),
        }
    }

    fn curvature(&self, criterion: Criterion, w: &[f64], damping: f64) -> Result<Curvature<'_>> {
        let (outputs, len) = (criterion.outputs, w.len());
        let (mut diagonal, parts) = self.sum_parts(2 * len, outputs, |part, sums| {
            let (diagonal, coupling) = sums.split_at_mut(len);
            self.curvatures(part.picks, criterion, w, damping, |picks, h| {
                if criterion.is_softmax() {
                    for c in h.chunks_exact_mut(outputs) {
                        let total: f64 = c.iter().sum();
                        c.iter_mut().for_each(|c| *c *= 1.0 - *c / total);
                    }
                }
                self.spread(picks, h, outputs, coupling);
                let (weights, intercepts) = diagonal.split_at_mut(self.form.columns * outputs);
                self.x.accumulate_squares(picks, h, outputs, weights);
                add_by_output(h, intercepts);
            })
        });
        let (coupling, curvatures) = (diagonal.split_off(len), parts.concat());
        let product = move |v: &[f64]| {
            let scorer = self.scorer(v, outputs);
            let (product, _) = self.sum_parts(len, outputs, |part, product| {
                let (mut block, size) = (Block::default(), self.block_rows(outputs));
                let curvatures = curvatures[part.first * outputs..].chunks(size * outputs);
                for (picks, curvatures) in part.picks.chunks(size).zip(curvatures) {
                    scorer.score(picks, &mut block);
                    bend(&mut block.scores, curvatures, criterion);
                    self.spread(picks, &block.scores, outputs, product);
                }
            });
            Ok(product)
        };
        Ok(Curvature { diagonal, coupling, product: Box::new(product) })
    }

    fn gram(
        &self,
        criterion: Criterion,
        w: &[f64],
        columns: &[u32],
        damping: f64,
        Fidelity { stride, precise }: Fidelity,
    ) -> Result<Vec<f64>> {
        let (outputs, side) = (criterion.outputs, columns.len() + 1);
        let pairs: Vec<(usize, usize)> = pairs(outputs).collect();
        let effort = pairs.len().div_ceil(stride) * if self.form.is_sparse { 2 } else { 1 };
        let (blocks, _) = self.sum_parts(pairs.len() * side * side, effort, |part, blocks| {
            let mut rng = Rng::seed_from_u64(part.first as u64);
            let draw = |run: Picks| run.at(rng.random_range(0..run.len())) as u32;
            let sample: Option<Vec<u32>> =
                (stride > 1).then(|| part.picks.chunks(stride).map(draw).collect());
            let picks = sample.as_deref().map_or(part.picks, Picks::list);
            let mut curvatures = self.curvatures(picks, criterion, w, damping, |_, _| ());
            curvatures.iter_mut().for_each(|h| *h *= part.picks.len() as f64 / picks.len() as f64);
            let copy;
            let (x, picks, columns) = match self.x.as_matrix() {
                Some(x) => (x, picks, columns),
                None => {
                    copy = (
                        self.x.gather(picks, columns, false),
                        Vec::from_iter(0..columns.len() as u32),
                    );
                    (&copy.0, Picks::range(0, picks.len()), &copy.1[..])
                }
            };
            if outputs == 1 {
                return x.add_gram(picks, columns, &curvatures, (precise, true), blocks);
            }
            let totals: Vec<f64> = curvatures.chunks_exact(outputs).map(sum).collect();
            for (&(k, l), block) in pairs.iter().zip(blocks.chunks_exact_mut(side * side)) {
                let rows = curvatures.chunks_exact(outputs).zip(&totals);
                let h: Vec<f64> = match criterion.is_softmax() {
                    true => rows.map(|(c, &total)| softmax_entry(c, total, k, l)).collect(),
                    false if k == l => rows.map(|(c, _)| c[k]).collect(),
                    false => continue,
                };
                // Blocks thinned apart from each other would not make a definite whole.
                x.add_gram(picks, columns, &h, (precise, false), block);
            }
        });

        Ok(blocks)
    }

    fn restrict<'s>(&self, columns: &[u32], narrow: bool) -> Result<Arc<dyn Smooth + 's>>
    where
        Self: 's,
    {
        Ok(Arc::new(self.select(columns, narrow)))
    }
}
