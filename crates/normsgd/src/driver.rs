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
        let (count, Plan { method, schedule, prox_step, .. }) = (self.steps.max(1), self.plan);
        match method {
            Method::NormSgd => prox_step,
            Method::ProxSgd => ProxSgd { step: schedule.at(count) }.prox_step(),
            Method::Rda => Rda { step: schedule.at(count), last_step: 0.0, count }.prox_step(),
        }
    }

    /// Changes the step sizes and λ from the next step on. The caller rescales z − x to match.
    pub fn retune(&mut self, schedule: Schedule, prox_step: f64) {
        (self.plan.schedule, self.plan.prox_step) = (schedule, prox_step);
    }

    /// Steps until `until` steps have been taken in all. After each, `callback` gets the iterate
    /// and the step count, and may stop the run.
    pub fn run<I: Iterate>(
        &mut self,
        iterate: &mut I,
        until: u64,
        mut callback: impl FnMut(&I, u64) -> ControlFlow<()>,
    ) -> Result<Status> {
        let check_every = CHECK_EVERY.next_multiple_of(self.steps_per_epoch());
        if self.plan.trace_every.is_some() && self.trace.is_empty() {
            self.structure = Some(iterate.structure());
            self.record(iterate)?;
        }
        while self.steps < until {
            match self.plan.trace_every {
                Some(every) => self.traced_step(iterate, every)?,
                None => self.step(iterate)?,
            }
            if callback(iterate, self.steps).is_break() {
                return Ok(Status::Interrupted);
            }
            if self.steps.is_multiple_of(check_every) || self.steps == until {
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

    fn step(&mut self, iterate: &mut impl Iterate) -> Result<()> {
        let Plan { method, schedule, prox_step, .. } = self.plan;
        let (batch, rng) = self.sampler.draw(self.steps);
        self.steps += 1;
        let (count, step) = (self.steps, schedule.at(self.steps));
        match method {
            Method::NormSgd => iterate.step(batch, rng, NormSgd { step, prox_step }),
            Method::ProxSgd => iterate.step(batch, rng, ProxSgd { step }),
            Method::Rda => {
                let last_step = schedule.at((count - 1).max(1));
                iterate.step(batch, rng, Rda { step, last_step, count })
            }
        }
    }

    fn traced_step(&mut self, iterate: &mut impl Iterate, every: u64) -> Result<()> {
        let start = Instant::now();
        self.step(iterate)?;
        self.seconds += start.elapsed().as_secs_f64();
        let structure = Some(iterate.structure());
        if structure != self.structure {
            (self.structure, self.last_change) = (structure, self.steps);
        }
        if self.steps.is_multiple_of(every) { self.record(iterate) } else { Ok(()) }
    }

    fn record(&mut self, iterate: &mut impl Iterate) -> Result<()> {
        if iterate.is_finite() {
            let prox_step = (self.plan.method == Method::NormSgd).then_some(self.plan.prox_step);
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
