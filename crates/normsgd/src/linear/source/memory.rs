//! Rows in memory.

use super::pass::{Block, add_by_output, add_intercepts};
use super::{Curvature, Fidelity, Shape, Source, Sums};
use crate::linear::descent::{Descended, Task};
use crate::linear::loss::{Criterion, Totals, Want};
use crate::linear::matrix::{Moments, Picks};
use crate::linear::{Matrix, Values};
use crate::linear::{Settings, problem::Problem, watch::Watch};
use crate::simd::{dot, sum};
use crate::{Result, Rng, buffer};
use rand::{RngExt, SeedableRng};
use std::sync::Arc;

pub(crate) struct Memory<'a> {
    pub x: Matrix<'a>,
    pub y: Arc<Vec<f64>>,
    /// They sum to 1. None if they are all equal.
    pub weights: Option<Arc<Vec<f64>>>,
    /// The rows with a weight above 0, unless that is all of them.
    pub live: Option<Vec<u32>>,
}

impl<'a> Memory<'a> {
    pub fn new(x: Matrix<'a>, y: Vec<f64>, weights: Option<Vec<f64>>) -> Self {
        let partial = weights.as_ref().filter(|weights| weights.contains(&0.0));
        let live = partial
            .map(|weights| (0..x.rows() as u32).filter(|&i| weights[i as usize] > 0.0).collect());
        Self { x, y: Arc::new(y), weights: weights.map(Arc::new), live }
    }

