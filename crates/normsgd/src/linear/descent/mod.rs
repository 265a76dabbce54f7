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
use state::State;
use tuning::Tuning;

/// Each restart divides the steps by 8.
const MAX_RESTARTS: i32 = 40;

/// A stochastic method under way.
pub(crate) struct Descent<'a> {
    problem: Problem<'a>,
    alpha: f64,
    state: State,
    driver: Driver,
    tally: Tally,
    /// The step after which the run ends.
    last: u64,
}

/// Where a stochastic method stopped.
pub(super) struct Descended {
    pub w: Vec<f64>,
    /// Each column's reach, as z has averaged it.
    pub reach: Vec<f64>,
    pub status: Status,
}

/// Runs the method of `settings` from `start`, and again with smaller steps if it diverges.
pub(super) fn descend(
    problem: &Problem,
    alpha: f64,
    start: Vec<f64>,
    settings: &Settings,
    watch: &mut Watch,
) -> Result<Descended> {
    for restart in 0..if settings.plain { 1 } else { MAX_RESTARTS } {
        let mut state = State::new(problem, alpha, &start, settings.plain);
        let tuning = Tuning::new(problem, &state, settings, 0.125_f64.powi(restart));
        let rows = problem.source.shape().rows;
        let driver = Driver::new(Plan {
            method: settings.method.parts().0,
            schedule: tuning.schedule,
            prox_step: tuning.prox_step,
            samples: rows,
            batch: tuning.batch,
            sampling: if settings.plain { Sampling::Replacement } else { Sampling::Reshuffled },
            seed: settings.seed,
            tol: None,
            trace_every: settings.trace.then(|| trace_every(rows.div_ceil(tuning.batch), settings)),
        })?;
        state.lift(driver.prox_step());
        let mut descent = Descent {
            problem: problem.clone(),
            alpha,
            state,
            driver,
            tally: Tally::default(),
            last: 0,
        };
        let status = descent.run(tuning, settings, watch)?;
        if status != Status::Diverged {
            return descent.end(status, watch);
        }
        note(|| "diverged".into());
        if settings.plain {
            watch.descended(descent.driver.epochs(), descent.driver.trace().to_vec());
        }
    }
    Ok(Descended { w: start, reach: vec![0.0; problem.columns.len()], status: Status::Diverged })
}

/// About 100 records a run.
fn trace_every(steps_per_epoch: usize, settings: &Settings) -> u64 {
    let epochs =
        settings.epochs.unwrap_or(if settings.finishes() { 2.0 } else { Settings::EPOCHS });
    (epochs * steps_per_epoch as f64 / 100.0).max(1.0) as u64
}

impl Descent<'_> {
    /// Runs in stages of growing length, and tunes the steps between them.
    fn run(&mut self, mut tuning: Tuning, settings: &Settings, watch: &Watch) -> Result<Status> {
        let (source, per_epoch) = (self.problem.source.clone(), self.driver.steps_per_epoch());
        let until_settled = settings.finishes() && settings.epochs.is_none();
        let epochs = settings.epochs.unwrap_or(if until_settled {
            knob("EPOCHS", 3.0)
        } else {
            Settings::EPOCHS
        });
        let last = (epochs * per_epoch as f64).round() as u64;
        self.last = last;
        // A check costs as much as an epoch, and a tight tolerance takes many epochs to meet.
        let mut next_check = per_epoch * if settings.tol > 1e-5 { 1 } else { 16 };
        let mut start_loss = self.problem.units.loss;
        while self.driver.steps() < last {
            let first = self.driver.steps();
            let stage = (first / 4).clamp(2, per_epoch.max(8));
            let status = source.descend(self, last.min(first + stage), watch.monitor)?;
            let (steps, tally) = (self.driver.steps(), std::mem::take(&mut self.tally));
            watch.progress("descending", steps as f64 / last as f64);
            if watch.monitor.interrupted() {
                return Ok(Status::Interrupted);
            }
            // No row's loss is negative, so a healthy stage cannot sum to many epochs' worth of it.
            if first == 0 {
                start_loss =
                    start_loss.max(tally.loss / (4 * per_epoch) as f64).min(10.0 * start_loss);
            }
            let most = if settings.plain {
                f64::MAX
            } else {
                3.0 * start_loss * (steps - first).max(per_epoch) as f64
            };
            if status == Status::Diverged || tally.loss.is_nan() || tally.loss > most {
                return Ok(Status::Diverged);
            }

            let used = self.state.x.iter().filter(|&&x| x != 0.0).count();
            note(|| {
                format!(
                    "  sgd: epoch {:.2} loss {:.4} used {used} eta {:.2} batch {}",
                    self.driver.epochs(),
                    tally.loss / (steps - first) as f64,
                    tuning.schedule.at(steps) / tuning.batch as f64,
                    tuning.batch
                )
            });
            if until_settled
                && (steps * tuning.batch as u64) as f64
                    > knob("SETTLE", 200.0) * (used as f64 + 16.0)
                && self.driver.epochs() >= knob("LEAST", 0.1)
            {
                break;
            }
            if !settings.finishes() && steps >= next_check && steps < last {
                next_check = steps + (steps / 4).max(per_epoch);
                let point = self.problem.evaluate(self.state.w(self.problem.weights()))?;
                if self.problem.certify(self.alpha, &point).error() <= settings.tol {
                    return Ok(Status::Converged);
                }
            }
            if steps < last && tuning.update(steps, tally, used) {
                let before = self.driver.prox_step();
                self.driver.retune(tuning.schedule, tuning.prox_step);
                self.state.rescale(self.driver.prox_step() / before);
            }
        }
        Ok(Status::EpochLimit)
    }

    fn end(self, status: Status, watch: &mut Watch) -> Result<Descended> {
        let Self { problem, state, driver, .. } = self;
        let prox_step = driver.prox_step();
        let reach = problem.penalty.reach(|i, _| -state.quadratic(i, prox_step).0);
        watch.descended(driver.epochs(), driver.trace().to_vec());
        note(|| "descended".into());
        Ok(Descended { w: state.w(problem.weights()), reach, status })
    }
}
