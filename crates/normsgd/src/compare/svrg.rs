//! Prox-SVRG (Xiao and Zhang), which is Prox-SGD on a gradient whose noise vanishes at the solution.

use super::lent::Lent;
use crate::{Objective, Result, Rng};

/// g = ∇f_B(x) − ∇f_B(x̃) + ∇f(x̃) for the batch B, with a new snapshot x̃ each epoch.
pub(super) struct VarianceReduced<'a> {
    f: Lent<'a>,
    /// The steps between snapshots. Without them, g is f's own.
    period: Option<u64>,
    steps: u64,
    snapshot: Vec<f64>,
    /// ∇f(x̃)
    exact: Vec<f64>,
    /// ∇f_B(x̃)
    sampled: Vec<f64>,
}

impl<'a> VarianceReduced<'a> {
    pub fn new(f: Lent<'a>, period: Option<u64>) -> Self {
        Self { f, period, steps: 0, snapshot: Vec::new(), exact: Vec::new(), sampled: Vec::new() }
    }

    /// The batches' worth of gradients in so many `steps`: two each, and an epoch's for each snapshot.
    pub fn cost(steps: u64, per_epoch: u64) -> u64 {
        2 * steps + steps.next_multiple_of(per_epoch)
    }

    /// The most steps that cost no more than `budget`.
    pub fn steps_within(budget: u64, per_epoch: u64) -> u64 {
        budget / (3 * per_epoch) * per_epoch
            + (budget % (3 * per_epoch)).saturating_sub(per_epoch) / 2
    }
}

impl Objective for VarianceReduced<'_> {
    fn gradient(&mut self, x: &[f64], batch: &[u32], rng: &mut Rng, out: &mut [f64]) -> Result<()> {
        let Some(period) = self.period else { return self.f.gradient(x, batch, rng, out) };
        if self.steps.is_multiple_of(period) {
            x.clone_into(&mut self.snapshot);
            self.exact = self.f.full_gradient(x)?.expect("a finite sum has an exact gradient");
            self.sampled.resize(x.len(), 0.0);
        }
        self.steps += 1;
        self.f.gradient(&self.snapshot, batch, &mut rng.clone(), &mut self.sampled)?;
        self.f.gradient(x, batch, rng, out)?;
        for ((g, sampled), exact) in out.iter_mut().zip(&self.sampled).zip(&self.exact) {
            *g = *g - sampled + exact;
        }
        Ok(())
    }

    fn samples(&self) -> usize {
        self.f.samples()
    }

    fn value(&mut self, x: &[f64]) -> Result<Option<f64>> {
        self.f.value(x)
    }

    fn full_gradient(&mut self, x: &[f64]) -> Result<Option<Vec<f64>>> {
        self.f.full_gradient(x)
    }
}