    pub fn picks(&self) -> Picks<'_> {
        self.live.as_deref().map_or(Picks::range(0, self.x.rows()), Picks::list)
    }

    /// Multiplies every weight, for rows that stand for more or less than their number.
    pub fn scale_weights(&mut self, factor: f64) {
        if (factor - 1.0).abs() > 1e-9 {
            let weight = |i: usize| {
                factor
                    * self.weights.as_ref().map_or(1.0 / self.y.len() as f64, |weights| weights[i])
            };
            self.weights = Some(Arc::new((0..self.y.len()).map(weight).collect()));
        }
    }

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

    /// The Hessian at `w` times `v`, for when there is no place to keep the rows' curvatures.
    pub fn product(&self, criterion: Criterion, w: &[f64], caution: f64, v: &[f64]) -> Vec<f64> {
        let ([at, along], outputs) =
            ([w, v].map(|w| self.scorer(w, criterion.outputs)), criterion.outputs);
        let visit = |picks: Picks, block: &mut Block, product: &mut [f64]| {
            at.score(picks, block);
            let totals = block.apply(self, picks, criterion, Want::Curvatures { caution });
            let curvatures = std::mem::take(&mut block.scores);
            along.score(picks, block);
            bend(&mut block.scores, &curvatures, outputs);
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
        caution: f64,
        mut visit: impl FnMut(Picks, &mut [f64]),
    ) -> Vec<f64> {
        let (mut block, mut all) =
            (Block::default(), buffer::zeros(picks.len() * criterion.outputs));
        let (scorer, size) =
            (self.scorer(w, criterion.outputs), self.block_rows(criterion.outputs));
        for (picks, out) in picks.chunks(size).zip(all.chunks_mut(size * criterion.outputs)) {
            scorer.score(picks, &mut block);
            block.apply(self, picks, criterion, Want::Curvatures { caution });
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
fn bend(scores: &mut [f64], curvatures: &[f64], outputs: usize) {
    if outputs == 1 {
        return scores.iter_mut().zip(curvatures).for_each(|(score, h)| *score *= h);
    }
    for (scores, c) in scores.chunks_exact_mut(outputs).zip(curvatures.chunks_exact(outputs)) {
        let mean = dot(c, scores) / sum(c);
        scores.iter_mut().zip(c).for_each(|(score, c)| *score = c * (*score - mean));
    }
}

impl Source for Memory<'_> {
    fn shape(&self) -> Shape {
        let (rows, columns) = (self.picks().len(), self.x.columns());
        let stored = (self.x.stored() as u128 * rows as u128 / self.x.rows() as u128) as usize;
        Shape {
            rows,
            columns,
            stored,
            single: matches!(self.x.values(), Values::F32(_)),
            ..Shape::default()
        }
    }

    fn survey(&self, criterion: Criterion, intercept: &[f64]) -> Result<(Totals, Vec<Moments>)> {
        let (totals, sums) = self.sum(4 * self.x.columns(), 1, |picks, block, sums| {
            block.scores.clear();
            block.scores.resize(picks.len() * criterion.outputs, 0.0);
            add_intercepts(&mut block.scores, intercept);
            let totals = block.apply(self, picks, criterion, Want::Slopes);
            if criterion.outputs > 1 {
                (0..picks.len())
                    .for_each(|i| block.scores[i] = block.scores[i * criterion.outputs]);
            }
            let (weights, slopes) = block.weighted(self, picks);
            self.x.add_moments(picks, weights, slopes, sums);
            totals
        });
        Ok((totals, self.x.moments_from(sums)))
    }

    fn evaluate(&self, criterion: Criterion, w: &[f64]) -> Result<Sums> {
        let scorer = self.scorer(w, criterion.outputs);
        let (totals, gradient) = self.sum(w.len(), criterion.outputs, |picks, block, gradient| {
            scorer.score(picks, block);
            let totals = block.apply(self, picks, criterion, Want::Slopes);
            self.spread(picks, &block.scores, criterion.outputs, gradient);
            totals
        });
        Ok(Sums { totals, gradient })
    }

    fn evaluate_each(&self, criterion: Criterion, ws: &[Vec<f64>]) -> Result<Vec<Sums>> {
        if self.x.pattern().is_some() {
            return ws.iter().map(|w| self.evaluate(criterion, w)).collect();
        }
        Ok(self.evaluate_together(criterion, ws))
    }

    fn loss(&self, criterion: Criterion, w: &[f64]) -> Result<f64> {
        let scorer = self.scorer(w, criterion.outputs);
        let visit = |picks: Picks, block: &mut Block, _: &mut [f64]| {
            scorer.score(picks, block);
            block.apply(self, picks, criterion, Want::Slopes)
        };
        Ok(self.sum(0, criterion.outputs, visit).0.loss)
    }

    fn curvature(&self, criterion: Criterion, w: &[f64], caution: f64) -> Result<Curvature<'_>> {
        let (outputs, len) = (criterion.outputs, w.len());
        let (mut diagonal, parts) = self.sum_parts(2 * len, outputs, |part, sums| {
            let (diagonal, coupling) = sums.split_at_mut(len);
            self.curvatures(part.picks, criterion, w, caution, |picks, h| {
                if outputs > 1 {
                    for c in h.chunks_exact_mut(outputs) {
                        let total: f64 = c.iter().sum();
                        c.iter_mut().for_each(|c| *c *= 1.0 - *c / total);
                    }
                }
                self.spread(picks, h, outputs, coupling);
                let (weights, intercepts) = diagonal.split_at_mut(self.x.columns() * outputs);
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
                    bend(&mut block.scores, curvatures, outputs);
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
        caution: f64,
        Fidelity { stride, precise }: Fidelity,
    ) -> Result<Vec<f64>> {
        let (outputs, side) = (criterion.outputs, columns.len() + 1);
        let pairs: Vec<(usize, usize)> = super::pairs(outputs).collect();
        let effort = pairs.len().div_ceil(stride) * if self.x.pattern().is_none() { 1 } else { 2 };
        let (blocks, _) = self.sum_parts(pairs.len() * side * side, effort, |part, blocks| {
            let mut rng = Rng::seed_from_u64(part.first as u64);
            let draw = |run: Picks| run.at(rng.random_range(0..run.len())) as u32;
            let sample: Option<Vec<u32>> =
                (stride > 1).then(|| part.picks.chunks(stride).map(draw).collect());
            let picks = sample.as_deref().map_or(part.picks, Picks::list);
            let mut curvatures = self.curvatures(picks, criterion, w, caution, |_, _| ());
            curvatures.iter_mut().for_each(|h| *h *= part.picks.len() as f64 / picks.len() as f64);
            if outputs == 1 {
                return self.x.add_gram(picks, columns, &curvatures, (precise, true), blocks);
            }
            let totals: Vec<f64> = curvatures.chunks_exact(outputs).map(sum).collect();
            for (&(k, l), block) in pairs.iter().zip(blocks.chunks_exact_mut(side * side)) {
                let h: Vec<f64> = curvatures
                    .chunks_exact(outputs)
                    .zip(&totals)
                    .map(|(c, &total)| softmax_entry(c, total, k, l))
                    .collect();
                // Blocks thinned apart from each other would not make a definite whole.
                self.x.add_gram(picks, columns, &h, (precise, false), block);
            }
        });

        Ok(blocks)
    }

    fn descend(
        &self,
        problem: &Problem,
        alpha: f64,
        start: &[f64],
        settings: &Settings,
        watch: &mut Watch,
    ) -> Result<Descended> {
        let task = Task {
            rows: self,
            problem,
            alpha,
            start,
            settings,
            earlier: None,
            epoch_rows: Some(self.picks().len()),
            left_out: 0.0,
        };
        Ok(match task.run(watch)? {
            (Some(run), status) => run.descended(problem, status),
            (None, status) => Descended::unmoved(problem, start, status),
        })
    }

    fn restrict(&self, columns: &[u32], narrow: bool) -> Result<Arc<dyn Source>> {
        let picked = |values: &Arc<Vec<f64>>| match &self.live {
            None => values.clone(),
            Some(rows) => Arc::new(rows.iter().map(|&i| values[i as usize]).collect()),
        };
        let x = self.x.select(self.picks(), columns, narrow);
        Ok(Arc::new(Memory {
            x,
            y: picked(&self.y),
            weights: self.weights.as_ref().map(picked),
            live: None,
        }))
    }

    fn shift(&self, shifts: &[f64]) -> Result<Arc<dyn Source>> {
        let (y, weights, live) = (self.y.clone(), self.weights.clone(), self.live.clone());
        Ok(Arc::new(Memory { x: self.x.shifted(shifts), y, weights, live }))
    }
}
