//! Targets and weights in the form that the losses take.

use super::loss::{self, Criterion};
use super::{ClassWeight, Data, Loss, Settings};
use crate::error::{Error, Result, ensure};
use crate::{buffer, simd};

/// The most classes of a model.
pub const MAX_CLASSES: usize = 10_000;

#[derive(Clone)]
pub(super) struct Targets {
    /// The labels in rising order, or none for a regression.
    pub classes: Vec<f64>,
    /// ±1 for two classes, the class's number for more, and otherwise the target itself.
    pub y: Vec<f64>,
    /// Sample weights times class weights, summing to 1; none if they are all equal.
    pub weights: Option<Vec<f64>>,
    /// The mean weight before they were made to sum to 1.
    pub mass: f64,
    pub criterion: Criterion,
}

impl Targets {
    pub fn new(data: &Data, settings: &Settings) -> Result<Self> {
        let classes = if settings.loss.classifies() { classes_of(&data.y)? } else { Vec::new() };
        let targets = Self::with_classes(data, settings, classes)?;
        targets.summary().check_solvable(settings.loss)?;
        Ok(targets)
    }

    /// With the classes given, the data may lack some of them.
    pub fn with_classes(data: &Data, settings: &Settings, classes: Vec<f64>) -> Result<Self> {
        let (loss, count) = (settings.loss, classes.len());
        check_classes(loss, count, loss == Loss::Poisson && data.y.iter().any(|&y| y < 0.0))?;
        let y = encode(&data.y, &classes)?;
        let criterion = Criterion {
            loss,
            outputs: loss::outputs(count),
            huber_delta: settings.huber_delta.unwrap_or(0.0),
        };
        let mut targets = Self { classes, y, weights: None, mass: 1.0, criterion };
        if let Some(weights) = &data.weights {
            targets = targets.reweighted(|i| weights[i])?;
        }
        if let Some(class_weight) = &settings.class_weight {
            let (factors, y) =
                (class_factors(class_weight, &targets.summary())?, targets.y.clone());
            targets = targets.reweighted(|i| factors[class_of(y[i])])?;
        }
        if loss == Loss::Huber && settings.huber_delta.is_none() {
            targets.criterion.huber_delta = targets.default_huber_delta();
        }
        Ok(targets)
    }

    /// The same targets, with each row's weight multiplied by `factor(row)`.
    pub fn reweighted(self, factor: impl Fn(usize) -> f64) -> Result<Self> {
        let mut weights: Vec<f64> = (0..self.y.len()).map(|i| self.weight(i) * factor(i)).collect();
        let total: f64 = weights.iter().sum();
        ensure!(total > 0.0, "every sample weight is zero");
        weights.iter_mut().for_each(|weight| *weight /= total);
        Ok(Self { weights: Some(weights), mass: self.mass * total, ..self })
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0 / self.y.len() as f64, |weights| weights[row])
    }

    pub fn summary(&self) -> Summary {
        let mean = match &self.weights {
            Some(weights) => simd::dot(weights, &self.y),
            None => simd::sum(&self.y) / self.y.len() as f64,
        };
        let mut shares = vec![0.0; self.classes.len()];
        match &mut shares[..] {
            [] => {}
            [low, high] if self.weights.is_none() => {
                (*low, *high) = ((1.0 - mean) / 2.0, (1.0 + mean) / 2.0)
            }
            shares => {
                self.y.iter().enumerate().for_each(|(i, &y)| shares[class_of(y)] += self.weight(i))
            }
        }
        Summary { classes: self.classes.clone(), shares, mean }
    }

    fn default_huber_delta(&self) -> f64 {
        let centre = self.median(|y| y);
        let mean =
            self.y.iter().enumerate().map(|(i, y)| self.weight(i) * (y - centre).abs()).sum();
        huber_delta(self.median(|y| (y - centre).abs()), mean)
    }

    /// The weighted lower median of `map(y)`.
    fn median(&self, map: impl Fn(f64) -> f64) -> f64 {
        let mut values: Vec<(f64, f64)> =
            self.y.iter().enumerate().map(|(i, &y)| (map(y), self.weight(i))).collect();
        values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut below = 0.0;
        let past_half = |(_, weight): &(f64, f64)| {
            below += weight;
            below >= 0.5 - 1e-10
        };
        values.into_iter().find(past_half).map_or(0.0, |(value, _)| value)
    }
}

