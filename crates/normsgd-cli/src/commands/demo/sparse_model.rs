//! The methods side by side, on a classification problem with a few planted weights.

use crate::console::Console;
use crate::summary::counted;
use anyhow::Result;
use normsgd::Rng;
use normsgd::linear::{self, Alpha, Data, Matrix, Settings, Solver};
use normsgd::rand::{RngExt, SeedableRng};
use std::io::{self, Write};
use std::time::Instant;

const ROWS: usize = 20_000;
const COLUMNS: usize = 2_000;
const PER_ROW: usize = 100;
/// The labels depend on this many of the first columns.
const PLANTED: u32 = 20;
/// Above the gradient's noise on the other columns, and below its size on the planted ones.
const ALPHA: f64 = 0.003;

pub fn run(seed: u64, console: &Console) -> Result<()> {
    let data = generate(&mut Rng::seed_from_u64(seed))?;
    let out = &mut io::stdout();
    let (rows, features) = (counted(ROWS, "generated row"), counted(COLUMNS, "feature"));
    writeln!(out, "Logistic regression with an L1 penalty on {rows}.")?;
    writeln!(out, "Of {features}, {PLANTED} matter.\n")?;
    writeln!(out, "{:<32} nonzeros  that matter    objective  seconds", "method")?;
    let epochs = Settings::EPOCHS;
    for (name, method) in [
        (format!("Prox-SGD, {epochs} epochs"), Solver::ProxSgd),
        (format!("RDA, {epochs} epochs"), Solver::Rda),
        (format!("Norm-SGD, {epochs} epochs"), Solver::NormSgd),
        ("Norm-SGD, then the exact finish".into(), Solver::Auto),
    ] {
        let settings = Settings { method, alpha: Alpha::Value(ALPHA), seed, ..Settings::default() };
        let start = Instant::now();
        let fit = linear::fit_with(&data, &settings, None, console)?;
        let seconds = start.elapsed().as_secs_f64();
        let found = fit.model.features.iter().filter(|&&column| column < PLANTED).count();
        let (nonzeros, objective) = (fit.summary.nonzeros, fit.summary.objective);
        console.clear();
        writeln!(out, "{name:<32} {nonzeros:>8}  {found:>11}  {objective:>11.8}  {seconds:>7.3}")?;
    }
    Ok(writeln!(out, "\nOn your own data: normsgd fit DATA -o model.json")?)
}

fn generate(rng: &mut Rng) -> normsgd::Result<Data<'static>> {
    let (mut indices, mut values, mut y) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROWS {
        let mut margin = 0.0f32;
        for column in normsgd::rand::seq::index::sample(rng, COLUMNS, PER_ROW) {
            let (column, value) = (column as u32, if rng.random() { 1.0f32 } else { -1.0 });
            margin += if column < PLANTED { 2.0 * value } else { 0.0 };
            indices.push(column);
            values.push(value);
        }
        y.push(f64::from(rng.random::<f32>() * (1.0 + (-margin).exp()) < 1.0));
    }
    let starts: Vec<usize> = (0..=ROWS).map(|row| row * PER_ROW).collect();
    Data::new(Matrix::sparse(COLUMNS, starts, indices, values)?, y)
}
