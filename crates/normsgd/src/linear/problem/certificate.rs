//! How far a point can be from the optimum.
//!
//! Let d be the rows' slopes at w and g = Aᵀd the gradient. For 0 ≤ s ≤ 1, the duality gap of the
//! dual point s d is the sum of
//!
//! ```text
//! F(Aw) + F*(s d) − s gᵀw                                  the loss's part
//! penalty(w) + s gᵀw − min over x of (s gᵀx + penalty(x))  the penalty's part
//! ```
//!
//! With a ridge term s = 1 serves; otherwise s is the largest for which the minimum is finite. The
//! loss's part is at most a known share of F. Unpenalised weights would make the minimum infinite
//! unless their gradient were exactly 0, so they are sought within a radius of their current
//! value: its own size, plus a change that would explain all of the loss.

use super::outline::{Column, Outline};
use super::smooth::Point;
use crate::linear::loss::{Link, Totals};
use crate::penalty::soft_threshold;
use crate::real::norm;

#[derive(Clone, Debug)]
pub(crate) struct Certificate {
    pub objective: f64,
    pub gap: Option<f64>,
    /// The largest entry of the natural residual, with the columns and the slopes scaled to 1.
    pub residual: f64,
    /// The Euclidean norm of the same, which falls more steadily.
    pub distance: f64,
    /// Each column's dual score: the alpha × l1_ratio below which it would leave 0.
    pub dual_scores: Vec<f64>,
    /// The columns that are at 0 and should not be, each with its part of the squared distance.
    pub violators: Vec<(u32, f64)>,
}

impl Certificate {
    /// The same as seen from some columns, which hold every nonzero weight. The gap and the residual
    /// stay those of the whole.
    pub fn narrowed(&self, columns: &[u32]) -> Self {
        let (mut violators, mut outside) = (Vec::new(), 0.0);
        for &(j, square) in &self.violators {
            match columns.binary_search(&j) {
                Ok(place) => violators.push((place as u32, square)),
                Err(_) => outside += square,
            }
        }
        let inside: f64 = violators.iter().map(|(_, square)| square).sum();
        Self {
            distance: (self.distance.powi(2) - outside).max(inside).sqrt(),
            dual_scores: columns.iter().map(|&j| self.dual_scores[j as usize]).collect(),
            violators,
            ..*self
        }
    }

    /// What the tolerance bounds: the relative gap or, if there is none, the residual.
    pub fn error(&self) -> f64 {
        match self.gap {
            _ if !(self.objective + self.distance).is_finite() => f64::INFINITY,
            Some(gap) if gap > 0.0 => gap / self.objective,
            Some(_) => 0.0,
            None => self.residual,
        }
    }
}

impl Outline {
    /// The rounding error in a column's gradient, at scores of this size.
    #[inline]
    pub fn rounding(&self, column: Column, scores: f64) -> f64 {
        8.0 * f64::EPSILON
            * (column.magnitude() * self.units.slope
                + column.spread * self.units.curvature * scores)
    }

    pub fn certify(&self, alpha: f64, point: &Point) -> Certificate {
        let (Point { w, sums }, outputs) = (point, self.outputs());
        let used = self.penalty.all_entries(w.len()).filter(|&(i, _)| w[i] != 0.0);
        let scores = norm(used.map(|(i, j)| w[i] * self.column(j).magnitude()));
        // The gradient of the centred column, moved towards `optimal` by what may be rounding.
        let gradient = |i: usize, j: usize, optimal: f64| {
            let (column, excess) = (self.column(j), self.centred(&sums.gradient, i, j) - optimal);
            let excess = soft_threshold(excess, self.rounding(column, scores));
            if column.spread > 0.0 { optimal + excess } else { 0.0 }
        };
        let dual_scores = self.penalty.dual_scores(|i, j| gradient(i, j, 0.0));
        let threshold = alpha * self.penalty.l1_ratio;

        // A column that is at 0 and should be adds to nothing below.
        let live =
            (0..dual_scores.len()).filter(|&j| dual_scores[j] > threshold || self.uses(w, j));
        let live: Vec<u32> = live.map(|j| j as u32).collect();
        let columns =
            live.iter().map(|&j| j as usize).chain(self.intercept.then_some(dual_scores.len()));
        let (part, w, loss) = (self.subset(&live), self.narrow(w, &live), sums.totals.loss);
        let entries = columns.flat_map(|j| (0..outputs).map(move |k| (j * outputs + k, j)));
        let g =
            entries.zip(part.penalty.gradient(alpha, &w)).map(|((i, j), own)| gradient(i, j, -own));
        let g: Vec<f64> = g.collect();

        let residuals = part.residuals(alpha, &w, &g);
        let squares = live
            .iter()
            .zip(residuals.chunks_exact(outputs))
            .map(|(&j, r)| (j, r.iter().map(|r| r * r).sum::<f64>()));
        // A bound, like the penalty, may balance a gradient.
        let blocked = |i: usize, j: usize| part.penalty.terms(alpha, j).blocks(w[i], g[i]);
        let unblocked = part.penalty.dual_scores(|i, j| if blocked(i, j) { 0.0 } else { g[i] });
        let largest =
            unblocked.into_iter().filter(|score| score.is_finite()).fold(threshold, f64::max);
        let (value, has_dual) =
            (part.penalty.value(alpha, &w), self.criterion.loss.is_convex() && alpha > 0.0);
        let scale = if largest > threshold { threshold / largest } else { 1.0 };
        Certificate {
            objective: loss + value,
            gap: has_dual.then(|| {
                part.penalised_gap(alpha, &w, &g, sums.totals, scale) + part.free_gap(&w, &g, loss)
            }),
            residual: residuals.iter().fold(0.0, |largest, r| r.abs().max(largest)),
            distance: norm(residuals.iter().copied()),
            violators: squares
                .enumerate()
                .filter(|&(m, (_, square))| square > 0.0 && !part.uses(&w, m))
                .map(|(_, pair)| pair)
                .collect(),
            dual_scores,
        }
    }

