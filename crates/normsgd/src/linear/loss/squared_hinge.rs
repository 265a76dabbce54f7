use super::facts::{Convexity, Domain, Facts, Link, Pointwise, Terms};
use super::math::max;

/// max(0, 1 − yu)²
pub struct SquaredHinge;

impl Pointwise for SquaredHinge {
    const FACTS: Facts = Facts {
        domain: Domain::TwoClasses,
        link: Link::Sign,
        convexity: Convexity::Convex,
        parameter: None,
        constant_is_exact: true,
    };

    fn new(_: f64) -> Self {
        Self
    }

    #[inline(always)]
    fn at(&self, u: f64, y: f64) -> Terms {
        let (short, spare) = (max(1.0 - y * u, 0.0), max(y * u - 1.0, 0.0));
        let curvature = if spare > 0.0 { 0.0 } else { 2.0 };
        let distance = 1.0 + 8.0 * spare;
        Terms {
            value: short * short,
            slope: -2.0 * y * short,
            curvature,
            damped: 2.0 / (distance * distance),
        }
    }

    fn best_constant(&self, mean: f64) -> f64 {
        mean
    }

    fn max_slope(&self) -> Option<f64> {
        None
    }

    fn gap_share(&self, s: f64, _: f64) -> f64 {
        (1.0 - s).powi(2)
    }
}
