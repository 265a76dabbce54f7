//! The smooth part f of a problem.

use crate::real::norm;
use crate::{Real, Result, Rng};
use rand::{RngExt, SeedableRng};

/// A smooth function seen through noisy gradients.
///
/// A closure `|x, rng, gradient|` is one. Implement the trait to use batches of a finite sum, or to
/// give f's value and exact gradient, which traces and the test for convergence need.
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

/// Estimates the Lipschitz constant of the noisy gradient near `x`.
///
/// It runs the power method on differences of gradients. Both gradients of a pair get the same
/// batch and random numbers, so the noise cancels. Where f is flat, or noise from elsewhere hides
/// its curvature, the estimate is the one for which a step moves x by about its own length, or by 1.
pub(crate) fn lipschitz<T: Real>(f: &mut impl Objective<T>, x: &[T], batch: usize) -> Result<f64> {
    const DRAWS: u64 = 4;
    const ITERATIONS: usize = 5;
    let size = norm(x.iter().copied()).max(1.0);
    let (mut here, mut there) = (vec![T::zero(); x.len()], vec![T::zero(); x.len()]);
    let (mut curvature, mut slope) = (0.0_f64, 0.0_f64);
    for draw in 0..DRAWS {
        let mut rng = Rng::seed_from_u64(draw);
        let samples = f.samples();
        let batch: Vec<u32> =
            (0..batch.min(samples)).map(|_| rng.random_range(0..samples as u32)).collect();
        let mut direction: Vec<f64> = x.iter().map(|_| rng.random_range(-1.0..1.0)).collect();
        f.gradient(x, &batch, &mut rng.clone(), &mut here)?;
        slope = slope.max(norm(here.iter().copied()));
        // Over a short reach, noise that does not cancel would pass for a steep curvature.
        f.gradient(x, &batch, &mut rng.clone(), &mut there)?;
        let noise = norm(there.iter().zip(&here).map(|(&there, &here)| there - here));
        let reach = size * if noise > 1e-2 * slope { (noise / slope).min(1.0) } else { 1e-2 };
        for _ in 0..ITERATIONS {
            let length = norm(direction.iter().copied());
            if !length.is_normal() {
                break;
            }
            let moved: Vec<T> =
                x.iter().zip(&direction).map(|(&x, d)| x + T::of(d * reach / length)).collect();
            f.gradient(&moved, &batch, &mut rng.clone(), &mut there)?;
            direction =
                there.iter().zip(&here).map(|(&there, &here)| (there - here).f64()).collect();
            curvature = curvature.max(norm(direction.iter().copied()) / reach);
        }
    }
    let curved = curvature > 1e-9 * slope / size;
    Ok(Some(if curved { curvature } else { slope / size }).filter(|l| l.is_normal()).unwrap_or(1.0))
}
