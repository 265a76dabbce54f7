//! Proximal Newton steps.

use super::Reached;
use super::hessian::{Hessian, Products};
use super::line_search::{Step, line_search};
use super::stored::{Experience, Stored};
use super::subproblem::Subproblem;
use crate::linear::Loss;
use crate::linear::certificate::Certificate;
use crate::linear::problem::{Point, Problem};
use crate::linear::watch::Watch;
use crate::{Monitor, Result, Status};

const MAX_STEPS: usize = 500;

/// A problem of at most this many stored values is solved to rounding error.
const POLISHED_UP_TO: usize = 1 << 16;

/// Within this distance, the loss is nearly quadratic.
const CLOSE: f64 = 1e-3;

/// When to stop: at this error, or else at this distance.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    /// 0 means as small as rounding allows.
    pub error: f64,
    pub distance: f64,
    /// The error that the user asked for.
    pub tol: f64,
}

impl Goal {
    pub fn new(problem: &Problem, tol: f64) -> Self {
        let is_small = problem.source.shape().stored * problem.outputs() <= POLISHED_UP_TO;
        Self { error: if is_small && tol <= 1e-6 { 0.0 } else { tol }, distance: 0.0, tol }
    }

    pub fn polishes(self) -> bool {
        self.error == 0.0
    }

    /// Whether data rounded to single precision can meet it.
    pub fn allows_rounding(self) -> bool {
        self.error >= 1e-6
    }

    fn is_met_by(self, certificate: &Certificate) -> bool {
        let (error, distance) = (certificate.error(), certificate.distance);
        distance < self.distance
            || (error <= self.error && !self.polishes())
            || (error <= self.tol && distance < 1e-13)
    }
}

/// What carries over from one Newton step to the next, and to the next alpha.
pub(super) struct Newton {
    stored: Option<Stored>,
    experience: Experience,
}

impl Newton {
    pub fn new(problem: &Problem) -> Self {
        let caution = if problem.criterion.loss.is_convex() { 0.01 } else { 1.0 };
        Self { stored: None, experience: Experience { products: 0.0, needs_exact: false, caution } }
    }

    /// Steps until the goal is met or the error stops falling.
    pub fn run(
        &mut self,
        problem: &Problem,
        alpha: f64,
        start: Point,
        goal: Goal,
        watch: &mut Watch,
    ) -> Result<Reached> {
        let mut at = Reached::new(problem, alpha, start, Status::Stalled);
        let (mut nearest, mut idle_steps) = (at.certificate.distance, 0);
        self.experience.products *= 0.5;
        for _ in 0..MAX_STEPS {
            let Reached { point, certificate, .. } = &at;
            watch.progress("finishing", certificate.error().ln() / goal.tol.max(1e-16).ln());
            if goal.is_met_by(certificate) {
                return Ok(Reached { status: Status::Converged, ..at });
            } else if watch.monitor.interrupted() {
                return Ok(Reached { status: Status::Interrupted, ..at });
            } else if idle_steps >= if certificate.error() <= goal.tol { 2 } else { 8 } {
                break;
            }

            self.stored =
                match self.stored.take().and_then(|stored| stored.covering(problem, certificate)) {
                    None => Stored::new(problem, alpha, &point.w, certificate, self.experience)?,
                    stored => stored,
                };
            let fresh = self.stored.as_mut().is_none_or(|stored| std::mem::take(&mut stored.fresh));
            let Some(Step { point, length }) =
                self.step(problem, alpha, &at, goal, watch.monitor)?
            else {
                self.learn_from_failure(fresh);
                idle_steps += 1;
                continue;
            };
            let next = Reached::new(problem, alpha, point, Status::Stalled);
            let Certificate { objective, distance, .. } = next.certificate;
            let gains =
                objective < certificate.objective * (1.0 - 1e-13) || distance < 0.7 * nearest;
            (nearest, idle_steps) = (nearest.min(distance), if gains { 0 } else { idle_steps + 1 });
            self.learn_from_step(problem, fresh, length, [certificate.distance, distance]);
            watch.stepped(objective, &next.point.w[..problem.weights()]);
            at = next;
        }
        Ok(at)
    }

    /// A stale Hessian is the first suspect; then too few digits and too little caution.
    fn learn_from_failure(&mut self, fresh: bool) {
        self.stored = None;
        if fresh {
            self.experience.needs_exact = true;
            self.experience.caution = (6.0 * self.experience.caution).clamp(0.05, 1.0);
        }
    }

    fn learn_from_step(
        &mut self,
        problem: &Problem,
        fresh: bool,
        length: f64,
        [before, after]: [f64; 2],
    ) {
        let Experience { needs_exact, caution, .. } = &mut self.experience;
        if fresh && length < 1.0 {
            *caution = (4.0 * *caution).clamp(0.01, 1.0);
        } else if fresh {
            *caution *=
                if after < CLOSE && problem.criterion.loss.is_convex() { 0.02 } else { 0.25 };
            *needs_exact |= after < CLOSE && after > 0.5 * before;
        }
        self.stored = self
            .stored
            .take()
            .filter(|stored| length >= 1.0 && after <= stored.serves_below * before);
    }

    fn step(
        &mut self,
        problem: &Problem,
        alpha: f64,
        at: &Reached,
        goal: Goal,
        monitor: &dyn Monitor,
    ) -> Result<Option<Step>> {
        let (Reached { point, certificate, .. }, caution) = (at, self.experience.caution);
        // Solving the subproblem beyond the goal would be wasted.
        let enough = (0.2 * goal.error / certificate.error())
            .max(0.5 * goal.distance / certificate.distance);
        let reduction = |forcing: f64| forcing.max(enough).min(0.3);
        let search = |direction: &[f64]| {
            line_search(problem, alpha, point, direction, certificate.objective, caution < 1.0)
        };

        let Some(Stored { columns, outline, gram, costs, .. }) = &mut self.stored else {
            let hessian = Products::new(problem, &point.w, caution)?;
            let mut sub = Subproblem::new(
                problem,
                alpha,
                &hessian,
                &point.w,
                point.sums.gradient.clone(),
                monitor,
            );
            let mut direction =
                sub.solve(reduction((2.0 * certificate.distance.sqrt()).max(0.01)))?;
            self.experience.products += sub.products as f64;
            hessian.centring().uncentre(&mut direction);
            return search(&direction);
        };

        let (w, gradient) =
            (problem.narrow(&point.w, columns), problem.narrow(&point.sums.gradient, columns));
        let forcing = if costs.solve < costs.pass + 1e4 { 1e-5 } else { 0.01 };
        let centred = Subproblem::new(outline, alpha, gram, &w, gradient.clone(), monitor)
            .solve(reduction(forcing))?;
        let mut direction = centred.clone();
        gram.centring().uncentre(&mut direction);
        let step = search(&problem.widen(&direction, columns))?;
        // The squared loss's Hessian never changes, and a tiny step shows only rounding.
        let can_learn = problem.criterion.loss != Loss::Squared && certificate.distance > 1e-10;
        if let (true, Some(Step { point: next, length: 1.0 })) = (can_learn, &step) {
            let mut change = problem.narrow(&next.sums.gradient, columns);
            crate::simd::add_scaled(&mut change, -1.0, &gradient);
            gram.centring().centre(&mut change);
            gram.learn(&centred, &change)?;
        }
        Ok(step)
    }
}
