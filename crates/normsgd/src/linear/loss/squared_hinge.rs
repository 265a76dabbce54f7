use super::math::max;
use super::{Pointwise, Terms};

/// max(0, 1 − yu)²
pub struct SquaredHinge;

impl Pointwise for SquaredHinge {
    fn gap_share(&self, s: f64, _largest_slope: f64) -> f64 {
        (1.0 - s).powi(2)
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
            cautious: 2.0 / (distance * distance),
        }
    }
}
