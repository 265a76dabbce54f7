//! What a stochastic method carries from one batch of rows to the next.

use super::options::Options;
use super::state::{State, Tally, WeightState};
use super::tuning::Tuning;
use crate::linear::problem::Problem;
use crate::{Method, Record, Result, Status};
use serde::{Deserialize, Serialize};

/// It is sent between parts as it is, but stored as a [`RunRecord`](super::RunRecord).
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Run {
    pub(super) state: State,
    pub(super) tuning: Tuning,
    pub(super) tally: Tally,
    /// The steps taken on the latest rows.
    pub(super) steps: u64,
    /// The multiple of the penalty whose prox gave x.
    pub(super) prox_step: f64,
}

/// Where a stochastic method stopped.
pub(crate) struct Descended {
    pub w: Vec<f64>,
    /// Each column's dual score, as z has averaged it.
    pub dual_scores: Vec<f64>,
    pub status: Status,
}

impl Descended {
    pub fn unmoved(problem: &Problem, start: &[f64], status: Status) -> Self {
        Self { w: start.to_vec(), dual_scores: vec![0.0; problem.columns.len()], status }
    }
}

impl Run {
    pub fn w(&self, problem: &Problem) -> Vec<f64> {
        self.state.w(problem)
    }

    /// The number of nonzero weights.
    pub fn used(&self) -> usize {
        self.state.x.iter().filter(|&&x| x != 0.0).count()
    }

    pub fn descended(&self, problem: &Problem, status: Status) -> Descended {
        let dual_scores =
            problem.penalty.dual_scores(|i, _| -self.state.quadratic(i, self.prox_step).0);
        Descended { w: self.w(problem), dual_scores, status }
    }

    /// Moves the share `share` of the way to another run. Its x then needs [`Self::take_prox`].
    pub fn blend(&mut self, mut other: Self, mut share: f64) {
        // The longer run has tuned its steps on more rows, so its tuning is kept.
        let rows = |run: &Self| run.steps * run.tuning.batch as u64;
        if rows(&other) > rows(self) {
            std::mem::swap(self, &mut other);
            share = 1.0 - share;
        }
        self.state.blend(&other.state, share, self.prox_step / other.prox_step);
    }

    /// What z holds of each weight.
    pub fn weight_states(&self) -> impl Iterator<Item = WeightState> {
        self.state.weight_states(self.prox_step)
    }

    /// This run, to be continued on other weights.
    pub fn with_weights(&self, weights: impl Iterator<Item = WeightState>) -> Self {
        Self {
            state: self.state.with_weights(weights, self.prox_step),
            tuning: self.tuning.clone(),
            ..*self
        }
    }

    /// x ← prox(z)
    pub fn take_prox(&mut self, problem: &Problem, alpha: f64) {
        self.state.take_prox(self.prox_step, &problem.penalty, alpha);
    }

    /// The record that follows `last`, after `seconds` more. Between rounds the structure is not
    /// followed, so it counts as changed when its size has.
    pub fn record(
        &self,
        problem: &Problem,
        alpha: f64,
        options: &Options,
        last: Option<&Record>,
        epoch: f64,
        seconds: f64,
    ) -> Result<Record> {
        let lambda = (options.method == Method::NormSgd).then_some(self.prox_step);
        let (step, structure) = (self.tuning.steps_before() + self.steps, self.used());
        Ok(Record {
            step,
            epoch,
            seconds: last.map_or(0.0, |last| last.seconds) + seconds,
            measures: self.state.measure(problem, alpha, lambda)?,
            structure,
            last_change: last
                .filter(|last| last.structure == structure)
                .map_or(step, |last| last.last_change),
        })
    }
}
