use super::{Facts, Penalty, Structure, check_len};
use crate::{Real, Result};
use std::ops::Range;

/// φ(x) = Σ φᵦ(xᵦ) over consecutive blocks of x. Its prox and structure go block by block.
///
/// ```
/// use normsgd::penalty::{Blocks, Bounds, L1, Penalty};
///
/// let mut penalty = Blocks::default().then(2, L1::new(1.0)?).then(1, Bounds::nonnegative());
/// let mut x = [0.0; 3];
/// penalty.prox(&[3.0, 0.5, -2.0], 1.0, &mut x)?;
/// assert_eq!(x, [2.0, 0.0, 0.0]);
/// # Ok::<(), normsgd::Error>(())
/// ```
#[derive(Default)]
pub struct Blocks<'a, T: Real = f64> {
    blocks: Vec<(Range<usize>, Box<dyn Penalty<T> + Send + 'a>)>,
    len: usize,
}

impl<'a, T: Real> Blocks<'a, T> {
    /// Puts `penalty` on the next `len` entries.
    pub fn then(mut self, len: usize, penalty: impl Penalty<T> + Send + 'a) -> Self {
        let start = self.len;
        self.len = start.saturating_add(len);
        self.blocks.push((start..self.len, Box::new(penalty)));
        self
    }
}

impl<T: Real> Penalty<T> for Blocks<'_, T> {
    fn value(&self, x: &[T]) -> f64 {
        self.blocks.iter().map(|(block, penalty)| penalty.value(&x[block.clone()])).sum()
    }

    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        for (block, penalty) in &mut self.blocks {
            penalty.prox(&z[block.clone()], lambda, &mut x[block.clone()])?;
        }
        Ok(())
    }

    fn structure(&self, x: &[T]) -> Structure {
        let parts = self.blocks.iter().map(|(block, penalty)| penalty.structure(&x[block.clone()]));
        parts.fold(Structure::default(), Structure::and)
    }

    fn check(&self, len: usize) -> Result<()> {
        check_len("blocks", self.len, len)?;
        self.blocks.iter().try_for_each(|(block, penalty)| penalty.check(block.len()))
    }

    fn members(&self, x: &[T]) -> Vec<f64> {
        self.blocks.iter().flat_map(|(block, penalty)| penalty.members(&x[block.clone()])).collect()
    }

    fn fit_metric(&self, metric: &mut [f64]) {
        for (block, penalty) in &self.blocks {
            penalty.fit_metric(&mut metric[block.clone()]);
        }
    }

    fn prox_in(&mut self, metric: &[T], z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        for (block, penalty) in &mut self.blocks {
            let (metric, z) = (&metric[block.clone()], &z[block.clone()]);
            penalty.prox_in(metric, z, lambda, &mut x[block.clone()])?;
        }
        Ok(())
    }

    fn add_concave(&self, x: &[T], weight: f64, knee: f64, gradient: &mut [T]) {
        for (block, penalty) in &self.blocks {
            penalty.add_concave(&x[block.clone()], weight, knee, &mut gradient[block.clone()]);
        }
    }

    fn facts(&self) -> Facts {
        Facts::side_by_side(self.blocks.iter().map(|(_, penalty)| penalty.facts()))
    }
}
