//! The batch size, the step sizes and λ, from the data.
//!
//! Steps of size α hold the objective about αG²/4 above its optimum, where G² is the gradient's
//! mean squared length over the nonzero weights. Noise and oscillation both show in G². So α is set
//! to keep that excess at a share of the loss, and the share falls as 1/t. After some epochs the
//! schedule is left alone, and the theory for fixed schedules applies.

use super::epoch::Tally;
use super::state::State;
use crate::linear::Settings;
use crate::linear::problem::Problem;
use crate::linear::watch::knob;
use crate::{Method, Schedule};

const TUNED_EPOCHS: f64 = 16.0;

pub(super) struct Tuning {
    pub batch: usize,
    pub schedule: Schedule,
    pub prox_step: f64,
    rows: f64,
    /// What restarts have left of the steps.
    restraint: f64,
    /// Whether the steps are ours to choose.
    adapts: bool,
    given_prox_step: Option<f64>,
    last_update: u64,
}

impl Tuning {
    pub fn new(problem: &Problem, state: &State, settings: &Settings, restraint: f64) -> Self {
        let shape = problem.source.shape();
        // Each step sweeps all the weights, so its rows should hold about half as many values.
        let for_sweep = (knob("SWEEP", 0.5) * shape.columns as f64 * shape.rows as f64
            / shape.stored.max(1) as f64) as usize;
        let for_overhead =
            (shape.rows / knob("STEPS", 256.0) as usize).clamp(4, knob("BMAX", 1024.0) as usize);
        let batch = settings.batch.unwrap_or(for_sweep.max(for_overhead)).min(shape.rows);
        let per_epoch = shape.rows.div_ceil(batch) as f64;

        let power = if settings.method.parts().0 == Method::Rda { 0.5 } else { 1.0 };
        let safe = 0.5 / (problem.units.curvature() * state.trace);
        let adapts = !settings.plain && settings.step.is_none() && settings.schedule.is_none();
        let first = settings.step.unwrap_or(if adapts {
            safe * (batch as f64).min(knob("FIRST", 4.0))
        } else {
            safe
        });
        let mut schedule =
            settings.schedule.unwrap_or(Schedule::starting_at(first, per_epoch.max(8.0), power));
        schedule.a *= restraint;
        let prox_step = settings
            .prox_step
            .unwrap_or(schedule.at(1) * (per_epoch / 2.0).max(2.0) * if adapts { 0.1 } else { 1.0 })
            .max(if settings.prox_step.is_none() { 2.0 * schedule.at(1) } else { 0.0 });
        Self {
            batch,
            schedule,
            prox_step,
            rows: shape.rows as f64,
            restraint,
            adapts,
            given_prox_step: settings.prox_step,
            last_update: 0,
        }
    }

    /// Chooses the steps from `steps` on, given the last stage's tally and the number of nonzero
    /// weights. Returns whether anything changed.
    pub fn update(&mut self, steps: u64, tally: Tally, used: usize) -> bool {
        let (batch, k) = (self.batch as f64, steps as f64);
        if !self.adapts || (k * batch > TUNED_EPOCHS * self.rows && self.last_update > 100) {
            return false;
        }
        self.last_update = steps;
        // The decay sets in after about as many rows as it takes to learn this many weights.
        let onset = (knob("ONSET", 16.0) * (used as f64 + 8.0) * self.rows)
            .sqrt()
            .min(knob("OMAX", 1.0) * self.rows)
            / batch;
        let Schedule { p, .. } = self.schedule;
        let share = self.restraint * knob("SHARE0", 0.5) * (onset / (onset + k)).powf(p);
        let wanted = share * tally.loss / tally.length;
        let step = wanted
            .min(knob("GROW", 2.0) * self.schedule.at(steps))
            .min(self.given_prox_step.unwrap_or(f64::INFINITY));
        if !step.is_normal() || step < 0.0 {
            return false;
        }
        self.schedule = Schedule { a: step * (onset + k).powf(p), b: onset, p };
        let memory = (knob("MEM", 0.5) * (knob("MEMON", 1.0) * onset + k)).max(2.0);
        self.prox_step = self.given_prox_step.unwrap_or(step * memory);
        true
    }
}
