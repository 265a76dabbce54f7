use super::facts::{Convexity, Domain, Facts, Link, Parameter, Pointwise, Terms};
use super::math::max;

/// r²/2 where |r| ≤ δ, else δ(|r| − δ/2), with r = u − y.
pub struct Huber {
    delta: f64,
}

impl Pointwise for Huber {
    const FACTS: Facts = Facts {
        domain: Domain::Real,
        link: Link::Identity,
        convexity: Convexity::Convex,
        parameter: Some(Parameter::Delta),
        constant_is_exact: false,
    };

    fn new(delta: f64) -> Self {
        Self { delta }
    }

    #[inline(always)]
    fn at(&self, u: f64, y: f64) -> Terms {
        let size = (u - y).abs();
        let (capped, curvature) = if size > self.delta { (self.delta, 0.0) } else { (size, 1.0) };
        let damped = self.delta / max(size, self.delta);
        Terms {
            value: capped * (size - 0.5 * capped),
            slope: capped.copysign(u - y),
            curvature,
            damped,
        }
    }

    fn best_constant(&self, mean: f64) -> f64 {
        mean
    }

    fn max_slope(&self) -> Option<f64> {
        Some(self.delta)
    }

    fn gap_share(&self, s: f64, _: f64) -> f64 {
        1.0 - s
    }
}
