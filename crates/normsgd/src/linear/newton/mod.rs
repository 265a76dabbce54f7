//! The exact finish: Newton steps on a working set of columns, checked against all of them.

mod choice;
mod costs;
mod direction;
mod face;
mod gathering;
mod goal;
mod hessian;
mod inverse;
mod line_search;
mod path;
mod stored;
mod subproblem;
mod trail;
mod working_set;

pub(super) use goal::Aim;

use super::problem::Certificate;
use super::problem::{Point, Problem};
use super::watch::Watch;
use crate::{Result, Status};
use direction::{Direction, Newton};
use goal::{Goal, Idleness};
use line_search::line_search;
use std::collections::VecDeque;
use trail::Trail;
use working_set::WorkingSet;

const MAX_STEPS: usize = 2000;

/// Below this distance, the solutions of a rounded copy and of the data may differ.
const ROUNDED: f64 = 1e-6;

/// A point with its certificate.
#[derive(Clone)]
pub(crate) struct Reached {
    pub point: Point,
    pub certificate: Certificate,
    pub status: Status,
}

impl Reached {
    pub fn new(problem: &Problem, alpha: f64, point: Point) -> Self {
        Self { certificate: problem.certify(alpha, &point), point, status: Status::Stalled }
    }

    /// Makes the status say what the certificate shows.
    pub fn judged(self, tol: f64) -> Self {
        let status = match self.status {
            Status::Interrupted | Status::Diverged => self.status,
            _ if self.certificate.error() <= tol => Status::Converged,
            Status::Converged => Status::Stalled,
            status => status,
        };
        Self { status, ..self }
    }
}

/// A point as the working set sees it and, if it was checked there, as the whole problem does.
struct Position {
    inner: Reached,
    checked: Option<Reached>,
}

impl Position {
    fn certificate(&self) -> &Certificate {
        &self.checked.as_ref().unwrap_or(&self.inner).certificate
    }
}

/// It keeps its working set, its Hessian and its last solutions for the next alpha of a path.
pub(super) struct Finish<'a> {
    set: WorkingSet<'a>,
    newton: Newton,
    trail: Trail,
    /// Solutions at the next alphas, which were checked together.
    ready: VecDeque<(f64, Point)>,
}

impl<'a> Finish<'a> {
    pub fn new(problem: &Problem<'a>) -> Self {
        Self {
            set: WorkingSet::new(problem),
            newton: Newton::new(problem),
            trail: Trail::default(),
            ready: VecDeque::new(),
        }
    }

    /// Finishes from `w`.
    pub fn begin(&mut self, aim: Aim, w: Vec<f64>, watch: &mut Watch) -> Result<Reached> {
        self.begin_at(aim, self.set.whole.evaluate(w)?, watch)
    }

    fn begin_at(&mut self, aim: Aim, point: Point, watch: &mut Watch) -> Result<Reached> {
        let (goal, start) =
            (Goal::new(&self.set.whole, aim), Reached::new(&self.set.whole, aim.alpha, point));
        self.iterate(goal, self.set.enter(start), watch)
    }

    /// Finishes from where a stochastic method stopped. `reach` is its estimate of each column's.
    pub fn follow(
        &mut self,
        aim: Aim,
        mut w: Vec<f64>,
        reach: &[f64],
        watch: &mut Watch,
    ) -> Result<Reached> {
        let goal = Goal::new(&self.set.whole, aim);
        self.set.cover_estimate(&mut w, reach, goal, &mut self.newton)?;
        let (problem, w) = (&self.set.problem, self.set.narrow(&w));
        let mut start = problem.evaluate(w)?;
        if start.sums.totals.loss.is_nan() || start.sums.totals.loss > 2.0 * problem.units.loss {
            start = problem.evaluate(problem.penalty.bounded(vec![0.0; start.w.len()]))?;
        }
        let at = self.set.position(goal.alpha, start, None);
        self.iterate(goal, at, watch)
    }

    /// Steps until a check finds the goal met, or the error stops falling.
    fn iterate(&mut self, mut goal: Goal, mut at: Position, watch: &mut Watch) -> Result<Reached> {
        let (mut idleness, mut steps) = (Idleness::new(at.certificate()), 0);
        loop {
            if let Some(checked) = &at.checked
                && !goal.is_met_by(&checked.certificate)
                && self.set.cover(checked, &mut goal, &mut self.newton)?
            {
                idleness = Idleness::new(&checked.certificate);
                at = self.set.enter(checked.clone());
            }
            let certificate = at.certificate();
            watch.progress("finishing", certificate.error().ln() / goal.tol.max(1e-16).ln());
            let ending = if goal.is_met_by(certificate) {
                Some(Status::Converged)
            } else if watch.monitor.interrupted() {
                Some(Status::Interrupted)
            } else {
                (idleness.is_stalled(certificate, goal) || steps >= MAX_STEPS)
                    .then_some(Status::Stalled)
            };
            if at.checked.is_none() && (ending.is_some() || certificate.distance < goal.distance) {
                at = self.set.check(goal.alpha, &at.inner.point.w)?;
                // If no column turns out to be missing, what is left is the copy's rounding.
                self.set.is_exhausted = ending.is_some();
                idleness = Idleness::new(at.certificate());
                continue;
            } else if let Some((status, checked)) =
                ending.and_then(|status| Some((status, at.checked.take()?)))
            {
                return Ok(self.end(goal, checked, status));
            }

            let direction =
                self.newton.direction(&self.set.problem, &at.inner, goal, watch.monitor)?;
            let shortfall = goal.shortfall_of_step(&self.set.problem, &at.inner, &direction.step);
            let is_last = goal.is_rough && shortfall <= 1.0 && goal.distance == 0.0;
            if let Some(checked) = at.checked.take_if(|_| is_last) {
                let estimate = self.set.estimate(checked, &at.inner.point, &direction);
                return Ok(self.end(goal, estimate, Status::Converged));
            }
            let checks = self.set.is_check_due(direction.cost, shortfall * direction.contraction);
            (at, steps) = (self.step(goal, at, &direction, checks, watch)?, steps + 1);
            idleness.note(at.certificate());
        }
    }

    /// Moves along a direction, if that descends.
    fn step(
        &mut self,
        goal: Goal,
        from: Position,
        direction: &Direction,
        checks: bool,
        watch: &mut Watch,
    ) -> Result<Position> {
        let (problem, may_retry) = (&self.set.problem, self.newton.experience.damping < 1.0);
        let evaluate = |w| self.set.evaluate(w, checks);
        let Some(step) =
            line_search(problem, goal.alpha, &from.inner, &direction.step, may_retry, evaluate)?
        else {
            self.newton.learn_from_failure(direction);
            return Ok(from);
        };
        let to = self.set.position(goal.alpha, step.point, step.whole);
        // This close, a check that undoes a step's gain shows the copy's rounding.
        let [before, after] = [&from, &to].map(|at| at.inner.certificate.distance);
        let changes_data = from.checked.is_none() && to.checked.is_some();
        self.set.is_exhausted |= changes_data && before < ROUNDED && after > 0.5 * before;
        let problem = &self.set.problem;
        self.newton.learn(problem, direction, step.length, [&from.inner, &to.inner], goal)?;
        watch.stepped(to.inner.certificate.objective, &to.inner.point.w[..problem.weights()]);
        Ok(to)
    }

    fn end(&mut self, goal: Goal, reached: Reached, status: Status) -> Reached {
        self.trail.push(goal.alpha, &reached.point);
        self.set.is_exhausted = false;
        Reached { status, ..reached }.judged(goal.tol)
    }
}
