use super::math::{exp, max};
use super::{Pointwise, Terms};

/// 1 − tanh(yu), the paper's nonconvex loss.
pub struct Tanh;

impl Pointwise for Tanh {
    fn max_slope(&self) -> Option<f64> {
        Some(1.0)
    }

    #[inline(always)]
    fn at(&self, u: f64, y: f64) -> Terms {
        let e = exp(-2.0 * u.abs());
        let near = 2.0 * e / (1.0 + e);
        let (value, steepness) = (if y * u < 0.0 { 2.0 - near } else { near }, near * (2.0 - near));
        let curvature = 2.0 * (1.0 - value) * steepness;
        Terms { value, slope: -y * steepness, curvature, cautious: max(curvature, 0.5 * steepness) }
    }

    /// On unbalanced classes the best constant is infinite, and no run that starts there leaves.
    fn best_constant(&self, _mean: f64) -> f64 {
        0.0
    }
}
