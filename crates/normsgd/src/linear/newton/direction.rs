//! Proximal Newton directions, and what their steps teach about the Hessian.

use super::certified::Certified;
use super::constants::{
    CLOSE, CONTRACTION, DAMPING, DIGITS, FAR, FEW, FORCING, PACE, PRODUCTS_PER_DIGIT, ROW_WORTH,
    SLOW, UPDATES_FROM,
};
use super::costs::{self, Forecast};
use super::hessian::{Hessian, Products};
use super::stopping::Stopping;
use super::stored_hessian::{Safeguards, StoredHessian};
use super::subproblem::Subproblem;
use crate::linear::problem::{Certificate, Point, Problem};
use crate::{Monitor, Result};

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
pub(super) struct Directions {
    pub stored: Option<StoredHessian>,
    pub safeguards: Safeguards,
    /// The Hessian products that gain a digit.
    products: f64,
    /// See [`Forecast`].
    row_worth: f64,
    /// That of the last step.
    contraction: f64,
}

impl Directions {
    pub fn new(problem: &Problem) -> Self {
        let damping = if problem.criterion.loss.is_convex() { DAMPING.least } else { 1.0 };
        let products = PRODUCTS_PER_DIGIT.first[usize::from(problem.smooth.shape().is_dense())];
        let safeguards = Safeguards { needs_exact: false, damping };
        Self {
            stored: None,
            safeguards,
            products,
            row_worth: ROW_WORTH.0,
            contraction: CONTRACTION.first,
        }
    }

    /// Itself, for use elsewhere. What stays here has no Hessian.
    pub fn take(&mut self) -> Self {
        Self { stored: self.stored.take(), ..*self }
    }

    fn forecast(
        &self,
        problem: &Problem,
        certificate: &Certificate,
        stopping: Stopping,
    ) -> Forecast {
        let is_quadratic = problem.is_quadratic();
        let never_changes = is_quadratic && problem.len() <= FEW;
        let is_far = certificate.distance > FAR && !stopping.is_on_path && !never_changes;
        let own = if is_far || stopping.is_rough {
            DIGITS.far
        } else {
            stopping.shortfall(certificate).log10().clamp(1.0, DIGITS.most)
        };
        let later = match (stopping.is_on_path, stopping.is_rough) {
            (false, _) => 0.0,
            (true, true) => DIGITS.later_in_fold,
            (true, false) => DIGITS.later_on_path,
        };
        let pace = match (is_quadratic, stopping.is_on_path) {
            (true, _) => PACE.exact,
            (false, true) => PACE.stale,
            (false, false) => {
                (-PACE.per_digit * certificate.distance.log10()).clamp(PACE.stale, PACE.most)
            }
        };
        Forecast {
            digits: own + later,
            pace,
            is_far,
            products: self.products,
            row_worth: self.row_worth,
        }
    }

    /// The forecast for all the steps to come, far or not.
    pub fn horizon(&self) -> Forecast {
        Forecast {
            digits: DIGITS.whole_fit,
            pace: PACE.stale,
            is_far: false,
            products: self.products,
            row_worth: self.row_worth,
        }
    }

