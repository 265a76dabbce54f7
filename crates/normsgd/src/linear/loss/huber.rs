use super::math::max;
use super::{Pointwise, Terms};

/// r²/2 where |r| ≤ δ, else δ(|r| − δ/2), with r = u − y.
pub struct Huber {
    pub delta: f64,
}

impl Pointwise for Huber {
    #[inline(always)]
    fn at(&self, u: f64, y: f64) -> Terms {
        let size = (u - y).abs();
        let (capped, curvature) = if size > self.delta { (self.delta, 0.0) } else { (size, 1.0) };
        let cautious = self.delta / max(size, self.delta);
        Terms {
            value: capped * (size - 0.5 * capped),
            slope: capped.copysign(u - y),
            curvature,
            cautious,
        }
    }

    fn max_slope(&self) -> Option<f64> {
        Some(self.delta)
    }
}
