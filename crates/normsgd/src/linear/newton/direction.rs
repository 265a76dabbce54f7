//! Proximal Newton directions, and what their steps teach about the Hessian.

use super::Reached;
use super::choice::FEW;
use super::costs::{self, Outlook};
use super::goal::Goal;
use super::hessian::{Hessian, Products};

use super::stored::{Experience, Stored};
use super::subproblem::Subproblem;

use crate::linear::problem::Certificate;
use crate::linear::problem::{Point, Problem};
use crate::{Monitor, Result};

/// Beyond this distance from the solution, a Hessian serves for about one step.
const FAR: f64 = 0.04;

/// Within this distance, the loss is nearly quadratic.
const CLOSE: f64 = 1e-3;

/// The digits that a step gains on a Hessian that was formed some way off.
const PACE: f64 = 1.3;

/// The least reduction to ask of a subproblem.
const LOOSEST: f64 = 0.3;

pub(super) struct Direction {
    pub step: Vec<f64>,
    /// The gradient that the Hessian expects after it.
    pub gradient: Vec<f64>,
    /// The factor by which it should cut the distance.
    pub contraction: f64,
    pub cost: f64,
    /// Whether the Hessian was made for this step.
    is_fresh: bool,
    /// The step in the stored Hessian's own columns, centred.
    centred: Vec<f64>,
}

/// What carries over from one Newton step to the next, and to the next alpha.
pub(super) struct Newton {
    pub stored: Option<Stored>,
    pub experience: Experience,

    /// The Hessian products that gain a digit.
    products: f64,
    /// See [`Outlook`].
    row_worth: f64,
    /// That of the last step.
    contraction: f64,
}

impl Newton {
    pub fn new(problem: &Problem) -> Self {
        let damping = if problem.criterion.loss.is_convex() { 0.01 } else { 1.0 };
        // Dense columns are often correlated.
        let products = if problem.smooth.shape().is_dense() { 40.0 } else { 14.0 };
        let experience = Experience { needs_exact: false, damping };
        Self { stored: None, experience, products, row_worth: 0.4, contraction: 0.1 }
    }

    /// Itself, for use elsewhere. What stays here has no Hessian.
    pub fn take(&mut self) -> Self {
        Self { stored: self.stored.take(), ..*self }
    }

    fn outlook(&self, problem: &Problem, certificate: &Certificate, goal: Goal) -> Outlook {
        let is_quadratic = problem.is_quadratic();
        let never_changes = is_quadratic && problem.len() <= FEW;
        let is_far = certificate.distance > FAR && !goal.goes_on && !never_changes;
        let own = if is_far || goal.is_rough {
            1.5
        } else {
            goal.shortfall(certificate).log10().clamp(1.0, 14.0)
        };
        // On a path, a Hessian serves about two more alphas.
        let later = match (goal.goes_on, goal.is_rough) {
            (false, _) => 0.0,
            (true, true) => 3.0,
            (true, false) => 8.0,
        };
        let pace = match (is_quadratic, goal.goes_on) {
            (true, _) => 12.0,
            (false, true) => PACE,
            (false, false) => (-0.8 * certificate.distance.log10()).clamp(PACE, 3.0),
        };
        Outlook {
            digits: own + later,
            pace,
            is_far,
            products: self.products,
            row_worth: self.row_worth,
        }
    }

    /// The outlook for all the steps to come, far or not.
    pub fn horizon(&self) -> Outlook {
        Outlook {
            digits: 6.0,
            pace: PACE,
            is_far: false,
            products: self.products,
            row_worth: self.row_worth,
        }
    }

    pub fn direction(
        &mut self,
        problem: &Problem,
        at: &Reached,
        goal: Goal,
        monitor: &dyn Monitor,
    ) -> Result<Direction> {
        let Reached { point, certificate, .. } = at;
        let (alpha, outlook) = (goal.alpha, self.outlook(problem, certificate, goal));
        let kept = self.stored.take().and_then(|old| old.covering(problem, certificate, outlook));
        self.stored = match kept {
            None => Stored::new(problem, alpha, at, outlook, self.experience)?,
            kept => kept,
        };
        // Solving the subproblem beyond the goal would be wasted.
        let enough =
            (0.2 / goal.shortfall(certificate)).max(0.5 * goal.distance / certificate.distance);
        match &mut self.stored {
            Some(stored) => {
                by_gram(stored, problem, alpha, point, [enough, self.contraction], monitor)
            }
            None => {
                let forcing =
                    (2.0 * certificate.distance.sqrt()).max(if goal.is_rough { 0.1 } else { 0.01 });
                self.by_products(problem, alpha, point, forcing.max(enough).min(LOOSEST), monitor)
            }
        }
    }

