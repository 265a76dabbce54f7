//! The smooth part f of a problem.

use crate::{Real, Result, Rng};

/// A smooth function seen through noisy gradients.
///
/// A closure `|x, rng, gradient|` is one. Implement the trait to use batches of a finite sum, or to
/// give f's value and exact gradient, which traces and the exact finish need.
pub trait Objective<T: Real = f64> {
    /// Writes an unbiased estimate of ∇f(x): for a finite sum, the mean over the terms in `batch`.
    fn gradient(&mut self, x: &[T], batch: &[u32], rng: &mut Rng, out: &mut [T]) -> Result<()>;

    /// The number of terms if f is a finite sum, else 0.
    fn samples(&self) -> usize {
        0
    }

    /// f(x), if it is known.
    fn value(&mut self, _x: &[T]) -> Result<Option<f64>> {
        Ok(None)
    }

    /// ∇f(x), if it is known.
    fn full_gradient(&mut self, _x: &[T]) -> Result<Option<Vec<T>>> {
        Ok(None)
    }
}

impl<T: Real, F: FnMut(&[T], &mut Rng, &mut [T])> Objective<T> for F {
    fn gradient(&mut self, x: &[T], _: &[u32], rng: &mut Rng, out: &mut [T]) -> Result<()> {
        self(x, rng, out);
        Ok(())
    }
}
