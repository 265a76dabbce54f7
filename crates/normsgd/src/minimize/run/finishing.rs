//! The exact steps of a tuned run.

use super::state::{Run, Tuned};
use crate::minimize::composite::Composite;
use crate::minimize::finish::Finish;
use crate::minimize::geometry::{Noise, SURVEY};
use crate::minimize::oracle::{Oracle, Point};
use crate::minimize::sizing::RAMP;
use crate::minimize::tuner::Tuner;
use crate::{Objective, Penalty, Real, Result, Status};
use std::ops::ControlFlow;

/// Noisy gradients that must agree before they are taken to have no noise.
const AGREEING: u64 = 100;

impl<T: Real> Run<T> {
    /// Whether exact gradients would now do more than noisy ones.
    pub(super) fn should_finish(&self, tuned: &Tuned, is_still: bool) -> bool {
        let steps = self.driver.steps();
        let enough = match self.driver.plan().samples {
            _ if tuned.sizing.is_some() => 2 * RAMP,
            _ if tuned.tuner.geometry.noise == Noise::Unseen => 32,
            0 if is_still => 200,
            0 => 1000,
            _ => self.driver.steps_per_epoch().max(32),
        };
        steps >= enough || steps + Tuner::stage_length(steps) > self.options.steps / 2
    }

    /// Starts the finish at `found`, if the method has one and there are exact gradients.
    pub(super) fn begin_finish(
        &self,
        tuned: &mut Tuned,
        oracle: &mut dyn Oracle,
        found: Point,
    ) -> Result<bool> {
        if self.finishes() {
            let geometry = &mut tuned.tuner.geometry;
            let step = geometry.stable_step().unwrap_or(tuned.tuner.step);
            tuned.finish = Finish::new(oracle, geometry, found, step)?;
            if let Some(finish) = &mut tuned.finish {
                finish.fall_back(oracle, geometry, &tuned.start)?;
            }
        }
        Ok(tuned.finish.is_some())
    }

    pub(super) fn finish_step(
        &mut self,
        tuned: &mut Tuned,
        point: &mut Composite<T, impl Objective<T>, impl Penalty<T>>,
        callback: &mut impl FnMut(&[T], u64) -> ControlFlow<()>,
    ) -> Result<Option<Status>> {
        let Tuned { start, tuner, sizing, finish: Some(finish), .. } = tuned else {
            return Ok(None);
        };
        let (geometry, prox_step) = (&mut tuner.geometry, self.driver.prox_step());
        // A presumed step costs a probe, and a few more may check the presumption.
        if self.driver.steps() >= self.limit(point.probes + 4 * u64::from(finish.presumed)) {
            return Ok(Some(Status::EpochLimit));
        }
        let mut status = None;
        self.driver.other_step(point, |point| {
            let probes = point.probes;
            status = finish.advance(point, geometry, start, self.options.tol)?;
            // That gradient was the step's own.
            point.probes -= u64::from(point.probes > probes);
            point.place(
                finish.trial.as_ref().unwrap_or(&finish.point),
                prox_step,
                &geometry.metric,
            );
            Ok(())
        })?;
        let stopped = callback(&point.x, self.driver.steps()).is_break();

        if let (Some(sizing), Some(Status::Converged)) = (sizing, status)
            && let Some(weight) = finish.next_weight(point, &geometry.metric, sizing.wanted)?
        {
            finish.reweigh(point, geometry, weight)?;
            status = None;
        }
        let spare = |probes| self.limit(probes).saturating_sub(self.driver.steps());
        if finish.needs_survey(geometry, status)
            && (!finish.presumed || spare(point.probes + SURVEY) > 0)
        {
            status = finish.survey(point, geometry, start, self.options.tol, status)?;
            point.place(
                finish.trial.as_ref().unwrap_or(&finish.point),
                prox_step,
                &geometry.metric,
            );
        }
        if finish.presumed && status != Some(Status::Diverged) {
            let checks = match status {
                Some(_) => AGREEING.min(spare(point.probes)),
                None => finish.steps.is_power_of_two().into(),
            };
            for _ in 0..checks {
                if geometry.draw(point, &finish.point.x)? != finish.gradient {
                    tuner.restart(finish.point.clone());
                    tuned.finish = None;
                    self.open_stage(tuned, point);
                    return Ok(stopped.then_some(Status::Interrupted));
                }
            }
        }
        Ok(match status {
            Some(Status::Converged) if finish.presumed => Some(Status::Settled),
            status => status.or(stopped.then_some(Status::Interrupted)),
        })
    }
}
