//! The noisy steps of a tuned run.

use super::state::{Run, Tuned};
use crate::driver::Iterate;
use crate::minimize::alarm::WITNESSES;
use crate::minimize::composite::Composite;
use crate::minimize::oracle::Point;
use crate::minimize::tuner::Tuner;
use crate::minimize::vector::converted;
use crate::{Method, Objective, Penalty, Real, Result, Schedule, Status};
use std::ops::ControlFlow;

/// Every so many steps go into the means. Neighbours are too alike to add anything.
const THINNING: u64 = 3;

impl<T: Real> Run<T> {
    /// Stage after stage, and then the finish if there is one.
    pub(super) fn tuned_steps(
        &mut self,
        tuned: &mut Tuned,
        point: &mut Composite<T, impl Objective<T>, impl Penalty<T>>,
        callback: &mut impl FnMut(&[T], u64) -> ControlFlow<()>,
    ) -> Result<Status> {
        loop {
            let steps = self.driver.steps();
            let status = if tuned.finish.is_some() {
                self.finish_step(tuned, point, callback)?
            } else if steps < tuned.tuner.stage_end {
                self.stage_steps(tuned, point, callback)?
            } else if std::mem::take(&mut tuned.is_due) {
                self.judge_stage(tuned, point)?
            } else if steps >= self.limit(point.probes + Tuner::cost(steps)) {
                Some(Status::EpochLimit)
            } else {
                let here = point.point(self.driver.prox_step());
                if let Some(sizing) = &mut tuned.sizing {
                    let (prox_step, metric) =
                        (self.driver.prox_step(), &tuned.tuner.geometry.metric);
                    sizing.review(point, &here, prox_step, metric, steps)?;
                }
                tuned.tuner.advance(point, here, steps)?;
                self.open_stage(tuned, point);
                None
            };
            if let Some(status) = status {
                return Ok(status);
            }
        }
    }

    /// Starts a stage at the tuner's origin, with its step and metric.
    pub(super) fn open_stage(
        &mut self,
        tuned: &mut Tuned,
        point: &mut Composite<T, impl Objective<T>, impl Penalty<T>>,
    ) {
        let (tuner, steps) = (&mut tuned.tuner, self.driver.steps());
        // Steps must stay below 2λ.
        let given = self.options.prox_step.filter(|_| self.driver.plan().method == Method::NormSgd);
        tuner.step = tuner.step.min(given.unwrap_or(f64::INFINITY));
        tuner.open(steps);
        self.driver.retune(Schedule::constant(tuner.step), given.unwrap_or(tuner.prox_step(steps)));
        point.place(&tuner.origin, self.driver.prox_step(), &tuner.geometry.metric);
    }

    /// Steps up to the next event within a stage.
    fn stage_steps(
        &mut self,
        tuned: &mut Tuned,
        point: &mut Composite<T, impl Objective<T>, impl Penalty<T>>,
        callback: &mut impl FnMut(&[T], u64) -> ControlFlow<()>,
    ) -> Result<Option<Status>> {
        let (Tuned { tuner, sizing, is_due, .. }, before) = (&mut *tuned, self.driver.steps());
        let mut until = tuner.stage_end.min(self.limit(point.probes + WITNESSES));
        if before >= until {
            return Ok(Some(Status::EpochLimit));
        }
        if let Some(sizing) = sizing {
            if before >= sizing.due {
                // The threshold λν stays, so that x does not jump.
                let (prox_step, old) = (self.driver.prox_step(), point.weighting.weight);
                let weight = sizing.update(
                    point.structure().size,
                    before,
                    tuner.prox_step(before) / tuner.step,
                );
                let here = point.point(prox_step);
                let prox_step = (prox_step * old / weight).max(tuner.step);
                let v = here.v.iter().map(|v| v * weight / old).collect();
                point.weighting.weight = weight;
                point.place(&Point { v, ..here }, prox_step, &tuner.geometry.metric);
                self.driver.retune(Schedule::constant(tuner.step), prox_step);
            }
            until = until.min(sizing.due);
        }
        let (plan, mut is_suspect, mut stopped) = (*self.driver.plan(), false, false);
        let status = self.driver.run(point, until, |point, step| {
            is_suspect = tuner.alarm.suspects(&point.g, &tuner.geometry.metric);
            if step.is_multiple_of(THINNING) {
                tuner.observe(&point.z, &point.x, plan.prox_step_at(step), point.weighting.weight);
            }
            stopped = callback(&point.x, step).is_break();
            if stopped || is_suspect { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        tuner.window.current().steps += (self.driver.steps() - before) as f64;
        *is_due = self.driver.steps() == tuner.stage_end;
        let mut has_diverged = status == Status::Diverged;
        let Tuner { alarm, geometry, origin, step, .. } = tuner;
        if is_suspect {
            let [z, g] = [&point.z, &point.g].map(|values| converted(values));
            let sizes = [*step, self.driver.prox_step()];
            has_diverged = alarm.confirms(point, geometry, [&origin.x, &z, &g], sizes)?;
        } else if *is_due && !has_diverged {
            let x = converted(&point.x);
            has_diverged = alarm.refuses(point, geometry, [&origin.x, &x])?;
        }
        if has_diverged {
            let goes_on = tuner.retreat(point)?;
            *is_due = false;
            self.open_stage(tuned, point);
            if !goes_on && !self.begin_finish(tuned, point, tuned.tuner.origin.clone())? {
                return Ok(Some(Status::Diverged));
            }
        }
        Ok(stopped.then_some(Status::Interrupted))
    }

    /// After a stage: starts the finish, or stops if the point is good enough.
    fn judge_stage(
        &mut self,
        tuned: &mut Tuned,
        point: &mut Composite<T, impl Objective<T>, impl Penalty<T>>,
    ) -> Result<Option<Status>> {
        if self.check.is_some() {
            return Ok(self.has_converged(point)?.then_some(Status::Converged));
        }
        let weighting = point.weighting;
        let found = self.estimate(tuned, point)?;
        let verdict = self.verdict(tuned, point, &found)?;
        let is_still = verdict.as_ref().is_some_and(|verdict| verdict.moving.is_none());
        let is_precise = verdict.is_some_and(|verdict| {
            is_still && verdict.error.powi(2) <= self.options.tol && verdict.doubtful.is_empty()
        });
        if (is_precise || self.should_finish(tuned, is_still))
            && self.begin_finish(tuned, point, found)?
        {
            return Ok(None);
        }
        point.weighting = weighting;
        Ok(is_precise.then_some(Status::Settled))
    }
}
