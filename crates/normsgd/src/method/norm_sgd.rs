use super::Rule;
use crate::Real;

/// z ← z − α (g + (z − x)/λ), then x ← prox_{λφ}(z).
///
/// The threshold stays fixed while z averages the noise away, so the structure of x settles.
#[derive(Clone, Copy, Debug)]
pub struct NormSgd {
    /// α, which must stay below 2λ.
    pub step: f64,
    /// λ
    pub prox_step: f64,
}

impl Rule for NormSgd {
    #[inline(always)]
    fn advance<T: Real>(self, z: T, x: T, g: T) -> T {
        z - T::of(self.step) * (g + (z - x) * T::of(1.0 / self.prox_step))
    }

    #[inline(always)]
    fn prox_step(self) -> f64 {
        self.prox_step
    }
}
