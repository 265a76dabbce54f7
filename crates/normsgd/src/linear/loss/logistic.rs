use super::facts::{Convexity, Domain, Facts, Link, Pointwise, Terms};
use super::math::{exp, ln_1p, max};

/// ln(1 + e^(−yu))
pub struct Logistic;

impl Pointwise for Logistic {
    const FACTS: Facts = Facts {
        domain: Domain::Classes,
        link: Link::Logit,
        convexity: Convexity::Convex,
        parameter: None,
        constant_is_exact: true,
    };

    fn new(_: f64) -> Self {
        Self
    }

    #[inline(always)]
    fn at(&self, u: f64, y: f64) -> Terms {
        let (margin, e) = (y * u, exp(-u.abs()));
        let likelier = 1.0 / (1.0 + e);
        let wrong = if margin < 0.0 { likelier } else { e * likelier };
        let curvature = e * likelier * likelier;
        let damped = max(curvature, 0.25 * wrong / (1.0 + u.abs()));
        Terms { value: max(-margin, 0.0) + ln_1p(e), slope: -y * wrong, curvature, damped }
    }

    fn best_constant(&self, mean: f64) -> f64 {
        2.0 * mean.clamp(-1.0 + f64::EPSILON, 1.0 - f64::EPSILON).atanh()
    }

    fn max_slope(&self) -> Option<f64> {
        Some(1.0)
    }

    /// The gap is a KL divergence, which is at most the χ² divergence, (1 − s)² |slope|/(1 − |slope|).
    fn gap_share(&self, s: f64, largest_slope: f64) -> f64 {
        (1.0 - s) * ((1.0 - s) / (1.0 - largest_slope).max(0.0)).min(1.0)
    }
}
