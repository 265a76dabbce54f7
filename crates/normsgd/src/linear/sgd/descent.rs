//! One run of a stochastic method on rows in memory, in stages between which its steps are tuned.

use super::epoch::Stepper;
use super::options::{Options, SETTLING_EPOCHS};
use super::record::DescentRecord;
use super::run::Run;
use super::state::{State, Tally};
use super::tuning::Tuning;
use crate::driver::{Driver, Plan};
use crate::linear::problem::{Memory, Problem};
use crate::linear::watch::Watch;
use crate::{Monitor, Result, Sampling, Status};
use std::ops::ControlFlow;

const MAX_RESTARTS: usize = 40;

/// Keeps the record `S` of a method that is under way.
pub(crate) trait Saver<S> {
    /// The record to resume from, if there is one. It is given out once.
    fn take(&self) -> Option<S>;

    /// Saves if it is time to, or if the run `ends` here.
    fn save(&self, ends: bool, record: &dyn Fn() -> S) -> Result<()>;
}

/// Whether this many rows have shown enough of the structure for the finish to take over, or
/// that they never will.
pub(crate) fn is_settled(problem: &Problem, rows: f64, epochs: f64, used: usize) -> bool {
    // The finish takes all of a few columns anyway.
    let per_weight = if problem.len() <= 32 { 4.0 } else { 40.0 };

    let is_hopeless = epochs >= 0.5 && used > problem.smooth.shape().rows * problem.outputs();
    is_hopeless || (rows > per_weight * (used + 16) as f64 && epochs >= SETTLING_EPOCHS.1)
}

/// A stochastic method under way on rows in memory.
struct Descent {
    run: Run,
    driver: Driver,
    /// How often it has diverged and begun again.
    restarts: usize,
    /// The step at which to look for convergence next.
    next_check: u64,
    /// The step at which to stop, once that is before the epochs are over.
    early_end: Option<u64>,
}

/// What a descent works on, and where it begins.
pub(crate) struct Task<'a> {
    pub rows: &'a Memory<'a>,
    pub problem: &'a Problem<'a>,
    pub alpha: f64,
    pub start: &'a [f64],
    pub options: &'a Options,
    /// The run on earlier rows, which ended at `start`.
    pub earlier: Option<&'a Run>,
    /// The rows of an epoch, unless these are part of a stream with no known end.
    pub epoch_rows: Option<usize>,
    /// The roots of the frequencies of a stream's columns that these rows lack, summed.
    pub left_out: f64,
}

impl Task<'_> {
    /// Runs the method, and again with shorter steps if it diverges. It gives up with no run.
    pub fn run(
        &self,
        saver: Option<&dyn Saver<DescentRecord>>,
        watch: &mut Watch,
    ) -> Result<(Option<Run>, Status)> {
        let Self { problem, start, options, .. } = *self;
        // A warm start may be worse on this data than no weights at all.
        let is_warm =
            self.earlier.is_none() && start[..problem.weights()].iter().any(|&w| w != 0.0);
        let usual_loss = problem.units.loss.max(if is_warm {
            problem.evaluate(start.to_vec())?.sums.totals.loss
        } else {
            0.0
        });
        let mut descent = saver
            .and_then(Saver::take)
            .map_or_else(|| self.begin(0), |record| self.resume(record))?;
        loop {
            let mut status = descent.advance(self, usual_loss, saver, watch)?;
            // The stages of a small problem are too short to show a mild divergence.
            let is_small =
                self.rows.form.stored < 1 << 16 && self.epoch_rows == Some(self.rows.picks().len());
            if is_small
                && status == Status::EpochLimit
                && !options.plain
                && !options.finishes
                && problem.evaluate(descent.run.w(problem))?.sums.totals.loss
                    > 1.1 * usual_loss + 1e-30
            {
                status = Status::Diverged;
            }
            let may_retry = !options.plain && !watch.probes() && descent.restarts < MAX_RESTARTS;
            if status != Status::Diverged || !may_retry {
                watch.probe.iter_mut().for_each(|drivers| drivers.push(descent.driver.clone()));
                watch.descended(descent.driver.epochs(), descent.driver.trace());
                return Ok(((status != Status::Diverged).then_some(descent.run), status));
            }
            descent = self.begin(descent.restarts + 1)?;
        }
    }

    /// [`Self::run`] on one of many batches of rows, with no reports.
    pub fn run_quietly(&self, monitor: &dyn Monitor) -> Result<(Option<Run>, Status)> {
        self.run(None, &mut Watch::new(monitor, false, false))
    }

    fn last_step(&self, batch: usize) -> u64 {
        (self.rows.picks().len().div_ceil(batch) as f64 * self.options.most_epochs()).round() as u64
    }

    fn resume(&self, record: DescentRecord) -> Result<Descent> {
        let DescentRecord { run, driver, restarts, next_check, early_end } = record;
        let run = run.resume(self.problem, self.alpha, self.options.plain)?;
        Ok(Descent { run, driver, restarts, next_check, early_end })
    }

    fn begin(&self, restarts: usize) -> Result<Descent> {
        let Self { problem, options, earlier, epoch_rows, .. } = *self;
        let mut state = State::new(problem, self.alpha, self.start, options.plain, self.left_out);
        let mut tuning = match earlier {
            Some(run) => run.tuning.carried_on(run.steps, problem, options, epoch_rows),
            None => Tuning::new(problem, &state, options, epoch_rows),
        };
        (0..restarts).for_each(|_| tuning.restrain());
        let driver = Driver::new(Plan {
            method: options.method,
            schedule: tuning.schedule,
            prox_step: tuning.prox_step,
            samples: self.rows.picks().len(),
            batch: tuning.batch,
            sampling: if options.plain { Sampling::Replacement } else { Sampling::Reshuffled },
            seed: options.seed,
            tol: None,
            trace_every: options.trace.then_some((self.last_step(tuning.batch) / 100).max(1)),
        })?;
        let prox_step = driver.prox_step();
        match earlier {
            Some(run) => state.inherit(&run.state, prox_step / run.prox_step),
            None => state.lift(prox_step),
        }
        let tally = earlier.filter(|_| restarts == 0).map_or_else(Tally::default, |run| run.tally);
        // A check costs as much as an epoch, and a tight tolerance takes many epochs to meet.
        let is_whole = epoch_rows == Some(self.rows.picks().len());
        let next_check = if is_whole {
            driver.steps_per_epoch() * if options.tol > 1e-5 { 1 } else { 16 }
        } else {
            u64::MAX
        };
        Ok(Descent {
            run: Run { state, tuning, tally, steps: 0, prox_step },
            driver,
            restarts,
            next_check,
            early_end: None,
        })
    }
}

