//! How far a point can be from the optimum.
//!
//! The mean loss F is convex and never negative, so for its gradient g at w and any 0 ≤ s ≤ 1,
//!
//! ```text
//! optimum ≥ s F(w) − s gᵀw + min over x of (s gᵀx + penalty(x)).
//! ```
//!
//! The gap is the objective less this dual bound. With a ridge term s = 1 serves; otherwise s is
//! the largest for which the minimum is 0. Unpenalised weights would make the minimum infinite
//! unless their gradient were exactly 0, so they are sought within a radius of their current
//! value: its own size, plus a change that would explain all of the loss.

use super::problem::{Point, Problem};
use crate::real::norm;

#[derive(Clone, Debug)]
pub(super) struct Certificate {
    pub objective: f64,
    pub gap: Option<f64>,
    /// The largest entry of the natural residual, with the columns and the slopes scaled to 1.
    pub residual: f64,
    /// The Euclidean norm of the same, which falls more steadily.
    pub distance: f64,
    /// For each column, the alpha × l1_ratio below which it would leave 0.
    pub reach: Vec<f64>,
}

impl Certificate {
    /// What the tolerance bounds: the relative gap or, if there is none, the residual.
    pub fn error(&self) -> f64 {
        match self.gap {
            _ if !self.objective.is_finite() => f64::INFINITY,
            Some(gap) if gap > 0.0 => gap / self.objective,
            Some(_) => 0.0,
            None => self.residual,
        }
    }
}

impl Problem<'_> {
    /// The gradient with respect to the weights of centred columns.
    pub fn centred_gradient(&self, point: &Point) -> Vec<f64> {
        let (gradient, outputs) = (&point.sums.gradient, self.outputs());
        let mut centred = gradient.clone();
        for (centred, column) in centred.chunks_exact_mut(outputs).zip(self.columns.iter()) {
            centred
                .iter_mut()
                .zip(&gradient[self.weights()..])
                .for_each(|(g, sum)| *g -= column.centre * sum);
            if column.spread == 0.0 {
                centred.fill(0.0);
            }
        }
        centred
    }

    /// The rounding error in the gradient of a column of magnitude 1.
    pub fn rounding(&self, w: &[f64]) -> f64 {
        let used = self.penalty.all_entries(w.len()).filter(|&(i, _)| w[i] != 0.0);
        let scores = norm(used.map(|(i, j)| w[i] * self.column(j).magnitude()));
        8.0 * f64::EPSILON * (self.units.slope + self.units.curvature() * scores)
    }

    pub fn certify(&self, alpha: f64, point: &Point) -> Certificate {
        let (w, penalty, loss) = (&point.w[..], &self.penalty, point.sums.totals.loss);
        let (mut gradient, rounding) = (self.centred_gradient(point), self.rounding(w));
        for (i, j) in penalty.all_entries(w.len()) {
            gradient[i] =
                crate::penalty::soft_threshold(gradient[i], rounding * self.column(j).magnitude());
        }
        let (g, value) = (&gradient[..], penalty.value(alpha, w));
        let reach = penalty.reach(|i, _| g[i]);

        let metric = |j: usize| self.units.curvature() * self.column(j).spread.powi(2);
        let mut next = vec![0.0; w.len()];
        penalty.minimise(alpha, |i, j| (metric(j) * w[i] - g[i], metric(j)), &mut next);
        let moved = penalty.all_entries(w.len()).filter(|&(i, _)| w[i] != next[i]);
        let unit = self.units.curvature() / self.units.slope.max(rounding).max(f64::MIN_POSITIVE);
        let residuals = moved.map(|(i, j)| (w[i] - next[i]).abs() * self.column(j).spread * unit);
        let (residual, distance) = (residuals.clone().fold(0.0, f64::max), norm(residuals));

        let gap = (self.criterion.loss.is_convex() && alpha > 0.0).then(|| {
            let along = |x: &[f64]| {
                let entries = penalty.all_entries(w.len()).filter(|&(_, j)| !penalty.is_free(j));
                entries.map(|(i, _)| g[i] * x[i]).sum::<f64>()
            };
            let largest =
                reach.iter().filter(|reach| reach.is_finite()).fold(0.0, |a: f64, &b| a.max(b));
            let s = if largest > alpha * penalty.l1_ratio {
                alpha * penalty.l1_ratio / largest
            } else {
                1.0
            };
            let mut gap = (1.0 - s) * loss + value + s * along(w);
            if penalty.l1_ratio < 1.0 {
                penalty.minimise(
                    alpha,
                    |i, j| (if penalty.is_free(j) { 0.0 } else { -g[i] }, 0.0),
                    &mut next,
                );
                gap = gap.min(value + along(w) - along(&next) - penalty.value(alpha, &next));
            }
            gap.max(0.0) + self.free_gap(w, g, loss)
        });
        Certificate { objective: loss + value, gap, residual, distance, reach }
    }

    /// The most that moving the unpenalised weights within their radius could gain.
    fn free_gap(&self, w: &[f64], g: &[f64], loss: f64) -> f64 {
        let explains_all = (2.0 * loss.max(self.units.loss) / self.units.curvature()).sqrt();
        let free = self
            .penalty
            .all_entries(w.len())
            .filter(|&(i, j)| self.penalty.is_free(j) && g[i] != 0.0);
        let gains = free.map(|(i, j)| {
            let own = if j < self.columns.len() { w[i].abs() } else { 0.0 };
            let radius = own + explains_all / self.column(j).spread;
            let room = if g[i] > 0.0 { w[i] - self.penalty.terms(0.0, j).floor } else { radius };
            g[i].abs() * radius.min(room)
        });
        gains.sum()
    }
}
