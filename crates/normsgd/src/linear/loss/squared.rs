use super::{Pointwise, Terms};

/// (u − y)²/2
pub struct Squared;

impl Pointwise for Squared {
    fn gap_share(&self, s: f64, _largest_slope: f64) -> f64 {
        (1.0 - s).powi(2)
    }

    #[inline(always)]
    fn at(&self, u: f64, y: f64) -> Terms {
        Terms { value: 0.5 * (u - y) * (u - y), slope: u - y, curvature: 1.0, cautious: 1.0 }
    }
}
