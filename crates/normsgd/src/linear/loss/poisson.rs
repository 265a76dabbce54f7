use super::math::{exp, ln, max};
use super::{Pointwise, Terms};

/// eᵘ − yu + y ln y − y: half the Poisson deviance, which is 0 for a perfect fit.
pub struct Poisson;

impl Pointwise for Poisson {
    #[inline(always)]
    fn at(&self, u: f64, y: f64) -> Terms {
        let mean = exp(u);
        let value = (mean - y) - y * (u - ln(max(y, f64::MIN_POSITIVE)));
        Terms { value, slope: mean - y, curvature: mean, cautious: max(mean, y) }
    }

    fn best_constant(&self, mean: f64) -> f64 {
        mean.ln()
    }
}
