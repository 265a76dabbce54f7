//! What the rest of the library may know about a loss. Nothing here has a default, since a wrong
//! guess would give a false certificate.

/// The facts that do not depend on a loss's parameter.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    pub domain: Domain,
    pub link: Link,
    pub convexity: Convexity,
    /// The setting that shapes it, if any.
    pub parameter: Option<Parameter>,
    /// Whether [`Pointwise::best_constant`] is the minimiser itself, and not only a start.
    pub constant_is_exact: bool,
}

/// The targets that a loss takes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Domain {
    /// Two classes, as y = ±1.
    TwoClasses,
    /// Two classes as y = ±1, or more through softmax.
    Classes,
    Real,
    NonNegative,
    Positive,
}

/// What a score stands for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Link {
    /// The expected target.
    Identity,
    /// Its logarithm. The loss is then half a deviance.
    Log,
    /// The log odds of a class.
    Logit,
    /// A class by its sign, with no probability.
    Sign,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Convexity {
    /// Its Hessian is the same at every point.
    Quadratic,
    Convex,
    /// A fit that ends at the constant model starts again from the logistic loss's solution.
    Nonconvex,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Parameter {
    /// Where a loss turns from quadratic to linear.
    Delta,
    /// The power of the mean to which the variance is proportional.
    Power,
}

/// A loss and its derivatives at one score.
pub(super) struct Terms {
    pub value: f64,
    pub slope: f64,
    pub curvature: f64,
    /// A positive stand-in for the curvature, and no smaller, for when Newton steps overshoot.
    pub damped: f64,
}

/// A loss of one score. It is never negative.
pub(super) trait Pointwise {
    const FACTS: Facts;

    /// From the value of its [`Facts::parameter`].
    fn new(parameter: f64) -> Self;

    fn at(&self, u: f64, y: f64) -> Terms;

    /// The best constant score, given the mean target.
    fn best_constant(&self, mean: f64) -> f64;

    /// A bound on |slope|, if there is one.
    fn max_slope(&self) -> Option<f64>;

    /// The most that scaling the slopes by `s` adds to the duality gap, as a share of the loss.
    /// 1 − s holds for any convex loss.
    fn gap_share(&self, s: f64, largest_slope: f64) -> f64;
}
