//! The solution at one alpha after another: screening, the stochastic method and the finish.

use super::certificate::Certificate;

use super::finish::{Finish, Reached};
use super::prepare::{Prepared, Weights};
use super::problem::{Point, Problem};
use super::watch::Watch;
use super::{Loss, Settings};
use crate::{Result, Status};

/// The problem without the columns that are too small to enter the model.
///
/// A column's gradient is at most its mean |a| times the largest |slope|, so no pass is needed to
/// certify that it stays out.
struct Screened<'a> {
    columns: Vec<u32>,
    /// The largest reach of a dropped column, per unit of slope.
    level: f64,
    problem: Problem<'a>,
    finish: Finish<'a>,
    /// The last solution, from which the next alpha starts.
    point: Option<Point>,
}

pub(super) struct Solution {
    pub weights: Weights,
    pub certificate: Certificate,
    pub status: Status,
}

pub(super) struct Solutions<'a> {
    pub prepared: Prepared<'a>,
    settings: &'a Settings,
    /// The share of the smaller of two classes.
    minority: f64,
    /// The largest |slope| that screening allows for.
    slope_bound: f64,
    screened: Option<Screened<'a>>,
    start: Option<Weights>,
}

impl<'a> Solutions<'a> {
    pub fn new(
        prepared: Prepared<'a>,
        settings: &'a Settings,
        minority: f64,
        start: Option<Weights>,
    ) -> Self {
        let likely = 1.5 * prepared.largest_slope;
        let slope_bound =
            prepared.problem.criterion.max_slope().map_or(likely, |bound| 1.05 * bound);
        Self { prepared, settings, minority, slope_bound, screened: None, start }
    }

    /// Solves at `alpha`, from the last solution if there is one. `lowest` is the last alpha to come.
    pub fn at(&mut self, alpha: f64, lowest: f64, tol: f64, watch: &mut Watch) -> Result<Solution> {
        let mut solution = self.certified(alpha, lowest, tol, watch)?;
        if self.is_constant(&solution) && !self.settings.plain && !self.is_empty_at(alpha) {
            // The convex loss has no such trap, and its solution lies in the right valley.
            let mut convex =
                Solutions::new(self.prepared.logistic(), self.settings, self.minority, None);
            self.restart(Some(
                convex.certified(alpha / 4.0, alpha / 4.0, tol.max(1e-3), watch)?.weights,
            ));
            solution = self.certified(alpha, lowest, tol, watch)?;
        }
        if self.is_constant(&solution) {
            solution.status = Status::Constant;
            self.restart(None);
        }
        Ok(solution)
    }

    fn restart(&mut self, start: Option<Weights>) {
        (self.screened, self.start) = (None, start);
    }

    /// Whether the nonconvex loss did no better than naming the larger class for every row.
    fn is_constant(&self, solution: &Solution) -> bool {
        let problem = &self.prepared.problem;
        let stopped = matches!(solution.status, Status::Interrupted | Status::Diverged);
        problem.criterion.loss == Loss::Tanh
            && problem.intercept
            && !stopped
            && solution.certificate.objective > 1.998 * self.minority
    }

    fn is_empty_at(&self, alpha: f64) -> bool {
        // alpha_max itself is rounded, so a hair below it counts too.
        let reached =
            alpha * self.prepared.problem.penalty.l1_ratio >= self.prepared.reach * (1.0 - 1e-14);
        reached && self.prepared.problem.criterion.loss.is_convex()
    }

