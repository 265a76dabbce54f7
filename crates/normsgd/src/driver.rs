//! The one loop that runs every method on every kind of problem.
//!
//! [`minimize`](crate::minimize) is the easy way in. Implement [`Iterate`] to run the methods on
//! your own storage, as the linear models do.

use crate::error::{Result, ensure, nonnegative, positive};
use crate::method::{NormSgd, ProxSgd, Rda, Rule};
use crate::sampler::Sampler;
use crate::{Measures, Method, Record, Rng, Sampling, Schedule, Status, Structure};
use serde::{Deserialize, Serialize};
use std::{ops::ControlFlow, time::Instant};

/// A problem together with its current z and x.
pub trait Iterate {
    /// Takes a noisy gradient at x, from the samples in `batch`, and applies `rule` to it.
    fn step(&mut self, batch: &[u32], rng: &mut Rng, rule: impl Rule) -> Result<()>;

    /// The structure of x.
    fn structure(&self) -> Structure;

    /// Which entries of x are nonzero, a bit each, if the trace is to keep that.
    fn support(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Measures the point on all the data. `prox_step` is λ if the method is Norm-SGD.
    fn measure(&mut self, prox_step: Option<f64>) -> Result<Measures>;

    /// Whether z is free of infinities and NaN.
    fn is_finite(&self) -> bool;
}

/// Everything that decides a run's steps.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The method.
    pub method: Method,
    /// Its step sizes.
    pub schedule: Schedule,
    /// Norm-SGD's λ.
    pub prox_step: f64,
    /// The number of terms in f if it is a finite sum, else 0.
    pub samples: usize,
    /// Samples per step.
    pub batch: usize,
    /// How batches are drawn.
    pub sampling: Sampling,
    /// The seed of all randomness.
    pub seed: u64,
    /// Stop once the natural residual is this small.
    pub tol: Option<f64>,
    /// Record the measures every so many steps.
    pub trace_every: Option<u64>,
}

impl Plan {
    /// The multiple of φ whose prox gives the x of this step.
    pub(crate) fn prox_step_at(&self, count: u64) -> f64 {
        match self.method {
            Method::NormSgd | Method::Auto => self.prox_step,
            Method::ProxSgd => ProxSgd { step: self.schedule.at(count) }.prox_step(),
            Method::Rda => Rda { step: self.schedule.at(count), last_step: 0.0, count }.prox_step(),
        }
    }

    fn check(&self) -> Result<()> {
        self.schedule.check()?;
        self.tol.map(|tol| nonnegative("tol", tol)).transpose()?;
        ensure!(self.batch > 0, "batch must be at least 1");
        ensure!(self.trace_every != Some(0), "trace_every must be at least 1");
        ensure!(u32::try_from(self.samples).is_ok(), "there may be at most {} samples", u32::MAX);
        positive("prox_step", self.prox_step).map(drop)
    }
}

/// The fewest steps between two checks for convergence or divergence.
const CHECK_EVERY: u64 = 100;

/// A run in progress. It can be continued, with the same steps as if it had never paused.
#[derive(Clone, Serialize, Deserialize)]
pub struct Driver {
    plan: Plan,
    sampler: Sampler,
    steps: u64,
    seconds: f64,
    structure: Option<Structure>,
    last_change: u64,
    trace: Vec<Record>,
    #[serde(skip)]
    supports: Vec<Vec<u8>>,
}

impl Driver {
    /// Checks the plan and prepares its first step.
    pub fn new(plan: Plan) -> Result<Self> {
        plan.check()?;
        let sampler = Sampler::new(plan.sampling, plan.samples, plan.batch, plan.seed);
        Ok(Self {
            plan,
            sampler,
            steps: 0,
            seconds: 0.0,
            structure: None,
            last_change: 0,
            trace: Vec::new(),
            supports: Vec::new(),
        })
    }

    /// The plan in force.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Steps taken so far.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Steps in one pass over the samples: 1 if f is not a finite sum.
    pub fn steps_per_epoch(&self) -> u64 {
        self.sampler.steps_per_epoch()
    }

    /// Passes over the samples so far.
    pub fn epochs(&self) -> f64 {
        self.steps as f64 / self.steps_per_epoch() as f64
    }

    /// The records so far.
    pub fn trace(&self) -> &[Record] {
        &self.trace
    }

    /// The [`Iterate::support`] at each record.
    pub(crate) fn supports(&self) -> &[Vec<u8>] {
        &self.supports
    }

    /// The multiple of φ whose prox gave the current x.
    pub fn prox_step(&self) -> f64 {
        self.plan.prox_step_at(self.steps.max(1))
    }

    /// Changes the step sizes and λ from the next step on. The caller rescales z − x to match.
    pub fn retune(&mut self, schedule: Schedule, prox_step: f64) {
        (self.plan.schedule, self.plan.prox_step) = (schedule, prox_step);
    }

