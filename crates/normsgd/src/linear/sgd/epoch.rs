//! Stochastic steps on rows in memory.

use super::state::State;
use super::{Descent, Run, Task};
use crate::driver::Iterate;
use crate::linear::loss::Want;
use crate::linear::matrix::Picks;
use crate::linear::problem::Problem;
use crate::linear::problem::{Block, Memory, add_by_output, add_intercepts};
use crate::method::Rule;
use crate::real::norm;
use crate::simd::{add_scaled, vectorized};
use crate::{Measures, Monitor, Result, Rng, Status, Structure, buffer, parallel};
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;

/// Sums over the steps since they were last taken.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    /// Of each batch's mean loss.
    pub loss: f64,
    /// Of the squared length of each step's estimate of the objective's gradient, over the weights
    /// that are not 0.
    pub length: f64,
    /// Of the same estimate's product with the one before.
    pub agreement: f64,
}

/// One thread's share of a batch.
struct Share {
    gradient: Vec<f32>,
    scores: Vec<f32>,
    block: Block,
}

struct Stepper<'a> {
    rows: &'a Memory<'a>,
    problem: &'a Problem<'a>,
    alpha: f64,
    state: &'a mut State,
    tally: &'a mut Tally,
    shares: Vec<Share>,
}

impl Descent {
    /// Steps until the count is `until`, which may be where the run `ends`.
    pub(super) fn step_until(
        &mut self,
        task: &Task,
        until: u64,
        ends: bool,
        monitor: &dyn Monitor,
    ) -> Result<Status> {
        let (
            Self { run: Run { state, tally, steps, prox_step, .. }, driver, .. },
            &Task { rows, problem, alpha, .. },
        ) = (self, task);
        // A share is worth a thread if its rows outweigh waking one and adding up its gradient.
        let per_value = if rows.form.is_sparse { 8 } else { 1 };
        let work =
            rows.form.stored / rows.form.rows * driver.plan().batch * problem.outputs() * per_value;
        let shares = 1 << (work / (8192 * per_value + 3 * state.x.len())).clamp(1, 4).ilog2();
        let share = |_| Share {
            gradient: buffer::sums(state.x.len()),
            scores: Vec::new(),
            block: Block::default(),
        };
        let mut stepper = Stepper {
            shares: (0..shares).map(share).collect(),
            rows,
            problem,
            alpha,
            state,
            tally,
        };
        let status = driver.run(&mut stepper, until, |stepper, _| {
            if monitor.interrupted() || !stepper.tally.loss.is_finite() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        (*steps, *prox_step) = (driver.steps(), driver.prox_step());
        if ends && status != Status::Interrupted {
            driver.record_last(&mut stepper)?;
        }
        Ok(status)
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

impl State {
    /// The normal map and the natural residual are those of the centred columns, in their own
    /// units. The merit is that of the scaled variables, in which the method runs.
    pub fn measure(
        &self,
        problem: &Problem,
        alpha: f64,
        prox_step: Option<f64>,
    ) -> Result<Measures> {
        let (weights, outputs) = (problem.weights(), problem.outputs());
        let point = problem.evaluate(self.w(problem))?;
        let (w, mut g) = (&point.w, point.sums.gradient.clone());
        for i in (0..weights).filter(|_| problem.intercept) {
            g[i] -= self.centre(i) * g[weights + i % outputs];
        }
        let objective = point.sums.totals.loss + problem.penalty.value(alpha, w);
        let mut next = vec![0.0; w.len()];
        problem.penalty.minimise(alpha, |i, _| (w[i] - g[i], 1.0), &mut next);
        let residual = norm(w.iter().zip(next).map(|(w, next)| w - next));
        let mut measures = Measures {
            objective: Some(objective),
            residual: Some(residual),
            ..Measures::default()
        };
        if let Some(lambda) = prox_step {
            let metric =
                |i: usize| if i < weights { self.metric(i) } else { self.intercept_metric() };
            let pull = |i: usize| {
                if i < weights {
                    f64::from(self.z[i] - self.x[i]) / (lambda * metric(i))
                } else {
                    0.0
                }
            };
            let normal_map =
                (0..w.len()).filter(|&i| metric(i) > 0.0).map(|i| (g[i] + pull(i), metric(i)));
            let scaled = norm(normal_map.clone().map(|(entry, metric)| entry * metric.sqrt()));
            measures.normal_map = Some(norm(normal_map.map(|(entry, _)| entry)));
            measures.merit = Some(crate::trace::merit(
                objective,
                scaled,
                lambda,
                2.0 * problem.units.curvature * self.trace,
            ));
        }
        Ok(measures)
    }
}