    fn residuals(&self, alpha: f64, w: &[f64], g: &[f64]) -> Vec<f64> {
        let metric = |j: usize| self.units.curvature * self.column(j).spread.powi(2);
        let mut next = vec![0.0; w.len()];
        self.penalty.minimise(alpha, |i, j| (metric(j) * w[i] - g[i], metric(j)), &mut next);
        let unit = self.units.curvature / self.units.slope.max(1e-150);
        let residual = |(i, j): (usize, usize)| {
            // Without this, the prox's own rounding would count where the slopes are tiny.
            soft_threshold(w[i] - next[i], 4.0 * f64::EPSILON * w[i].abs())
                * self.column(j).spread
                * unit
        };
        self.penalty.all_entries(w.len()).map(residual).collect()
    }

    fn penalised_gap(&self, alpha: f64, w: &[f64], g: &[f64], totals: Totals, s: f64) -> f64 {
        let (penalty, value) = (&self.penalty, self.penalty.value(alpha, w));
        let along = |x: &[f64]| {
            let entries = penalty.all_entries(w.len()).filter(|&(_, j)| !penalty.is_free(j));
            entries.map(|(i, _)| g[i] * x[i]).sum::<f64>()
        };
        // The minimiser for the scaled gradient, which moves only the weights that a bound holds.
        let least = penalty.all_entries(w.len()).map(|(i, j)| match penalty.terms(alpha, j) {
            terms if terms.blocks(w[i], g[i]) => terms.minimiser(-s * g[i], 0.0),
            terms => terms.bounded(0.0),
        });
        let mut x: Vec<f64> = least.collect();
        let mut gap = self.criterion.gap_share(s, totals.largest_slope) * totals.loss
            + (value + s * along(w))
            - (penalty.value(alpha, &x) + s * along(&x));
        if penalty.l1_ratio < 1.0 {
            penalty.minimise(
                alpha,
                |i, j| (if penalty.is_free(j) { 0.0 } else { -g[i] }, 0.0),
                &mut x,
            );
            gap = gap.min(value + along(w) - along(&x) - penalty.value(alpha, &x));
        }
        gap.max(0.0)
    }

    /// The most that moving the unpenalised weights within their radius could gain.
    fn free_gap(&self, w: &[f64], g: &[f64], loss: f64) -> f64 {
        // A loss that grows more slowly than a square lets a bad point lie further out.
        let badness = 1.0 + loss / self.units.loss.max(f64::MIN_POSITIVE);
        let in_logs = self.criterion.loss.facts().link != Link::Identity;
        let explains_all = (2.0 * loss / self.units.curvature).sqrt() * badness.min(1e6)
            + if in_logs { 2.0 } else { 0.0 };
        let free = self
            .penalty
            .all_entries(w.len())
            .filter(|&(i, j)| self.penalty.is_free(j) && g[i] != 0.0);
        let gains = free.map(|(i, j)| {
            let own = if j < self.columns.len() { w[i].abs() } else { 0.0 };
            let radius = own + explains_all / self.column(j).spread;
            let [lower, upper] = self.penalty.bounds(j);
            let room = if g[i] > 0.0 { w[i] - lower } else { upper - w[i] };
            g[i].abs() * radius.min(room)
        });
        gains.sum::<f64>() + 0.0
    }
}
