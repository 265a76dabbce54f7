//! The batch size, the step sizes and λ, from the data.
//!
//! Steps of size α hold the loss about αG²/4 above its best, where G² is the mean squared length of
//! the noisy gradient over the nonzero weights. So α is set to keep that excess at a share of the
//! loss, and the share falls as 1/t. If successive gradients point against each other the steps
//! are too long for the curvature, and α falls at once. After some epochs the schedule is left
//! alone, and the theory for fixed schedules applies.

use super::options::Options;
use super::state::{State, Tally};
use crate::linear::problem::Problem;
use crate::{Method, Schedule};
use serde::{Deserialize, Serialize};

const TUNED_EPOCHS: f64 = 16.0;

/// Successive gradients may correlate this negatively. At −1 the iterates oscillate.
const OPPOSITION: f64 = 0.3;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tuning {
    pub batch: usize,
    pub schedule: Schedule,
    pub prox_step: f64,
    /// The rows of an epoch.
    pub rows: f64,
    /// What restarts have left of the steps.
    pub restraint: f64,
    /// Whether the steps are ours to choose.
    pub adapts: bool,
    pub given_prox_step: Option<f64>,
    /// The steps taken on earlier batches of a stream, which the schedule's count leaves out.
    pub before: f64,
    /// The step count at which the steps were last chosen.
    pub chosen_at: f64,
}

/// Rows per step.
fn batch(problem: &Problem, options: &Options, is_stream: bool) -> usize {
    let shape = problem.smooth.shape();
    // Each step sweeps all the weights, so its rows should hold at least half as many values.
    let least =
        (0.5 * shape.columns as f64 * shape.rows as f64 / shape.stored.max(1) as f64) as usize;
    // More keep two threads busy, but the few epochs before the finish need the steps.
    let for_sweep =
        if options.finishes { least } else { least.max((4 * least).min(shape.rows / 16)) };
    let fewest = if options.finishes { (shape.rows / 100).clamp(4, 64) } else { 4 };
    let for_overhead = (shape.rows / 256).clamp(fewest, 1024);
    // The prox of a group costs several sweeps.
    let for_groups = if problem.penalty.groups.is_empty() { 1 } else { 8 };
    let usual = (for_groups * for_sweep).max(for_overhead * for_groups.min(4));
    // A stream sees its rows once, so it needs the steps whatever they cost.
    let most = if is_stream { (shape.rows / 32).max(4) } else { usual };
    options.batch.unwrap_or(usual.min(most).next_multiple_of(8)).min(shape.rows)
}

impl Tuning {
    pub fn new(
        problem: &Problem,
        state: &State,
        options: &Options,
        epoch_rows: Option<usize>,
    ) -> Self {
        let (batch, rows) = (
            batch(problem, options, epoch_rows.is_none()),
            epoch_rows.unwrap_or(problem.smooth.shape().rows),
        );
        let per_epoch = rows.div_ceil(batch) as f64;
        let adapts = !options.plain && options.step.is_none() && options.schedule.is_none();
        // This step is safe even if all the columns are alike.
        let safe = 0.5 / (problem.units.curvature * state.trace);
        let first =
            options.step.unwrap_or(if adapts { safe * (batch as f64).min(4.0) } else { safe });
        let power = if options.method == Method::Rda { 0.5 } else { 1.0 };
        let schedule =
            options.schedule.unwrap_or(Schedule::starting_at(first, per_epoch.max(8.0), power));
        let memory = per_epoch * if adapts { 0.05 } else { 0.5 };
        let (given_prox_step, rows) = (options.prox_step, rows as f64);
        let prox_step = given_prox_step.unwrap_or(schedule.at(1) * memory.max(2.0));
        Self {
            batch,
            schedule,
            prox_step,
            rows,
            restraint: 1.0,
            adapts,
            given_prox_step,
            before: 0.0,
            chosen_at: 0.0,
        }
    }

    /// Shortens all steps to come, after a run has diverged.
    pub fn restrain(&mut self) {
        const FACTOR: f64 = 0.125;
        self.restraint *= FACTOR;
        self.schedule.a *= FACTOR;
        self.prox_step = self.given_prox_step.unwrap_or(self.prox_step * FACTOR);
    }

    /// The same step per row, from `steps` steps on, for the next batch of rows.
    pub fn carried_on(
        &self,
        steps: u64,
        problem: &Problem,
        options: &Options,
        epoch_rows: Option<usize>,
    ) -> Self {
        let batch = batch(problem, options, epoch_rows.is_none());
        let (growth, Schedule { a, b, p }) = (batch as f64 / self.batch as f64, self.schedule);
        let schedule = Schedule { a: a * growth.powf(1.0 - p), b: (b + steps as f64) / growth, p };
        let (before, chosen_at) = ((self.before + steps as f64) / growth, self.chosen_at / growth);
        // A stream has no epoch. Letting this grow makes the steps fall as t^−¾.
        let latest = problem.smooth.shape().rows as f64;
        let rows = epoch_rows
            .map_or((latest.max(100.0) * (before * batch as f64 + latest)).sqrt(), |rows| {
                rows as f64
            });
        Self { batch, schedule, rows, before, chosen_at, ..*self }
    }

    /// The steps on earlier batches of rows, counted at this batch size.
    pub fn steps_before(&self) -> u64 {
        self.before as u64
    }

    /// The step count at which to choose the steps again.
    pub fn stage_end(&self) -> u64 {
        let length = (self.chosen_at / 4.0).clamp(2.0, (self.rows / self.batch as f64).max(8.0));
        (self.chosen_at + length - self.before).ceil().max(1.0) as u64
    }

    /// No row's loss is negative, so a healthy stage sums to at most this many steps' worth of it.
    pub fn most_loss(&self, steps: u64) -> f64 {
        3.0 * (self.before + steps as f64 - self.chosen_at)
            .max(self.rows.max(100.0) / self.batch as f64)
    }

    /// Chooses the steps from `steps` on, given the last stage's tally and the number of nonzeros.
    pub fn update(&mut self, steps: u64, tally: Tally, used: usize) {
        let (batch, k) = (self.batch as f64, self.before + steps as f64);
        self.chosen_at = k;
        if !self.adapts || (steps as f64 * batch > TUNED_EPOCHS * self.rows && steps > 100) {
            return;
        }
        // The decay sets in sooner the fewer weights there are to learn.
        let weights = used as f64 + 8.0;
        let onset = (0.8 * weights * self.rows).sqrt().min(12.0 * weights).min(self.rows) / batch;
        let p = self.schedule.p;
        let share = self.restraint * 4.0 * (onset / (onset + k)).powf(p);
        let growth = (OPPOSITION * tally.length / (-tally.agreement).max(0.0)).min(2.0);
        let step = (share * tally.loss / tally.length).min(growth * self.schedule.at(steps));
        let step = self.given_prox_step.map_or(step, |lambda| step.min(lambda));
        if step.is_normal() && step > 0.0 && tally.length > 0.0 {
            self.schedule = Schedule { a: step * (onset + k).powf(p), b: onset + self.before, p };
            // z remembers about as many steps as have been taken.
            self.prox_step = self.given_prox_step.unwrap_or(step * (0.8 * (onset + k)).max(2.0));
        }
    }
}