    fn certified(
        &mut self,
        alpha: f64,
        lowest: f64,
        tol: f64,
        watch: &mut Watch,
    ) -> Result<Solution> {
        if self.is_empty_at(alpha) && self.settings.finishes() {
            let Weights { columns, w } = self.prepared.null.clone();
            let problem = self.prepared.problem.restrict(&columns, false)?;
            let reached =
                Finish::default().resume(&problem, alpha, problem.evaluate(w)?, tol, watch)?;
            return Ok(self.conclude(alpha, columns, reached));
        }
        let threshold = |alpha: f64| alpha * self.prepared.problem.penalty.l1_ratio;
        let (threshold, ahead) = (threshold(alpha), threshold(lowest.max(alpha / 4.0)));
        loop {
            let screened = match self.screened.take() {
                Some(screened) if screened.level * self.slope_bound <= threshold => screened,
                _ => self.screen(ahead / self.slope_bound)?,
            };
            let Screened { columns, level, problem, finish, point } =
                self.screened.insert(screened);
            let start = self
                .start
                .take()
                .unwrap_or_else(|| self.prepared.null.clone())
                .on(columns, problem);
            let warm = start[..problem.weights()]
                .iter()
                .enumerate()
                .any(|(i, &w)| w != 0.0 && !problem.penalty.is_free(i / problem.outputs()));
            let mut reached = match point.take() {
                Some(point) => finish.resume(problem, alpha, point, tol, watch)?,
                None if self.settings.finishes()
                    && (warm || self.settings.epochs == Some(0.0) || lowest < alpha) =>
                {
                    finish.resume(problem, alpha, problem.evaluate(start)?, tol, watch)?
                }
                None => {
                    let descended =
                        problem.source.descend(problem, alpha, &start, self.settings, watch)?;
                    if self.settings.finishes() && descended.status != Status::Interrupted {
                        finish.follow(problem, alpha, descended.w, &descended.reach, tol, watch)?
                    } else {
                        Reached::at(problem, alpha, descended.w, descended.status, tol)?
                    }
                }
            };

            let (columns, sums) = (columns.clone(), &reached.point.sums);
            let drift = sums.gradient[problem.weights()..]
                .iter()
                .fold(0.0, |drift: f64, g| drift.max(g.abs()));
            let slope = sums.totals.largest_slope + drift;
            let stays_out = *level * slope <= threshold;
            self.start = Some(Weights { columns: columns.clone(), w: reached.point.w.clone() });
            if self.settings.finishes() {
                *point = Some(reached.point.clone());
                if stays_out {
                    return Ok(self.conclude(alpha, columns, reached));
                }
            }
            if !stays_out
                || !self.settings.finishes() && columns.len() < self.prepared.problem.columns.len()
            {
                let all = &self.prepared.problem;
                let whole = Reached::at(
                    all,
                    alpha,
                    all.widen(&reached.point.w, &columns),
                    reached.status,
                    tol,
                )?;
                (reached.certificate, reached.status) = (whole.certificate, whole.status);
            }
            if !self.settings.finishes()
                || reached.status != Status::Stalled
                || slope <= self.slope_bound
            {
                return Ok(self.conclude(alpha, columns, reached));
            }
            self.slope_bound = 2.0 * slope;
        }
    }

    fn conclude(&self, alpha: f64, columns: Vec<u32>, reached: Reached) -> Solution {
        let Reached { point, certificate, mut status } = reached;
        let all_right = self.prepared.problem.criterion.loss == Loss::Logistic
            && point.sums.totals.largest_slope < 0.499;
        if alpha == 0.0 && all_right && status != Status::Interrupted {
            status = Status::Separable;
        }
        Solution { weights: Weights { columns, w: point.w }, certificate, status }
    }

    /// Drops the columns whose reach per unit of slope is at most `level`, if that pays for a copy.
    fn screen(&self, level: f64) -> Result<Screened<'a>> {
        let all = &self.prepared.problem;
        let reach = all.penalty.reach(|_, j| -all.columns[j].size);
        let kept = (0..reach.len()).filter(|&j| reach[j] > level && all.columns[j].spread > 0.0);
        let mut columns: Vec<u32> = kept.map(|j| j as u32).collect();
        let pays = columns.len() * if all.source.shape().is_dense() { 4 } else { 2 } <= reach.len()
            && !self.settings.plain;
        if !pays {
            columns = (0..reach.len() as u32).collect();
        }
        let problem = all.restrict(&columns, !self.settings.finishes())?;
        Ok(Screened {
            columns,
            level: if pays { level * (1.0 - 1e-12) } else { 0.0 },
            problem,
            finish: Finish::default(),
            point: None,
        })
    }
}

impl Weights {
    /// As a `w` of `problem`, whose columns are these.
    fn on(&self, columns: &[u32], problem: &Problem) -> Vec<f64> {
        let (mut w, outputs) = (vec![0.0; problem.len()], problem.outputs());
        for (j, weights) in self.columns.iter().zip(self.w.chunks_exact(outputs)) {
            if weights.iter().any(|&w| w != 0.0)
                && let Ok(place) = columns.binary_search(j)
            {
                w[place * outputs..][..outputs].copy_from_slice(weights);
            }
        }
        w[problem.weights()..].copy_from_slice(&self.w[self.columns.len() * outputs..]);
        w
    }
}
