//! When to stop.

use super::certified::Certified;
use super::constants::{POLISHED, POLISHED_UP_TO, PROGRESS, ROUGH, ROUNDED, STALL_STEPS, TIGHT};
use super::line_search::predicted_change;
use crate::linear::problem::{Certificate, Problem};

/// One alpha to solve for, with those that follow it.
#[derive(Clone, Copy)]
pub(crate) struct PathStep<'a> {
    pub alpha: f64,
    /// The alphas that will be asked for next, from the largest down.
    pub later: &'a [f64],
    pub tol: f64,
    /// Whether an estimate with no certificate will do, as it does for a fold.
    pub is_rough: bool,
}

impl PathStep<'_> {
    /// A certified solution at one alpha.
    pub fn single(alpha: f64, tol: f64) -> Self {
        Self { alpha, later: &[], tol, is_rough: false }
    }

    /// The last alpha that will be asked for.
    pub fn lowest(self) -> f64 {
        *self.later.last().unwrap_or(&self.alpha)
    }

    /// This step, and then the later ones.
    pub fn onwards(self) -> impl Iterator<Item = Self> {
        let next = |path_step: &Self| {
            path_step.later.split_first().map(|(&alpha, later)| Self { alpha, later, ..*path_step })
        };
        std::iter::successors(Some(self), next)
    }
}

/// The rule that ends the steps at one alpha.
#[derive(Clone, Copy)]
pub(super) struct Stopping {
    pub alpha: f64,
    pub tol: f64,
    pub is_rough: bool,
    /// Whether smaller alphas will follow.
    pub is_on_path: bool,
    polishes: bool,
    /// A distance that is enough for now, since columns are missing.
    pub distance: f64,
}

impl Stopping {
    pub fn new(problem: &Problem, PathStep { alpha, later, tol, is_rough }: PathStep) -> Self {
        let is_small = problem.smooth.shape().stored * problem.outputs() <= POLISHED_UP_TO;
        Self {
            alpha,
            tol,
            is_rough: is_rough && problem.criterion.loss.is_convex(),
            is_on_path: !later.is_empty(),
            polishes: is_small && tol <= TIGHT && !is_rough,
            distance: 0.0,
        }
    }

    /// Whether data rounded to single precision can meet it.
    pub fn allows_rounding(self) -> bool {
        self.tol >= ROUNDED && !self.polishes
    }

    /// The factor by which the gradient's error has yet to fall.
    pub fn shortfall(self, certificate: &Certificate) -> f64 {
        let polish = if self.polishes { certificate.distance / POLISHED } else { 0.0 };
        (certificate.error() / self.tol).max(polish)
    }

    pub fn is_met_by(self, certificate: &Certificate) -> bool {
        self.shortfall(certificate) <= 1.0
    }

    /// [`Self::shortfall`] as far as the working set is concerned. For a rough solution, it goes by what
    /// the next `step` promises.
    pub fn shortfall_of_step(self, problem: &Problem, at: &Certified, step: &[f64]) -> f64 {
        let Certified { point, certificate, .. } = at;
        let shortfall = self.shortfall(certificate).min(certificate.distance / self.distance);
        if !self.is_rough {
            return shortfall;
        }
        let promised =
            predicted_change(problem, self.alpha, point, step).abs() / certificate.objective;
        shortfall.min((promised / ROUGH).sqrt())
    }
}

/// Counts the steps in a row that have gained nothing.
pub(super) struct StallCounter {
    steps: usize,
    objective: f64,
    distance: f64,
}

impl StallCounter {
    pub fn new(&Certificate { objective, distance, .. }: &Certificate) -> Self {
        Self { steps: 0, objective, distance }
    }

    /// Notes where a step ended.
    pub fn note(&mut self, &Certificate { objective, distance, .. }: &Certificate) {
        let gains = objective < self.objective * (1.0 - PROGRESS.0)
            || distance < PROGRESS.1 * self.distance;
        self.steps = if gains { 0 } else { self.steps + 1 };
        (self.objective, self.distance) = (objective, distance.min(self.distance));
    }

    /// Whether to give up. That is sooner if all that is left is polishing.
    pub fn is_stalled(&self, certificate: &Certificate, stopping: Stopping) -> bool {
        self.steps >= STALL_STEPS[usize::from(certificate.error() <= stopping.tol)]
    }
}
