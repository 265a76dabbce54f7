use super::simplex::{leveller, rescale};
use super::{Facts, Penalty, indicator, slack};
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

    /// Returns whether z lay outside.
    fn project<T: Real>(
        &self,
        z: &[T],
        metric: impl Iterator<Item = f64> + Clone,
        x: &mut [T],
    ) -> bool {
        let sizes = z.iter().map(|z| z.f64().abs());
        if sizes.clone().sum::<f64>() <= self.radius {
            x.copy_from_slice(z);
            return false;
        }
        let pairs = sizes.zip(metric);
        let level = leveller(pairs.clone(), self.radius);
        for ((x, &z), pair) in x.iter_mut().zip(z).zip(pairs) {
            *x = T::of(level(pair)).copysign(z);
        }
        true
    }
}

impl<T: Real> Penalty<T> for L1Ball {
    fn value(&self, x: &[T]) -> f64 {
        let length: f64 = x.iter().map(|x| x.f64().abs()).sum();
        indicator(length <= self.radius * (1.0 + slack::<T>(x.len())))
    }

    fn prox(&mut self, z: &[T], _lambda: f64, x: &mut [T]) -> Result<()> {
        self.project(z, z.iter().map(|_| 1.0), x);
        Ok(())
    }

    fn fit_metric(&self, _metric: &mut [f64]) {}

    fn prox_in(&mut self, metric: &[T], z: &[T], _lambda: f64, x: &mut [T]) -> Result<()> {
        if self.project(z, metric.iter().map(|d| d.f64()), x) {
            rescale(x, self.radius);
        }
        Ok(())
    }

    fn facts(&self) -> Facts {
        Facts::constraint(Facts::SIGNS | Facts::ORDER, 0)
    }
}
