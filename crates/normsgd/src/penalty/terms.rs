//! The elastic net within bounds, on one entry. Every kernel takes its prox from here.

use super::l1::soft_threshold;
use crate::Real;

/// l1 |x| + l2/2 x², for x within the bounds.
#[derive(Clone, Copy)]
pub(crate) struct Terms<T = f64> {
    pub l1: T,
    pub l2: T,
    pub lower: T,
    pub upper: T,
}

/// The minimiser of curvature/2 x² − linear x + l1 |x| + l2/2 x². With a curvature of 1 it is the prox.
#[inline(always)]
pub(super) fn shrink<T: Real>(linear: T, curvature: T, l1: T, l2: T) -> T {
    let excess = soft_threshold(linear, l1);
    if excess == T::zero() { excess } else { excess / (curvature + l2) }
}

impl<T: Real> Terms<T> {
    #[inline(always)]
    pub fn bounded(self, x: T) -> T {
        let raised = if x < self.lower { self.lower } else { x };
        if raised > self.upper { self.upper } else { raised }
    }

    /// The minimiser of curvature/2 x² − linear x + these terms.
    #[inline(always)]
    pub fn minimiser(self, linear: T, curvature: T) -> T {
        self.bounded(shrink(linear, curvature, self.l1, self.l2))
    }
}

impl Terms {
    /// The interval around `x` on which the terms are smooth, unless `x` is at a corner.
    pub fn smooth_piece(self, x: f64) -> Option<[f64; 2]> {
        let piece = match x > 0.0 {
            _ if self.l1 == 0.0 => [self.lower, self.upper],
            true => [self.lower.max(0.0), self.upper],
            false => [self.lower, self.upper.min(0.0)],
        };
        (piece[0] < x && x < piece[1]).then_some(piece)
    }

    /// Whether `x` is at a bound that holds it against this gradient.
    pub fn blocks(self, x: f64, gradient: f64) -> bool {
        (x <= self.lower && gradient > 0.0) || (x >= self.upper && gradient < 0.0)
    }
}
