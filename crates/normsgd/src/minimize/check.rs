//! Whether the iterates of a method with no finish have converged.

use super::finish::Finish;
use super::geometry::Geometry;
use super::optimality::{COARSEST, Residual, magnitudes, residual, rounding, terms};
use super::oracle::Oracle;
use super::vector::length;
use crate::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    start: Vec<f64>,
    /// The exact gradient there.
    gradient: Vec<f64>,
    /// The plain residual at which a closer look last refused x.
    refused: Option<f64>,
}

impl Check {
    pub fn new(start: Vec<f64>, gradient: Vec<f64>) -> Self {
        Self { start, gradient, refused: None }
    }

    /// Whether x, with exact gradient g, has converged. The method's steps have the size `step`.
    pub fn is_met(
        &mut self,
        oracle: &mut dyn Oracle,
        x: &[f64],
        g: &[f64],
        step: f64,
        tol: f64,
    ) -> Result<bool> {
        // A closer look takes dozens of exact gradients, so it waits until the plain residual is small.
        let plain = Geometry::euclidean(x.len());
        let now = residual(oracle, &plain, step, x, g)?;
        if self.refused.is_some_and(|before| now >= before / 2.0)
            || !self.passes(oracle, &plain, step, x, g, tol)?
        {
            return Ok(false);
        }
        let mut geometry = Geometry::new(oracle, x, true)?;
        // Along a flat valley a small residual is not enough, and only exact steps can tell.
        let size = length(&magnitudes(x, &self.start, 1.0), &geometry.scales);
        let distance = tol.max(COARSEST).sqrt() * size;
        let is_met = self.passes(oracle, &geometry, geometry.first_step(x), x, g, tol)?
            && Finish::stays_near(oracle, &mut geometry, [&self.start, x], distance, tol)?;
        self.refused = (!is_met).then_some(now);
        Ok(is_met)
    }

    fn passes(
        &self,
        oracle: &mut dyn Oracle,
        geometry: &Geometry,
        step: f64,
        x: &[f64],
        g: &[f64],
        tol: f64,
    ) -> Result<bool> {
        let first = Residual::at(oracle, geometry, step, &self.start, &self.gradient)?;
        let length = residual(oracle, geometry, step, x, g)?;
        let now =
            Residual { length, terms: terms(geometry, step, &magnitudes(x, &self.start, tol), g) };
        Ok(now.meets(first, tol)
            || now.is_within(rounding(oracle)) && now.meets_at_last(first, tol.max(COARSEST)))
    }
}
