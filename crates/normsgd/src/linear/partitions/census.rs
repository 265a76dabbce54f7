//! What the targets of all the parts are, found without gathering them.

use super::Partitions;
use super::request::{Fold, Question, Request, Weighing};
use super::source::Partitioned;
use crate::error::{Error, Result, ensure};
use crate::linear::fit::Rows;
use crate::linear::loss::{Criterion, outputs};
use crate::linear::targets::{
    Summary, check_classes, class_factors, class_number, classes_of, huber_delta,
};
use crate::linear::validation::Split;
use crate::linear::{Folds, Loss, MAX_CLASSES, Settings};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Census {
    weight: f64,
    /// The weighted sum of the targets.
    sum: f64,
    has_negative: bool,
    /// Each label with its weight, in rising order.
    classes: Vec<(f64, f64)>,
}

impl Census {
    pub fn of(y: &[f64], weights: Option<&[f64]>, classifies: bool) -> Result<Self> {
        let labels = if classifies { classes_of(y)? } else { Vec::new() };
        let mut census =
            Self { classes: labels.iter().map(|&label| (label, 0.0)).collect(), ..Self::default() };
        for (i, &y) in y.iter().enumerate() {
            let weight = weights.map_or(1.0, |weights| weights[i]);
            (census.weight, census.sum) = (census.weight + weight, census.sum + weight * y);
            census.has_negative |= y < 0.0;
            if classifies {
                census.classes[class_number(&labels, y)?].1 += weight;
            }
        }
        Ok(census)
    }

    pub fn merge(&mut self, other: Self) {
        (self.weight, self.sum) = (self.weight + other.weight, self.sum + other.sum);
        self.has_negative |= other.has_negative;
        self.classes.extend(other.classes);
        self.classes.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.classes.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
        self.classes.truncate(MAX_CLASSES + 1);
    }

    fn summary(&self) -> Summary {
        let (classes, shares) =
            self.classes.iter().map(|&(label, weight)| (label, weight / self.weight)).unzip();
        Summary { classes, shares, mean: self.sum / self.weight }
    }
}

/// The weight of the rows by the next digit of y, or of its distance from `centre`, among those
/// whose earlier digits are `prefix`. After it comes the weighted sum of the same.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Histogram {
    centre: Option<f64>,
    prefix: u64,
    digit: u32,
}

const DIGIT_BITS: u32 = 16;
const SIGN: u64 = 1 << 63;

impl Histogram {
    pub fn of(&self, y: &[f64], weights: Option<&[f64]>) -> Vec<f64> {
        let mut bins = vec![0.0; (1 << DIGIT_BITS) + 1];
        for (i, &y) in y.iter().enumerate() {
            let (value, weight) = (
                self.centre.map_or(y, |centre| (y - centre).abs()),
                weights.map_or(1.0, |weights| weights[i]),
            );
            // These bits sort as the values do.
            let key = (if value < 0.0 { !value.to_bits() } else { value.to_bits() | SIGN })
                >> (64 - DIGIT_BITS * (self.digit + 1));
            if key >> DIGIT_BITS == self.prefix {
                bins[key as u16 as usize] += weight;
            }
            bins[1 << DIGIT_BITS] += weight * value;
        }
        bins
    }
}

/// The exact weighted lower median, and the mean, of y or of its distance from `centre`.
fn median_and_mean(source: &Partitioned, centre: Option<f64>) -> Result<(f64, f64)> {
    let (mut prefix, mut below, mut mean) = (0, 0.0, 0.0);
    for digit in 0..64 / DIGIT_BITS {
        let mut bins = source.ask(Question::Histogram(Histogram { centre, prefix, digit }))?.sums;
        mean = bins.pop().unwrap_or(0.0) / source.weighing.total;
        let mut chosen = 0;
        for (bin, weight) in (0..).zip(bins).filter(|&(_, weight)| weight > 0.0) {
            chosen = bin;
            if below + weight >= (0.5 - 1e-10) * source.weighing.total {
                break;
            }
            below += weight;
        }
        prefix = prefix << DIGIT_BITS | chosen;
    }
    Ok((f64::from_bits(if prefix & SIGN == 0 { !prefix } else { prefix ^ SIGN }), mean))
}

fn census(parts: &dyn Partitions, weighing: &Weighing, loss: Loss) -> Result<Census> {
    let request = Request {
        weighing: weighing.clone(),
        question: Question::Census { classifies: loss.classifies() },
    };
    Ok(parts.ask(&request, 0..parts.layout().partitions)?.census)
}

/// The parts under `weighing`, whose census this is.
fn weighed(parts: &Arc<dyn Partitions>, weighing: &Weighing, census: &Census) -> Arc<Partitioned> {
    Arc::new(Partitioned {
        parts: parts.clone(),
        weighing: Weighing { total: census.weight, ..weighing.clone() },
    })
}

/// Finds the classes and weights of partitioned data, and checks that it can be fitted.
pub(in crate::linear) fn examine(
    parts: &Arc<dyn Partitions>,
    settings: &Settings,
) -> Result<(Rows<'static>, Arc<Partitioned>)> {
    let (mut weighing, loss) = (Weighing::default(), settings.loss);
    ensure!(parts.layout().rows > 0, "the data has no rows");
    let mut all = census(&**parts, &weighing, loss)?;
    ensure!(all.weight > 0.0, "every sample weight is zero");
    weighing.classes = classes_of(&all.summary().classes)?;
    check_classes(loss, weighing.classes.len(), all.has_negative)?;
    if let Some(class_weight) = &settings.class_weight {
        weighing.class_factors = class_factors(class_weight, &all.summary())?;
        all = census(&**parts, &weighing, loss)?;
    }
    all.summary().check_solvable(loss)?;

    let source = weighed(parts, &weighing, &all);
    let mut criterion = Criterion {
        loss,
        outputs: outputs(weighing.classes.len()),
        huber_delta: settings.huber_delta.unwrap_or(0.0),
    };
    if loss == Loss::Huber && settings.huber_delta.is_none() {
        let (median, mean) = median_and_mean(&source, Some(median_and_mean(&source, None)?.0))?;
        criterion.huber_delta = huber_delta(median, mean);
    }
    Ok((Rows { source: source.clone(), criterion, targets: all.summary() }, source))
}

/// Random folds. They cannot be stratified without gathering the targets.
pub(in crate::linear) fn folds(
    all: &Partitioned,
    criterion: Criterion,
    settings: &Settings,
) -> Result<Vec<Split<'static>>> {
    let Folds::Count(count) = settings.folds else {
        return Err(Error::Invalid(
            "given folds need the data in memory; give a number of folds".into(),
        ));
    };
    let mut splits = Vec::new();
    for index in 0..count as u32 {
        let weighing = |held_out| Weighing {
            fold: Some(Fold { seed: settings.seed, count: count as u32, index, held_out }),
            ..all.weighing.clone()
        };
        let (rest, held) = (
            census(&*all.parts, &weighing(false), criterion.loss)?,
            census(&*all.parts, &weighing(true), criterion.loss)?,
        );
        if held.weight > 0.0 {
            rest.summary()
                .check_solvable(criterion.loss)
                .map_err(|error| Error::Invalid(format!("without fold {index}, {error}")))?;
            let training = Rows {
                source: weighed(&all.parts, &weighing(false), &rest),
                criterion,
                targets: rest.summary(),
            };
            splits.push(Split {
                training,
                held_out: weighed(&all.parts, &weighing(true), &held),
                share: held.weight,
            });
        }
    }
    Ok(splits)
}
