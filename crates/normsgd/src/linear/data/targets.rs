//! What each row has besides its features.

use crate::linear::matrix::Picks;
use crate::simd;
use std::borrow::Cow;

#[derive(Clone, Debug)]
pub(crate) struct Targets<'a> {
    /// `width` of them for each row in turn.
    pub y: Cow<'a, [f64]>,
    pub width: usize,
    /// None if they are all 1.
    pub weights: Option<Cow<'a, [f64]>>,
    /// What is added to each row's score, if anything.
    pub offsets: Option<Cow<'a, [f64]>>,
}

impl<'a> Targets<'a> {
    pub fn new(y: impl Into<Cow<'a, [f64]>>) -> Self {
        Self { y: y.into(), width: 1, weights: None, offsets: None }
    }

    /// The same targets, borrowed, with other weights.
    pub fn reweighted(&'a self, weights: Option<Cow<'a, [f64]>>) -> Self {
        Self {
            y: Cow::Borrowed(&self.y),
            width: self.width,
            weights,
            offsets: self.offsets.as_deref().map(Cow::Borrowed),
        }
    }

    pub fn offset(&self, row: usize) -> Option<f64> {
        self.offsets.as_ref().map(|offsets| offsets[row])
    }

    pub fn rows(&self) -> usize {
        self.y.len() / self.width
    }

    /// One of the targets, for every row.
    pub fn column(&self, target: usize) -> Cow<'_, [f64]> {
        match self.width {
            1 => Cow::Borrowed(&self.y),
            width => self.y.iter().skip(target).step_by(width).copied().collect(),
        }
    }

    fn y_of(&self, row: usize) -> impl Iterator<Item = f64> {
        self.y[row * self.width..][..self.width].iter().copied()
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub fn total_weight(&self) -> f64 {
        self.weights.as_deref().map_or(self.rows() as f64, simd::sum)
    }

    /// All the numbers of a row.
    pub fn of_row(&self, row: usize) -> impl Iterator<Item = f64> {
        self.y_of(row).chain([self.weight(row)]).chain(self.offset(row))
    }

    /// A copy of the picked rows.
    pub fn select(&self, picks: Picks) -> Targets<'static> {
        let select = |values: &[f64]| picks.iter().map(|i| values[i]).collect();
        let [weights, offsets] =
            [&self.weights, &self.offsets].map(|all| all.as_deref().map(select));
        Targets {
            y: picks.iter().flat_map(|i| self.y_of(i)).collect(),
            width: self.width,
            weights,
            offsets,
        }
    }
}
