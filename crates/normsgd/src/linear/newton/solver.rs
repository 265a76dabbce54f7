//! The outer loop: steps on the working set, until a check finds them done.

use super::certified::Certified;
use super::constants::{MAX_STEPS, ROUNDED, SLOW, USELESS_START};
use super::direction::{Direction, Directions};
use super::history::History;
use super::line_search::line_search;
use super::stopping::{PathStep, StallCounter, Stopping};
use super::working_set::{Position, WorkingSet};
use crate::linear::problem::{Point, Problem};
use crate::linear::watch::Watch;
use crate::{Result, Status};
use std::collections::VecDeque;

/// It keeps its working set, its Hessian and its last solutions for the next alpha of a path.
pub(crate) struct Newton<'a> {
    pub(super) set: WorkingSet<'a>,
    pub(super) directions: Directions,
    pub(super) history: History,
    /// Solutions at the next alphas, which were checked together.
    pub(super) ready: VecDeque<(f64, Point)>,
}

impl<'a> Newton<'a> {
    pub fn new(problem: &Problem<'a>) -> Self {
        Self {
            set: WorkingSet::new(problem),
            directions: Directions::new(problem),
            history: History::default(),
            ready: VecDeque::new(),
        }
    }

    /// Solves from `w`.
    pub fn begin(
        &mut self,
        path_step: PathStep,
        w: Vec<f64>,
        watch: &mut Watch,
    ) -> Result<Certified> {
        self.begin_at(path_step, self.set.whole.evaluate(w)?, watch)
    }

    pub(super) fn begin_at(
        &mut self,
        path_step: PathStep,
        point: Point,
        watch: &mut Watch,
    ) -> Result<Certified> {
        let (stopping, start) = (
            Stopping::new(&self.set.whole, path_step),
            Certified::new(&self.set.whole, path_step.alpha, point),
        );
        self.iterate(stopping, self.set.enter(start), watch)
    }

    /// Solves from where a stochastic method stopped. `dual_scores` is its estimate of each column's.
    pub fn follow(
        &mut self,
        path_step: PathStep,
        mut w: Vec<f64>,
        dual_scores: &[f64],
        watch: &mut Watch,
    ) -> Result<Certified> {
        let stopping = Stopping::new(&self.set.whole, path_step);
        self.set.cover_estimate(&mut w, dual_scores, stopping, &mut self.directions)?;
        let (problem, w) = (&self.set.problem, self.set.narrow(&w));
        let mut start = problem.evaluate(w)?;
        if start.sums.totals.loss.is_nan()
            || start.sums.totals.loss > USELESS_START * problem.units.loss
        {
            start = problem.evaluate(problem.penalty.bounded(vec![0.0; start.w.len()]))?;
        }
        let at = self.set.position(stopping.alpha, start, None);
        self.iterate(stopping, at, watch)
    }

    /// Steps until a check finds the stopping rule met, or the error stops falling.
    pub(super) fn iterate(
        &mut self,
        mut stopping: Stopping,
        mut at: Position,
        watch: &mut Watch,
    ) -> Result<Certified> {
        let (mut stalls, mut steps) = (StallCounter::new(at.certificate()), 0);
        loop {
            if let Some(checked) = &at.checked
                && !stopping.is_met_by(&checked.certificate)
                && self.set.cover(checked, &mut stopping, &mut self.directions)?
            {
                stalls = StallCounter::new(&checked.certificate);
                at = self.set.enter(checked.clone());
            }
            let certificate = at.certificate();
            watch.progress("finishing", certificate.error().ln() / stopping.tol.max(1e-16).ln());
            let ending = if stopping.is_met_by(certificate) {
                Some(Status::Converged)
            } else if watch.monitor.interrupted() {
                Some(Status::Interrupted)
            } else {
                (stalls.is_stalled(certificate, stopping) || steps >= MAX_STEPS)
                    .then_some(Status::Stalled)
            };
            if at.checked.is_none()
                && (ending.is_some() || certificate.distance < stopping.distance)
            {
                at = self.set.check(stopping.alpha, &at.inner.point.w)?;
                // If no column turns out to be missing, what is left is the copy's rounding.
                self.set.checks_each_step = ending.is_some();
                stalls = StallCounter::new(at.certificate());
                continue;
            } else if let Some((status, checked)) =
                ending.and_then(|status| Some((status, at.checked.take()?)))
            {
                return Ok(self.end(stopping, checked, status));
            }

            let direction =
                self.directions.direction(&self.set.problem, &at.inner, stopping, watch.monitor)?;
            let shortfall =
                stopping.shortfall_of_step(&self.set.problem, &at.inner, &direction.step);
            let is_last = stopping.is_rough && shortfall <= 1.0 && stopping.distance == 0.0;
            if let Some(checked) = at.checked.take_if(|_| is_last) {
                let estimate = self.set.estimate(checked, &at.inner.point, &direction);
                return Ok(self.end(stopping, estimate, Status::Converged));
            }
            let checks = self.set.is_check_due(direction.cost, shortfall * direction.contraction);
            (at, steps) = (self.step(stopping, at, &direction, checks, watch)?, steps + 1);
            stalls.note(at.certificate());
        }
    }

    /// Moves along a direction, if that descends.
    fn step(
        &mut self,
        stopping: Stopping,
        from: Position,
        direction: &Direction,
        checks: bool,
        watch: &mut Watch,
    ) -> Result<Position> {
        let (problem, may_retry) = (&self.set.problem, self.directions.safeguards.damping < 1.0);
        let evaluate = |w| self.set.evaluate(w, checks);
        let Some(step) = line_search(
            problem,
            stopping.alpha,
            &from.inner,
            &direction.step,
            may_retry,
            evaluate,
        )?
        else {
            self.directions.learn_from_failure(direction);
            return Ok(from);
        };
        let to = self.set.position(stopping.alpha, step.point, step.whole);
        // This close, a check that undoes a step's gain shows the copy's rounding.
        let [before, after] = [&from, &to].map(|at| at.inner.certificate.distance);
        let changes_data = from.checked.is_none() && to.checked.is_some();
        self.set.checks_each_step |= changes_data && before < ROUNDED && after > SLOW * before;
        let problem = &self.set.problem;
        self.directions.learn(
            problem,
            direction,
            step.length,
            [&from.inner, &to.inner],
            stopping,
        )?;
        watch.stepped(to.inner.certificate.objective, &to.inner.point.w[..problem.weights()]);
        Ok(to)
    }

    fn end(&mut self, stopping: Stopping, certified: Certified, status: Status) -> Certified {
        self.history.push(stopping.alpha, &certified.point);
        self.set.checks_each_step = false;
        Certified { status, ..certified }.judged(stopping.tol)
    }
}
