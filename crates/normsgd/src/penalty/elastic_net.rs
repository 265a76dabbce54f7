use super::terms::shrink;
use super::{Facts, Penalty, Step, concave_slope, entrywise};
use crate::error::nonnegative;
use crate::method::Rule;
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
}

impl<T: Real> Penalty<T> for ElasticNet {
    fn value(&self, x: &[T]) -> f64 {
        x.iter().map(|x| self.l1 * x.f64().abs() + self.l2 / 2.0 * x.f64().powi(2)).sum()
    }

    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        let (l1, l2) = (T::of(lambda * self.l1), T::of(lambda * self.l2));
        entrywise(z, x, move |_, z| shrink(z, T::one(), l1, l2));
        Ok(())
    }

    fn fit_metric(&self, _metric: &mut [f64]) {}

    fn prox_in(&mut self, metric: &[T], z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        let (l1, l2) = (T::of(lambda * self.l1), T::of(lambda * self.l2));
        entrywise(z, x, move |j, z| shrink(z, T::one(), metric[j] * l1, metric[j] * l2));
        Ok(())
    }

    fn add_concave(&self, x: &[T], weight: f64, knee: f64, gradient: &mut [T]) {
        for (g, &x) in gradient.iter_mut().zip(x) {
            *g += x * T::of(weight * self.l1 * concave_slope(x.f64().abs(), knee));
        }
    }

    fn facts(&self) -> Facts {
        let direction = if self.l1 == 0.0 { Facts::DIRECTION } else { 0 };
        Facts::finite(Facts::SIGNS | Facts::ORDER | direction, Facts::CLAMPS | Facts::BALL)
    }

    #[inline(always)]
    fn step(&mut self, rule: impl Rule, weight: f64, step: Step<T>) -> Result<()> {
        let lambda = weight * rule.prox_step();
        let (l1, l2) = (T::of(lambda * self.l1), T::of(lambda * self.l2));
        step.entrywise(rule, move |_, _, z, d| shrink(z, T::one(), d * l1, d * l2));
        Ok(())
    }
}
