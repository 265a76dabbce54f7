use super::{Penalty, indicator, slack};
use crate::error::{ensure, positive};
use crate::{Real, Result};

/// The simplex x ≥ 0, Σ xⱼ = total. Its prox is max(z − τ, 0). Its structure is the support.
#[derive(Clone, Debug)]
pub struct Simplex {
    total: f64,
}

impl Simplex {
    /// With `total` = 1, x is a probability distribution.
    pub fn new(total: f64) -> Result<Self> {
        Ok(Self { total: positive("the simplex's total", total)? })
    }
}

/// The map v ↦ max(v − τ, 0) whose results on `values` sum to `total` (Michelot's iteration).
pub(super) fn leveller(
    values: impl Iterator<Item = f64> + Clone,
    total: f64,
) -> impl Fn(f64) -> f64 {
    // Measured from the largest value, the level is not lost in rounding when values dwarf `total`.
    let top = values.clone().fold(f64::NEG_INFINITY, f64::max);
    let mut level = -total;
    loop {
        let above = values.clone().map(|v| v - top).filter(|&v| v > level);
        let (count, sum) = above.fold((0.0, 0.0), |(count, sum), v| (count + 1.0, sum + v));
        match (sum - total) / count {
            next if next > level => level = next,
            _ => return move |v| (v - top - level).max(0.0),
        }
    }
}

impl<T: Real> Penalty<T> for Simplex {
    fn value(&self, x: &[T]) -> f64 {
        let sum: f64 = x.iter().map(|x| x.f64()).sum();
        indicator(
            x.iter().all(|x| x.f64() >= 0.0)
                && (sum / self.total - 1.0).abs() <= slack::<T>(x.len()),
        )
    }

    fn prox(&mut self, z: &[T], _lambda: f64, x: &mut [T]) -> Result<()> {
        let level = leveller(z.iter().map(|z| z.f64()), self.total);
        x.iter_mut().zip(z).for_each(|(x, z)| *x = T::of(level(z.f64())));
        Ok(())
    }

    fn check(&self, len: usize) -> Result<()> {
        ensure!(len > 0, "a simplex needs at least one entry");
        Ok(())
    }
}