impl Descent {
    fn record(&self) -> DescentRecord {
        let Self { restarts, next_check, early_end, .. } = *self;
        DescentRecord {
            run: (&self.run).into(),
            driver: self.driver.clone(),
            restarts,
            next_check,
            early_end,
        }
    }

    /// Steps until the count is `until`, which may be where the run `ends`.
    fn step_until(
        &mut self,
        task: &Task,
        until: u64,
        ends: bool,
        monitor: &dyn Monitor,
    ) -> Result<Status> {
        let Self { run: Run { state, tally, steps, prox_step, .. }, driver, .. } = self;
        let mut stepper =
            Stepper::new(task.rows, task.problem, task.alpha, driver.plan().batch, state, tally);
        let status = driver.run(&mut stepper, until, |stepper, _| {
            let stops = monitor.interrupted() || !stepper.tally.loss.is_finite();
            if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        (*steps, *prox_step) = (driver.steps(), driver.prox_step());
        if ends && status != Status::Interrupted {
            driver.record_last(&mut stepper)?;
        }
        Ok(status)
    }

    /// Runs in stages of growing length, and tunes the steps between them.
    fn advance(
        &mut self,
        task: &Task,
        usual_loss: f64,
        saver: Option<&dyn Saver<DescentRecord>>,
        watch: &Watch,
    ) -> Result<Status> {
        let full_length = task.last_step(self.run.tuning.batch);
        loop {
            let (last, stage_end) =
                (full_length.min(self.early_end.unwrap_or(u64::MAX)), self.run.tuning.stage_end());
            let until = if self.early_end.is_some() { last } else { stage_end.min(last) };
            let status = self.step_until(task, until, until == last, watch.monitor)?;
            let Run { steps, tally, tuning, .. } = &self.run;
            let most = if task.options.plain {
                f64::MAX
            } else {
                (usual_loss + 1e-30) * tuning.most_loss(*steps)
            };
            if status == Status::Diverged || tally.loss.is_nan() || tally.loss > most {
                return Ok(Status::Diverged);
            }
            watch.progress("descending", *steps as f64 / last as f64);
            if *steps == stage_end && self.early_end.is_none() {
                self.end_stage(task)?;
            }
            let ends = status == Status::Interrupted
                || self.run.steps >= full_length.min(self.early_end.unwrap_or(u64::MAX));
            saver.map(|saver| saver.save(ends, &|| self.record())).transpose()?;
            if ends {
                return Ok(status);
            }
        }
    }

    fn end_stage(&mut self, Task { problem, alpha, options, .. }: &Task) -> Result<()> {
        let (used, Run { state, tuning, tally, steps, prox_step }) =
            (self.run.used(), &mut self.run);
        tuning.update(*steps, std::mem::take(tally), used);
        if options.finishes
            && options.epochs.is_none()
            && is_settled(
                problem,
                (*steps * tuning.batch as u64) as f64,
                self.driver.epochs(),
                used,
            )
        {
            // A few short steps shed the noise and leave the structure.
            tuning.schedule.a /= 4.0;
            self.early_end = Some(*steps + *steps / 8 + 2);
        }
        self.driver.retune(tuning.schedule, tuning.prox_step);
        let factor =
            self.driver.prox_step() / std::mem::replace(prox_step, self.driver.prox_step());
        if factor != 1.0 {
            state.rescale(factor);
        }
        if !options.finishes && *steps >= self.next_check {
            self.next_check = *steps + (*steps / 4).max(self.driver.steps_per_epoch());
            let point = problem.evaluate(state.w(problem))?;
            self.early_end =
                (problem.certify(*alpha, &point).error() <= options.tol).then_some(*steps);
        }
        Ok(())
    }
}
