//! A fitted linear model.

use super::loss::{self, Domain, Loss};
use crate::error::{Result, ensure};
use serde::{Deserialize, Serialize};

/// The nonzero weights and the intercepts of a linear model.
///
/// A model has an output for each target, or for each class when there are more than two. With two classes, a
/// positive score favours the larger label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The loss that it was fitted with.
    pub loss: Loss,
    /// The labels in rising order, or none for a regression.
    pub classes: Vec<f64>,
    /// The columns with a nonzero weight, in rising order.
    pub features: Vec<u32>,
    /// For each of `features` in turn, one weight per output.
    pub weights: Vec<f64>,
    /// One intercept per output.
    pub intercept: Vec<f64>,
}

impl Model {
    /// Refuses a model whose parts do not fit together, as a damaged file would give.
    pub fn check(&self) -> Result<()> {
        let classes = self.classes.len();
        let suits_loss = if self.loss.classifies() {
            classes == 2 || (classes > 2 && self.loss.facts().domain == Domain::Classes)
        } else {
            classes == 0
        };
        ensure!(suits_loss, "a model with the {} loss cannot have {classes} classes", self.loss);
        ensure!(
            self.intercept.len() == self.outputs()
                && self.weights.len() == self.features.len() * self.outputs(),
            "the model's weights do not match its features and classes"
        );
        ensure!(
            self.features.is_sorted_by(|a, b| a < b) && self.classes.is_sorted_by(|a, b| a < b),
            "the model's features or classes are out of order"
        );
        let mut numbers = self.weights.iter().chain(&self.intercept).chain(&self.classes);
        ensure!(numbers.all(|number| number.is_finite()), "the model holds NaN or infinity");
        Ok(())
    }

    /// The number of scores per row.
    pub fn outputs(&self) -> usize {
        loss::outputs(self.classes.len(), self.intercept.len())
    }

    /// The number of nonzero weights, without the intercepts.
    pub fn nonzeros(&self) -> usize {
        self.weights.iter().filter(|&&weight| weight != 0.0).count()
    }

    /// All the weights of the first `columns` columns, column by column.
    pub fn dense_weights(&self, columns: usize) -> Vec<f64> {
        let outputs = self.outputs();
        let mut dense = vec![0.0; columns * outputs];
        for (&j, weights) in self.features.iter().zip(self.weights.chunks(outputs)) {
            if let Some(slot) = dense.chunks_mut(outputs).nth(j as usize) {
                slot.copy_from_slice(weights);
            }
        }
        dense
    }
}
