use super::{Facts, Penalty, check_len};
use crate::error::{ensure, nonnegative};
use crate::{Real, Result};

/// φ(x) = Σ νⱼ|x|₍ⱼ₎, where |x|₍ⱼ₎ is the j-th largest magnitude: SLOPE (Bogdan and others).
///
/// Its prox sorts, subtracts λν, and pools neighbours that this leaves out of order. Its structure
/// is the support.
#[derive(Clone, Debug)]
pub struct SortedL1 {
    nu: Vec<f64>,
    /// The magnitudes that may survive, with their places, from the largest down.
    sorted: Vec<(f64, usize)>,
    /// The sum and the length of each pool.
    pools: Vec<(f64, usize)>,
}

impl SortedL1 {
    /// One weight per entry, from the largest down.
    pub fn new(nu: Vec<f64>) -> Result<Self> {
        nu.iter().try_for_each(|&nu| nonnegative("each sorted L1 weight", nu).map(drop))?;
        ensure!(
            nu.is_sorted_by(|a, b| a >= b),
            "the sorted L1 weights must go from the largest down, or the penalty is not convex"
        );
        Ok(Self { nu, sorted: Vec::new(), pools: Vec::new() })
    }
}

impl<T: Real> Penalty<T> for SortedL1 {
    fn value(&self, x: &[T]) -> f64 {
        let mut sizes: Vec<f64> = x.iter().map(|x| x.f64().abs()).collect();
        sizes.sort_unstable_by(|a, b| b.total_cmp(a));
        sizes.iter().zip(&self.nu).map(|(size, nu)| size * nu).sum()
    }

    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        let Self { nu, sorted, pools } = self;
        // An entry below the least threshold ends at 0 wherever it ranks.
        let least = lambda * nu.last().unwrap_or(&0.0);
        sorted.clear();
        sorted.extend(z.iter().map(|z| z.f64().abs()).zip(0..).filter(|(size, _)| *size > least));
        sorted.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        pools.clear();
        let mean = |&(sum, len): &(f64, usize)| sum / len as f64;
        for ((size, _), nu) in sorted.iter().zip(nu) {
            let mut pool = (size - lambda * *nu, 1);
            while let Some((sum, len)) = pools.pop_if(|before| mean(before) <= mean(&pool)) {
                pool = (pool.0 + sum, pool.1 + len);
            }
            pools.push(pool);
        }
        x.fill(T::zero());
        let sizes = pools.iter().flat_map(|pool| std::iter::repeat_n(mean(pool), pool.1));
        for (&(_, j), size) in sorted.iter().zip(sizes.take_while(|&size| size > 0.0)) {
            x[j] = T::of(size).copysign(z[j]);
        }
        Ok(())
    }

    fn check(&self, len: usize) -> Result<()> {
        check_len("weights", self.nu.len(), len)
    }

    fn facts(&self) -> Facts {
        Facts::finite(Facts::SIGNS | Facts::ORDER, Facts::DIRECTION)
    }
}
