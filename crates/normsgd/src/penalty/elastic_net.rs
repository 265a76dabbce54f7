use super::{Penalty, entrywise, soft_threshold};
use crate::error::nonnegative;
use crate::{Real, Result};

/// φ(x) = ν₁‖x‖₁ + (ν₂/2)‖x‖². Its prox thresholds by λν₁, then divides by 1 + λν₂.
#[derive(Clone, Debug)]
pub struct ElasticNet {
    l1: f64,
    l2: f64,
}

impl ElasticNet {
    /// From ν₁ and ν₂.
    pub fn new(l1: f64, l2: f64) -> Result<Self> {
        Ok(Self { l1: nonnegative("the L1 weight", l1)?, l2: nonnegative("the L2 weight", l2)? })
    }

    /// The prox of one entry, given λν₁ and λν₂.
    #[inline(always)]
    pub(crate) fn shrink<T: Real>(z: T, l1: T, l2: T) -> T {
        soft_threshold(z, l1) / (T::one() + l2)
    }
}

impl<T: Real> Penalty<T> for ElasticNet {
    fn value(&self, x: &[T]) -> f64 {
        x.iter().map(|x| self.l1 * x.f64().abs() + self.l2 / 2.0 * x.f64().powi(2)).sum()
    }

    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        let (l1, l2) = (T::of(lambda * self.l1), T::of(lambda * self.l2));
        entrywise(z, x, move |_, z| Self::shrink(z, l1, l2));
        Ok(())
    }
}
