//! A size in place of a penalty's weight.
//!
//! [`Feedback`] moves the weight until the size is the one wanted. L1 at such a weight would shrink
//! the survivors badly, so each member's share of the penalty is scaled by its [`log_weight`].
//! Neither knows how the steps are taken.

use serde::{Deserialize, Serialize};

/// The factor 1/(1 + m/θ) on the L1 weight of a member of magnitude m, with θ the `knee`.
///
/// It is the slope of the log penalty θ ln(1 + m/θ), which is L1 plus a smooth concave term.
#[inline(always)]
pub fn log_weight(magnitude: f64, knee: f64) -> f64 {
    knee / (knee + magnitude)
}

/// Proportional-integral control of a penalty's weight ν by the size that it leaves.
///
/// With e = ln(size/wanted), each update does I += 0.06 e and ln ν = I + e. Hold the prox's
/// threshold λν fixed while ν moves, so that x does not jump, and leave z time to respond between
/// two updates.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Feedback {
    from: f64,
    to: f64,
    integral: f64,
}

impl Feedback {
    const GAIN: f64 = 0.06;

    /// Starts at `weight`, and leads the size from `from` members to `to`.
    pub fn new(weight: f64, from: usize, to: usize) -> Self {
        Self { from: from.max(1) as f64, to: to.max(1) as f64, integral: weight.ln() }
    }

    /// The size to aim for once this share of the way has passed. It falls fastest at first, while
    /// the members that leave matter least.
    pub fn wanted(&self, progress: f64) -> f64 {
        self.from * (self.to / self.from).powf(progress.min(1.0).sqrt())
    }

    /// Goes on from this weight.
    pub fn restart_at(&mut self, weight: f64) {
        self.integral = weight.ln();
    }

    /// The next weight, given the present size.
    pub fn update(&mut self, size: usize, progress: f64) -> f64 {
        // The halves keep an empty model's error finite.
        let error = ((size as f64 + 0.5) / (self.wanted(progress) + 0.5)).ln().clamp(-1.0, 1.0);
        self.integral += Self::GAIN * error;
        (self.integral + error).exp()
    }
}
