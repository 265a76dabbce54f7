//! Robust PCA.

mod convex;
mod recovery;
mod still_scene;

use normsgd::lowrank::{Decomposition, Matrix, Settings, fit};
use normsgd::rand::{RngExt, SeedableRng};
use normsgd::{Rng, Silent};
use rand_distr::StandardNormal;

/// A fit with its two parts written out.
struct Parts {
    found: Decomposition,
    low_rank: Vec<f64>,
    sparse: Vec<f64>,
}

fn separate(values: &[f64], rows: usize, settings: &Settings) -> Parts {
    let matrix = Matrix::new(values, rows, values.len() / rows).unwrap();
    let found = fit(matrix, settings, &Silent).unwrap();
    let (mut low_rank, mut sparse) = (values.to_vec(), values.to_vec());
    found.background.low_rank(&found.weights(), &mut low_rank).unwrap();
    found.background.sparse(matrix, &found.weights(), &mut sparse).unwrap();
    Parts { found, low_rank, sparse }
}

/// A random matrix of the given rank, and a copy with noise and a share of gross errors.
fn corrupted(shape: (usize, usize), rank: usize, errors: f64, noise: f64) -> (Vec<f64>, Vec<f64>) {
    let ((rows, columns), mut rng) = (shape, Rng::seed_from_u64(7));
    let mut normal = |len| (0..len).map(|_| rng.sample(StandardNormal)).collect::<Vec<f64>>();
    let (left, right, jitter) =
        (normal(rows * rank), normal(columns * rank), normal(rows * columns));
    let entry = |i, j| (0..rank).map(|r| left[i * rank + r] * right[j * rank + r]).sum();
    let clean: Vec<f64> = (0..rows * columns).map(|at| entry(at / columns, at % columns)).collect();
    let mut error = || if rng.random_bool(errors) { rng.random_range(-50.0..50.0) } else { 0.0 };
    let seen = clean.iter().zip(jitter).map(|(v, jitter)| v + noise * jitter + error()).collect();
    (clean, seen)
}

fn relative_error(found: &[f64], truth: &[f64]) -> f64 {
    let error: f64 = found.iter().zip(truth).map(|(a, b)| (a - b).powi(2)).sum();
    (error / truth.iter().map(|v| v * v).sum::<f64>()).sqrt()
}

fn support(values: &[f64]) -> Vec<usize> {
    (0..values.len()).filter(|&at| values[at] != 0.0).collect()
}
