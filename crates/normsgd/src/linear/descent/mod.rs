//! The stochastic methods on a linear model, with steps chosen from the data.

mod epoch;
mod state;
mod tuning;

use super::Settings;
use super::problem::Problem;
use super::watch::{Watch, knob, note};
use crate::driver::{Driver, Plan};
use crate::{Result, Sampling, Status};
use epoch::Tally;
use serde::{Deserialize, Serialize};
use state::State;
use tuning::Tuning;

const MAX_RESTARTS: usize = 40;

/// Before the finish: at most this many epochs, and at least this many.
const SETTLING_EPOCHS: (f64, f64) = (3.0, 0.1);

/// Before the finish, the structure counts as settled after this many rows per nonzero weight.
const SETTLING_ROWS: u64 = 24;

/// All that a run needs to go on.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Run {
    state: State,
    tuning: Tuning,
    tally: Tally,

    steps: u64,
}

/// A stochastic method under way.
pub(crate) struct Descent<'a> {
    problem: &'a Problem<'a>,
    alpha: f64,
    state: State,
    tuning: Tuning,
    tally: Tally,
    driver: Driver,
    /// The step after which the run ends.
    last: u64,
}

/// Where a stochastic method stopped.
pub(super) struct Descended {
    pub w: Vec<f64>,
    /// Each column's reach, as z has averaged it.
    pub reach: Vec<f64>,
    pub status: Status,
    pub run: Run,
}

/// Runs the method of `settings` from `start`, and again with shorter steps if it diverges.
///
/// `earlier` is the run on the batches before this one of a stream, which ended at `start`.
pub(super) fn descend(
    problem: &Problem,
    alpha: f64,
    start: &[f64],
    earlier: Option<&Run>,
    settings: &Settings,
    watch: &mut Watch,
) -> Result<Descended> {
    let (mut restarts, rows) = (0, problem.source.shape().rows);
    // A warm start may be worse on this data than no weights at all.
    let is_warm = earlier.is_none() && start[..problem.weights()].iter().any(|&w| w != 0.0);
    let usual_loss = problem.units.loss.max(if is_warm {
        problem.evaluate(start.to_vec())?.sums.totals.loss
    } else {
        0.0
    });
    loop {
        let mut state = State::new(problem, alpha, start, settings.plain);
        let mut tuning = earlier
            .map_or_else(|| Tuning::new(problem, &state, settings), |run| run.tuning.clone());
        earlier.inspect(|run| tuning.carry_on(run.steps, problem, settings));
        (0..restarts).for_each(|_| tuning.restrain());
        let per_epoch = rows.div_ceil(tuning.batch) as f64;
        let last = (per_epoch
            * settings.epochs.unwrap_or(if settings.finishes() {
                SETTLING_EPOCHS.0
            } else {
                Settings::EPOCHS
            }))
        .round() as u64;
        let driver = Driver::new(Plan {
            method: settings.method.parts().0,
            schedule: tuning.schedule,
            prox_step: tuning.prox_step,
            samples: rows,
            batch: tuning.batch,
            sampling: if settings.plain { Sampling::Replacement } else { Sampling::Reshuffled },
            seed: settings.seed,
            tol: None,
            trace_every: settings.trace.then_some((last / 100).max(1)),
        })?;
        match earlier {
            Some(run) => state.inherit(&run.state, tuning.prox_step / run.tuning.prox_step),
            None => state.lift(driver.prox_step()),
        }
        let tally = earlier.filter(|_| restarts == 0).map_or_else(Tally::default, |run| run.tally);
        let mut descent = Descent { problem, alpha, state, tuning, tally, driver, last };
        let status = descent.run(usual_loss, settings, watch)?;
        restarts += 1;
        if status != Status::Diverged || settings.plain || restarts > MAX_RESTARTS {
            let descended = descent.end(status, watch);
            return Ok(if status == Status::Diverged {
                Descended { w: start.to_vec(), ..descended }
            } else {
                descended
            });
        }
        note(|| "diverged".into());
    }
}

impl Descent<'_> {
    /// Runs in stages of growing length, and tunes the steps between them.
    fn run(&mut self, usual_loss: f64, settings: &Settings, watch: &Watch) -> Result<Status> {
        let (problem, per_epoch) = (self.problem, self.driver.steps_per_epoch());
        // A check costs as much as an epoch, and a tight tolerance takes many epochs to meet.
        let mut next_check = per_epoch * if settings.tol > 1e-5 { 1 } else { 16 };
        while self.driver.steps() < self.last {
            let stage_end = self.tuning.stage_end();
            let status = problem.source.descend(self, stage_end.min(self.last), watch.monitor)?;
            let steps = self.driver.steps();
            watch.progress("descending", steps as f64 / self.last as f64);
            let most = if settings.plain {
                f64::MAX
            } else {
                (usual_loss + 1e-30) * self.tuning.most_loss(steps)
            };
            if status == Status::Diverged || self.tally.loss.is_nan() || self.tally.loss > most {
                return Ok(Status::Diverged);
            }
            if status == Status::Interrupted || steps < stage_end {
                return Ok(status);
            }

            let used = self.state.x.iter().filter(|&&x| x != 0.0).count();
            note(|| {
                format!(
                    "  sgd: epoch {:.2} corr {:.2} used {used} eta {:.2} batch {}",
                    self.driver.epochs(),
                    self.tally.agreement / self.tally.length,
                    self.tuning.schedule.at(steps) / self.tuning.batch as f64,
                    self.tuning.batch
                )
            });
            self.retune(used);
            let settled = steps * self.tuning.batch as u64
                > knob("SETTLE", SETTLING_ROWS as f64) as u64 * (used as u64 + 16)
                && self.driver.epochs() >= knob("LEAST", SETTLING_EPOCHS.1);
            if settled && settings.finishes() && settings.epochs.is_none() {
                // A few short steps shed the noise and leave the structure.
                self.tuning.schedule.a /= knob("COOL", 4.0);
                self.driver.retune(self.tuning.schedule, self.tuning.prox_step);
                self.last = self.last.min(steps + steps / 8 + 2);
                return problem.source.descend(self, self.last, watch.monitor);
            }
            if !settings.finishes() && (next_check..self.last).contains(&steps) {
                next_check = steps + (steps / 4).max(per_epoch);
                let point = problem.evaluate(self.state.w(problem.weights()))?;
                if problem.certify(self.alpha, &point).error() <= settings.tol {
                    return Ok(Status::Converged);
                }
            }
        }
        Ok(Status::EpochLimit)
    }

    fn retune(&mut self, used: usize) {
        let before = self.driver.prox_step();
        self.tuning.update(self.driver.steps(), std::mem::take(&mut self.tally), used);
        self.driver.retune(self.tuning.schedule, self.tuning.prox_step);
        if self.driver.prox_step() != before {
            self.state.rescale(self.driver.prox_step() / before);
        }
    }

    fn end(self, status: Status, watch: &mut Watch) -> Descended {
        let Self { problem, state, tuning, tally, driver, .. } = self;
        let prox_step = driver.prox_step();
        let reach = problem.penalty.reach(|i, _| -state.quadratic(i, prox_step).0);
        watch.descended(driver.epochs(), driver.trace());
        note(|| "descended".into());
        let w = state.w(problem.weights());
        Descended { w, reach, status, run: Run { state, tuning, tally, steps: driver.steps() } }
    }
}
