use super::Rule;
use crate::Real;

/// Regularised dual averaging (Xiao): x ← prox_{tφ}(−t ḡ), with ḡ the mean of the k gradients so far.
///
/// Here t = k αₖ, so the schedule αₖ = 1/(γ√k) gives Xiao's t = √k/γ. Then z = −t ḡ = −αₖ Σ g,
/// which needs no sum of its own.
#[derive(Clone, Copy, Debug)]
pub struct Rda {
    /// αₖ
    pub step: f64,
    /// αₖ₋₁
    pub last_step: f64,
    /// k
    pub count: u64,
}

impl Rule for Rda {
    #[inline(always)]
    fn advance<T: Real>(self, z: T, _x: T, g: T) -> T {
        T::of(self.step / self.last_step) * z - T::of(self.step) * g
    }

    #[inline(always)]
    fn prox_step(self) -> f64 {
        self.count as f64 * self.step
    }
}
