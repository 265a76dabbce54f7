use super::{Facts, Penalty, Structure, check_len, concave_slope, entrywise};
use super::{secular_root, soft_threshold};
use crate::error::nonnegative;
use crate::simd::dot;
use crate::{Real, Result};
use std::{collections::HashMap, ops::Range};

/// φ(x) = ν₁‖x‖₁ + ν Σ_g √|g| ‖x_g‖₂: the group lasso or, with ν₁ > 0, the sparse group lasso.
///
/// Its prox thresholds each entry by λν₁, then shortens each group by λν√|g|. Its structure is the
/// set of live groups or, with ν₁ > 0, the support.
#[derive(Clone, Debug)]
pub struct GroupLasso {
    /// Each run of neighbouring entries in one group, and that group's number, group by group.
    runs: Vec<(Range<usize>, usize)>,
    /// ν√|g| for each group.
    weights: Vec<f64>,
    sizes: Vec<usize>,
    l1: f64,
}

impl GroupLasso {
    /// The group lasso. Entries of x with the same label form a group.
    pub fn new(labels: &[usize], nu: f64) -> Result<Self> {
        Self::sparse(labels, nu, 0.0)
    }

    /// The sparse group lasso, with ν₁ = `l1`.
    pub fn sparse(labels: &[usize], nu: f64, l1: f64) -> Result<Self> {
        let (nu, l1) = (nonnegative("the group weight", nu)?, nonnegative("the L1 weight", l1)?);
        let (mut numbers, mut sizes, mut runs, mut end) =
            (HashMap::new(), Vec::new(), Vec::new(), 0);
        for run in labels.chunk_by(|a, b| a == b) {
            let group = *numbers.entry(run[0]).or_insert(sizes.len());
            sizes.resize(numbers.len(), 0);
            sizes[group] += run.len();
            runs.push((end..end + run.len(), group));
            end += run.len();
        }
        runs.sort_by_key(|(_, group)| *group);
        let weights = sizes.iter().map(|&size| nu * (size as f64).sqrt()).collect();
        Ok(Self { runs, weights, sizes, l1 })
    }

    /// The length ρ of the minimiser of Σ (qⱼ/2 xⱼ² − aⱼxⱼ) + ν‖x‖₂, for pairs (aⱼ, qⱼ).
    #[inline(always)]
    pub(crate) fn length(pairs: impl Iterator<Item = (f64, f64)> + Clone, nu: f64) -> f64 {
        // With no penalty, any length gives the same entries.
        if nu == 0.0 { 1.0 } else { secular_root(pairs, nu) }
    }

    /// An entry of that minimiser.
    #[inline(always)]
    pub(crate) fn entry(a: f64, q: f64, nu: f64, rho: f64) -> f64 {
        if a == 0.0 || rho == 0.0 { 0.0 } else { a * rho / (q * rho + nu) }
    }

    /// For each group, the sum of `term` over its runs of x.
    #[inline(always)]
    fn sums<T>(&self, x: &[T], term: impl Fn(&[T]) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.weights.len()];
        for (run, group) in &self.runs {
            sums[*group] += term(&x[run.clone()]);
        }
        sums
    }

    fn root_mean_squares<T: Real>(&self, x: &[T]) -> Vec<f64> {
        let squares = self.sums(x, |run| run.iter().map(|x| x.f64().powi(2)).sum());
        squares.iter().zip(&self.sizes).map(|(sum, &size)| (sum / size as f64).sqrt()).collect()
    }
}

impl<T: Real> Penalty<T> for GroupLasso {
    fn value(&self, x: &[T]) -> f64 {
        let squares = self.sums(x, |run| dot(run, run).f64());
        let groups = squares.iter().zip(&self.weights).map(|(sum, weight)| weight * sum.sqrt());
        groups.sum::<f64>() + self.l1 * x.iter().map(|x| x.f64().abs()).sum::<f64>()
    }

    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        let by = T::of(lambda * self.l1);
        entrywise(z, x, move |_, z| soft_threshold(z, by));
        let mut factors = self.sums(x, |run| dot(run, run).f64());
        for (factor, weight) in factors.iter_mut().zip(&self.weights) {
            let (length, by) = (factor.sqrt(), lambda * weight);
            *factor = if length > by { 1.0 - by / length } else { 0.0 };
        }
        for (run, group) in &self.runs {
            let factor = T::of(factors[*group]);
            x[run.clone()].iter_mut().for_each(|x| *x *= factor);
        }
        Ok(())
    }

    fn structure(&self, x: &[T]) -> Structure {
        if self.l1 > 0.0 {
            return Structure::support(x);
        }
        Structure::support(&self.sums(x, |run| run.iter().map(|x| x.abs()).sum::<T>().f64()))
    }

    fn check(&self, len: usize) -> Result<()> {
        check_len("groups", self.sizes.iter().sum(), len)
    }

    fn members(&self, x: &[T]) -> Vec<f64> {
        match self.l1 > 0.0 {
            true => x.iter().map(|x| x.f64().abs()).collect(),
            false => self.root_mean_squares(x),
        }
    }

    fn fit_metric(&self, _metric: &mut [f64]) {}

    /// After the threshold, xⱼ shrinks by ρ/(ρ + λν√|g| Dⱼ), where ρ is the group's final length.
    fn prox_in(&mut self, metric: &[T], z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        let by = T::of(lambda * self.l1);
        entrywise(z, x, move |j, z| soft_threshold(z, metric[j] * by));
        for runs in self.runs.chunk_by(|a, b| a.1 == b.1) {
            let (nu, entries) =
                (lambda * self.weights[runs[0].1], runs.iter().flat_map(|(run, _)| run.clone()));
            let pair = |x: T, j: usize| (x.f64() / metric[j].f64(), metric[j].f64().recip());
            let rho = Self::length(entries.clone().map(|j| pair(x[j], j)), nu);
            for j in entries {
                let (a, q) = pair(x[j], j);
                x[j] = T::of(Self::entry(a, q, nu, rho));
            }
        }
        Ok(())
    }

    fn add_concave(&self, x: &[T], weight: f64, knee: f64, gradient: &mut [T]) {
        let magnitudes = self.root_mean_squares(x);
        for (run, group) in &self.runs {
            let nu = self.weights[*group] / (self.sizes[*group] as f64).sqrt();
            let slope = nu * concave_slope(magnitudes[*group], knee);
            for j in run.clone() {
                let own = self.l1 * concave_slope(x[j].f64().abs(), knee);
                gradient[j] += x[j] * T::of(weight * (slope + own));
            }
        }
    }

    fn facts(&self) -> Facts {
        Facts::finite(Facts::SIGNS, Facts::DIRECTION)
    }
}
