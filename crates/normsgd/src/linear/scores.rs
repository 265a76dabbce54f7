//! How well a model predicts, in the terms that its users know.

use super::data::{Spread, class_of};
use super::loss::{Criterion, Loss, Want};
use serde::{Deserialize, Serialize};

/// The most distinct scores that are ranked for the AUC. Beyond it, neighbours count as ties,
/// which moves the AUC by about 1e-6.
const RANKED: usize = 1 << 20;

/// A measure of how well a model predicts.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Metric {
    /// The mean of the loss that the model was fitted with.
    #[default]
    Loss,
    /// The share of rows that get their class.
    Accuracy,
    /// The mean of that share over the classes.
    BalancedAccuracy,
    /// The area under the ROC curve, for two classes.
    Auc,
    /// The root mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
    /// The share of the targets' variance that is explained, or its mean over several targets.
    R2,
    /// The mean deviance, for a loss with a log link.
    Deviance,
}

impl Metric {
    /// Whether a model with this loss and this many classes has it.
    pub(super) fn suits(self, loss: Loss, classes: usize) -> bool {
        match self {
            Self::Loss => true,
            Self::Accuracy | Self::BalancedAccuracy => classes > 0,
            Self::Auc => classes == 2,
            Self::Rmse | Self::Mae | Self::R2 => classes == 0,
            Self::Deviance => loss.has_log_link(),
        }
    }

    /// 1 if less is better, and −1 if more is.
    pub(super) fn sign(self) -> f64 {
        if matches!(self, Self::Loss | Self::Rmse | Self::Mae | Self::Deviance) {
            1.0
        } else {
            -1.0
        }
    }
}

/// The value of each [`Metric`] that suits the model and the rows. Sample weights count in all of
/// them, and class weights in the loss alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scores {
    /// [`Metric::Loss`]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<f64>,
    /// [`Metric::Accuracy`]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    /// [`Metric::BalancedAccuracy`]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balanced_accuracy: Option<f64>,
    /// [`Metric::Auc`]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<f64>,
    /// [`Metric::Rmse`]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// [`Metric::Mae`]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mae: Option<f64>,
    /// [`Metric::R2`]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r2: Option<f64>,
    /// [`Metric::Deviance`]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deviance: Option<f64>,
}

impl Scores {
    /// One of them.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        match metric {
            Metric::Loss => self.loss,
            Metric::Accuracy => self.accuracy,
            Metric::BalancedAccuracy => self.balanced_accuracy,
            Metric::Auc => self.auc,
            Metric::Rmse => self.rmse,
            Metric::Mae => self.mae,
            Metric::R2 => self.r2,
            Metric::Deviance => self.deviance,
        }
    }
}

/// Scores on rows that the model was not fitted to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldOut {
    /// The model's.
    #[serde(flatten)]
    pub scores: Scores,
    /// Those of the best constant model. Its accuracy is that of naming the commonest class.
    pub baseline: Scores,
}

/// Weighted sums over predicted rows, which add up over parts and folds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ScoreSums {
    pub weight: f64,
    loss: f64,
    /// The weight of each class, and of its rows that got it.
    classes: Vec<[f64; 2]>,
    /// With two classes: scores, each with the weight of either class there.
    ranks: Vec<(f64, [f64; 2])>,
    /// From the ranks that were closed: the weight of the pairs of rows of different classes, and
    /// of those that are in the right order.
    pairs: [f64; 2],
    /// For each target.
    amounts: Vec<Spread>,
    squared_errors: Vec<f64>,
    absolute_error: f64,
}

impl ScoreSums {
    /// Adds rows by their scores, which it overwrites, and their encoded targets.
    pub fn add(
        &mut self,
        criterion: Criterion,
        scores: &mut [f64],
        y: &[f64],
        weights: &[f64],
        ranked: bool,
    ) {
        let outputs = criterion.outputs;
        if criterion.loss.classifies() {
            self.classes.resize(criterion.outputs.max(2), [0.0; 2]);
            for ((scores, &y), &weight) in scores.chunks_exact(outputs).zip(y).zip(weights) {
                let class = class_of(y);
                self.classes[class][0] += weight;
                self.classes[class][1] += weight * f64::from(predicted_class(scores) == class);
                if let ([score], true) = (scores, ranked) {
                    self.ranks
                        .push((*score, if class == 0 { [weight, 0.0] } else { [0.0, weight] }));
                }
            }
        } else {
            self.squared_errors.resize(outputs, 0.0);
            let spreads = self.squared_errors.iter_mut().enumerate().map(|(k, squared_error)| {
                let y: Vec<f64> = y[k..].iter().step_by(outputs).copied().collect();
                for ((&score, y), weight) in
                    scores[k..].iter().step_by(outputs).zip(&y).zip(weights)
                {
                    let error = criterion.loss.mean(score) - y;
                    *squared_error += weight * error * error;
                    self.absolute_error += weight * error.abs();
                }
                Spread::of(&y, Some(weights))
            });
            Spread::merge_each(&mut self.amounts, spreads);
        }
        self.weight += crate::simd::sum(weights);
        self.loss += criterion.apply(scores, y, weights, Want::Slopes).loss;
        self.bound_ranks();
    }