    /// The steps between two checks for convergence or divergence.
    pub(crate) fn check_every(&self) -> u64 {
        CHECK_EVERY.next_multiple_of(self.steps_per_epoch())
    }

    /// Counts and traces a step that `take` takes by some other method.
    pub(crate) fn other_step<I: Iterate>(
        &mut self,
        iterate: &mut I,
        take: impl FnOnce(&mut I) -> Result<()>,
    ) -> Result<()> {
        self.traced(iterate, |driver, iterate| {
            driver.steps += 1;
            take(iterate)
        })
    }

    /// The trace, with `iterate` in place of the last step's.
    pub(crate) fn trace_ending_at(&self, iterate: &mut impl Iterate) -> Result<Vec<Record>> {
        if self.plan.trace_every.is_none() {
            return Ok(Vec::new());
        }
        let mut ended = self.clone();
        ended.trace.pop_if(|last| last.step == self.steps);
        ended.note_structure(iterate);
        ended.record(iterate)?;
        Ok(ended.trace)
    }

    /// Steps until `until` steps have been taken in all. After each, `callback` gets the iterate
    /// and the step count, and may stop the run.
    pub fn run<I: Iterate>(
        &mut self,
        iterate: &mut I,
        until: u64,
        mut callback: impl FnMut(&I, u64) -> ControlFlow<()>,
    ) -> Result<Status> {
        let mut check = (self.steps + 1).next_multiple_of(self.check_every()).min(until);
        if self.plan.trace_every.is_some() && self.trace.is_empty() {
            self.structure = Some(iterate.structure());
            self.record(iterate)?;
        }
        while self.steps < until {
            match self.plan.trace_every {
                Some(_) => self.traced(iterate, Self::step)?,
                None => self.step(iterate)?,
            }
            if callback(iterate, self.steps).is_break() {
                return Ok(Status::Interrupted);
            }
            if self.steps == check {
                check = (check + self.check_every()).min(until);
                if !iterate.is_finite() {
                    return Ok(Status::Diverged);
                }
                if let Some(tol) = self.plan.tol
                    && iterate.measure(None)?.residual.is_some_and(|residual| residual <= tol)
                {
                    return Ok(Status::Converged);
                }
            }
        }
        Ok(Status::EpochLimit)
    }

    /// Ends the run and returns its trace, with a last record at the last step.
    pub fn finish(mut self, iterate: &mut impl Iterate) -> Result<Vec<Record>> {
        self.record_last(iterate)?;
        Ok(self.trace)
    }

    pub(crate) fn record_last(&mut self, iterate: &mut impl Iterate) -> Result<()> {
        let behind = self.trace.last().is_some_and(|last| last.step < self.steps);
        if behind { self.record(iterate) } else { Ok(()) }
    }

    #[inline(always)]
    fn step(&mut self, iterate: &mut impl Iterate) -> Result<()> {
        let Plan { method, schedule, prox_step, .. } = self.plan;
        let (batch, rng) = self.sampler.draw(self.steps);
        self.steps += 1;
        let (count, step) = (self.steps, schedule.at(self.steps));
        match method {
            Method::NormSgd | Method::Auto => iterate.step(batch, rng, NormSgd { step, prox_step }),
            Method::ProxSgd => iterate.step(batch, rng, ProxSgd { step }),
            Method::Rda => {
                let last_step = schedule.at((count - 1).max(1));
                iterate.step(batch, rng, Rda { step, last_step, count })
            }
        }
    }

    fn traced<I: Iterate>(
        &mut self,
        iterate: &mut I,
        step: impl FnOnce(&mut Self, &mut I) -> Result<()>,
    ) -> Result<()> {
        let Some(every) = self.plan.trace_every else { return step(self, iterate) };
        let start = Instant::now();
        step(self, iterate)?;
        self.seconds += start.elapsed().as_secs_f64();
        self.note_structure(iterate);
        if self.steps.is_multiple_of(every) { self.record(iterate) } else { Ok(()) }
    }

    fn note_structure(&mut self, iterate: &impl Iterate) {
        let structure = Some(iterate.structure());
        if structure != self.structure {
            (self.structure, self.last_change) = (structure, self.steps);
        }
    }

    fn record(&mut self, iterate: &mut impl Iterate) -> Result<()> {
        if iterate.is_finite() {
            let prox_step =
                (self.plan.method.rule() == Method::NormSgd).then_some(self.plan.prox_step);
            self.trace.push(Record {
                step: self.steps,
                epoch: self.epochs(),
                seconds: self.seconds,
                measures: iterate.measure(prox_step)?,
                structure: self.structure.map_or(0, |structure| structure.size),
                last_change: self.last_change,
            });
            self.supports.push(iterate.support());
        }
        Ok(())
    }
}
