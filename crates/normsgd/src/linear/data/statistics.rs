//! Sums over the targets.

use super::classes::{MAX_CLASSES, class_number, classes_of};
use super::targets::Targets;
use crate::error::{Result, ensure};
use crate::linear::loss::{Link, Loss};
use crate::simd::{dot, sum, vectorized};
use serde::{Deserialize, Serialize};

/// A weighted mean and variance that add up over parts (Chan, Golub and LeVeque).
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Spread {
    pub weight: f64,
    pub mean: f64,
    pub variance: f64,
}

impl Spread {
    pub fn of(values: &[f64], weights: Option<&[f64]>) -> Self {
        let total = |terms: &[f64]| weights.map_or_else(|| sum(terms), |s| dot(s, terms));
        let weight = weights.map_or(values.len() as f64, sum);
        if weight == 0.0 {
            return Self::default();
        }
        let mean = total(values) / weight;
        let squares: Vec<f64> = values.iter().map(|value| (value - mean).powi(2)).collect();
        Self { weight, mean, variance: total(&squares) / weight }
    }

    pub fn merge_each(all: &mut Vec<Self>, others: impl IntoIterator<Item = Self>) {
        for (k, other) in others.into_iter().enumerate() {
            all.resize(all.len().max(k + 1), Self::default());
            all[k].merge(other);
        }
    }

    /// The mean of their variances, or 0 of none.
    pub fn mean_variance(all: &[Self]) -> f64 {
        all.iter().map(|spread| spread.variance / all.len() as f64).sum()
    }

    pub fn merge(&mut self, other: Self) {
        if other.weight > 0.0 {
            self.weight += other.weight;
            let (share, step) = (other.weight / self.weight, other.mean - self.mean);
            self.mean += share * step;
            self.variance += share * (other.variance - self.variance + (1.0 - share) * step * step);
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Class {
    pub label: f64,
    pub weight: f64,
    pub rows: usize,
}

/// Rows are counted only if they have a weight above 0.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Statistics {
    pub rows: usize,
    pub weight: f64,
    weight_squares: f64,
    /// In rising order.
    pub classes: Vec<Class>,
    /// Of each of a regression's targets.
    pub amounts: Vec<Spread>,
    /// Its weight is 0 if there are none.
    pub offsets: Spread,
    /// The rows whose first amount is not 0.
    nonzero: usize,
    /// Whether any amount is negative, and whether any is 0, whatever its weight.
    pub has_negative: bool,
    pub has_zero: bool,
}

impl Statistics {
    pub fn of(targets: &Targets, classifies: bool) -> Result<Self> {
        ensure!(
            !classifies || targets.width == 1,
            "several targets must be amounts, under a regression loss"
        );
        let (y, weights) = (&*targets.column(0), targets.weights.as_deref());
        let count = |test: &dyn Fn(f64) -> bool| match weights {
            Some(weights) => y.iter().zip(weights).filter(|&(&y, &s)| s > 0.0 && test(y)).count(),
            None => y.iter().filter(|&&y| test(y)).count(),
        };
        let mut all = Self {
            rows: weights.map_or(y.len(), |s| s.iter().filter(|&&s| s > 0.0).count()),
            weight: targets.total_weight(),
            weight_squares: weights.map_or(y.len() as f64, |s| dot(s, s)),
            offsets: targets
                .offsets
                .as_ref()
                .map(|all| Spread::of(all, weights))
                .unwrap_or_default(),
            ..Self::default()
        };
        if !classifies {
            all.amounts =
                (0..targets.width).map(|k| Spread::of(&targets.column(k), weights)).collect();
            all.nonzero = count(&|y| y != 0.0);
            all.has_negative = targets.y.iter().fold(false, |found, &y| found | (y < 0.0));
            all.has_zero = targets.y.contains(&0.0);
            return Ok(all);
        }
        let labels = classes_of(y)?;
        all.classes = labels.iter().map(|&label| Class { label, weight: 0.0, rows: 0 }).collect();
        if let ([low, high], None) = (&mut all.classes[..], weights) {
            high.rows = vectorized(
                #[inline(always)]
                || y.iter().filter(|&&y| y == high.label).count(),
            );
            low.rows = y.len() - high.rows;
            (low.weight, high.weight) = (low.rows as f64, high.rows as f64);
            return Ok(all);
        }
        for (i, &y) in y.iter().enumerate() {
            let (class, weight) = (&mut all.classes[class_number(&labels, y)?], targets.weight(i));
            (class.weight, class.rows) =
                (class.weight + weight, class.rows + usize::from(weight > 0.0));
        }
        Ok(all)
    }

    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.weight += other.weight;
        self.weight_squares += other.weight_squares;
        Spread::merge_each(&mut self.amounts, other.amounts);
        self.offsets.merge(other.offsets);
        self.nonzero += other.nonzero;
        self.has_negative |= other.has_negative;
        self.has_zero |= other.has_zero;
        self.classes.extend(other.classes);
        self.classes.sort_by(|a, b| a.label.total_cmp(&b.label));
        self.classes.dedup_by(|next, kept| {
            if next.label == kept.label {
                (kept.weight, kept.rows) = (kept.weight + next.weight, kept.rows + next.rows);
            }
            next.label == kept.label
        });
        self.classes.truncate(MAX_CLASSES + 1);
    }

    pub fn labels(&self) -> Vec<f64> {
        self.classes.iter().map(|class| class.label).collect()
    }

    /// The share of the weight that each of `classes` has.
    pub fn shares(&self, classes: &[f64]) -> Result<Vec<f64>> {
        let mut shares = vec![0.0; classes.len()];
        for class in &self.classes {
            shares[class_number(classes, class.label)?] = class.weight / self.weight;
        }
        Ok(shares)
    }

    /// The mean of each encoded target or, above two classes, each class's share.
    pub fn means(&self, classes: &[f64]) -> Result<Vec<f64>> {
        Ok(match *self.shares(classes)? {
            [] => self.amounts.iter().map(|amount| amount.mean).collect(),
            [low, high] => vec![(high - low) / (high + low)],
            ref shares => shares.to_vec(),
        })
    }

    /// The rows of equal weight that would give a mean of the same precision (Kish).
    pub fn effective_rows(&self) -> f64 {
        self.weight * (self.weight / self.weight_squares)
    }

    /// The rows outside the commonest class, or with an amount other than 0.
    pub fn events(&self) -> usize {
        let commonest = self.classes.iter().map(|class| class.rows).max();
        commonest.map_or(self.nonzero, |commonest| self.rows - commonest)
    }

    /// Refuses targets for which the best intercept is infinite.
    pub fn check_solvable(&self, loss: Loss) -> Result<()> {
        ensure!(self.weight > 0.0, "every sample weight is zero");
        for Class { label, weight, .. } in &self.classes {
            ensure!(*weight > 0.0, "class {label} has no rows with a weight above zero");
        }
        ensure!(
            loss.facts().link != Link::Log || self.amounts.iter().all(|amount| amount.mean > 0.0),
            "the {loss} loss needs a target above 0"
        );
        Ok(())
    }
}
