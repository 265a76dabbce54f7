//! One f for many runs.

use crate::minimize::pass;
use crate::{Objective, Result, Rng};

/// Lends f to one run after another. A finite sum gets its exact gradient.
pub(super) struct Lent<'a>(pub &'a mut dyn Objective, pub usize);

impl Objective for Lent<'_> {
    fn gradient(&mut self, x: &[f64], batch: &[u32], rng: &mut Rng, out: &mut [f64]) -> Result<()> {
        self.0.gradient(x, batch, rng, out)
    }

    fn samples(&self) -> usize {
        self.0.samples()
    }

    fn value(&mut self, x: &[f64]) -> Result<Option<f64>> {
        self.0.value(x)
    }

    fn full_gradient(&mut self, x: &[f64]) -> Result<Option<Vec<f64>>> {
        pass(self.0, x, self.1)
    }
}
