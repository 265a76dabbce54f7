//! The penalties, the methods and the driver against their mathematics.

mod comparison;
mod driver;
mod exact;
mod identification;
mod penalties;
mod regression;
mod sizes;
mod tuning;

use normsgd::{Objective, Result, Rng, rand::RngExt};
use rand_distr::StandardNormal;

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

/// f(x) = ½‖x − target‖², with normal noise on the gradient.
#[derive(Clone)]
struct Quadratic {
    target: Vec<f64>,
    noise: f64,
}

impl Objective for Quadratic {
    fn gradient(&mut self, x: &[f64], _: &[u32], rng: &mut Rng, out: &mut [f64]) -> Result<()> {
        for ((out, x), target) in out.iter_mut().zip(x).zip(&self.target) {
            *out = x - target + self.noise * normal(rng);
        }
        Ok(())
    }

    fn value(&mut self, x: &[f64]) -> Result<Option<f64>> {
        Ok(Some(x.iter().zip(&self.target).map(|(x, t)| (x - t).powi(2) / 2.0).sum()))
    }

    fn full_gradient(&mut self, x: &[f64]) -> Result<Option<Vec<f64>>> {
        Ok(Some(x.iter().zip(&self.target).map(|(x, t)| x - t).collect()))
    }
}
