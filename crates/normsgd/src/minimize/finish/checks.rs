//! The last checks before `converged`. They hold in any metric, so a wrong one cannot deceive them.

use super::{Finish, gradient};
use crate::Result;
use crate::minimize::geometry::Geometry;
use crate::minimize::optimality::rounding;
use crate::minimize::oracle::Oracle;
use crate::minimize::vector::{dot, length, minus, plus, slope, zip};

impl Finish {
    /// It takes one gradient, where each entry of x has changed by about √`tol` of itself.
    pub(super) fn passes_checks(
        &self,
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        start: &[f64],
        tol: f64,
    ) -> Result<bool> {
        let (x, sizes) = (&self.point.x, self.magnitudes(start, tol));
        let factors = geometry.uneven(&vec![x.len() as f64; x.len()]);
        let there = plus(x, tol.sqrt(), &zip(&factors, &sizes, |factor, size| factor * size));
        let there = oracle.feasible(there, &geometry.metric)?;
        let change = minus(&gradient(oracle, geometry, self.presumed, &there)?, &self.gradient);

        // The backward error is small if that change outweighs the residual.
        let work = |g: &[f64]| dot(&sizes, &Vec::from_iter(g.iter().map(|g| g.abs())));
        let allowed = work(&change) + tol.sqrt() * work(&self.gradient);
        Ok((work(&self.residual()) <= allowed || allowed.is_nan())
            && self.objective.is_none_or(f64::is_finite)
            && self.has_subgradient(oracle, geometry, tol)?
            && !self.is_on_plateau(oracle, geometry, start, &change)?)
    }

    /// Whether a prox by a shorter step agrees that v is a subgradient.
    fn has_subgradient(
        &self,
        oracle: &mut dyn Oracle,
        geometry: &Geometry,
        tol: f64,
    ) -> Result<bool> {
        let (x, metric) = (&self.point.x, &geometry.metric);
        let step = self.model.step.min(self.step) / 2.0;
        let again = oracle.prox(&self.point.z(step, metric), step, Some(metric))?;
        let terms = length(x, metric) + step * slope(&self.gradient, metric);
        Ok(length(&minus(&again, x), metric) <= tol.max(64.0 * rounding(oracle)) * terms)
    }

    /// Whether f and φ are both level around an entry that mattered at the start, or around all.
    /// The gradient may then just have underflowed, unless the value shows that x is a low place.
    fn is_on_plateau(
        &self,
        oracle: &mut dyn Oracle,
        geometry: &Geometry,
        start: &[f64],
        change: &[f64],
    ) -> Result<bool> {
        let (x, g) = (&self.point.x, &self.gradient);
        let is_zero = |values: &[f64]| values.iter().all(|&value| value == 0.0);
        let is_flat = is_zero(g) && is_zero(change) && geometry.stable_step().is_none();
        let has_faded = |j: usize| {
            g[j] == 0.0
                && change[j] == 0.0
                && x[j] != 0.0
                && self.first.as_ref().is_some_and(|first| first[j] != 0.0)
        };
        let level = Vec::from_iter((0..x.len()).filter(|&j| is_flat || has_faded(j)));
        if level.is_empty() {
            return Ok(false);
        }
        let beside = Vec::from_iter(x.iter().map(|&x| if x == 0.0 { 1e-3 } else { 1.001 * x }));
        let moved = minus(&oracle.prox(&beside, self.step, Some(&geometry.metric))?, &beside);
        let is_free = level.iter().any(|&j| moved[j].abs() <= oracle.epsilon() * beside[j].abs());
        let objectives = self.objective.zip(oracle.objective(start)?);
        Ok(is_free && !objectives.is_some_and(|(now, first)| now < first))
    }
}
