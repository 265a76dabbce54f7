//! A run from its start to its solution, with all that resuming it needs.

mod conclusion;
mod finishing;
mod solution;
mod stages;
mod state;

pub use solution::Solution;
pub use state::Run;

use super::Options;
use super::check::Check;
use super::composite::Composite;
use super::geometry::Geometry;
use super::oracle::Oracle;
use super::sizing::Sizing;
use super::tuner::Tuner;
use super::vector::converted;
use crate::driver::{Driver, Plan};
use crate::error::ensure;
use crate::{Method, Objective, Penalty, Real, Result, Schedule, Status};
use state::Tuned;
use std::ops::ControlFlow;

/// The version of a saved run.
const FORMAT: u32 = 1;

impl<T: Real> Run<T> {
    pub fn start(
        point: &mut Composite<T, impl Objective<T>, impl Penalty<T>>,
        options: &Options,
    ) -> Result<Self> {
        let Options { method, batch, sampling, seed, trace_every, .. } = *options;
        let schedule = options.given_schedule().unwrap_or(Schedule::constant(1.0));
        let prox_step = options.prox_step.unwrap_or(4.0 * schedule.at(1));
        let (method, samples) = (method.rule(), point.f.samples());
        let plan = Plan {
            method,
            schedule,
            prox_step,
            samples,
            batch,
            sampling,
            seed,
            tol: None,
            trace_every,
        };
        let mut run = Self {
            format: FORMAT,
            options: *options,
            driver: Driver::new(plan)?,
            check: None,
            tuned: None,
            iterate: None,
            weighting: point.weighting,
            probes: 0,
            ran_out: false,
        };
        if run.is_tuned() {
            point.x = converted(&point.feasible(converted(&point.x), &vec![1.0; point.x.len()])?);
        } else if method == Method::NormSgd {
            point.penalty.prox(&point.z, prox_step, &mut point.x)?;
        }
        if !run.finishes() {
            run.check = point.given_gradient()?.map(|g| Check::new(converted(&point.x), g));
        }
        if run.is_tuned() {
            let start = converted(&point.x);
            let mut geometry = Geometry::new(point, &start, false)?;
            let sizing = options.size.map(|size| Sizing::new(point, &mut geometry, &start, size));
            let (sizing, tuner) = (sizing.transpose()?, Tuner::new(point, geometry, &start)?);
            point.lipschitz = Some(tuner.step.recip());
            let mut tuned = Tuned { start, tuner, sizing, finish: None, is_due: false };
            run.open_stage(&mut tuned, point);
            run.tuned = Some(tuned);
        }
        Ok(run)
    }

    pub fn reopen<F: Objective<T>, P: Penalty<T>>(
        f: F,
        penalty: P,
        previous: &Solution<T>,
        options: &Options,
    ) -> Result<(Self, Composite<T, F, P>)> {
        let mut run = previous.run.clone();
        ensure!(run.format == FORMAT, "this run was saved by a later version of normsgd");
        ensure!(previous.status != Status::Diverged, "a run that diverged cannot be resumed");
        let samples = run.driver.plan().samples;
        ensure!(
            f.samples() == samples,
            "the run to resume had {samples} samples, not {}",
            f.samples()
        );
        run.options.check_same(options)?;
        let spent = if run.ran_out { run.options.steps } else { run.driver.steps() + run.probes };
        run.options.steps = spent.saturating_add(options.steps);
        if options.tol != Options::default().tol {
            run.options.tol = options.tol;
        }
        let iterate = run.iterate.take();
        let [z, x] = iterate.as_ref().map_or([&previous.z, &previous.x], |[z, x]| [z, x]);
        let mut point = Composite::new(f, penalty, z, x, &run.options);
        (point.weighting, point.probes) = (run.weighting, run.probes);
        if let Some(Tuned { tuner, .. }) = &run.tuned {
            point.set_metric(&tuner.geometry.metric);
            point.lipschitz = Some(tuner.geometry.first_step(&tuner.origin.x).recip());
        }
        if run.check.is_none() && !run.finishes() {
            run.check = point.given_gradient()?.map(|g| Check::new(converted(&point.x), g));
        }
        Ok((run, point))
    }

    pub fn is_tuned(&self) -> bool {
        self.options.given_schedule().is_none()
    }

    pub fn began_at(&self, x: &[T]) -> bool {
        self.tuned.as_ref().is_some_and(|tuned| tuned.start == converted::<T, f64>(x))
    }

    pub fn wanted_size(&self) -> Option<usize> {
        self.options.size
    }

    fn finishes(&self) -> bool {
        self.is_tuned() && self.options.method == Method::Auto
    }

    /// The step count at which the budget is spent, after so many `probes`.
    fn limit(&self, probes: u64) -> u64 {
        self.options.steps - probes.min(self.options.steps / 2)
    }

    /// Steps until the run ends.
    pub fn go(
        mut self,
        mut point: Composite<T, impl Objective<T>, impl Penalty<T>>,
        mut callback: impl FnMut(&[T], u64) -> ControlFlow<()>,
    ) -> Result<Solution<T>> {
        let mut tuned = self.tuned.take();
        let status = match &mut tuned {
            Some(tuned) => self.tuned_steps(tuned, &mut point, &mut callback)?,
            None => self.given_steps(&mut point, &mut callback)?,
        };
        (self.weighting, self.probes) = (point.weighting, point.probes);
        self.ran_out = status == Status::EpochLimit;
        self.conclude(tuned, point, status)
    }

    /// The method as the paper has it.
    fn given_steps(
        &mut self,
        point: &mut Composite<T, impl Objective<T>, impl Penalty<T>>,
        callback: &mut impl FnMut(&[T], u64) -> ControlFlow<()>,
    ) -> Result<Status> {
        let every = if self.check.is_some() { self.driver.check_every() } else { u64::MAX };
        loop {
            let until =
                (self.driver.steps() / every + 1).saturating_mul(every).min(self.options.steps);
            let status = self.driver.run(point, until, |point, step| callback(&point.x, step))?;
            if status == Status::EpochLimit && self.has_converged(point)? {
                return Ok(Status::Converged);
            } else if status != Status::EpochLimit || until == self.options.steps {
                return Ok(status);
            }
        }
    }

    fn has_converged(
        &mut self,
        point: &mut Composite<T, impl Objective<T>, impl Penalty<T>>,
    ) -> Result<bool> {
        let Some(check) = &mut self.check else { return Ok(false) };
        let Some(g) = point.given_gradient()? else { return Ok(false) };
        let (x, step) = (converted(&point.x), self.driver.plan().schedule.at(1));
        check.is_met(point, &x, &g, step, self.options.tol)
    }
}
