//! A solution on some of the columns.

use super::loss::Criterion;
use super::model::Model;

/// The weights of some columns, in rising order, and then the intercepts.
#[derive(Clone, Debug)]
pub(crate) struct Weights {
    pub columns: Vec<u32>,
    pub w: Vec<f64>,
}

impl Weights {
    /// The weights of other columns, in rising order: 0 for those that it lacks.
    pub fn on(&self, columns: &[u32], outputs: usize) -> Vec<f64> {
        let mut w = vec![0.0; columns.len() * outputs];
        let entries = self.columns.iter().zip(self.w.chunks_exact(outputs));
        for (j, values) in entries.filter(|(_, w)| w.iter().any(|&w| w != 0.0)) {
            if let Ok(place) = columns.binary_search(j) {
                w[place * outputs..][..outputs].copy_from_slice(values);
            }
        }
        w
    }

    pub fn model(&self, criterion: Criterion, classes: &[f64]) -> Model {
        let (weights, intercepts) = self.w.split_at(self.columns.len() * criterion.outputs);
        let used = self
            .columns
            .iter()
            .zip(weights.chunks_exact(criterion.outputs))
            .filter(|(_, w)| w.iter().any(|&w| w != 0.0));
        let mut intercept = intercepts.to_vec();
        intercept.resize(criterion.outputs, 0.0);
        if criterion.is_softmax() {
            // Softmax ignores a common shift; this picks one.
            let mean = intercept.iter().sum::<f64>() / criterion.outputs as f64;
            intercept.iter_mut().for_each(|b| *b -= mean);
        }
        Model {
            loss: criterion.loss,
            classes: classes.to_vec(),
            features: used.clone().map(|(&j, _)| j).collect(),
            weights: used.flat_map(|(_, w)| w).map(|w| w + 0.0).collect(),
            intercept,
        }
    }
}
