//! A model applied to rows, a block at a time so that the scores stay in the cache.

use super::data::check_offsets;
use super::loss::{self, Link};
use super::matrix::{Design, Matrix, Picks, Values};
use super::model::Model;
use super::problem::{add_intercepts, add_offsets};
use super::scores::predicted_class;
use crate::error::{Result, ensure};
use crate::simd::{add_scaled, vectorized};
use crate::{Real, buffer, parallel};
use serde::Deserialize;

/// What to find for each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Output {
    /// aᵀw + b for each of the model's outputs.
    Scores,
    /// The label or the expected target.
    Predictions,
    /// The probability of each class. Only the logistic loss gives them.
    Probabilities,
}

impl Model {
    /// The label, or the expected targets, of each row in turn.
    pub fn predict(&self, x: &Matrix) -> Result<Vec<f64>> {
        self.apply(Output::Predictions, x)
    }

    /// For each row in turn, the probability of each class. Only the logistic loss gives them.
    pub fn probabilities(&self, x: &Matrix) -> Result<Vec<f64>> {
        self.apply(Output::Probabilities, x)
    }

    /// The `output` of each row in turn. Columns that `x` lacks count as 0.
    ///
    /// It uses threads when called inside [`parallel::with_threads`].
    pub fn apply(&self, output: Output, x: &Matrix) -> Result<Vec<f64>> {
        self.apply_with_offsets(output, x, None)
    }

    /// [`Self::apply`], on any layout, with each row's offset added to its score.
    pub fn apply_with_offsets(
        &self,
        output: Output,
        x: &dyn Design,
        offsets: Option<&[f64]>,
    ) -> Result<Vec<f64>> {
        self.check()?;
        let (outputs, form) = (self.outputs(), x.form());
        let weights = self.dense_weights(form.columns);
        let block = (form.rows << 16).div_ceil(form.stored.max(1)).max(1);
        self.in_blocks(output, form.rows, block, offsets, |first, scores| {
            x.multiply(Picks::range(first, scores.len() / outputs), &weights, outputs, scores);
        })
    }

    /// [`Self::apply_with_offsets`] on dense data that is stored column by column: on the rows of `transpose`ᵀ.
    pub fn apply_to_columns(
        &self,
        output: Output,
        transpose: &Matrix,
        offsets: Option<&[f64]>,
    ) -> Result<Vec<f64>> {
        self.check()?;
        ensure!(transpose.pattern().is_none(), "only dense data can be given column by column");
        let (outputs, weights) = (self.outputs(), self.dense_weights(transpose.rows()));
        let (rows, block) = (transpose.columns(), ((1 << 14) / outputs).max(256));
        self.in_blocks(output, rows, block, offsets, |first, scores| match transpose.values() {
            Values::F32(values) => add_columns(&values[first..], rows, &weights, outputs, scores),
            Values::F64(values) => add_columns(&values[first..], rows, &weights, outputs, scores),
        })
    }

    /// `multiply` writes aᵀw for a block of rows, given the first.
    fn in_blocks(
        &self,
        output: Output,
        rows: usize,
        block: usize,
        offsets: Option<&[f64]>,
        multiply: impl Fn(usize, &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        ensure!(
            output != Output::Probabilities || self.loss.facts().link == Link::Logit,
            "only the logistic loss gives probabilities; this model has the {} loss",
            self.loss
        );
        offsets.map(|offsets| check_offsets(offsets, rows)).transpose()?;
        let width = match output {
            Output::Scores => self.outputs(),
            Output::Predictions if self.classes.is_empty() => self.outputs(),
            Output::Predictions => 1,
            Output::Probabilities => self.classes.len(),
        };
        let mut results = buffer::zeros(rows * width);
        let finite =
            parallel::map(results.chunks_mut(block * width).enumerate(), |(i, results)| {
                let mut scores = vec![0.0; results.len() / width * self.outputs()];
                multiply(i * block, &mut scores);
                if let Some(offsets) = offsets {
                    add_offsets(&mut scores, &offsets[i * block..][..results.len() / width]);
                }
                vectorized(
                    #[inline(always)]
                    || self.finish(output, &mut scores, results),
                )
            });
        ensure!(
            !finite.contains(&false),
            "the data contains NaN, infinity or values too large to score"
        );
        Ok(results)
    }

    /// Adds the intercepts and writes the results. It returns whether every score is finite.
    #[inline(always)]
    fn finish(&self, output: Output, scores: &mut [f64], results: &mut [f64]) -> bool {
        let outputs = self.outputs();
        add_intercepts(scores, &self.intercept);
        let singles = results.iter_mut().zip(&*scores);
        match (output, &self.classes[..]) {
            (Output::Predictions, []) => singles.for_each(|(r, &u)| *r = self.loss.mean(u)),
            (Output::Predictions, &[low, high]) => {
                singles.for_each(|(r, &u)| *r = if u > 0.0 { high } else { low });
            }
            (Output::Predictions, classes) => {
                for (result, row) in results.iter_mut().zip(scores.chunks_exact(outputs)) {
                    *result = classes[predicted_class(row)];
                }
            }
            (Output::Probabilities, [_, _]) => {
                for (pair, &u) in results.as_chunks_mut().0.iter_mut().zip(&*scores) {
                    let (small, sum) = (loss::exp(-u.abs()), 1.0 + loss::exp(-u.abs()));
                    let (less, more) = (small / sum, 1.0 / sum);
                    *pair = [if u > 0.0 { less } else { more }, if u > 0.0 { more } else { less }];
                }
            }
            (Output::Probabilities, _) => {
                results.copy_from_slice(scores);
                loss::softmax(results, outputs);
            }
            (Output::Scores, _) => results.copy_from_slice(scores),
        }
        scores.iter().fold(true, |all, score| all & score.is_finite())
    }
}

/// Writes the scores of the first rows of a matrix whose columns lie `stride` apart.
fn add_columns<V: Real>(
    values: &[V],
    stride: usize,
    weights: &[f64],
    outputs: usize,
    scores: &mut [f64],
) {
    let rows = scores.len() / outputs;
    let mut by_output = vec![0.0; scores.len()];
    vectorized(
        #[inline(always)]
        || {
            for (column, weights) in values.chunks(stride).zip(weights.chunks_exact(outputs)) {
                for (k, (sums, &w)) in by_output.chunks_exact_mut(rows).zip(weights).enumerate() {
                    // One product even with a weight of 0, which passes NaN and infinity on.
                    if k == 0 || w != 0.0 {
                        add_scaled(sums, w, column);
                    }
                }
            }
        },
    );
    for (k, sums) in by_output.chunks_exact(rows).enumerate() {
        scores[k..].iter_mut().step_by(outputs).zip(sums).for_each(|(score, &sum)| *score = sum);
    }
}
