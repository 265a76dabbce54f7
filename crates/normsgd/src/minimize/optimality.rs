//! What counts as converged: a residual that is small in f's own metric, whatever the units.

use super::geometry::Geometry;
use super::oracle::Oracle;
use super::vector::{minus, moved, slope, zip};
use crate::Result;

/// A residual at the limit of rounding needs to meet only this tolerance, if `tol` is less.
pub const COARSEST: f64 = 1e-6;

/// The size of each entry of x. A little of the start's lets x converge to 0.
pub fn magnitudes(x: &[f64], start: &[f64], tol: f64) -> Vec<f64> {
    zip(x, start, |x, start| x.abs().max(tol * start.abs()))
}

/// The length of the gradient mapping (x − prox(x − αDg))/αD, which is 0 just at stationary points.
pub fn residual(
    oracle: &mut dyn Oracle,
    geometry: &Geometry,
    step: f64,
    x: &[f64],
    g: &[f64],
) -> Result<f64> {
    let Geometry { metric, scales, .. } = geometry;
    let next = oracle.prox(&moved(x, -step, metric, g), step, Some(metric))?;
    Ok(slope(&zip(&minus(x, &next), metric, |s, d| s / (step * d)), scales))
}

/// The size of the terms that cancel in that residual: g, and x/αD.
pub fn terms(geometry: &Geometry, step: f64, x: &[f64], g: &[f64]) -> f64 {
    let Geometry { metric, scales, .. } = geometry;
    slope(g, scales) + slope(&zip(x, metric, |x, d| x / (step * d)), scales)
}

/// The share of its terms that rounding alone could leave in a residual.
pub fn rounding(oracle: &dyn Oracle) -> f64 {
    16.0 * oracle.epsilon()
}

/// A residual, and the size of its terms.
#[derive(Clone, Copy, Debug)]
pub struct Residual {
    pub length: f64,
    pub terms: f64,
}

impl Residual {
    /// That of x with exact gradient g.
    pub fn at(
        oracle: &mut dyn Oracle,
        geometry: &Geometry,
        step: f64,
        x: &[f64],
        g: &[f64],
    ) -> Result<Self> {
        Ok(Self {
            length: residual(oracle, geometry, step, x, g)?,
            terms: terms(geometry, step, x, g),
        })
    }

    /// Whether it is at most this share of its terms.
    pub fn is_within(self, share: f64) -> bool {
        self.length <= share * self.terms && self.terms.is_finite()
    }

    /// Whether it is small beside the `first`, and beside its terms. Either test alone would pass a
    /// wrong point: one after a distant start, the other where x has a large offset.
    pub fn meets(self, first: Self, tol: f64) -> bool {
        self.is_within(tol) && self.length <= tol * first.length
    }

    /// The same where precision allows no more progress. A start that was as good is then no fault.
    pub fn meets_at_last(self, first: Self, tol: f64) -> bool {
        self.meets(first, tol) || self.is_within(tol) && first.is_within(tol)
    }
}
