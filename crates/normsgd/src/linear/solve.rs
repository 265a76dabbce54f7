//! The solution at one alpha after another: screening, the stochastic method and the finish.

use super::certificate::Certificate;
use super::descent::Descended;
use super::finish::{Aim, Finish, Reached};
use super::loss::Totals;
use super::prepare::{Prepared, Weights};

use super::screening::Screened;
use super::watch::Watch;
use super::{Loss, Settings};
use crate::{Result, Status};

pub(super) struct Solution {
    pub weights: Weights,
    pub certificate: Certificate,
    pub status: Status,
    totals: Totals,
}

impl Solution {
    fn new(columns: Vec<u32>, Reached { point, certificate, status }: Reached) -> Self {
        Self {
            weights: Weights { columns, w: point.w },
            certificate,
            status,
            totals: point.sums.totals,
        }
    }
}

/// The work on one screened problem, which serves a stretch of a path.
struct Stretch<'a> {
    screened: Screened<'a>,
    finish: Finish<'a>,
}

pub(super) struct Solutions<'a> {
    pub prepared: Prepared<'a>,
    settings: &'a Settings,
    /// The share of the smallest class.
    minority: f64,
    /// The largest |slope| that screening allows for.
    slope_bound: f64,
    stretch: Option<Stretch<'a>>,
    /// Where a new stretch starts, if not from the model with no penalised weight.
    start: Option<Weights>,
}

impl<'a> Solutions<'a> {
    pub fn new(
        prepared: Prepared<'a>,
        settings: &'a Settings,
        minority: f64,
        start: Option<Weights>,
    ) -> Self {
        // Without a bound, guess; the guess is checked at each solution.
        let slope_bound = prepared
            .problem
            .criterion
            .max_slope()
            .map_or(1.5 * prepared.largest_slope, |bound| 1.05 * bound);
        Self { prepared, settings, minority, slope_bound, stretch: None, start }
    }

    /// Solves, from the last solution if there is one.
    pub fn at(&mut self, aim: Aim, watch: &mut Watch) -> Result<Solution> {
        let mut solution = self.certified(aim, watch)?;
        if self.is_constant(&solution) && !self.settings.plain && !watch.probes() {
            // The convex loss has no such trap, and its solution lies in the right valley.
            let mut convex =
                Solutions::new(self.prepared.logistic(), self.settings, self.minority, None);
            let similar = Aim::single(aim.alpha / 4.0, aim.tol.max(1e-3));
            (self.stretch, self.start) = (None, Some(convex.certified(similar, watch)?.weights));
            solution = self.certified(aim, watch)?;
        }
        if self.is_constant(&solution) {
            (solution.status, self.stretch, self.start) = (Status::Constant, None, None);
        }
        let every_row_is_right =
            self.settings.loss == Loss::Logistic && solution.totals.largest_slope < 0.499;
        if aim.alpha == 0.0 && every_row_is_right && solution.status != Status::Interrupted {
            solution.status = Status::Separable;
        }
        Ok(solution)
    }

    /// Whether the nonconvex loss does no better than by naming the larger class for every row.
    fn is_constant(&self, Solution { weights, totals, status, .. }: &Solution) -> bool {
        let problem = &self.prepared.problem;
        let is_empty = || weights.w[..weights.columns.len()].iter().all(|&w| w == 0.0);
        let is_trapped =
            problem.intercept && self.minority < 0.49 && totals.loss > 1.998 * self.minority;
        problem.criterion.loss == Loss::Tanh
            && !matches!(status, Status::Interrupted | Status::Diverged)
            && (is_trapped || is_empty())
    }

    fn certified(&mut self, aim: Aim, watch: &mut Watch) -> Result<Solution> {
        let (Aim { alpha, tol, .. }, Prepared { problem: all, null, reach, .. }) =
            (aim, &self.prepared);
        let (finishes, l1_ratio) = (self.settings.finishes(), all.penalty.l1_ratio);
        // alpha_max itself is rounded, so a hair below it counts too.
        if alpha * l1_ratio >= reach * (1.0 - 1e-14) && all.criterion.loss.is_convex() && finishes {
            let free = all.restrict(&null.columns, false)?;
            let reached = Finish::new(&free).begin(aim, null.w.clone(), watch)?;
            return Ok(Solution::new(null.columns.clone(), reached));
        }
        loop {
            let serves =
                |stretch: &Stretch| stretch.screened.level * self.slope_bound <= alpha * l1_ratio;
            let kept = self.stretch.take().filter(serves);
            let stretch = self.stretch.insert(match kept {
                Some(stretch) => stretch,
                None => {
                    let level = aim.lowest().max(alpha / 8.0) * l1_ratio / self.slope_bound;
                    let screened = Screened::new(all, level, self.settings)?;
                    Stretch { finish: Finish::new(&screened.problem), screened }
                }
            });
            let mut reached =
                stretch.solve(self.start.as_ref(), null, aim, self.settings, watch)?;
            let (screened, slope) =
                (&stretch.screened, stretch.screened.largest_slope(&reached.point));
            let is_rounded =
                !finishes && screened.problem.source.shape().single != all.source.shape().single;
            if is_rounded || screened.level * slope > alpha * l1_ratio {
                let point = all.evaluate(all.widen(&reached.point.w, &screened.columns))?;
                let whole = Reached { status: reached.status, ..Reached::new(all, alpha, point) }
                    .judged(tol);
                (reached.certificate, reached.status) = (whole.certificate, whole.status);
            }
            let solution = Solution::new(screened.columns.clone(), reached);
            self.start = Some(solution.weights.clone());
            if solution.status != Status::Stalled || slope <= self.slope_bound {
                return Ok(solution);
            }
            self.slope_bound = 2.0 * slope;
        }
    }
}

impl Stretch<'_> {
    fn solve(
        &mut self,
        start: Option<&Weights>,
        null: &Weights,
        aim @ Aim { alpha, later, tol, .. }: Aim,
        settings: &Settings,
        watch: &mut Watch,
    ) -> Result<Reached> {
        let (problem, w) = (&self.screened.problem, || self.screened.place(start.unwrap_or(null)));
        // A start, or the top of a path, already has the structure.
        let has_structure =
            start.is_some_and(|start| !start.columns.is_empty()) || !later.is_empty();
        if let Some(reached) = self.finish.resume(aim, watch)? {
            return Ok(reached);
        } else if settings.finishes() && (has_structure || settings.epochs == Some(0.0)) {
            return self.finish.begin(aim, w(), watch);
        }
        let Descended { w: found, reach, status } =
            problem.source.descend(problem, alpha, &w(), settings, watch)?;
        if !settings.finishes() || status == Status::Interrupted {
            let reached = Reached::new(problem, alpha, problem.evaluate(found)?);
            return Ok(Reached { status, ..reached }.judged(tol));
        }
        self.finish.follow(aim, found, &reach, watch)
    }
}
