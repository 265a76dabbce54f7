//! Class labels, and the codes that the losses take for them.

use crate::buffer;
use crate::error::{Error, Result, ensure};
use serde::{Deserialize, Serialize};

/// The most classes of a model.
pub const MAX_CLASSES: usize = 10_000;

/// Weights for the rows of each class. They multiply the sample weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ClassWeight {
    /// Every class gets the same total weight.
    Balanced,
    /// Pairs of label and weight. Other classes get 1.
    #[serde(untagged)]
    Given(Vec<(f64, f64)>),
}

impl ClassWeight {
    /// The factor of each class, from its label and its share of the weight.
    pub(super) fn factors(&self, classes: &[f64], shares: &[f64]) -> Result<Vec<f64>> {
        let Self::Given(given) = self else {
            return Ok(shares.iter().map(|&s| if s > 0.0 { 1.0 / s } else { 0.0 }).collect());
        };
        let mut factors = vec![1.0; classes.len()];
        for &(label, weight) in given {
            factors[class_number(classes, label)?] = weight;
        }
        Ok(factors)
    }
}

/// ±1 for two classes, the class's number for more, and with none the target itself.
pub(crate) fn encode(labels: &[f64], classes: &[f64]) -> Result<Vec<f64>> {
    let mut y = buffer::zeros(labels.len());
    match *classes {
        [] => y.copy_from_slice(labels),
        [low, high] if are_among(labels, [low, high]) => {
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
pub(crate) fn class_of(y: f64) -> usize {
    y.max(0.0) as usize
}

/// With no early exit, the loop vectorises.
fn are_among(labels: &[f64], [one, other]: [f64; 2]) -> bool {
    labels.iter().fold(true, |all, &label| all & ((label == one) | (label == other)))
}

fn search(classes: &[f64], label: f64) -> Result<usize, usize> {
    // Adding 0 turns −0 into 0.
    classes.binary_search_by(|class| class.total_cmp(&(label + 0.0)))
}

pub(super) fn class_number(classes: &[f64], label: f64) -> Result<usize> {
    search(classes, label).map_err(|_| Error::Invalid(format!("{label} is not one of the classes")))
}

/// The distinct labels, in rising order.
pub(crate) fn classes_of(y: &[f64]) -> Result<Vec<f64>> {
    let (mut classes, mut newest) = (Vec::new(), [f64::NAN; 2]);
    for chunk in y.chunks(256) {
        // With two classes, this test alone passes over nearly every row.
        if are_among(chunk, newest) {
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
