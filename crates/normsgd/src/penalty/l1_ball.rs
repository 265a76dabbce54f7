use super::{Penalty, indicator, simplex::leveller, slack};
use crate::error::positive;
use crate::{Real, Result};

/// The ball ‖x‖₁ ≤ radius. Outside it, the prox projects |z| on a simplex and restores the signs.
/// Its structure is the support.
#[derive(Clone, Debug)]
pub struct L1Ball {
    radius: f64,
}

impl L1Ball {
    /// The ball around 0.
    pub fn new(radius: f64) -> Result<Self> {
        Ok(Self { radius: positive("the radius", radius)? })
    }
}

impl<T: Real> Penalty<T> for L1Ball {
    fn value(&self, x: &[T]) -> f64 {
        let length: f64 = x.iter().map(|x| x.f64().abs()).sum();
        indicator(length <= self.radius * (1.0 + slack::<T>(x.len())))
    }

    fn prox(&mut self, z: &[T], _lambda: f64, x: &mut [T]) -> Result<()> {
        let sizes = z.iter().map(|z| z.f64().abs());
        if sizes.clone().sum::<f64>() <= self.radius {
            x.copy_from_slice(z);
        } else {
            let level = leveller(sizes, self.radius);
            x.iter_mut().zip(z).for_each(|(x, &z)| *x = T::of(level(z.f64().abs())).copysign(z));
        }
        Ok(())
    }
}