    pub fn direction(
        &mut self,
        problem: &Problem,
        at: &Certified,
        stopping: Stopping,
        monitor: &dyn Monitor,
    ) -> Result<Direction> {
        let Certified { point, certificate, .. } = at;
        let (alpha, forecast) = (stopping.alpha, self.forecast(problem, certificate, stopping));
        let kept = self.stored.take().filter(|old| old.covers(certificate));
        self.stored = match kept {
            None => StoredHessian::new(problem, alpha, at, forecast, self.safeguards)?,
            kept => kept,
        };
        // Solving the subproblem beyond the tolerance would be wasted.
        let enough = (FORCING.of_shortfall / stopping.shortfall(certificate))
            .max(SLOW * stopping.distance / certificate.distance);
        match &mut self.stored {
            Some(stored) => {
                by_gram(stored, problem, alpha, point, [enough, self.contraction], monitor)
            }
            None => {
                let forcing = (FORCING.of_root * certificate.distance.sqrt())
                    .max(if stopping.is_rough { FORCING.in_fold } else { FORCING.dear });
                self.by_products(
                    problem,
                    alpha,
                    point,
                    forcing.max(enough).min(FORCING.loosest),
                    monitor,
                )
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
        let hessian = Products::new(problem, &point.w, self.safeguards.damping)?;
        let gradient = point.sums.gradient.clone();
        let mut sub = Subproblem::new(problem, alpha, &hessian, &point.w, gradient, monitor);
        let before = sub.distance();
        let mut step = sub.solve(contraction)?;
        hessian.centring().uncentre(&mut step);
        let (products, digits) =
            (sub.products as f64, (before / sub.distance()).log10().max(-SLOW.log10()));
        self.products = 0.5 * (self.products + PRODUCTS_PER_DIGIT.growth * products / digits);
        let (gradient, cost) = (sub.slope, costs::by_products(problem, products));
        Ok(Direction { step, gradient, contraction, cost, is_fresh: true, centred: Vec::new() })
    }

    /// A stale Hessian is the first suspect; then too few digits and too little damping.
    pub fn learn_from_failure(&mut self, direction: &Direction) {
        self.stored = None;
        if direction.is_fresh {
            self.safeguards.needs_exact = true;
            self.safeguards.damping =
                (DAMPING.on_failure.0 * self.safeguards.damping).clamp(DAMPING.on_failure.1, 1.0);
        }
    }

    /// After the share `length` of a direction has led from one point to another.
    pub fn learn(
        &mut self,
        problem: &Problem,
        Direction { is_fresh, centred, .. }: &Direction,
        length: f64,
        [from, to]: [&Certified; 2],
        stopping: Stopping,
    ) -> Result<()> {
        let (before, after) = (from.certificate.distance, to.certificate.distance);
        let (Safeguards { needs_exact, damping }, loss) =
            (&mut self.safeguards, problem.criterion.loss);
        if *is_fresh && length < 1.0 {
            *damping = (DAMPING.factor * *damping).clamp(DAMPING.least, 1.0);
        } else if *is_fresh {
            *damping /=
                if after < CLOSE && loss.is_convex() { DAMPING.when_close } else { DAMPING.factor };
        }
        // Rare classes and heavy rows put the curvature in a few rows, which a sample misses.
        if *is_fresh && (length < 1.0 || (before < FAR && after > SLOW * before)) {
            self.row_worth /= ROW_WORTH.1;
            *needs_exact |= after < CLOSE;
        }
        self.contraction = after / before;

        let forecast = self.forecast(problem, &to.certificate, stopping);
        let Some(mut stored) = self.stored.take().filter(|_| length >= 1.0) else { return Ok(()) };
        let is_exact = stored.is_exact(problem) && after < CONTRACTION.of_exact * before;
        if !is_exact && !stored.serves(problem, self.contraction, forecast) {
            return Ok(());
        }
        // A tiny step shows only rounding.
        if !is_exact && length == 1.0 && before > UPDATES_FROM {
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

/// A reduction of `enough` meets the tolerance, and the last step's `contraction` is a guess at this one's.
fn by_gram(
    stored: &mut StoredHessian,
    problem: &Problem,
    alpha: f64,
    point: &Point,
    [enough, contraction]: [f64; 2],
    monitor: &dyn Monitor,
) -> Result<Direction> {
    let is_exact = stored.is_exact(problem);
    let StoredHessian { columns, outline, gram, costs, forming, .. } = stored;
    let forcing: f64 = match costs.solve < costs::pass(problem) {
        true if is_exact => FORCING.exact,
        true => FORCING.cheap,
        false => FORCING.dear,
    };
    let reduction = forcing.max(enough).min(FORCING.loosest);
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
