//! Linear models against exact solutions, the optimality conditions and the plain methods.

mod cases;
mod descent;
mod layouts;
mod offsets;
mod optimality;
mod partitions;
mod reference;
mod selection;
mod ties;
mod validation;
mod work;

use normsgd::linear::*;
use normsgd::rand::{RngExt, SeedableRng};
use normsgd::{Rng, Status};
use rand_distr::StandardNormal;

/// Rows kept in plain form, so that tests can compute with them.
#[derive(Clone, Default)]
struct Table {
    rows: Vec<Vec<f64>>,
    y: Vec<f64>,
    /// More targets.
    others: Vec<Vec<f64>>,
    weights: Option<Vec<f64>>,
    offsets: Option<Vec<f64>>,
}

impl Table {
    fn of(columns: &[&[f64]], y: &[f64]) -> Self {
        let rows = (0..y.len()).map(|i| columns.iter().map(|column| column[i]).collect());
        Self { rows: rows.collect(), y: y.to_vec(), ..Self::default() }
    }

    /// Random columns, of which the first five decide targets that suit `loss`.
    fn random(
        rows: usize,
        columns: usize,
        density: f64,
        loss: Loss,
        classes: usize,
        seed: u64,
    ) -> Self {
        let mut rng = Rng::seed_from_u64(seed);
        let mut table = Self::default();
        for i in 0..rows {
            let shared = normal(&mut rng);
            let entry = |_| {
                if rng.random_bool(density) { 0.5 + 0.5 * shared + normal(&mut rng) } else { 0.0 }
            };
            let row: Vec<f64> = (0..columns).map(entry).collect();
            let signal: f64 = row.iter().zip([1.0, -1.0, 0.8, -0.6, 0.5]).map(|(a, w)| a * w).sum();
            let score = signal / density.sqrt() + 0.7 * normal(&mut rng);
            table.y.push(match loss {
                _ if loss.classifies() && i < classes => i as f64,
                _ if loss.classifies() => {
                    (score + classes as f64 / 2.0).floor().clamp(0.0, classes as f64 - 1.0)
                }
                Loss::Poisson | Loss::Tweedie => (1.0 + score / 3.0).exp().floor(),
                Loss::Gamma => (1.0 + score / 3.0).exp(),
                _ => score + 3.0,
            });
            table.rows.push(row);
        }
        table
    }

    fn data(&self, sparse: bool) -> Data<'static> {
        let (rows, columns) = (self.rows.len(), self.rows[0].len());
        let x = if sparse {
            let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
            for row in &self.rows {
                // Backwards, since the order within a row must not matter.
                for (j, &a) in row.iter().enumerate().rev().filter(|(_, a)| **a != 0.0) {
                    indices.push(j as u32);
                    values.push(a);
                }
                starts.push(indices.len());
            }
            Matrix::sparse(columns, starts, indices, values)
        } else {
            Matrix::dense(rows, columns, self.rows.concat())
        };
        self.with(x.unwrap())
    }

    /// Its targets, weights and offsets, with this matrix.
    fn with<'a>(&self, x: Matrix<'a>) -> Data<'a> {
        let y = Vec::from_iter((0..self.y.len()).flat_map(|i| self.targets(i)));
        let data = Data::with_several_targets(x, y, 1 + self.others.len()).unwrap();
        let data = self.weights.clone().into_iter().try_fold(data, Data::weighted).unwrap();
        self.offsets.clone().into_iter().try_fold(data, Data::with_offsets).unwrap()
    }

    fn targets(&self, row: usize) -> impl Iterator<Item = f64> {
        [&self.y].into_iter().chain(&self.others).map(move |y| y[row])
    }

    fn select(&self, rows: impl Iterator<Item = usize> + Clone) -> Self {
        let select = |values: &Vec<f64>| rows.clone().map(|i| values[i]).collect();
        Self {
            rows: rows.clone().map(|i| self.rows[i].clone()).collect(),
            y: select(&self.y),
            others: self.others.iter().map(select).collect(),
            weights: self.weights.as_ref().map(select),
            offsets: self.offsets.as_ref().map(select),
        }
    }
}

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

/// The defaults, at an alpha that needs no validation.
fn usual() -> Settings {
    Settings { alpha: Alpha::UNVALIDATED, ..Settings::default() }
}

fn at(loss: Loss, alpha: f64) -> Settings {
    Settings { loss, alpha: Alpha::Value(alpha), ..usual() }
}

#[track_caller]
fn solved(data: &Data, settings: &Settings) -> Fit {
    let fit = fit(data, settings).unwrap();
    assert_eq!(fit.summary.status, Status::Converged, "{:?}", fit.summary);
    fit
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, tol: f64) {
    assert!((actual - expected).abs() <= tol * expected.abs(), "{actual:e} is not {expected:e}");
}
