//! The Hessian of the mean loss, stored or known by its products.
//!
//! Both forms are those of columns centred on their curvature-weighted means, which frees the
//! weights from the intercept.

use super::constants::{BFGS_FLOOR, BFGS_RATIO, GRAM_NOISE, LEAST_CURVATURE, PRODUCT_NOISE};
use crate::Result;
use crate::linear::problem::{Curvature, Fidelity, Outline, Problem, pairs};
use crate::simd::{add_scaled, dot, vectorized};

pub(super) trait Hessian {
    fn centring(&self) -> &Centring;

    fn diagonal(&self) -> &[f64];

    fn product(&self, v: &[f64]) -> Result<Vec<f64>>;

    fn stored(&self) -> Option<&Gram> {
        None
    }
}

/// The change of variables b ↦ b + μᵀw.
pub(super) struct Centring {
    /// One per weight; none without an intercept.
    means: Vec<f64>,
}

impl Centring {
    fn new(problem: &Outline, coupling: impl Fn(usize) -> f64) -> Self {
        let (weights, outputs) = (problem.weights(), problem.outputs());
        let mean = |i: usize| {
            Some(coupling(i) / coupling(weights + i % outputs))
                .filter(|mean| mean.is_finite())
                .unwrap_or(0.0)
        };
        Self {
            means: if problem.intercept { (0..weights).map(mean).collect() } else { Vec::new() },
        }
    }

    /// Turns a gradient into that of the centred columns.
    pub fn centre(&self, gradient: &mut [f64]) {
        match gradient.split_at_mut(self.means.len()) {
            ([], _) => {}
            (weights, &mut [sum]) => add_scaled(weights, -sum, &self.means),
            (weights, sums) => weights
                .iter_mut()
                .zip(&self.means)
                .zip(sums.iter().cycle())
                .for_each(|((g, mean), sum)| *g -= mean * sum),
        }
    }

    /// Turns a step for the centred columns into one for the data's own.
    pub fn uncentre(&self, step: &mut [f64]) {
        match step.split_at_mut(self.means.len()) {
            ([], _) => {}
            (weights, [b]) => *b -= dot(weights, &self.means),
            (weights, intercepts) => {
                for (weights, means) in
                    weights.chunks(intercepts.len()).zip(self.means.chunks(intercepts.len()))
                {
                    intercepts
                        .iter_mut()
                        .zip(weights)
                        .zip(means)
                        .for_each(|((b, w), mean)| *b -= w * mean);
                }
            }
        }
    }
}

/// What to add to a diagonal entry so that it stays positive, and the whole definite, despite
/// rounding errors of relative size `noise`.
fn jitter(problem: &Outline, i: usize, uncentred: f64, centred: f64, noise: f64) -> f64 {
    let typical = problem.units.curvature * problem.column(i / problem.outputs()).spread.powi(2);
    if typical == 0.0 {
        // A constant column must not move.
        return 1e100;
    }

    noise * uncentred.abs()
        + LEAST_CURVATURE * typical
        + if centred < 0.0 { -2.0 * centred } else { 0.0 }
}

pub(super) struct Products<'a> {
    curvature: Curvature<'a>,
    centring: Centring,
    jitter: Vec<f64>,
}

impl<'a> Products<'a> {
    pub fn new(problem: &'a Problem, w: &[f64], damping: f64) -> Result<Self> {
        let mut curvature = problem.curvature(w, damping)?;
        let centring = Centring::new(problem, |i| curvature.coupling[i]);
        let damp = |(i, entry): (usize, &mut f64)| {
            let centred =
                *entry - centring.means.get(i).map_or(0.0, |mean| mean * curvature.coupling[i]);
            let jitter = jitter(problem, i, *entry, centred, PRODUCT_NOISE);
            *entry = centred + jitter;
            jitter
        };
        let jitter = curvature.diagonal.iter_mut().enumerate().map(damp).collect();
        Ok(Self { curvature, centring, jitter })
    }
}

impl Hessian for Products<'_> {
    fn centring(&self) -> &Centring {
        &self.centring
    }

    fn diagonal(&self) -> &[f64] {
        &self.curvature.diagonal
    }

    fn product(&self, v: &[f64]) -> Result<Vec<f64>> {
        let mut uncentred = v.to_vec();
        self.centring.uncentre(&mut uncentred);
        let mut product = (self.curvature.product)(&uncentred)?;
        self.centring.centre(&mut product);
        product
            .iter_mut()
            .zip(v)
            .zip(&self.jitter)
            .for_each(|((product, v), jitter)| *product += jitter * v);
        Ok(product)
    }
}

