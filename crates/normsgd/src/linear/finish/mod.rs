//! The exact finish: Newton steps on a working set of columns, checked against all of them.

mod face;
mod hessian;
mod newton;
mod subproblem;

use super::certificate::Certificate;
use super::problem::{Point, Problem};
use super::source::Sums;
use super::watch::{Watch, knob, note};
use crate::{Result, Status};
use newton::Newton;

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
    newton: Newton,
}

/// It keeps its working set, so that the next alpha of a path can use it again.
#[derive(Default)]
pub(super) struct Finish<'a> {
    set: Option<WorkingSet<'a>>,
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
        let near = knob("NEAR0", 0.85) * alpha * problem.penalty.l1_ratio;
        let columns = (0..reach.len()).filter(|&j| problem.uses(&w, j) || reach[j] >= near);
        let set = self.set.insert(WorkingSet::new(problem, columns)?);
        let mut point = set.problem.evaluate(problem.narrow(&w, &set.columns))?;
        if point.sums.totals.loss.is_nan() || point.sums.totals.loss > 2.0 * problem.units.loss {
            point = set.problem.evaluate(vec![0.0; point.w.len()])?;
        }
        // Columns are probably still missing, so full accuracy would be wasted.
        let rough =
            if set.columns.len() == reach.len() { tol } else { tol.max(knob("ROUGH", 1e-2)) };
        let reached = set.solve(problem, alpha, point, rough, tol, watch)?;
        self.iterate(problem, alpha, reached, tol, watch)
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
            tol,
            watch,
        )
    }

    fn iterate(
        &mut self,
        problem: &Problem<'a>,
        alpha: f64,
        mut reached: Reached,
        tol: f64,
        watch: &mut Watch,
    ) -> Result<Reached> {
        let threshold = alpha * problem.penalty.l1_ratio;
        let (mut goal, mut exact) = (goal(problem, tol), false);
        for _ in 0..MAX_ROUNDS {
            let Reached { point, certificate, status } = &reached;
            let (reach, error) = (&certificate.reach, certificate.error());
            let in_set = |j: usize| {
                self.set.as_ref().is_some_and(|set| set.columns.binary_search(&(j as u32)).is_ok())
            };
            let needed = |j: usize| {
                problem.uses(&point.w, j)
                    || (reach[j] > threshold && problem.columns[j].spread > 0.0)
            };
            let missing = (0..reach.len()).filter(|&j| needed(j) && !in_set(j)).count();
            note(|| format!("checked: error {error:.2e}, missing {missing}"));
            let polished = goal > 0.0 || (exact && missing == 0);
            let stuck = exact
                && missing == 0
                && (*status != Status::Converged || goal < 1e-3 * tol || goal == 0.0);
            if *status == Status::Interrupted || (error <= tol && polished) || stuck {
                break;
            }
            if exact && missing == 0 {
                // The working set met the goal and the whole did not: they differ by rounding.
                goal /= 10.0;
            }

            let mut rough = false;
            let set = match &mut self.set {
                Some(set) if missing == 0 => set,
                set => {
                    let (mut columns, mut outside): (Vec<usize>, Vec<usize>) = (0..reach.len())
                        .filter(|&j| {
                            problem.uses(&point.w, j) || reach[j] >= knob("NEAR", 0.85) * threshold
                        })
                        .partition(|&j| {
                            problem.uses(&point.w, j) || threshold == 0.0 || reach[j].is_infinite()
                        });
                    // Far from the solution most columns pull hard, so the set may only double.
                    let room = columns.len().max(64);
                    if outside.len() > room {
                        outside
                            .select_nth_unstable_by(room, |&a, &b| reach[b].total_cmp(&reach[a]));
                        let last = reach[outside[room]];
                        rough = last > threshold;
                        outside.retain(|&j| reach[j] >= last);
                    }
                    columns.append(&mut outside);
                    columns.sort_unstable();
                    set.insert(WorkingSet::new(problem, columns.into_iter())?)
                }
            };
            exact = !rough || set.columns.len() == reach.len();
            let sums =
                Sums { gradient: problem.narrow(&point.sums.gradient, &set.columns), ..point.sums };
            let start = Point { w: problem.narrow(&point.w, &set.columns), sums };
            reached = set.solve(
                problem,
                alpha,
                start,
                if exact { goal } else { goal.max(0.03 * error.min(1.0)) },
                tol,
                watch,
            )?;
        }
        reached.status = match reached.status {
            Status::Interrupted => Status::Interrupted,
            _ if reached.certificate.error() <= tol => Status::Converged,
            _ => Status::Stalled,
        };
        Ok(reached)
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

impl<'a> WorkingSet<'a> {
    fn new(problem: &Problem<'a>, columns: impl Iterator<Item = usize>) -> Result<Self> {
        let varies = |&j: &usize| problem.columns[j].spread > 0.0;
        let mut columns: Vec<u32> = columns.filter(varies).map(|j| j as u32).collect();
        // A copy of most of the columns, or of a few, would save nothing.
        let all = problem.columns.len();
        if (4 * columns.len() > 3 * all || problem.len() <= 32) && (0..all).all(|j| varies(&j)) {
            columns = (0..all as u32).collect();
        }
        let problem = problem.restrict(&columns, false)?;
        note(|| format!("gathered {:?}", problem.source.shape()));
        Ok(Self { newton: Newton::new(&problem), columns, problem })
    }

    /// Solves on the set until its own error is at most `goal`, then checks all the columns.
    fn solve(
        &mut self,
        whole: &Problem,
        alpha: f64,
        start: Point,
        goal: f64,
        tol: f64,
        watch: &mut Watch,
    ) -> Result<Reached> {
        let reached = self.newton.run(&self.problem, alpha, start, goal, tol, watch)?;
        if self.columns.len() == whole.columns.len() {
            return Ok(reached);
        }
        let point = whole.evaluate(whole.widen(&reached.point.w, &self.columns))?;
        Ok(Reached { certificate: whole.certify(alpha, &point), point, status: reached.status })
    }
}
