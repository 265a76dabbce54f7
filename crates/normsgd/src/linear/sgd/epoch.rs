//! Stochastic steps on rows in memory.

use super::state::{State, Tally};
use crate::driver::Iterate;
use crate::linear::loss::Want;
use crate::linear::matrix::Picks;
use crate::linear::problem::Problem;
use crate::linear::problem::{Block, Memory, add_by_output, add_intercepts};
use crate::method::Rule;
use crate::simd::{add_scaled, vectorized};
use crate::{Measures, Result, Rng, Structure, buffer, parallel};

/// One thread's share of a batch.
struct Share {
    gradient: Vec<f32>,
    scores: Vec<f32>,
    block: Block,
}

pub(super) struct Stepper<'a> {
    rows: &'a Memory<'a>,
    problem: &'a Problem<'a>,
    alpha: f64,
    state: &'a mut State,
    pub tally: &'a mut Tally,
    shares: Vec<Share>,
}

impl<'a> Stepper<'a> {
    pub fn new(
        rows: &'a Memory,
        problem: &'a Problem,
        alpha: f64,
        batch: usize,
        state: &'a mut State,
        tally: &'a mut Tally,
    ) -> Self {
        // A share is worth a thread if its rows outweigh waking one and adding up its gradient.
        let per_value = if rows.form.is_sparse { 8 } else { 1 };
        let work = rows.form.stored / rows.form.rows * batch * problem.outputs() * per_value;
        let shares = 1 << (work / (8192 * per_value + 3 * state.x.len())).clamp(1, 4).ilog2();
        let share = |_| Share {
            gradient: buffer::sums(state.x.len()),
            scores: Vec::new(),
            block: Block::default(),
        };
        Self { shares: (0..shares).map(share).collect(), rows, problem, alpha, state, tally }
    }
}

impl Iterate for Stepper<'_> {
    fn step(&mut self, batch: &[u32], _: &mut Rng, rule: impl Rule) -> Result<()> {
        let (loss, sums) = self.gradient(batch);
        self.tally.loss += loss;
        self.state.step(
            rule,
            &mut self.shares[0].gradient,
            &sums,
            &self.problem.penalty,
            self.alpha,
            self.tally,
        );
        Ok(())
    }

    fn structure(&self) -> Structure {
        Structure::support(&self.state.x)
    }

    fn support(&self) -> Vec<u8> {
        let byte = |x: &[f32]| x.iter().rfold(0, |byte, &x| byte << 1 | u8::from(x != 0.0));
        self.state.x.chunks(8).map(byte).collect()
    }

    fn measure(&mut self, prox_step: Option<f64>) -> Result<Measures> {
        self.state.measure(self.problem, self.alpha, prox_step)
    }

    fn is_finite(&self) -> bool {
        self.state.z.iter().fold(true, |finite, z| finite & z.is_finite())
    }
}

impl Stepper<'_> {
    /// Leaves the batch's gradient in the first share, and returns its loss and the intercepts' gradient.
    fn gradient(&mut self, batch: &[u32]) -> (f64, Vec<f64>) {
        let (rows, criterion, x) =
            (self.rows, self.problem.criterion, &self.state.x[..self.problem.weights()]);
        let live: Option<Vec<u32>> =
            rows.live.as_ref().map(|live| batch.iter().map(|&i| live[i as usize]).collect());
        let batch = Picks::list(live.as_deref().unwrap_or(batch));
        // The weights sum to 1 over all the rows.
        let (scale, intercepts) =
            (rows.picks().len() as f64 / batch.len() as f64, self.state.intercepts());
        // Dense rows go four at a time.
        let ranges = parallel::split(batch.len().div_ceil(4), self.shares.len())
            .map(|r| 4 * r.start..batch.len().min(4 * r.end));
        let mut parts = parallel::map(
            self.shares.iter_mut().zip(ranges),
            |(Share { gradient, scores, block }, range)| {
                let (mut loss, mut sums) = (0.0, vec![0.0; intercepts.len()]);
                for picks in batch.slice(range).chunks(8 * rows.block_rows(criterion.outputs)) {
                    scores.resize(picks.len() * criterion.outputs, 0.0);
                    rows.x.multiply_single(picks, x, criterion.outputs, scores);
                    block.scores.clear();
                    block.scores.extend(scores.iter().map(|&score| f64::from(score)));
                    add_intercepts(&mut block.scores, &intercepts);
                    loss += scale * block.apply(&rows.targets, picks, criterion, Want::Slopes).loss;
                    block.scores.iter_mut().for_each(|slope| *slope *= scale);
                    add_by_output(&block.scores, &mut sums);
                    // Rounding the tiniest slopes to 0 keeps slow subnormal numbers out of the products.
                    let least = 1e-12 * self.problem.units.slope;
                    scores.iter_mut().zip(&block.scores).for_each(|(out, &slope)| {
                        *out = if slope.abs() < least { 0.0 } else { slope as f32 }
                    });
                    rows.x.accumulate_single(
                        picks,
                        scores,
                        criterion.outputs,
                        &mut gradient[..x.len()],
                    );
                }
                (loss, sums)
            },
        );
        let (mut total, (first, others)) = (parts.remove(0), self.shares.split_at_mut(1));
        for (share, (loss, sums)) in others.iter_mut().zip(parts) {
            vectorized(
                #[inline(always)]
                || add_scaled(&mut first[0].gradient, 1.0, &share.gradient),
            );
            share.gradient.fill(0.0);
            add_scaled(&mut total.1, 1.0, &sums);
            total.0 += loss;
        }
        total
    }
}
