//! The objective written out plainly, and a slow solver for it that shares no code with ours.

use crate::*;

pub struct Reference<'a> {
    table: &'a Table,
    settings: &'a Settings,
    alpha: f64,
    classes: usize,
    outputs: usize,
    /// Row weights that sum to 1.
    weights: Vec<f64>,
    means: Vec<f64>,
    deviations: Vec<f64>,
}

impl<'a> Reference<'a> {
    /// Classes must be numbered from 0.
    pub fn new(table: &'a Table, settings: &'a Settings, alpha: f64) -> Self {
        let classes = if settings.loss.classifies() {
            table.y.iter().fold(0, |most, &y| most.max(y as usize + 1))
        } else {
            0
        };
        let given = table.weights.clone().unwrap_or(vec![1.0; table.y.len()]);
        let class_total = |class| {
            given.iter().zip(&table.y).filter(|(_, y)| **y == class).map(|(s, _)| s).sum::<f64>()
        };
        let balanced = settings.class_weight.is_some();
        let weights: Vec<f64> = given
            .iter()
            .zip(&table.y)
            .map(|(s, &y)| if balanced { s / class_total(y) } else { *s })
            .collect();
        let weights: Vec<f64> = weights.iter().map(|s| s / weights.iter().sum::<f64>()).collect();
        let mean = |term: &dyn Fn(&[f64]) -> f64| {
            table.rows.iter().zip(&weights).map(|(row, s)| s * term(row)).sum::<f64>()
        };
        let means: Vec<f64> = (0..table.rows[0].len()).map(|j| mean(&|row| row[j])).collect();
        let deviation = |j: usize| {
            Some(mean(&|row| (row[j] - means[j]).powi(2)).sqrt())
                .filter(|&d| d > 1e-14 * means[j].abs())
        };
        let deviations = (0..means.len()).map(|j| deviation(j).unwrap_or(1.0)).collect();
        Self {
            table,
            settings,
            alpha,
            classes,
            outputs: if classes > 2 { classes } else { 1 },
            weights,
            means,
            deviations,
        }
    }

    fn loss(&self, u: &[f64], y: f64) -> f64 {
        let (margin, residual) = (u[0] * (2.0 * y - 1.0), (u[0] - y).abs());
        match (self.settings.loss, self.settings.huber_delta) {
            _ if self.classes > 2 => {
                u.iter().map(|score| (score - u[y as usize]).exp()).sum::<f64>().ln()
            }
            (Loss::Logistic, _) => (-margin).exp().ln_1p(),
            (Loss::Tanh, _) => 1.0 - margin.tanh(),
            (Loss::SquaredHinge, _) => (1.0 - margin).max(0.0).powi(2),
            (Loss::Huber, Some(delta)) if residual > delta => delta * (residual - delta / 2.0),
            (Loss::Huber | Loss::Squared, _) => residual * residual / 2.0,
            (Loss::Poisson, _) => {
                u[0].exp() - y * u[0] + if y > 0.0 { y * y.ln() - y } else { 0.0 }
            }
        }
    }

    fn penalty(&self, w: &[f64]) -> f64 {
        let Settings { l1_ratio, group_l1, groups, penalty_weights, standardize, .. } =
            self.settings;
        let mut sums = std::collections::BTreeMap::<usize, [f64; 2]>::new();
        let (mut l1, mut l2) = (0.0, 0.0);
        for (i, &w) in w.iter().enumerate() {
            let j = i / self.outputs;
            let v = penalty_weights.as_ref().map_or(1.0, |weights| weights[j]);
            let w = if *standardize == Standardize::All(true) { w * self.deviations[j] } else { w };
            (l1, l2) = (l1 + v * w.abs(), l2 + v * w * w / 2.0);
            if let Some(groups) = groups.as_ref().filter(|_| v > 0.0) {
                let [size, squares] = sums.entry(groups[j]).or_default();
                (*size, *squares) = (*size + v * v, *squares + w * w);
            }
        }
        if groups.is_some() {
            l1 = group_l1 * l1
                + (1.0 - group_l1)
                    * sums.values().map(|[size, squares]| (size * squares).sqrt()).sum::<f64>();
        }
        self.alpha * (l1_ratio * l1 + (1.0 - l1_ratio) * l2)
    }

    pub fn objective(&self, w: &[f64], b: &[f64]) -> f64 {
        if self.settings.positive && w.iter().any(|&w| w < 0.0) {
            return f64::INFINITY;
        }
        let rows =
            self.table.rows.iter().zip(&self.table.y).zip(&self.weights).filter(|(_, s)| **s > 0.0);
        let losses = rows.map(|((row, &y), s)| {
            let score = |k: usize| {
                b[k] + row.iter().enumerate().map(|(j, a)| a * w[j * self.outputs + k]).sum::<f64>()
            };
            s * self.loss(&(0..self.outputs).map(score).collect::<Vec<_>>(), y)
        });
        losses.sum::<f64>() + self.penalty(w)
    }

    pub fn of(&self, model: &Model) -> f64 {
        self.objective(&model.dense_weights(self.means.len()), &model.intercept)
    }

    /// The lowest objective that a direct search finds from `model`. It uses values alone, along
    /// single weights, random pairs of them, and random directions within a group.
    pub fn improve(&self, model: &Model, tries: usize, rng: &mut Rng) -> f64 {
        let (mut w, mut b) = (model.dense_weights(self.means.len()), model.intercept.clone());
        let mut best = self.objective(&w, &b);
        let unit = if self.classes == 0 && self.settings.loss != Loss::Poisson {
            best.sqrt()
        } else {
            1.0
        };
        for _ in 0..tries {
            let (mut step, mut shift) = (vec![0.0; w.len()], vec![0.0; b.len()]);
            let first = rng.random_range(0..w.len());
            let group =
                |i: usize| self.settings.groups.as_ref().map(|groups| groups[i / self.outputs]);
            let moved = match rng.random_range(0..4) {
                0 if self.settings.intercept => {
                    shift[first % b.len()] = normal(rng);
                    vec![]
                }
                1 => vec![first, rng.random_range(0..w.len())],
                2 if group(first).is_some() => {
                    (0..w.len()).filter(|&i| group(i) == group(first)).collect()
                }
                _ => vec![first],
            };
            for i in moved {
                let (j, centres) = (i / self.outputs, self.settings.intercept);
                step[i] = normal(rng)
                    / if centres {
                        self.deviations[j]
                    } else {
                        self.deviations[j] + self.means[j].abs()
                    };
                shift[i % self.outputs] -= if centres { self.means[j] * step[i] } else { 0.0 };
            }
            for length in [1e-1, -1e-1, 3e-3, -3e-3, 1e-4, -1e-4] {
                let along = |from: &[f64], step: &[f64]| {
                    from.iter().zip(step).map(|(x, d)| x + unit * length * d).collect::<Vec<_>>()
                };
                let (next_w, next_b) = (along(&w, &step), along(&b, &shift));
                let objective = self.objective(&next_w, &next_b);
                if objective < best {
                    (best, w, b) = (objective, next_w, next_b);
                }
            }
        }
        best
    }
}
