//! Training data: rows, their targets and weights, and folds.
//!
//! All that a fit must know of the targets is found by queries whose replies add up over parts.
//! Data in memory is the case of one part.

mod classes;
mod folds;
mod median;
mod query;
mod statistics;
mod subset;
mod targets;
mod task;
mod weighting;

pub use classes::{ClassWeight, MAX_CLASSES};
pub(super) use classes::{class_of, classes_of};
pub use folds::{Folds, Split};
pub(super) use query::{Parts, Query, Reply};
pub(super) use statistics::{Spread, Statistics};
pub(super) use targets::Targets;
pub(super) use task::{Sample, Task, TaskOptions};
pub(super) use weighting::Weighting;

use super::matrix::{Design, Matrix, Picks, on_block};
use crate::error::{Result, ensure};
use crate::parallel;
use std::{borrow::Cow, ops::Range};

/// Rows with their targets and, optionally, their weights and offsets.
#[derive(Clone, Debug)]
pub struct Data<'a, X = Matrix<'a>> {
    pub(super) x: X,
    pub(super) targets: Targets<'a>,
    /// Where its runs of rows stand in the whole data set, if it is a part that knows.
    numbers: Option<Vec<Range<u64>>>,
}

/// Data whose layout is known only at run time.
pub(super) type DataView<'a> = Data<'a, &'a dyn Design>;

impl<'a, X: Design> Data<'a, X> {
    /// One target per row. For a classification loss, each distinct value is a class.
    pub fn new(x: X, y: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        Self::with_several_targets(x, y, 1)
    }

    /// `count` amounts for each row in turn. Their models share one support.
    pub fn with_several_targets(x: X, y: impl Into<Cow<'a, [f64]>>, count: usize) -> Result<Self> {
        let (y, rows) = (y.into(), x.form().rows);
        ensure!(rows > 0, "the data has no rows");
        ensure!(count > 0, "each row needs a target");
        ensure!(
            rows.checked_mul(count) == Some(y.len()),
            "there are {} targets for {rows} rows",
            y.len() / count
        );
        ensure!(y.iter().all(|y| y.is_finite()), "the targets contain NaN or infinity");
        Ok(Self { x, targets: Targets { width: count, ..Targets::new(y) }, numbers: None })
    }

    /// Gives each row a weight. Only their ratios matter, and a weight of 2 is the row given twice.
    pub fn weighted(mut self, weights: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let (weights, rows) = (weights.into(), self.targets.rows());
        ensure!(
            weights.len() == rows,
            "there are {} sample weights for {rows} rows",
            weights.len()
        );
        ensure!(
            weights.iter().all(|w| w.is_finite() && *w >= 0.0),
            "sample weights must be finite and not negative"
        );
        self.targets.weights = Some(weights);
        Ok(self)
    }

    /// Gives each row an offset, which is added to its score. For an exposure, give its logarithm.
    pub fn with_offsets(mut self, offsets: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let offsets = offsets.into();
        check_offsets(&offsets, self.targets.rows())?;
        self.targets.offsets = Some(offsets);
        Ok(self)
    }

    /// For a part of a data set: the rising runs of row numbers, from 0, that its rows have in the
    /// whole. Its folds are then those that the whole would get in memory.
    pub fn numbered(mut self, runs: Vec<Range<u64>>) -> Result<Self> {
        let (count, rows) =
            (runs.iter().map(|run| run.clone().count()).sum::<usize>(), self.targets.rows());
        ensure!(count == rows, "there are {count} row numbers for {rows} rows");
        self.numbers = Some(runs);
        Ok(self)
    }

    /// The rows.
    pub fn x(&self) -> &X {
        &self.x
    }

    /// The targets.
    pub fn y(&self) -> &[f64] {
        &self.targets.y
    }

    /// The offsets, if it has any.
    pub fn offsets(&self) -> Option<&[f64]> {
        self.targets.offsets.as_deref()
    }

    pub(super) fn view(&self) -> DataView<'_> {
        let weights = self.targets.weights.as_deref().map(Cow::Borrowed);
        Data {
            x: &self.x,
            targets: self.targets.reweighted(weights),
            numbers: self.numbers.clone(),
        }
    }
}

impl DataView<'_> {
    /// The numbers of its rows, as the part with this number.
    pub(super) fn numbers(&self, part: usize) -> Vec<Range<u64>> {
        let first = (part as u64) << 32;
        self.numbers
            .clone()
            .unwrap_or_else(|| Vec::from_iter(Some(first..first + self.targets.rows() as u64)))
    }

    /// A hash of the nonzero values, the targets, the weights and any offsets, which adds up over parts. Saved
    /// checkpoints hold it, so it must never change.
    pub(super) fn fingerprint(&self, part: usize) -> u64 {
        let mix = |hash: u64, word: u64| {
            (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let of_block = |rows: Picks| {
            let of_row = |x: &Matrix, place: usize, i: usize| {
                let numbers = self.targets.of_row(i).map(f64::to_bits);
                let mut hash = [part as u64, i as u64].into_iter().chain(numbers).fold(1, mix);
                x.visit(place, |j, a| {
                    hash = if a == 0.0 { hash } else { mix(mix(hash, j as u64), a.to_bits()) }
                });
                mix(hash, 0)
            };
            on_block(self.x, rows, |x, places| {
                places
                    .iter()
                    .zip(rows.iter())
                    .map(|(place, i)| of_row(x, place, i))
                    .fold(0, u64::wrapping_add)
            })
        };
        let blocks = Picks::range(0, self.targets.rows()).chunks(1024);
        parallel::map(blocks, of_block).into_iter().fold(0, u64::wrapping_add)
    }
}

pub(super) fn check_offsets(offsets: &[f64], rows: usize) -> Result<()> {
    ensure!(offsets.len() == rows, "there are {} offsets for {rows} rows", offsets.len());
    ensure!(offsets.iter().all(|offset| offset.is_finite()), "the offsets contain NaN or infinity");
    Ok(())
}

impl Parts for DataView<'_> {
    fn query(&self, weighting: &Weighting, query: Query) -> Result<Reply> {
        query.reply(weighting, &self.targets, &self.numbers(0))
    }
}
