use super::facts::{Convexity, Domain, Facts, Link, Pointwise, Terms};
use super::math::{exp, max};

/// 1 − tanh(yu), the paper's nonconvex loss.
pub struct Tanh;

impl Pointwise for Tanh {
    const FACTS: Facts = Facts {
        domain: Domain::TwoClasses,
        link: Link::Sign,
        convexity: Convexity::Nonconvex,
        parameter: None,
        constant_is_exact: true,
    };

    fn new(_: f64) -> Self {
        Self
    }

    #[inline(always)]
    fn at(&self, u: f64, y: f64) -> Terms {
        let e = exp(-2.0 * u.abs());
        let near = 2.0 * e / (1.0 + e);
        let (value, steepness) = (if y * u < 0.0 { 2.0 - near } else { near }, near * (2.0 - near));
        let curvature = 2.0 * (1.0 - value) * steepness;
        Terms { value, slope: -y * steepness, curvature, damped: max(curvature, 0.5 * steepness) }
    }

    /// It is infinite, and tanh 20 rounds to 1.
    fn best_constant(&self, mean: f64) -> f64 {
        20.0_f64.copysign(mean)
    }

    fn max_slope(&self) -> Option<f64> {
        Some(1.0)
    }

    /// A nonconvex loss has no dual.
    fn gap_share(&self, _: f64, _: f64) -> f64 {
        f64::INFINITY
    }
}
