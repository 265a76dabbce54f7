use super::facts::{Convexity, Domain, Facts, Link, Pointwise, Terms};
use super::math::{exp, exp_excess, ln, max};

/// y e^(−u) + u − ln y − 1: half the Gamma deviance, for amounts whose errors are relative.
pub struct Gamma;

impl Pointwise for Gamma {
    const FACTS: Facts = Facts {
        domain: Domain::Positive,
        link: Link::Log,
        convexity: Convexity::Convex,
        parameter: None,
        constant_is_exact: true,
    };

    fn new(_: f64) -> Self {
        Self
    }

    #[inline(always)]
    fn at(&self, u: f64, y: f64) -> Terms {
        let (log_ratio, ratio) = (ln(y) - u, exp(ln(y) - u));
        let value = exp_excess(log_ratio, ratio);
        Terms { value, slope: -value - log_ratio, curvature: ratio, damped: max(ratio, 1.0) }
    }

    fn best_constant(&self, mean: f64) -> f64 {
        mean.ln()
    }

    fn max_slope(&self) -> Option<f64> {
        None
    }

    fn gap_share(&self, s: f64, _: f64) -> f64 {
        1.0 - s
    }
}