pub(super) struct Gram {
    entries: Vec<f64>,
    diagonal: Vec<f64>,
    centring: Centring,
}

/// The full square of side `len`, from a source's squares of side `side`.
fn joined(mut blocks: Vec<f64>, side: usize, outputs: usize, len: usize) -> Vec<f64> {
    // Tile by tile, to stay in cache.
    const TILE: usize = 32;
    for block in blocks.chunks_exact_mut(side * side) {
        for first in (0..side).step_by(TILE) {
            for i in first..side {
                for j in first..i.min(first + TILE) {
                    let entry = block[i * side + j] + block[j * side + i];
                    (block[i * side + j], block[j * side + i]) = (entry, entry);
                }
            }
        }
    }
    if len * len == blocks.len() && outputs == 1 {
        return blocks;
    }
    let mut entries = crate::buffer::zeros(len * len);
    for ((k, l), block) in pairs(outputs).zip(blocks.chunks_exact(side * side)) {
        for i in 0..len / outputs {
            for (j, &entry) in block[i * side..][..len / outputs].iter().enumerate() {
                entries[(i * outputs + k) * len + j * outputs + l] = entry;
                entries[(i * outputs + l) * len + j * outputs + k] = entry;
            }
        }
    }
    entries
}

impl Gram {
    /// From the source's `blocks` for the columns of `problem`.
    pub fn new(problem: &Outline, blocks: Vec<f64>, fidelity: Fidelity, rows: usize) -> Self {
        let unsampled = (fidelity.stride - 1) as f64 / rows as f64;
        let (len, weights, outputs) = (problem.len(), problem.weights(), problem.outputs());
        let mut entries = joined(blocks, problem.columns.len() + 1, outputs, len);
        let mut diagonal: Vec<f64> = (0..len).map(|i| entries[i * len + i]).collect();
        let centring = Centring::new(problem, |i| entries[(weights + i % outputs) * len + i]);
        let (upper, last) = entries.split_at_mut(weights * len);
        last.chunks_exact_mut(len.max(1)).for_each(|row| centring.centre(row));
        for ((i, row), mean) in upper.chunks_exact_mut(len.max(1)).enumerate().zip(&centring.means)
        {
            centring.centre(row);
            add_scaled(row, -mean, &last[i % outputs * len..]);
        }
        for (i, entry) in diagonal.iter_mut().enumerate() {
            let centred = &mut entries[i * len + i];
            // A sample may miss a rare column, so each gets the curvature of one more typical row.
            let column = problem.column(i / outputs);
            *centred += unsampled * problem.units.curvature * column.spread.powi(2)
                / column.frequency().max(unsampled).max(f64::MIN_POSITIVE);

            *centred +=
                jitter(problem, i, *entry, *centred, GRAM_NOISE[usize::from(fidelity.precise)]);
            *entry = *centred;
        }
        Self { entries, diagonal, centring }
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &[f64] {
        &self.entries[i * self.diagonal.len()..][..self.diagonal.len()]
    }

    /// The BFGS update: after it, the product with `step` is the gradient's true `change`.
    pub fn learn(&mut self, step: &[f64], change: &[f64]) -> Result<()> {
        let predicted = self.product(step)?;
        let (actual_bend, predicted_bend) = (dot(step, change), dot(step, &predicted));
        if predicted_bend > 0.0 && BFGS_RATIO.contains(&(actual_bend / predicted_bend)) {
            vectorized(
                #[inline(always)]
                || {
                    for (i, row) in self.entries.chunks_exact_mut(step.len()).enumerate() {
                        let (gain, loss) = (change[i] / actual_bend, predicted[i] / predicted_bend);
                        for ((entry, change), predicted) in
                            row.iter_mut().zip(change).zip(&predicted)
                        {
                            *entry += gain * change - loss * predicted;
                        }
                        row[i] = row[i].max(BFGS_FLOOR * self.diagonal[i]);
                        self.diagonal[i] = row[i];
                    }
                },
            );
        }
        Ok(())
    }
}

impl Hessian for Gram {
    fn centring(&self) -> &Centring {
        &self.centring
    }

    fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    fn product(&self, v: &[f64]) -> Result<Vec<f64>> {
        let mut product = vec![0.0; v.len()];
        vectorized(
            #[inline(always)]
            || {
                for (i, &v) in v.iter().enumerate() {
                    if v != 0.0 {
                        add_scaled(&mut product, v, self.row(i));
                    }
                }
            },
        );
        Ok(product)
    }

    fn stored(&self) -> Option<&Gram> {
        Some(self)
    }
}
