//! Training data.

use super::Matrix;
use crate::error::{Result, ensure};
use std::borrow::Cow;

/// Rows with their targets and, optionally, their weights.
#[derive(Clone, Debug)]
pub struct Data<'a> {
    pub(super) x: Matrix<'a>,
    pub(super) y: Cow<'a, [f64]>,
    pub(super) weights: Option<Cow<'a, [f64]>>,
}

impl<'a> Data<'a> {
    /// One target per row. For a classification loss, each distinct value is a class.
    pub fn new(x: Matrix<'a>, y: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let y = y.into();
        ensure!(x.rows() > 0, "the data has no rows");
        ensure!(y.len() == x.rows(), "there are {} targets for {} rows", y.len(), x.rows());
        ensure!(y.iter().all(|y| y.is_finite()), "the targets contain NaN or infinity");
        Ok(Self { x, y, weights: None })
    }

    /// Gives each row a weight. Only their ratios matter, and a weight of 2 is the row given twice.
    pub fn weighted(self, weights: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let weights = weights.into();
        ensure!(
            weights.len() == self.y.len(),
            "there are {} sample weights for {} rows",
            weights.len(),
            self.y.len()
        );
        ensure!(
            weights.iter().all(|w| w.is_finite() && *w >= 0.0),
            "sample weights must be finite and not negative"
        );
        Ok(Self { weights: Some(weights), ..self })
    }

    /// The rows.
    pub fn x(&self) -> &Matrix<'a> {
        &self.x
    }

    /// The targets.
    pub fn y(&self) -> &[f64] {
        &self.y
    }
}
