//! The exact finish: Newton steps on a working set of columns, checked against all of them.

mod choice;
mod face;
mod hessian;
mod line_search;
mod newton;
mod subproblem;

use super::certificate::Certificate;
use super::problem::{Point, Problem};
use super::source::Sums;
use super::watch::Watch;
use crate::{Result, Status};
use choice::{Costs, choose};
use newton::{Goal, Newton};

/// A problem of at most this many stored values is solved to rounding error.
const POLISHED_UP_TO: usize = 1 << 16;

const MAX_ROUNDS: usize = 200;

/// A point with its certificate.
pub(super) struct Reached {
    pub point: Point,
    pub certificate: Certificate,
    pub status: Status,
}

impl Reached {
    /// Checks `w`, at which a method stopped with `status`.
    pub fn at(
        problem: &Problem,
        alpha: f64,
        w: Vec<f64>,
        status: Status,
        tol: f64,
    ) -> Result<Self> {
        let point = problem.evaluate(w)?;
        let certificate = problem.certify(alpha, &point);
        let status = match status {
            Status::Interrupted | Status::Diverged => status,
            _ if certificate.error() <= tol => Status::Converged,
            Status::Converged => Status::Stalled,
            _ => status,
        };
        Ok(Self { point, certificate, status })
    }
}

struct WorkingSet<'a> {
    columns: Vec<u32>,
    problem: Problem<'a>,
    /// Whether its values are rounded to single precision.
    rounded: bool,
    newton: Newton,
}

/// It keeps its working set, so that the next alpha of a path can use it again.
#[derive(Default)]
pub(super) struct Finish<'a> {
    set: Option<WorkingSet<'a>>,
    /// Whether rounding the working set has kept the whole from its tolerance.
    needs_all_digits: bool,
}

impl<'a> Finish<'a> {
    /// Finishes from where a stochastic method stopped. `reach` is its estimate of each column's.
    pub fn follow(
        &mut self,
        problem: &Problem<'a>,
        alpha: f64,
        w: Vec<f64>,
        reach: &[f64],
        tol: f64,
        watch: &mut Watch,
    ) -> Result<Reached> {
        let set =
            self.gather(problem, choose(problem, alpha, &w, reach, 0.8, 1.5).columns, reach, tol)?;
        let mut point = set.problem.evaluate(problem.narrow(&w, &set.columns))?;
        if point.sums.totals.loss.is_nan() || point.sums.totals.loss > 2.0 * problem.units.loss {
            point = set.problem.evaluate(vec![0.0; point.w.len()])?;
        }
        // Columns are probably still missing. Unless a check is dear, look for them early.
        let costs = Costs::of(problem, &set.columns);
        let early = set.columns.len() < reach.len() && !costs.favour_gram(0.0);
        let goal =
            Goal { error: goal(problem, tol), distance: if early { 1.5e-2 } else { 0.0 }, tol };
        let reached = set.solve(problem, alpha, point, goal, watch)?;
        self.iterate(problem, alpha, reached, !early, tol, watch)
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
        let certificate = problem.certify(alpha, &point);
        self.iterate(
            problem,
            alpha,
            Reached { point, certificate, status: Status::EpochLimit },
            false,
            tol,
            watch,
        )
    }

