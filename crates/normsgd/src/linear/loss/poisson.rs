use super::facts::{Convexity, Domain, Facts, Link, Pointwise, Terms};
use super::math::{exp, exp_excess, ln, max};

/// eᵘ − yu + y ln y − y: half the Poisson deviance, which is 0 for a perfect fit.
pub struct Poisson;

impl Pointwise for Poisson {
    const FACTS: Facts = Facts {
        domain: Domain::NonNegative,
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
        let (mean, ratio) = (exp(u), u - ln(max(y, f64::MIN_POSITIVE)));
        // With large counts the terms cancel, so a close fit goes by the logarithm of mean/y.
        let is_close = ratio.abs() < 0.25;
        let value = if is_close { y * exp_excess(ratio, 0.0) } else { (mean - y) - y * ratio };
        Terms {
            value,
            slope: if is_close { value + y * ratio } else { mean - y },
            curvature: mean,
            damped: max(mean, y),
        }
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
