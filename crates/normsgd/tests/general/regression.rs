//! Sparse least squares, as a finite sum or through noisy gradients alone.

use crate::normal;
use normsgd::penalty::{L1, soft_threshold};
use normsgd::rand::{RngExt, SeedableRng};
use normsgd::{Objective, Real, Result, Rng};

pub const ROWS: usize = 400;
pub const COLUMNS: usize = 40;
/// Every eighth column matters.
pub const PLANTED: [usize; 5] = [0, 8, 16, 24, 32];

/// f(x) = unit × the mean of ½(aᵀ(scales ∘ x) − y)².
#[derive(Clone)]
pub struct Regression {
    a: Vec<[f64; COLUMNS]>,
    y: Vec<f64>,
    pub unit: f64,
    pub scales: [f64; COLUMNS],
}

impl Regression {
    /// Neighbouring columns have this `correlation`.
    pub fn new(seed: u64, correlation: f64) -> Self {
        let mut rng = Rng::seed_from_u64(seed);
        let mut row = |_| {
            let mut value = normal(&mut rng);
            [(); COLUMNS].map(|()| {
                value = correlation * value + (1.0 - correlation.powi(2)).sqrt() * normal(&mut rng);
                value
            })
        };
        let a: Vec<_> = (0..ROWS).map(&mut row).collect();
        let signal = |row: &[f64; COLUMNS]| PLANTED.iter().map(|&j| row[j]).sum::<f64>();
        let y = a.iter().map(|row| signal(row) + 0.3 * normal(&mut rng)).collect();
        Self { a, y, unit: 1.0, scales: [1.0; COLUMNS] }
    }

    /// The same problem with f in another unit, and entries of x in units that span `decades`.
    pub fn in_units(self, unit: f64, middle: f64, decades: f64) -> Self {
        let share = |j: usize| (j * 7 % COLUMNS) as f64 / COLUMNS as f64 - 0.5;
        Self {
            unit,
            scales: std::array::from_fn(|j| middle * 10_f64.powf(decades * share(j))),
            ..self
        }
    }

    /// The penalty that is 0.1‖x‖₁ in the first units.
    pub fn l1(&self) -> L1 {
        L1::weighted(self.scales.map(|scale| 0.1 * self.unit * scale).into()).unwrap()
    }

    fn error<T: Real>(&self, x: &[T], i: usize) -> f64 {
        (0..COLUMNS).map(|j| self.a[i][j] * self.scales[j] * x[j].f64()).sum::<f64>() - self.y[i]
    }

    fn loss(&self, x: &[f64]) -> f64 {
        (0..ROWS).map(|i| self.error(x, i).powi(2) / 2.0).sum::<f64>() / ROWS as f64
    }

    /// The objective with that penalty, in the first units.
    fn objective(&self, x: &[f64]) -> f64 {
        self.loss(x)
            + x.iter().zip(self.scales).map(|(x, scale)| 0.1 * (x * scale).abs()).sum::<f64>()
    }

    /// Its minimiser, by coordinate descent.
    pub fn optimum(&self) -> Vec<f64> {
        let (mut x, mut residuals) = (vec![0.0; COLUMNS], self.y.clone());
        for j in (0..COLUMNS).cycle().take(500 * COLUMNS) {
            let square = self.a.iter().map(|row| row[j] * row[j]).sum::<f64>();
            let along = self.a.iter().zip(&residuals).map(|(row, r)| row[j] * r).sum::<f64>();
            let next = soft_threshold(x[j] + along / square, 0.1 * ROWS as f64 / square);
            residuals.iter_mut().zip(&self.a).for_each(|(r, row)| *r -= (next - x[j]) * row[j]);
            x[j] = next;
        }
        x.iter().zip(self.scales).map(|(x, scale)| x / scale).collect()
    }

    /// The share of the excess objective at 0 that is left at `x`, and the wrong members.
    pub fn score(&self, x: &[f64]) -> (f64, Vec<usize>) {
        let best = self.optimum();
        let [start, end, least] = [&[0.0; COLUMNS][..], x, &best].map(|x| self.objective(x));
        let wrong = (0..COLUMNS).filter(|&j| (x[j] == 0.0) != (best[j] == 0.0));
        ((end - least) / (start - least), wrong.collect())
    }

    /// Gradients of `batch` rows, with nothing to say that f is a finite sum.
    pub fn noisy(&self, batch: usize) -> impl FnMut(&[f64], &mut Rng, &mut [f64]) + use<> {
        let mut f = self.clone();
        move |x, rng, g| {
            let rows = Vec::from_iter((0..batch).map(|_| rng.random_range(0..ROWS as u32)));
            f.gradient(x, &rows, rng, g).unwrap();
        }
    }
}

impl<T: Real> Objective<T> for Regression {
    fn gradient(&mut self, x: &[T], batch: &[u32], _: &mut Rng, out: &mut [T]) -> Result<()> {
        let mut sum = [0.0; COLUMNS];
        for &i in batch {
            let error = self.unit * self.error(x, i as usize) / batch.len() as f64;
            (0..COLUMNS).for_each(|j| sum[j] += error * self.a[i as usize][j] * self.scales[j]);
        }
        out.iter_mut().zip(sum).for_each(|(out, sum)| *out = T::of(sum));
        Ok(())
    }

    fn samples(&self) -> usize {
        ROWS
    }
}

/// The same, with its value.
pub struct Valued(pub Regression);

impl Objective for Valued {
    fn gradient(&mut self, x: &[f64], batch: &[u32], rng: &mut Rng, out: &mut [f64]) -> Result<()> {
        self.0.gradient(x, batch, rng, out)
    }

    fn samples(&self) -> usize {
        ROWS
    }

    fn value(&mut self, x: &[f64]) -> Result<Option<f64>> {
        Ok(Some(self.0.unit * self.0.loss(x)))
    }
}