    /// `solved` says whether the working set has been solved in full.
    fn iterate(
        &mut self,
        problem: &Problem<'a>,
        alpha: f64,
        mut reached: Reached,
        mut solved: bool,
        tol: f64,
        watch: &mut Watch,
    ) -> Result<Reached> {
        let mut goal = Goal { error: goal(problem, tol), distance: 0.0, tol };
        for _ in 0..MAX_ROUNDS {
            let Reached { point, certificate, status } = &reached;
            let outside =
                |j: &u32| self.set.as_ref().is_none_or(|set| set.columns.binary_search(j).is_err());
            let missing =
                self.set.is_none() || certificate.violators.iter().any(|(j, _)| outside(j));
            let (error, exhausted) = (certificate.error(), solved && !missing);
            if *status == Status::Interrupted || (error <= tol && (goal.error > 0.0 || exhausted)) {
                break;
            }
            if exhausted {
                // Only rounding can part the set's error from the whole's.
                match self.set.as_ref().is_some_and(|set| set.rounded) {
                    true => (self.set, self.needs_all_digits) = (None, true),
                    false if *status == Status::Converged && goal.error > 1e-3 * tol => {
                        goal.error /= 10.0
                    }
                    false => break,
                }
            }

            let choice = choose(problem, alpha, &point.w, &certificate.reach, 0.85, 1.0);
            // Without a stored Hessian, each spare column costs time in every product.
            let is_wasteful = |set: &WorkingSet| {
                3 * choice.columns.len() < 2 * set.columns.len()
                    && !Costs::of(problem, &choice.columns).favour_gram(0.0)
            };
            let set = match &mut self.set {
                Some(set) if !missing && !is_wasteful(set) => set,
                _ => self.gather(problem, choice.columns, &certificate.reach, tol)?,
            };
            solved = choice.complete || !missing || set.columns.len() == certificate.reach.len();
            goal.distance = if solved { 0.0 } else { 0.1 * certificate.distance };
            let sums =
                Sums { gradient: problem.narrow(&point.sums.gradient, &set.columns), ..point.sums };
            let start = Point { w: problem.narrow(&point.w, &set.columns), sums };
            reached = set.solve(problem, alpha, start, goal, watch)?;
        }
        reached.status = match reached.status {
            Status::Interrupted => Status::Interrupted,
            _ if reached.certificate.error() <= tol => Status::Converged,
            _ => Status::Stalled,
        };
        Ok(reached)
    }

    /// Makes a working set of at least these columns.
    fn gather(
        &mut self,
        problem: &Problem<'a>,
        mut columns: Vec<u32>,
        reach: &[f64],
        tol: f64,
    ) -> Result<&mut WorkingSet<'a>> {
        let (costs, all) = (Costs::of(problem, &columns), problem.columns.len());
        // With a stored Hessian, passes are few and spare columns cost little.
        let few_passes = costs.favour_gram(0.0);
        if costs.chosen_pass > costs.pass * if few_passes { 0.5 } else { 0.9 }
            || problem.len() <= 32
        {
            columns = (0..all as u32).collect();
        } else if few_passes {
            let mut others: Vec<u32> = (0..all as u32)
                .filter(|&j| {
                    problem.columns[j as usize].spread > 0.0 && columns.binary_search(&j).is_err()
                })
                .collect();
            let spare = (0.5 * columns.len() as f64) as usize + 8;
            if spare < others.len() {
                others.select_nth_unstable_by(spare, |&a, &b| {
                    reach[b as usize].total_cmp(&reach[a as usize])
                });
                others.truncate(spare);
            }
            columns.append(&mut others);
            columns.sort_unstable();
        }

        // Rounding errors in the values average out over the rows, and the check sees the originals.
        let fits = |&j: &u32| {
            let column = problem.columns[j as usize];
            column.magnitude() < 30.0 * column.spread && (1e-15..1e15).contains(&column.spread)
        };
        let rounded = !self.needs_all_digits
            && goal(problem, tol) >= 1e-6
            && problem.source.shape().is_dense()
            && columns.len() < all
            && columns.iter().all(fits);
        self.set = None;
        let problem = problem.restrict(&columns, rounded)?;
        Ok(self.set.insert(WorkingSet { newton: Newton::new(&problem), columns, problem, rounded }))
    }
}

/// The error to aim for: 0 means as small as rounding allows.
fn goal(problem: &Problem, tol: f64) -> f64 {
    if problem.source.shape().stored * problem.outputs() <= POLISHED_UP_TO && tol <= 1e-6 {
        0.0
    } else {
        tol
    }
}

impl WorkingSet<'_> {
    /// Solves on the set until it meets the goal, then checks all the columns.
    fn solve(
        &mut self,
        whole: &Problem,
        alpha: f64,
        start: Point,
        mut goal: Goal,
        watch: &mut Watch,
    ) -> Result<Reached> {
        if self.rounded {
            goal.error /= 2.0;
        }
        let reached = self.newton.run(&self.problem, alpha, start, goal, watch)?;
        if self.columns.len() == whole.columns.len() {
            return Ok(reached);
        }
        let point = whole.evaluate(whole.widen(&reached.point.w, &self.columns))?;
        Ok(Reached { certificate: whole.certify(alpha, &point), point, status: reached.status })
    }
}
