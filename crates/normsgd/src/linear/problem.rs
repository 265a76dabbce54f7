//! A linear model's objective on some of the columns.

use super::loss::Criterion;
use super::regularizer::Regularizer;
use super::source::{Source, Sums};
use crate::Result;
use std::sync::Arc;

/// What is known of a column. All means are weighted.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Column {
    /// The mean, or 0 if the model has no intercept to absorb it.
    pub centre: f64,
    /// The root mean square around the centre. A column with 0 can explain nothing.
    pub spread: f64,
    /// The mean of |a|.
    pub size: f64,
    /// The first output's gradient at the model with no weights.
    pub slope: f64,
}

impl Column {
    /// The column of ones that an intercept multiplies.
    const ONES: Self = Self { centre: 0.0, spread: 1.0, size: 1.0, slope: 0.0 };

    /// The root mean square.
    pub fn magnitude(self) -> f64 {
        (self.centre * self.centre + self.spread * self.spread).sqrt()
    }
}

/// The loss with no weights, which sets the units of steps and tolerances.
#[derive(Clone, Copy, Debug)]
pub(super) struct Units {
    pub loss: f64,
    /// The root mean square slope.
    pub slope: f64,
}

impl Units {
    /// A typical second derivative: exactly that of the squared loss.
    pub fn curvature(self) -> f64 {
        Some(self.slope * self.slope / (2.0 * self.loss))
            .filter(|c| c.is_normal() && *c > 0.0)
            .unwrap_or(1.0)
    }
}

#[derive(Clone)]
pub(crate) struct Problem<'a> {
    pub source: Arc<dyn Source + 'a>,
    pub criterion: Criterion,
    pub penalty: Regularizer,
    pub columns: Arc<Vec<Column>>,
    pub intercept: bool,
    pub units: Units,
}

/// Weights with the sums at them.
#[derive(Clone, Debug)]
pub(super) struct Point {
    pub w: Vec<f64>,
    pub sums: Sums,
}

impl<'a> Problem<'a> {
    pub fn outputs(&self) -> usize {
        self.criterion.outputs
    }

    /// The number of weights, without the intercepts.
    pub fn weights(&self) -> usize {
        self.columns.len() * self.outputs()
    }

    /// The length of `w`.
    pub fn len(&self) -> usize {
        self.weights() + if self.intercept { self.outputs() } else { 0 }
    }

    /// Column j, or the intercept's column after the last.
    #[inline]
    pub fn column(&self, j: usize) -> Column {
        self.columns.get(j).copied().unwrap_or(Column::ONES)
    }

    pub fn evaluate(&self, w: Vec<f64>) -> Result<Point> {
        Ok(Point { sums: self.source.evaluate(self.criterion, &w)?, w })
    }

    /// The problem on these columns, in rising order. With all of them, it shares the source.
    pub fn restrict(&self, columns: &[u32], narrow: bool) -> Result<Self> {
        if columns.len() == self.columns.len() {
            return Ok(self.clone());
        }
        Ok(Self {
            source: self.source.restrict(columns, narrow)?,
            penalty: self.penalty.restrict(columns),
            columns: Arc::new(columns.iter().map(|&j| self.columns[j as usize]).collect()),
            ..*self
        })
    }

    /// The entries of `w`, or of a gradient, that belong to these columns and to the intercepts.
    pub fn narrow(&self, w: &[f64], columns: &[u32]) -> Vec<f64> {
        let picked =
            columns.iter().flat_map(|&j| &w[j as usize * self.outputs()..][..self.outputs()]);
        picked.chain(&w[self.weights()..]).copied().collect()
    }

    /// The inverse of [`Self::narrow`], with 0 for the other columns.
    pub fn widen(&self, narrow: &[f64], columns: &[u32]) -> Vec<f64> {
        let (mut w, outputs) = (vec![0.0; self.len()], self.outputs());
        let intercepts = self.columns.len() as u32;
        for (&j, values) in columns.iter().chain([&intercepts]).zip(narrow.chunks_exact(outputs)) {
            w[j as usize * outputs..][..outputs].copy_from_slice(values);
        }
        w
    }

    /// Whether column j has a nonzero weight.
    pub fn uses(&self, w: &[f64], j: usize) -> bool {
        w[j * self.outputs()..][..self.outputs()].iter().any(|&w| w != 0.0)
    }
}
