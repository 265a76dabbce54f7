//! From the state of a run to its solution.

use super::solution::Solution;
use super::state::{Run, Tuned};
use crate::driver::Iterate;
use crate::minimize::composite::Composite;
use crate::minimize::oracle::{Oracle, Point, natural_residual};
use crate::minimize::sizing;
use crate::minimize::vector::converted;
use crate::minimize::verdict::Verdict;
use crate::{Objective, Penalty, Real, Result, Status};

impl<T: Real> Run<T> {
    /// The best point that the stages give. For a size, it sets the weight to their mean.
    pub(super) fn estimate(
        &self,
        tuned: &Tuned,
        point: &mut Composite<T, impl Objective<T>, impl Penalty<T>>,
    ) -> Result<Point> {
        let (metric, step) =
            (&tuned.tuner.geometry.metric, tuned.tuner.prox_step(self.driver.steps()));
        let last = (point.point(self.driver.prox_step()), point.weighting.weight);
        let mean = if self.finishes() { tuned.tuner.window.mean(metric) } else { None };
        if mean.is_none() && tuned.sizing.is_none() {
            return Ok(last.0);
        }
        let (mean, weight) = mean.unwrap_or(last);
        point.weighting.weight = weight;
        let found = Point::prox(point, &mean.z(step, metric), step, metric)?;
        match &tuned.sizing {
            Some(sizing) => {
                sizing::resized(point, [mean, found], tuned.tuner.step, metric, sizing.wanted)
            }
            None => Ok(found),
        }
    }

    pub(super) fn verdict(
        &self,
        tuned: &Tuned,
        oracle: &mut dyn Oracle,
        found: &Point,
    ) -> Result<Option<Verdict>> {
        let Tuned { tuner, start, .. } = tuned;
        let prox_step = tuner.prox_step(self.driver.steps());
        Verdict::on(found, oracle, tuner, start, prox_step, self.options.tol)
    }

    pub(super) fn conclude(
        mut self,
        tuned: Option<Tuned>,
        mut point: Composite<T, impl Objective<T>, impl Penalty<T>>,
        mut status: Status,
    ) -> Result<Solution<T>> {
        let (prox_step, mut verdict, mut gradient) = (self.driver.prox_step(), None, None);
        match &tuned {
            Some(Tuned { finish: Some(finish), tuner, .. }) => {
                // A caller that stops the run gets the point that it has just seen.
                let trial = finish.trial.as_ref().filter(|_| status == Status::Interrupted);
                point.place(trial.unwrap_or(&finish.point), prox_step, &tuner.geometry.metric);
                gradient = trial.is_none().then(|| finish.gradient.clone());
            }
            Some(tuned) if !matches!(status, Status::Converged | Status::Diverged) => {
                let found = self.estimate(tuned, &mut point)?;
                verdict = self.verdict(tuned, &mut point, &found)?;
                self.iterate = Some([point.z.clone(), point.x.clone()]);
                point.place(&found, prox_step, &tuned.tuner.geometry.metric);
            }
            _ => {}
        }
        if self.check.is_some() && point.is_finite() {
            gradient = point.given_gradient()?;
        }
        let moving = verdict.as_ref().and_then(|verdict| verdict.moving);
        if status == Status::EpochLimit && verdict.is_some() && moving.is_none() {
            status = Status::Settled;
        }
        let residual = match gradient {
            Some(g) => {
                let x = converted(&point.x);
                Some(natural_residual(&mut point, &x, &g)?)
            }
            None => verdict.as_ref().map(|verdict| verdict.residual),
        };
        self.tuned = tuned;
        Ok(Solution {
            status,
            moving,
            steps: self.driver.steps(),
            probes: self.probes,
            structure: point.structure(),
            doubtful: verdict.map(|verdict| verdict.doubtful).unwrap_or_default(),
            residual,
            schedule: self.driver.plan().schedule,
            prox_step,
            metric: point.metric.as_deref().map(converted),
            weight: point.weighting.weight,
            knee: point.weighting.knee,
            trace: self.driver.trace_ending_at(&mut point)?,
            x: point.x,
            z: point.z,
            run: self,
        })
    }
}
