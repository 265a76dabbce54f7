//! When to stop.

use super::Reached;
use super::line_search::promise;
use crate::linear::problem::Certificate;
use crate::linear::problem::Problem;

/// A problem of at most this many stored values is solved to rounding error.
const POLISHED_UP_TO: usize = 1 << 16;

/// The distance that rounding leaves.
const POLISHED: f64 = 1e-13;

/// A rough solution ends with a step that promises less than this share of the objective. The
/// step then leaves about a hundredth of that.
const ROUGH: f64 = 1e-4;

/// What to solve for.
#[derive(Clone, Copy)]
pub(in crate::linear) struct Aim<'a> {
    pub alpha: f64,
    /// The alphas that will be asked for next, from the largest down.
    pub later: &'a [f64],
    pub tol: f64,
    /// Whether an estimate with no certificate will do, as it does for a fold.
    pub is_rough: bool,
}

impl Aim<'_> {
    /// A certified solution at one alpha.
    pub fn single(alpha: f64, tol: f64) -> Self {
        Self { alpha, later: &[], tol, is_rough: false }
    }

    /// The last alpha that will be asked for.
    pub fn lowest(self) -> f64 {
        *self.later.last().unwrap_or(&self.alpha)
    }

    /// This aim, and then the later ones.
    pub fn onwards(self) -> impl Iterator<Item = Self> {
        let next = |aim: &Self| {
            aim.later.split_first().map(|(&alpha, later)| Self { alpha, later, ..*aim })
        };
        std::iter::successors(Some(self), next)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub alpha: f64,
    pub tol: f64,
    pub is_rough: bool,
    /// Whether smaller alphas will follow.
    pub goes_on: bool,
    polishes: bool,
    /// A distance that is enough for now, since columns are missing.
    pub distance: f64,
}

impl Goal {
    pub fn new(problem: &Problem, Aim { alpha, later, tol, is_rough }: Aim) -> Self {
        let is_small = problem.smooth.shape().stored * problem.outputs() <= POLISHED_UP_TO;
        Self {
            alpha,
            tol,
            is_rough: is_rough && problem.criterion.loss.is_convex(),
            goes_on: !later.is_empty(),
            polishes: is_small && tol <= 1e-6 && !is_rough,
            distance: 0.0,
        }
    }

    /// Whether data rounded to single precision can meet it.
    pub fn allows_rounding(self) -> bool {
        self.tol >= 1e-6 && !self.polishes
    }

    /// The factor by which the gradient's error has yet to fall.
    pub fn shortfall(self, certificate: &Certificate) -> f64 {
        let polish = if self.polishes { certificate.distance / POLISHED } else { 0.0 };
        (certificate.error() / self.tol).max(polish)
    }

    pub fn is_met_by(self, certificate: &Certificate) -> bool {
        self.shortfall(certificate) <= 1.0
    }

    /// [`Self::shortfall`] as far as the working set is concerned. For a rough goal, it goes by what
    /// the next `step` promises.
    pub fn shortfall_of_step(self, problem: &Problem, at: &Reached, step: &[f64]) -> f64 {
        let Reached { point, certificate, .. } = at;
        let shortfall = self.shortfall(certificate).min(certificate.distance / self.distance);
        if !self.is_rough {
            return shortfall;
        }
        let promised = promise(problem, self.alpha, point, step).abs() / certificate.objective;
        shortfall.min((promised / ROUGH).sqrt())
    }
}

/// Counts the steps in a row that have gained nothing.
pub(super) struct Idleness {
    steps: usize,
    objective: f64,
    distance: f64,
}

impl Idleness {
    pub fn new(&Certificate { objective, distance, .. }: &Certificate) -> Self {
        Self { steps: 0, objective, distance }
    }

    /// Notes where a step ended.
    pub fn note(&mut self, &Certificate { objective, distance, .. }: &Certificate) {
        let gains = objective < self.objective * (1.0 - 1e-13) || distance < 0.7 * self.distance;
        self.steps = if gains { 0 } else { self.steps + 1 };
        (self.objective, self.distance) = (objective, distance.min(self.distance));
    }

    /// Whether to give up. That is sooner if all that is left is polishing.
    pub fn is_stalled(&self, certificate: &Certificate, goal: Goal) -> bool {
        self.steps >= if certificate.error() <= goal.tol { 2 } else { 8 }
    }
}
