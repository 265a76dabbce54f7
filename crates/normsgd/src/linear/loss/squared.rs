use super::facts::{Convexity, Domain, Facts, Link, Pointwise, Terms};

/// (u − y)²/2
pub struct Squared;

impl Pointwise for Squared {
    const FACTS: Facts = Facts {
        domain: Domain::Real,
        link: Link::Identity,
        convexity: Convexity::Quadratic,
        parameter: None,
        constant_is_exact: true,
    };

    fn new(_: f64) -> Self {
        Self
    }

    #[inline(always)]
    fn at(&self, u: f64, y: f64) -> Terms {
        Terms { value: 0.5 * (u - y) * (u - y), slope: u - y, curvature: 1.0, damped: 1.0 }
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
