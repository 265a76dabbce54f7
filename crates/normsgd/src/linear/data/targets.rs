//! What each row has besides its features.

use crate::linear::matrix::Picks;
use crate::simd;
use std::borrow::Cow;

#[derive(Clone, Debug)]
pub(crate) struct Targets<'a> {
    pub y: Cow<'a, [f64]>,
    /// None if they are all 1.
    pub weights: Option<Cow<'a, [f64]>>,
}

impl Targets<'_> {
    pub fn rows(&self) -> usize {
        self.y.len()
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub fn total_weight(&self) -> f64 {
        self.weights.as_deref().map_or(self.rows() as f64, simd::sum)
    }

    /// All the numbers of a row.
    pub fn of_row(&self, row: usize) -> impl Iterator<Item = f64> {
        [self.y[row], self.weight(row)].into_iter()
    }

    /// A copy of the picked rows.
    pub fn select(&self, picks: Picks) -> Targets<'static> {
        let select = |values: &[f64]| picks.iter().map(|i| values[i]).collect();
        Targets { y: select(&self.y), weights: self.weights.as_deref().map(select) }
    }
}
