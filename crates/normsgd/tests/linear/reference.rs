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
    /// The factor on the ridge term.
    ridge: f64,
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
        let variance = |y: &Vec<f64>| {
            let average = |term: &dyn Fn(f64) -> f64| {
                y.iter().zip(&weights).map(|(&y, s)| s * term(y)).sum::<f64>()
            };
            let centre = average(&|y| y);
            average(&|y| (y - centre).powi(2)) / (1 + table.others.len()) as f64
        };
        let has_unit =
            settings.standardize.is_on() && matches!(settings.loss, Loss::Squared | Loss::Huber);
        let spread = if has_unit {
            table.others.iter().chain([&table.y]).map(variance).sum::<f64>().sqrt()
        } else {
            1.0
        };
        Self {
            ridge: (1.0 - settings.l1_ratio) / spread,
            table,
            settings,
            alpha,
            classes,
            outputs: if classes > 2 { classes } else { 1 + table.others.len() },
            weights,
            means,
            deviations,
        }
    }

    fn loss(&self, u: &[f64], row: usize) -> f64 {
        self.table.targets(row).enumerate().map(|(k, y)| self.loss_of_target(&u[k..], y)).sum()
    }

    fn loss_of_target(&self, u: &[f64], y: f64) -> f64 {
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
            (Loss::Gamma, _) => y * (-u[0]).exp() + u[0] - y.ln() - 1.0,
            (Loss::Tweedie, _) => {
                let (a, b) = (2.0 - self.settings.power, self.settings.power - 1.0);
                (a * u[0]).exp() / a + y * (-b * u[0]).exp() / b - y.powf(a) / (a * b)
            }
            (Loss::Poisson, _) => {
                u[0].exp() - y * u[0] + if y > 0.0 { y * y.ln() - y } else { 0.0 }
            }
        }
    }

    /// The label of a column's group, if there are groups.
    fn group(&self, j: usize) -> Option<usize> {
        self.settings
            .groups
            .as_ref()
            .map(|groups| groups[j])
            .or((!self.table.others.is_empty()).then_some(j))
    }

    /// Those of entry i of the weights.
    fn bounds(&self, i: usize) -> (f64, f64) {
        let own = self
            .settings
            .bounds
            .as_ref()
            .map(|(lower, upper)| (lower[i / self.outputs], upper[i / self.outputs]));
        let (lower, upper) = own.unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        (if self.settings.positive { lower.max(0.0) } else { lower }, upper)
    }

    fn factor(&self, j: usize) -> f64 {
        self.settings.penalty_weights.as_ref().map_or(1.0, |weights| weights[j])
    }

    /// For each group, its size and its squared length.
    fn group_sums(&self, w: &[f64]) -> std::collections::BTreeMap<usize, [f64; 2]> {
        let mut sums = std::collections::BTreeMap::<usize, [f64; 2]>::new();
        for (i, w) in w.iter().enumerate() {
            let (j, v) = (i / self.outputs, self.factor(i / self.outputs));
            if let Some(label) = self.group(j).filter(|_| v > 0.0) {
                let [size, squares] = sums.entry(label).or_default();
                (*size, *squares) = (
                    *size + v * v / (1 + self.table.others.len()) as f64,
                    *squares + (w * self.scale(j)).powi(2),
                );
            }
        }
        sums
    }

    fn penalty(&self, w: &[f64]) -> f64 {
        let Settings { l1_ratio, group_l1, .. } = self.settings;
        let (mut l1, mut l2) = (0.0, 0.0);
        for (i, &w) in w.iter().enumerate() {
            let (v, w) = (self.factor(i / self.outputs), w * self.scale(i / self.outputs));
            (l1, l2) = (l1 + v * w.abs(), l2 + v * w * w / 2.0);
        }
        if self.group(0).is_some() {
            let norms =
                self.group_sums(w).into_values().map(|[size, squares]| (size * squares).sqrt());
            l1 = group_l1 * l1 + (1.0 - group_l1) * norms.sum::<f64>();
        }
        self.alpha * (l1_ratio * l1 + self.ridge * l2)
    }

    fn scores(&self, row: usize, w: &[f64], b: &[f64]) -> Vec<f64> {
        let terms = |k: usize| self.table.rows[row].iter().zip(w[k..].iter().step_by(self.outputs));
        let offset = self.table.offsets.as_ref().map_or(0.0, |offsets| offsets[row]);
        (0..self.outputs)
            .map(|k| offset + b[k] + terms(k).map(|(a, w)| a * w).sum::<f64>())
            .collect()
    }

    pub fn objective(&self, w: &[f64], b: &[f64]) -> f64 {
        if w.iter().enumerate().any(|(i, &w)| w != w.clamp(self.bounds(i).0, self.bounds(i).1)) {
            return f64::INFINITY;
        }
        let rows = self.weights.iter().enumerate().filter(|(_, s)| **s > 0.0);
        rows.map(|(i, s)| s * self.loss(&self.scores(i, w, b), i)).sum::<f64>() + self.penalty(w)
    }

    pub fn of(&self, model: &Model) -> f64 {
        self.objective(&model.dense_weights(self.means.len()), &model.intercept)
    }

    /// The lowest objective along the steepest directions of descent from `model`. Those come from
    /// the optimality conditions of every weight and every group, so a missing column is found.
    pub fn descend(&self, model: &Model) -> f64 {
        let (w, b) = (model.dense_weights(self.means.len()), &model.intercept);
        let mut blocks = std::collections::BTreeMap::<usize, Vec<(usize, f64)>>::new();
        for (i, slope) in self.least_subgradient(&w, b).into_iter().enumerate() {
            let block = self.group(i / self.outputs).unwrap_or(i);
            blocks.entry(block).or_default().push((i, slope));
        }
        let size = |i: usize| self.spread(i / self.outputs);
        let steepness =
            |block: &[(usize, f64)]| block.iter().map(|&(i, g)| (g / size(i)).powi(2)).sum::<f64>();
        let mut blocks: Vec<_> =
            blocks.into_values().filter(|block| steepness(block) > 0.0).collect();
        blocks.sort_by(|a, b| steepness(b).total_cmp(&steepness(a)));
        let along = |block: &[(usize, f64)], length: f64| {
            // Within a group, the descent is steepest in the penalty's own units.
            let step = |&(i, g): &(usize, f64)| (i, -g / self.scale(i / self.outputs).powi(2));
            let norm =
                block.iter().map(step).map(|(i, d)| (d * size(i)).powi(2)).sum::<f64>().sqrt();
            let (mut w, mut b) = (w.clone(), b.clone());
            for (i, d) in block.iter().map(step) {
                w[i] += length * d / norm;
                b[i % self.outputs] -= length * d / norm * self.centre(i / self.outputs);
            }
            self.objective(&w, &b)
        };
        let lengths = || (0..12).map(|k| 0.3_f64.powi(k));
        let tries =
            blocks.iter().take(3).flat_map(|block| lengths().map(|length| along(block, length)));
        tries.fold(self.of(model), f64::min)
    }

    fn centre(&self, j: usize) -> f64 {
        if self.settings.intercept { self.means[j] } else { 0.0 }
    }

    fn spread(&self, j: usize) -> f64 {
        self.deviations[j].hypot(self.means[j] - self.centre(j))
    }

    fn scale(&self, j: usize) -> f64 {
        if self.settings.standardize.is_on() { self.deviations[j] } else { 1.0 }
    }

    /// The objective's subgradient of least norm, with the loss's part by central differences.
    fn least_subgradient(&self, w: &[f64], b: &[f64]) -> Vec<f64> {
        let mut slopes = vec![0.0; w.len()];
        for (i, row) in self.table.rows.iter().enumerate().filter(|(i, _)| self.weights[*i] > 0.0) {
            let u = self.scores(i, w, b);
            for k in 0..self.outputs {
                let [below, above] = [-1e-6, 1e-6].map(|step| {
                    let mut u = u.clone();
                    u[k] += step;
                    self.loss(&u, i)
                });
                for (j, a) in row.iter().enumerate() {
                    slopes[j * self.outputs + k] +=
                        self.weights[i] * (above - below) / 2e-6 * (a - self.centre(j));
                }
            }
        }
        let Settings { l1_ratio, group_l1, .. } = self.settings;
        let own_share = if self.group(0).is_some() { *group_l1 } else { 1.0 };
        let sums = self.group_sums(w);
        let group = |j: usize| self.group(j).filter(|_| self.factor(j) > 0.0);
        let strength =
            |label: usize| self.alpha * l1_ratio * (1.0 - group_l1) * sums[&label][0].sqrt();
        let mut pulls = std::collections::BTreeMap::<usize, f64>::new();
        for (i, g) in slopes.iter_mut().enumerate() {
            let (j, scale) = (i / self.outputs, self.scale(i / self.outputs));
            let l1 = self.alpha * l1_ratio * own_share * self.factor(j) * scale;
            *g += self.alpha * self.ridge * self.factor(j) * scale * scale * w[i];
            if let Some(label) = group(j).filter(|label| sums[label][1] > 0.0) {
                *g += strength(label) * scale * scale * w[i] / sums[&label][1].sqrt();
            }
            *g = if w[i] != 0.0 { *g + l1.copysign(w[i]) } else { *g - g.clamp(-l1, l1) };
            if (w[i] == self.bounds(i).0 && *g > 0.0) || (w[i] == self.bounds(i).1 && *g < 0.0) {
                *g = 0.0;
            }
            if let Some(label) = group(j).filter(|label| sums[label][1] == 0.0) {
                *pulls.entry(label).or_default() += (*g / scale).powi(2);
            }
        }
        for (i, g) in slopes.iter_mut().enumerate() {
            if let Some((&label, pull)) =
                group(i / self.outputs).and_then(|label| pulls.get_key_value(&label))
            {
                *g *= (1.0 - strength(label) / pull.sqrt()).max(0.0);
            }
        }
        slopes
    }

    /// The lowest objective that a direct search finds from `model`. It uses values alone, along
    /// single weights, random pairs of them, and random directions within a group.
    pub fn improve(&self, model: &Model, tries: usize, rng: &mut Rng) -> f64 {
        let (mut w, mut b) = (model.dense_weights(self.means.len()), model.intercept.clone());
        let mut best = self.objective(&w, &b);
        let unit = if matches!(self.settings.loss, Loss::Squared | Loss::Huber) {
            best.sqrt()
        } else {
            1.0
        };
        for _ in 0..tries {
            let (mut step, mut shift) = (vec![0.0; w.len()], vec![0.0; b.len()]);
            let first = rng.random_range(0..w.len());
            let group = |i: usize| self.group(i / self.outputs);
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
