use super::per_entry::PerEntry;
use super::{Facts, Penalty, Step, concave_slope, entrywise};
use crate::error::nonnegative;
use crate::method::Rule;
use crate::{Real, Result};

/// φ(x) = Σ νⱼ|xⱼ|. Its prox moves each entry towards 0 by λνⱼ. Its structure is the support.
#[derive(Clone, Debug)]
pub struct L1 {
    nu: PerEntry,
}

impl L1 {
    /// The same weight on each entry. A weight of 0 leaves x free.
    pub fn new(nu: f64) -> Result<Self> {
        Ok(Self { nu: PerEntry::All(nonnegative("the L1 weight", nu)?) })
    }

    /// One weight per entry.
    pub fn weighted(nu: Vec<f64>) -> Result<Self> {
        nu.iter().try_for_each(|&nu| nonnegative("each L1 weight", nu).map(drop))?;
        Ok(Self { nu: PerEntry::Each(nu) })
    }
}

/// Moves `z` towards 0 by `by`, and no further.
#[inline(always)]
pub fn soft_threshold<T: Real>(z: T, by: T) -> T {
    // Comparisons, unlike `min` and `max`, are one vector instruction each.
    let above = if z < -by { -by } else { z };
    z - if above > by { by } else { above }
}

impl<T: Real> Penalty<T> for L1 {
    fn value(&self, x: &[T]) -> f64 {
        x.iter().enumerate().map(|(j, x)| self.nu.at(j) * x.f64().abs()).sum()
    }

    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        self.nu.map(z, x, move |nu, z| soft_threshold(z, T::of(lambda * nu)));
        Ok(())
    }

    fn check(&self, len: usize) -> Result<()> {
        self.nu.check("weights", len)
    }

    fn fit_metric(&self, _metric: &mut [f64]) {}

    fn prox_in(&mut self, metric: &[T], z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        entrywise(z, x, |j, z| soft_threshold(z, metric[j] * T::of(lambda * self.nu.at(j))));
        Ok(())
    }

    fn add_concave(&self, x: &[T], weight: f64, knee: f64, gradient: &mut [T]) {
        for (j, (g, &x)) in gradient.iter_mut().zip(x).enumerate() {
            *g += x * T::of(weight * self.nu.at(j) * concave_slope(x.f64().abs(), knee));
        }
    }

    fn facts(&self) -> Facts {
        let order = if self.nu.is_uniform() { Facts::ORDER } else { 0 };
        Facts::finite(Facts::SIGNS | order, Facts::SIGNS | Facts::CLAMPS)
    }

    #[inline(always)]
    fn step(&mut self, rule: impl Rule, weight: f64, step: Step<T>) -> Result<()> {
        let lambda = weight * rule.prox_step();
        self.nu.step(rule, step, move |nu, z, d| soft_threshold(z, d * T::of(lambda * nu)));
        Ok(())
    }
}
