//! Leaving out the columns that are too small to enter the model.
//!
//! A column's gradient is at most its mean |a| times the largest |slope|, so no pass is needed to
//! certify that it stays out.

use super::prepare::Prepared;
use super::source::Source;
use crate::Result;
use crate::linear::problem::{Point, Problem};
use crate::linear::sgd;
use crate::linear::weights::Weights;

pub(super) struct Screened<'a> {
    /// The columns that are kept, in rising order.
    pub columns: Vec<u32>,
    pub source: Source<'a>,
    pub problem: Problem<'a>,
    /// A bound on the dual score of the other columns, per unit of slope.
    pub level: f64,
}

impl<'a> Screened<'a> {
    /// Drops the columns whose dual score per unit of slope is below `level`, if that pays for a copy.
    pub fn new(prepared: &Prepared<'a>, level: f64, options: &sgd::Options) -> Result<Self> {
        let all = &prepared.problem;
        // A hair lower, so that rounding cannot make it fail the alpha that it was made for.
        let mut level = level * (1.0 - 1e-12);
        let outwards = |j: usize| if all.penalty.bounds(j)[1] > 0.0 { -1.0 } else { 1.0 };
        let dual_scores = all.penalty.dual_scores(|_, j| outwards(j) * all.columns[j].size);
        let kept = (0..dual_scores.len()).filter(|&j| {
            (dual_scores[j] > level && all.columns[j].spread > 0.0) || all.penalty.least(j) != 0.0
        });
        let mut columns: Vec<u32> = kept.map(|j| j as u32).collect();
        let worth_copying = dual_scores.len() / if all.smooth.shape().is_dense() { 4 } else { 2 };
        let (source, problem) = if columns.len() > worth_copying || options.plain {
            (columns, level) = ((0..dual_scores.len() as u32).collect(), 0.0);
            (prepared.source.clone(), all.clone())
        } else {
            // A stochastic method alone works in single precision anyway.
            let source = prepared.source.select(&columns, !options.finishes)?;
            (source.clone(), source.problem(all.subset(&columns), &all.counter))
        };
        Ok(Self { columns, source, problem, level })
    }

    /// A bound on |slope| at this point, once the intercepts' gradient is taken out.
    pub fn largest_slope(&self, point: &Point) -> f64 {
        let intercepts = &point.sums.gradient[self.problem.weights()..];
        point.sums.totals.largest_slope
            + intercepts.iter().fold(0.0, |largest, g| g.abs().max(largest))
    }

    /// Those of the weights that are kept, within their bounds, as a `w` of the screened problem.
    pub fn place(&self, weights: &Weights) -> Vec<f64> {
        let outputs = self.problem.outputs();
        let mut w = weights.on(&self.columns, outputs);
        w.extend(&weights.w[weights.columns.len() * outputs..]);
        self.problem.penalty.bounded(w)
    }
}
