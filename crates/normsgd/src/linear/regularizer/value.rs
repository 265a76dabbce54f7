//! The penalty's value and its gradient.

use super::terms::{Group, Regularizer};
use crate::penalty::Terms;
use crate::real::norm;

impl Regularizer {
    /// ‖s ∘ w‖₂ over a group.
    pub fn length(&self, group: &Group, w: &[f64]) -> f64 {
        norm(self.entries(group).map(|(i, j)| self.scale(j) * w[i]))
    }

    /// The gradient of alpha × the penalty in the entries of `w` that are not 0, and 0 in the others.
    pub fn gradient(&self, alpha: f64, w: &[f64]) -> Vec<f64> {
        let own = |(i, j): (usize, usize)| {
            let Terms { l1, l2, .. } = self.terms(alpha, j);
            if w[i] == 0.0 { 0.0 } else { l1.copysign(w[i]) + l2 * w[i] }
        };
        let mut gradient: Vec<f64> = self.all_entries(w.len()).map(own).collect();
        for group in &self.groups {
            let factor = self.strength(alpha, group) / self.length(group, w).max(f64::MIN_POSITIVE);
            let used = self.entries(group).filter(|&(i, _)| w[i] != 0.0);
            used.for_each(|(i, j)| gradient[i] += factor * self.scale(j).powi(2) * w[i]);
        }
        gradient
    }

    /// alpha × the penalty at `w`.
    pub fn value(&self, alpha: f64, w: &[f64]) -> f64 {
        self.change(alpha, &vec![0.0; w.len()], w)
    }

    /// The value at `to` less that at `from`, term by term so that a small change keeps its digits.
    pub fn change(&self, alpha: f64, from: &[f64], to: &[f64]) -> f64 {
        let squares = |i: usize| (to[i] - from[i]) * (to[i] + from[i]);
        let own = self.all_entries(to.len()).filter(|&(i, _)| to[i] != from[i]).map(|(i, j)| {
            let Terms { l1, l2, .. } = self.terms(alpha, j);
            l1 * (to[i].abs() - from[i].abs()) + 0.5 * l2 * squares(i)
        });
        let groups = self.groups.iter().map(|group| {
            let rise: f64 =
                self.entries(group).map(|(i, j)| self.scale(j).powi(2) * squares(i)).sum();
            if rise == 0.0 {
                0.0
            } else {
                self.strength(alpha, group) * rise
                    / (self.length(group, to) + self.length(group, from))
            }
        });
        own.chain(groups).sum()
    }
}
