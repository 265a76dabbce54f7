//! The solution at one alpha after another: screening, the stochastic method and the finish.

use super::checkpoint::Checkpointer;
use super::prepare::Prepared;
use super::screening::Screened;
use super::ties;
use crate::linear::loss::{Link, Totals};
use crate::linear::model::Model;
use crate::linear::newton::{Certified, Newton, PathStep};
use crate::linear::problem::Certificate;
use crate::linear::sgd::{self, Descended};
use crate::linear::watch::Watch;
use crate::linear::weights::Weights;
use crate::{Result, Status};

pub(super) struct Solution {
    pub weights: Weights,
    pub certificate: Certificate,
    pub status: Status,
    totals: Totals,
}

impl Solution {
    fn new(columns: Vec<u32>, Certified { point, certificate, status }: Certified) -> Self {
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
    newton: Newton<'a>,
}

pub(super) struct Solver<'a> {
    pub prepared: Prepared<'a>,
    pub options: sgd::Options,
    /// Whether to choose among equal optima by the fixed rule, which takes a pass or two.
    pub resolves_ties: bool,
    /// The largest |slope| that screening allows for.
    slope_bound: f64,
    stretch: Option<Stretch<'a>>,
    /// Where a new stretch starts, if not from the model with no penalised weight.
    start: Option<Weights>,
}

impl<'a> Solver<'a> {
    pub fn new(prepared: Prepared<'a>, options: sgd::Options, start: Option<&Model>) -> Self {
        // Without a bound, guess; the guess is checked at each solution.
        let slope_bound = prepared
            .problem
            .criterion
            .max_slope()
            .map_or(1.5 * prepared.largest_slope, |bound| 1.05 * bound);
        let start = start.map(|model| prepared.weights(model));
        Self { prepared, options, resolves_ties: false, slope_bound, stretch: None, start }
    }

    /// Solves, from the last solution if there is one. The `saver` keeps the stochastic method's state.
    pub fn at(
        &mut self,
        path_step: PathStep,
        saver: Option<&Checkpointer>,
        watch: &mut Watch,
    ) -> Result<Solution> {
        let mut solution = self.certified(path_step, saver, watch)?;
        if self.is_constant(&solution)? && !self.options.plain && !watch.probes() {
            // The convex loss has no such trap, and its solution lies in the right valley.
            let mut convex = Self::new(self.prepared.logistic(), self.options, None);
            let similar = PathStep::single(path_step.alpha / 4.0, path_step.tol.max(1e-3));
            (self.stretch, self.start) =
                (None, Some(convex.certified(similar, None, watch)?.weights));
            solution = self.certified(path_step, None, watch)?;
        }
        if self.is_constant(&solution)? {
            (solution.status, self.stretch, self.start) = (Status::Constant, None, None);
        }
        let gives_odds = self.prepared.problem.criterion.loss.facts().link == Link::Logit;
        let every_row_is_right = gives_odds && solution.totals.largest_slope < 0.499;
        if path_step.alpha == 0.0 && every_row_is_right && solution.status != Status::Interrupted {
            solution.status = Status::Separable;
        }
        Ok(solution)
    }

    /// Whether a nonconvex loss does no better than by naming the larger class for every row.
    fn is_constant(&self, Solution { weights, totals, status, .. }: &Solution) -> Result<bool> {
        let Prepared { problem, baseline, .. } = &self.prepared;
        if problem.criterion.loss.is_convex()
            || matches!(status, Status::Interrupted | Status::Diverged)
        {
            return Ok(false);
        } else if weights.w[..weights.columns.len()].iter().all(|&w| w == 0.0) {
            return Ok(true);
        } else if !problem.intercept {
            return Ok(false);
        }
        let plateau = problem.evaluate(problem.widen(&baseline.intercept, &[]))?.sums.totals.loss;
        // With balanced classes the constant is no trap, since the start is as good.
        Ok(plateau < 0.98 * problem.units.loss && totals.loss > 0.999 * plateau)
    }

    fn certified(
        &mut self,
        path_step: PathStep,
        mut saver: Option<&Checkpointer>,
        watch: &mut Watch,
    ) -> Result<Solution> {
        let (PathStep { alpha, tol, .. }, Prepared { problem: all, null, largest_dual_score, .. }) =
            (path_step, &self.prepared);
        let (finishes, l1_ratio) = (self.options.finishes, all.penalty.l1_ratio);
        // alpha_max itself is rounded, so a hair below it counts too.
        if alpha * l1_ratio >= largest_dual_score * (1.0 - 1e-14)
            && all.criterion.loss.is_convex()
            && finishes
        {
            let certified =
                Certified::new(all, alpha, all.evaluate(all.widen(&null.w, &null.columns))?)
                    .judged(tol);
            if certified.status == Status::Converged {
                return Ok(Solution {
                    weights: null.clone(),
                    ..Solution::new(Vec::new(), certified)
                });
            }
        }
        loop {
            let serves =
                |stretch: &Stretch| stretch.screened.level * self.slope_bound <= alpha * l1_ratio;
            let kept = self.stretch.take().filter(serves);
            let stretch = self.stretch.insert(match kept {
                Some(stretch) => stretch,
                None => {
                    let level = path_step.lowest().max(alpha / 8.0) * l1_ratio / self.slope_bound;
                    let screened = Screened::new(&self.prepared, level, &self.options)?;
                    Stretch { newton: Newton::new(&screened.problem), screened }
                }
            });
            let mut certified = stretch.solve(
                self.start.as_ref(),
                null,
                path_step,
                &self.options,
                saver.take(),
                watch,
            )?;
            if self.resolves_ties && finishes && certified.status == Status::Converged {
                let resolved = ties::resolve(&stretch.screened.problem, alpha, tol, &certified)?;
                certified = resolved.unwrap_or(certified);
            }
            let (screened, slope) =
                (&stretch.screened, stretch.screened.largest_slope(&certified.point));
            let is_rounded =
                !finishes && screened.problem.smooth.shape().single != all.smooth.shape().single;
            if is_rounded || screened.level * slope > alpha * l1_ratio {
                let point = all.evaluate(all.widen(&certified.point.w, &screened.columns))?;
                let whole =
                    Certified { status: certified.status, ..Certified::new(all, alpha, point) }
                        .judged(tol);
                (certified.certificate, certified.status) = (whole.certificate, whole.status);
            }
            let solution = Solution::new(screened.columns.clone(), certified);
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
        path_step @ PathStep { alpha, later, tol, .. }: PathStep,
        options: &sgd::Options,
        saver: Option<&Checkpointer>,
        watch: &mut Watch,
    ) -> Result<Certified> {
        let (problem, w) = (&self.screened.problem, || self.screened.place(start.unwrap_or(null)));
        // A start, or the top of a path, already has the structure.
        let has_structure =
            start.is_some_and(|start| !start.columns.is_empty()) || !later.is_empty();
        if let Some(certified) = self.newton.resume(path_step, watch)? {
            return Ok(certified);
        } else if options.finishes && (has_structure || options.epochs == Some(0.0)) {
            return self.newton.begin(path_step, w(), watch);
        }
        let Descended { w: found, dual_scores, status } =
            self.screened.source.descend(problem, alpha, &w(), options, saver, watch)?;
        if !options.finishes || status == Status::Interrupted {
            let certified = Certified::new(problem, alpha, problem.evaluate(found)?);
            return Ok(Certified { status, ..certified }.judged(tol));
        }
        self.newton.follow(path_step, found, &dual_scores, watch)
    }
}