    /// Adds the sums of other rows, with their weights multiplied by `factor`.
    pub fn merge(&mut self, other: Self, factor: f64) {
        let add =
            |sums: &mut [f64], other: &[f64], factor| crate::simd::add_scaled(sums, factor, other);
        self.weight += factor * other.weight;
        self.loss += factor * other.loss;
        self.classes.resize(self.classes.len().max(other.classes.len()), [0.0; 2]);
        add(self.classes.as_flattened_mut(), other.classes.as_flattened(), factor);
        self.ranks.extend(other.ranks.iter().map(|&(score, s)| (score, s.map(|s| factor * s))));
        add(&mut self.pairs, &other.pairs, factor * factor);
        let scaled = |&amount: &Spread| Spread { weight: factor * amount.weight, ..amount };
        Spread::merge_each(&mut self.amounts, other.amounts.iter().map(scaled));
        self.squared_errors.resize(self.squared_errors.len().max(other.squared_errors.len()), 0.0);
        add(&mut self.squared_errors, &other.squared_errors, factor);
        self.absolute_error += factor * other.absolute_error;
        self.bound_ranks();
    }

    /// Sorts the ranks, and joins those with the same score.
    fn sort_ranks(&mut self) {
        self.ranks.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        self.ranks.dedup_by(|next, kept| {
            if next.0 == kept.0 {
                kept.1 = [kept.1[0] + next.1[0], kept.1[1] + next.1[1]];
            }
            next.0 == kept.0
        });
    }

    fn bound_ranks(&mut self) {
        if self.ranks.len() > 2 * RANKED {
            self.sort_ranks();
            let join = |run: &[(f64, [f64; 2])]| {
                (run[0].0, [0, 1].map(|class| run.iter().map(|rank| rank.1[class]).sum()))
            };
            self.ranks = self.ranks.chunks(self.ranks.len().div_ceil(RANKED)).map(join).collect();
        }
    }

    /// Counts the pairs among the rows so far. Rows that another model scored, as in another fold,
    /// are then never ranked against them.
    pub fn closed(mut self) -> Self {
        self.sort_ranks();
        let (mut low, mut high) = (0.0, 0.0);
        for (_, [lows, highs]) in std::mem::take(&mut self.ranks) {
            self.pairs[1] += highs * (low + 0.5 * lows);
            (low, high) = (low + lows, high + highs);
        }
        self.pairs[0] += low * high;
        self
    }

    /// The weight of each class and of its hits, without its class weight.
    fn by_class(&self, class_factors: &[f64]) -> impl Iterator<Item = [f64; 2]> + Clone {
        let classes = self.classes.iter().enumerate().filter(|(_, [weight, _])| *weight > 0.0);
        classes.map(|(k, sums)| sums.map(|sum| sum / class_factors.get(k).unwrap_or(&1.0)))
    }

    /// The scores of [closed](Self::closed) sums.
    pub fn scores(&self, loss: Loss, class_factors: &[f64]) -> Scores {
        let (classes, mean_loss) = (self.by_class(class_factors), self.loss / self.weight);
        let total = |term: fn([f64; 2]) -> f64| classes.clone().map(term).sum::<f64>();
        let score = |metric: Metric, value: f64| {
            (metric.suits(loss, self.classes.len()) && value.is_finite()).then_some(value)
        };
        let count = self.weight * self.amounts.len() as f64;
        let unexplained = self
            .squared_errors
            .iter()
            .zip(&self.amounts)
            .map(|(error, amount)| error / amount.variance);
        Scores {
            loss: score(Metric::Loss, mean_loss),
            accuracy: score(Metric::Accuracy, total(|[_, hits]| hits) / total(|[all, _]| all)),
            balanced_accuracy: score(
                Metric::BalancedAccuracy,
                total(|[all, hits]| hits / all) / total(|_| 1.0),
            ),
            auc: score(Metric::Auc, self.pairs[1] / self.pairs[0]),
            rmse: score(Metric::Rmse, (self.squared_errors.iter().sum::<f64>() / count).sqrt()),
            mae: score(Metric::Mae, self.absolute_error / count),
            r2: score(Metric::R2, 1.0 - unexplained.sum::<f64>() / count),
            deviance: score(Metric::Deviance, 2.0 * mean_loss),
        }
    }

    /// [`Self::scores`] for a constant model. With classes of about the same size, the commonest
    /// in a fold's training rows is the rarest in its own, so the accuracy goes by all the rows.
    pub fn baseline(&self, loss: Loss, class_factors: &[f64]) -> Scores {
        let weights = self.by_class(class_factors).map(|[weight, _]| weight);
        let commonest = weights.clone().reduce(f64::max);
        Scores {
            accuracy: commonest.map(|commonest| commonest / weights.clone().sum::<f64>()),
            balanced_accuracy: commonest.map(|_| 1.0 / weights.count() as f64),
            ..self.scores(loss, class_factors)
        }
    }
}

/// The number of the class that a row's scores favour.
#[inline(always)]
pub(super) fn predicted_class(scores: &[f64]) -> usize {
    match *scores {
        [score] => usize::from(score > 0.0),
        _ => (1..scores.len()).fold(0, |best, k| if scores[k] > scores[best] { k } else { best }),
    }
}
