//! The exact finish: Newton steps on a working set of columns, checked against all of them.

mod choice;
mod face;
mod hessian;
mod line_search;
mod newton;
mod stored;
mod subproblem;
mod working_set;

use super::certificate::Certificate;
use super::problem::{Point, Problem};
use super::watch::Watch;
use crate::{Result, Status};
use choice::{Costs, Margin, choose};
use newton::Goal;
use working_set::WorkingSet;

const MAX_ROUNDS: usize = 200;

/// The working set after a stochastic method, whose z only estimates each column's reach.
const ESTIMATED: Margin = Margin { near: 0.8, growth: 1.5 };

/// The working set after a check.
const CHECKED: Margin = Margin { near: 0.85, growth: 1.0 };

/// The distance at which to look for missing columns, where a check is cheap beside a solve.
const EARLY_CHECK: f64 = 1.5e-2;

/// A point with its certificate.
pub(super) struct Reached {
    pub point: Point,
    pub certificate: Certificate,
    pub status: Status,
}

impl Reached {
    pub fn new(problem: &Problem, alpha: f64, point: Point, status: Status) -> Self {
        Self { certificate: problem.certify(alpha, &point), point, status }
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

/// It keeps its working set, so that the next alpha of a path can use it again.
#[derive(Default)]
pub(super) struct Finish<'a> {
    set: Option<WorkingSet<'a>>,
    /// Whether the set has been solved in full at this alpha.
    solved: bool,
    /// Whether rounding the set has kept the whole from its tolerance.
    needs_all_digits: bool,
}

impl<'a> Finish<'a> {
    /// Finishes from where a stochastic method stopped. `reach` is its estimate of each column's.
    pub fn follow(
        &mut self,
        problem: &Problem<'a>,
        alpha: f64,
        w: &[f64],
        reach: &[f64],
        tol: f64,
        watch: &mut Watch,
    ) -> Result<Reached> {
        let (goal, columns) =
            (Goal::new(problem, tol), choose(problem, alpha, w, reach, ESTIMATED).columns);
        let mut set = WorkingSet::gather(problem, columns, reach, goal.allows_rounding())?;
        let mut start = set.problem.evaluate(problem.narrow(w, &set.columns))?;
        if start.sums.totals.loss.is_nan() || start.sums.totals.loss > 2.0 * problem.units.loss {
            start = set.problem.evaluate(vec![0.0; start.w.len()])?;
        }
        self.solved = set.is_all_of(problem) || Costs::of(problem, &set.columns).favour_gram(0.0);
        let first = Goal { distance: if self.solved { 0.0 } else { EARLY_CHECK }, ..goal };
        let reached = set.solve(problem, alpha, start, first, watch)?;
        self.set = Some(set);
        self.iterate(problem, alpha, reached, goal, watch)
    }

    /// Finishes from a point whose gradient is known, such as the solution at a larger alpha.
    pub fn resume(
        &mut self,
        problem: &Problem<'a>,
        alpha: f64,
        point: Point,
        tol: f64,
        watch: &mut Watch,
    ) -> Result<Reached> {
        self.solved = false;
        let reached = Reached::new(problem, alpha, point, Status::Stalled);
        self.iterate(problem, alpha, reached, Goal::new(problem, tol), watch)
    }

    /// Adds the columns that the last check found missing, solves and checks again.
    fn iterate(
        &mut self,
        problem: &Problem<'a>,
        alpha: f64,
        mut reached: Reached,
        mut goal: Goal,
        watch: &mut Watch,
    ) -> Result<Reached> {
        for _ in 0..MAX_ROUNDS {
            let Reached { point, certificate, status } = &reached;
            let mut set = self
                .set
                .take()
                .filter(|set| certificate.violators.iter().all(|&(j, _)| set.holds(j)));
            let exhausted = self.solved && set.is_some();
            let good_enough = certificate.error() <= goal.tol && (exhausted || !goal.polishes());
            // Only rounding can part the error of a solved set from that of the whole.
            let is_rounded = set.as_ref().is_some_and(|set| set.rounded);
            let can_tighten = *status == Status::Converged && goal.error > 1e-3 * goal.tol;
            if *status == Status::Interrupted
                || good_enough
                || (exhausted && !is_rounded && !can_tighten)
            {
                self.set = set;
                break;
            } else if exhausted && is_rounded {
                (set, self.needs_all_digits) = (None, true);
            } else if exhausted {
                goal.error /= 10.0;
            }

            let choice = choose(problem, alpha, &point.w, &certificate.reach, CHECKED);
            // Without a stored Hessian, each spare column costs time in every product.
            set.take_if(|set| {
                3 * choice.columns.len() < 2 * set.columns.len()
                    && !Costs::of(problem, &choice.columns).favour_gram(0.0)
            });
            let (is_complete, may_round) = (
                choice.complete || set.is_some(),
                goal.allows_rounding() && !self.needs_all_digits,
            );
            let set = self.set.insert(set.map_or_else(
                || WorkingSet::gather(problem, choice.columns, &certificate.reach, may_round),
                Ok,
            )?);
            self.solved = is_complete || set.is_all_of(problem);
            // While columns are known to be missing, one digit on the others is enough.
            let outside: f64 = certificate
                .violators
                .iter()
                .filter(|(j, _)| !set.holds(*j))
                .map(|(_, square)| square)
                .sum();
            goal.distance = if self.solved {
                0.0
            } else {
                0.1 * (certificate.distance.powi(2) - outside).max(0.0).sqrt()
            };
            reached = set.solve(problem, alpha, set.narrow(problem, point), goal, watch)?;
        }
        Ok(reached.judged(goal.tol))
    }
}
