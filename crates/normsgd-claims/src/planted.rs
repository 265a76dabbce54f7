//! Generated classification problems, and the paper's methods on them.

use normsgd::linear::{Alpha, Data, Loss, Matrix, Settings};
use normsgd::rand::{RngExt, SeedableRng};
use normsgd::{Method, Result, Rng, Schedule};

/// The nonconvex problem of the first two claims has this many rows,
pub const ROWS: usize = 1000;
/// and a step sees this many.
pub const BATCH: usize = 10;

/// Uniform, with mean 0 and variance 1.
pub fn noise(rng: &mut Rng) -> f64 {
    3f64.sqrt() * rng.random_range(-1.0..1.0)
}

/// 0 or 1, with odds that the first `planted` features set.
pub fn label(row: &[f64], planted: usize, rng: &mut Rng) -> f64 {
    let weight =
        |j: usize| (1.5 - j as f64 / planted as f64) * if j.is_multiple_of(2) { 1.0 } else { -1.0 };
    let margin: f64 = (0..planted).map(|j| weight(j) * row[j]).sum();
    f64::from(rng.random::<f64>() * (1.0 + (-margin).exp()) < 1.0)
}

/// Independent features, with such labels.
pub fn data(rows: usize, columns: usize, planted: usize) -> Result<Data<'static>> {
    let mut rng = Rng::seed_from_u64(0);
    let x: Vec<f64> = (0..rows * columns).map(|_| noise(&mut rng)).collect();
    let y: Vec<f64> = x.chunks(columns).map(|row| label(row, planted, &mut rng)).collect();
    Data::new(Matrix::dense(rows, columns, x)?, y)
}

/// The rows of the nonconvex problem.
pub fn nonconvex() -> Result<Data<'static>> {
    data(ROWS, 50, 5)
}

/// `steps` traced steps of the paper's `method` on the tanh loss, with λ = 1.
pub fn plain(method: Method, schedule: Schedule, steps: usize, seed: u64) -> Settings {
    Settings {
        loss: Loss::Tanh,
        alpha: Alpha::Value(0.05),
        method: method.into(),
        plain: true,
        schedule: Some(schedule),
        prox_step: Some(1.0),
        epochs: Some((steps * BATCH) as f64 / ROWS as f64),
        batch: Some(BATCH),
        tol: 0.0,
        seed,
        threads: Some(1),
        trace: true,
        ..Settings::default()
    }
}
