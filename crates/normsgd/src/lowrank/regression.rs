//! The weights of fixed components in one frame, unmoved by its foreground.

use super::tiles::observed;
use super::tuning::median_size;
use crate::Real;
use crate::simd::{add_scaled, dot, vectorized};

const MAX_STEPS: usize = 50;
/// Residuals from which their typical size is estimated.
const SAMPLE: usize = 128;

/// Solves `matrix` · X = `rhs` in place, by elimination. X has `count` columns.
///
/// Both are stored row by row, and `matrix` is the lower triangle of a positive definite one.
#[inline(always)]
fn solve<T: Real>(matrix: &mut [T], rhs: &mut [T], count: usize) {
    let (size, at) = (rhs.len() / count, |i: usize, j: usize| i * (i + 1) / 2 + j);
    for k in 0..size {
        let (above, below) = rhs[k * count..].split_at_mut(count);
        for (i, row) in (k + 1..).zip(below.chunks_exact_mut(count)) {
            let factor = matrix[at(i, k)] / matrix[at(k, k)];
            (k + 1..=i).for_each(|j| matrix[at(i, j)] -= factor * matrix[at(j, k)]);
            add_scaled(row, -factor, above);
        }
    }
    for k in (0..size).rev() {
        let (row, below) = rhs[k * count..].split_at_mut(count);
        for (i, known) in (k + 1..).zip(below.chunks_exact(count)) {
            add_scaled(row, -matrix[at(i, k)], known);
        }
        row.iter_mut().for_each(|value| *value /= matrix[at(k, k)]);
    }
}

/// Robust regression of frames on components, by reweighted least squares.
pub struct Regression<'a> {
    /// The components, one after another.
    components: &'a [f32],
    residual: Vec<f32>,
    trust: Vec<f32>,
    weighted: Vec<f32>,
}

impl<'a> Regression<'a> {
    pub fn new(components: &'a [f32], len: usize) -> Self {
        let buffer = || vec![0.0; len];
        Self { components, residual: buffer(), trust: buffer(), weighted: buffer() }
    }

    /// The weights for `frame`, fitted to the entries that they explain to within `threshold`.
    pub fn weights(&mut self, frame: &[f32], threshold: f32) -> Vec<f64> {
        let mut weights = vec![0.0; self.components.len() / frame.len()];
        self.residual.copy_from_slice(frame);
        // Cauchy weights, on a scale that closes in as the fit improves.
        let mut scale = f32::INFINITY;
        for step in 0..MAX_STEPS {
            let sample = self.residual.iter().step_by((frame.len() / SAMPLE) | 1);
            let size = median_size(sample.copied().filter(|r| !r.is_nan()));
            let next = (2.0 * size).max(0.5 * threshold);
            if step > 1 && next > 0.95 * scale {
                break;
            }
            scale = next;
            let inverse = scale.recip();
            self.improve(&mut weights, |r| 1.0 / (1.0 + (r * inverse).powi(2)));
        }
        let limit = threshold.max(2.0 * scale);
        (0..2).for_each(|_| self.improve(&mut weights, |r| f32::from(r.abs() <= limit)));
        weights
    }

    /// One weighted least-squares correction. `trust` weighs an entry by its residual.
    fn improve(&mut self, weights: &mut [f64], trust: impl Fn(f32) -> f32) {
        let components = self.components.chunks_exact(self.residual.len());
        vectorized(
            #[inline(always)]
            || {
                for (out, &r) in self.trust.iter_mut().zip(&self.residual) {
                    *out = if r.is_nan() { 0.0 } else { trust(r) };
                }
                let (mut matrix, mut change) = (Vec::new(), Vec::new());
                for (i, component) in components.clone().enumerate() {
                    for ((out, c), t) in self.weighted.iter_mut().zip(component).zip(&self.trust) {
                        *out = c * t;
                    }
                    for other in components.clone().take(i + 1) {
                        matrix.push(f64::from(dot(&self.weighted, other)));
                    }
                    // A component that no trusted entry shows keeps its weight.
                    *matrix.last_mut().expect("just pushed") +=
                        1e-6 * f64::from(dot(component, component)) + 1e-30;
                    for ((out, r), t) in
                        self.weighted.iter_mut().zip(&self.residual).zip(&self.trust)
                    {
                        *out = observed(r * t);
                    }
                    change.push(f64::from(dot(&self.weighted, component)));
                }
                solve(&mut matrix, &mut change, 1);
                for ((weight, change), component) in
                    weights.iter_mut().zip(change).zip(components.clone())
                {
                    *weight += change;
                    add_scaled(&mut self.residual, -change as f32, component);
                }
            },
        );
    }
}