/// What a fit needs to know of all the targets.
#[derive(Clone)]
pub(super) struct Summary {
    pub classes: Vec<f64>,
    /// Each class's share of the weight.
    pub shares: Vec<f64>,
    /// A regression's mean target.
    pub mean: f64,
}

impl Summary {
    /// The mean target or, above two classes, each class's share.
    pub fn means(&self) -> Vec<f64> {
        match *self.shares {
            [] => vec![self.mean],
            [low, high] => vec![(high - low) / (high + low)],
            _ => self.shares.clone(),
        }
    }

    /// Refuses targets for which the best intercept is infinite.
    pub fn check_solvable(&self, loss: Loss) -> Result<()> {
        for (class, &share) in self.classes.iter().zip(&self.shares) {
            ensure!(share > 0.0, "class {class} has no rows with a weight above zero");
        }
        ensure!(
            loss != Loss::Poisson || self.mean > 0.0,
            "the poisson loss needs a target above 0"
        );
        Ok(())
    }
}

pub(super) fn check_classes(loss: Loss, count: usize, has_negative: bool) -> Result<()> {
    ensure!(
        !loss.classifies() || count > 1,
        "the targets hold only one class; a classifier needs two or more"
    );
    ensure!(
        count <= 2 || loss == Loss::Logistic,
        "the {loss} loss needs two classes, but there are {count}; the logistic loss takes more"
    );
    ensure!(loss != Loss::Poisson || !has_negative, "the poisson loss needs targets of 0 or more");
    Ok(())
}

/// Labels as [`Targets::y`] has them.
pub(super) fn encode(labels: &[f64], classes: &[f64]) -> Result<Vec<f64>> {
    let mut y = buffer::zeros(labels.len());
    match *classes {
        [] => y.copy_from_slice(labels),
        [low, high]
            if labels.iter().fold(true, |all, &label| all & ((label == low) | (label == high))) =>
        {
            y.iter_mut()
                .zip(labels)
                .for_each(|(y, &label)| *y = if label == high { 1.0 } else { -1.0 });
        }
        _ => {
            for (y, &label) in y.iter_mut().zip(labels) {
                *y = class_number(classes, label)? as f64;
            }
        }
    }
    Ok(y)
}

/// The number of an encoded target's class.
pub(super) fn class_of(y: f64) -> usize {
    y.max(0.0) as usize
}

pub(super) fn class_factors(class_weight: &ClassWeight, targets: &Summary) -> Result<Vec<f64>> {
    let ClassWeight::Given(given) = class_weight else {
        return Ok(targets
            .shares
            .iter()
            .map(|&share| if share > 0.0 { 1.0 / share } else { 0.0 })
            .collect());
    };
    let mut factors = vec![1.0; targets.classes.len()];
    for &(label, weight) in given {
        factors[class_number(&targets.classes, label)?] = weight;
    }
    Ok(factors)
}

/// 1.345 robust standard deviations of y, which is 95% as efficient as least squares on normal
/// noise, from the median and the mean distance of y from its median.
pub(super) fn huber_delta(median: f64, mean: f64) -> f64 {
    1.345
        * [1.4826 * median, 1.2533 * mean]
            .into_iter()
            .find(|&deviation| deviation > 0.0)
            .unwrap_or(1.0)
}

fn search(classes: &[f64], label: f64) -> Result<usize, usize> {
    // Adding 0 turns −0 into 0.
    classes.binary_search_by(|class| class.total_cmp(&(label + 0.0)))
}

pub(super) fn class_number(classes: &[f64], label: f64) -> Result<usize> {
    search(classes, label).map_err(|_| Error::Invalid(format!("{label} is not one of the classes")))
}

/// The distinct labels, in rising order.
pub(super) fn classes_of(y: &[f64]) -> Result<Vec<f64>> {
    let (mut classes, mut newest) = (Vec::new(), [f64::NAN; 2]);
    for chunk in y.chunks(256) {
        // With two classes, this test alone passes over nearly every row.
        if chunk
            .iter()
            .fold(true, |all, &label| all & ((label == newest[0]) | (label == newest[1])))
        {
            continue;
        }
        for &label in chunk {
            let Err(place) = search(&classes, label) else { continue };
            ensure!(
                classes.len() < MAX_CLASSES,
                "the targets hold more than {MAX_CLASSES} classes; for numbers, use a regression loss such as squared"
            );
            classes.insert(place, label + 0.0);
            newest = [label, newest[0]];
        }
    }
    Ok(classes)
}