    fn by_products(
        &mut self,
        problem: &Problem,
        alpha: f64,
        point: &Point,
        contraction: f64,
        monitor: &dyn Monitor,
    ) -> Result<Direction> {
        let hessian = Products::new(problem, &point.w, self.experience.damping)?;
        let gradient = point.sums.gradient.clone();
        let mut sub = Subproblem::new(problem, alpha, &hessian, &point.w, gradient, monitor);
        let before = sub.distance();
        let mut step = sub.solve(contraction)?;
        hessian.centring().uncentre(&mut step);
        let (products, digits) = (sub.products as f64, (before / sub.distance()).log10().max(0.3));
        // Each digit takes a little more than the one before.
        self.products = 0.5 * (self.products + 1.2 * products / digits);
        let (gradient, cost) = (sub.slope, (products + 1.5) * costs::pass(problem));
        Ok(Direction { step, gradient, contraction, cost, is_fresh: true, centred: Vec::new() })
    }

    /// A stale Hessian is the first suspect; then too few digits and too little damping.
    pub fn learn_from_failure(&mut self, direction: &Direction) {
        self.stored = None;
        if direction.is_fresh {
            self.experience.needs_exact = true;
            self.experience.damping = (6.0 * self.experience.damping).clamp(0.05, 1.0);
        }
    }

    /// After the share `length` of a direction has led from one point to another.
    pub fn learn(
        &mut self,
        problem: &Problem,
        Direction { is_fresh, centred, .. }: &Direction,
        length: f64,
        [from, to]: [&Reached; 2],
        goal: Goal,
    ) -> Result<()> {
        let (before, after) = (from.certificate.distance, to.certificate.distance);
        let (Experience { needs_exact, damping }, loss) =
            (&mut self.experience, problem.criterion.loss);
        if *is_fresh && length < 1.0 {
            *damping = (4.0 * *damping).clamp(0.01, 1.0);
        } else if *is_fresh {
            *damping *= if after < CLOSE && loss.is_convex() { 0.02 } else { 0.25 };
        }
        // Rare classes and heavy rows put the curvature in a few rows, which a sample misses.
        if *is_fresh && (length < 1.0 || (before < FAR && after > 0.5 * before)) {
            self.row_worth /= 4.0;
            *needs_exact |= after < CLOSE;
        }
        self.contraction = after / before;

        let outlook = self.outlook(problem, &to.certificate, goal);
        let Some(mut stored) = self.stored.take().filter(|_| length >= 1.0) else { return Ok(()) };
        let is_exact = stored.is_exact(problem) && after < 0.7 * before;
        if !is_exact && !stored.serves(problem, self.contraction, outlook) {
            return Ok(());
        }
        // A tiny step shows only rounding.
        if !is_exact && length == 1.0 && before > 1e-10 {
            let [old, mut change] =
                [from, to].map(|at| problem.narrow(&at.point.sums.gradient, &stored.columns));
            crate::simd::add_scaled(&mut change, -1.0, &old);
            stored.gram.centring().centre(&mut change);
            stored.gram.learn(centred, &change)?;
        }
        self.stored = Some(stored);
        Ok(())
    }
}

/// A reduction of `enough` meets the goal, and the last step's `contraction` is a guess at this one's.
fn by_gram(
    stored: &mut Stored,
    problem: &Problem,
    alpha: f64,
    point: &Point,
    [enough, contraction]: [f64; 2],
    monitor: &dyn Monitor,
) -> Result<Direction> {
    let is_exact = stored.is_exact(problem);
    let Stored { columns, outline, gram, costs, forming, .. } = stored;
    let forcing: f64 = match costs.solve < costs::pass(problem) {
        true if is_exact => 1e-8,
        true => 1e-3,
        false => 0.01,
    };
    let reduction = forcing.max(enough).min(LOOSEST);
    let [w, gradient] = [&point.w, &point.sums.gradient].map(|all| problem.narrow(all, columns));
    let mut sub = Subproblem::new(outline, alpha, gram, &w, gradient, monitor);
    let centred = sub.solve(reduction)?;
    let (mut step, mut gradient) = (centred.clone(), point.sums.gradient.clone());
    gram.centring().uncentre(&mut step);
    problem.overwrite(&mut gradient, &sub.slope, columns);
    Ok(Direction {
        step: problem.widen(&step, columns),
        gradient,
        contraction: if is_exact { reduction } else { contraction.max(reduction) },
        cost: costs.solve + forming.unwrap_or(0.0),
        is_fresh: forming.take().is_some(),
        centred,
    })
}
