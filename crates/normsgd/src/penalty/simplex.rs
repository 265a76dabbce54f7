use super::{Facts, Penalty, indicator, slack};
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

    /// From the pairs (zⱼ, Dⱼ).
    fn project<T: Real>(&self, pairs: impl Iterator<Item = (f64, f64)> + Clone, x: &mut [T]) {
        let level = leveller(pairs.clone(), self.total);
        x.iter_mut().zip(pairs).for_each(|(x, pair)| *x = T::of(level(pair)));
    }
}

/// The map (v, d) ↦ max(v − τd, 0) whose results on `pairs` sum to `total` (Michelot's iteration).
pub(super) fn leveller(
    pairs: impl Iterator<Item = (f64, f64)> + Clone,
    total: f64,
) -> impl Fn((f64, f64)) -> f64 {
    let ratios = pairs.map(|(v, d)| (v / d, d));
    // Measured from the largest ratio, the level is not lost in rounding when values dwarf `total`.
    let highest = |a: (f64, f64), b: (f64, f64)| if b.0 > a.0 { b } else { a };
    let (top, weight) = ratios.clone().fold((f64::NEG_INFINITY, 1.0), highest);
    let mut level = -total / weight;
    loop {
        let above = ratios.clone().map(|(r, d)| (r - top, d)).filter(|&(r, _)| r > level);
        let (mass, sum) = above.fold((0.0, 0.0), |(mass, sum), (r, d)| (mass + d, sum + r * d));
        match (sum - total) / mass {
            next if next > level => level = next,
            _ => return move |(v, d)| d * (v / d - top - level).max(0.0),
        }
    }
}

/// Makes Σ|xⱼ| `total`. A metric that spans many powers of ten magnifies the level's rounding.
pub(super) fn rescale<T: Real>(x: &mut [T], total: f64) {
    let factor = T::of(total / x.iter().map(|x| x.f64().abs()).sum::<f64>());
    x.iter_mut().for_each(|x| *x *= factor);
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
        self.project(z.iter().map(|z| (z.f64(), 1.0)), x);
        Ok(())
    }

    fn check(&self, len: usize) -> Result<()> {
        ensure!(len > 0, "a simplex needs at least one entry");
        Ok(())
    }

    fn fit_metric(&self, _metric: &mut [f64]) {}

    fn prox_in(&mut self, metric: &[T], z: &[T], _lambda: f64, x: &mut [T]) -> Result<()> {
        self.project(z.iter().zip(metric).map(|(z, d)| (z.f64(), d.f64())), x);
        rescale(x, self.total);
        Ok(())
    }

    fn facts(&self) -> Facts {
        Facts::constraint(Facts::ORDER, 0)
    }
}
