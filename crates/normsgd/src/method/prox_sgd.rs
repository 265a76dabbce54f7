use super::Rule;
use crate::Real;

/// x ← prox_{αφ}(x − α g).
///
/// The threshold shrinks as fast as the noise does, so zeros do not stay zero.
#[derive(Clone, Copy, Debug)]
pub struct ProxSgd {
    /// α
    pub step: f64,
}

impl Rule for ProxSgd {
    #[inline(always)]
    fn advance<T: Real>(self, _z: T, x: T, g: T) -> T {
        x - T::of(self.step) * g
    }

    #[inline(always)]
    fn prox_step(self) -> f64 {
        self.step
    }
}
