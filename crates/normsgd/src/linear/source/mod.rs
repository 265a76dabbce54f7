//! The solver's one view of its data: sums over rows, and epochs.
//!
//! Weights `w` hold one number per output for each column in turn and then, if the model has
//! them, the intercepts. Gradients have the same shape.

mod memory;
mod pass;

pub(super) use memory::Memory;
pub(super) use pass::{Block, add_by_output, add_intercepts};

use super::loss::{Criterion, Totals};
use super::matrix::Moments;
use super::{Settings, descent::Descended, problem::Problem, watch::Watch};
use crate::Result;
use std::sync::Arc;

/// The most models to evaluate in one pass: a vector of them.
pub(super) const TOGETHER: usize = 8;

/// How exactly to form a Gram matrix.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Fidelity {
    /// It may use one row in so many.
    pub stride: usize,
    /// Whether it needs double precision and the rows of little weight.
    pub precise: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub stored: usize,
    /// Whether the values are in single precision.
    pub single: bool,
    /// The number of parts, or 0 for rows in memory.
    pub partitions: usize,
    /// Bytes for Hessians, if they are limited.
    pub memory: Option<usize>,
    /// What a pass costs beyond its arithmetic.
    pub round_seconds: f64,
}

impl Shape {
    pub fn is_dense(self) -> bool {
        self.stored >= self.rows * self.columns
    }
}

/// The mean loss at a point, and its gradient.
#[derive(Clone, Debug)]
pub(crate) struct Sums {
    pub totals: Totals,
    pub gradient: Vec<f64>,
}

/// The Hessian of the mean loss at a point, known by its products.
pub(crate) struct Curvature<'a> {
    /// The diagonal, shaped like `w`.
    pub diagonal: Vec<f64>,
    /// The entry that joins each weight to the intercept of its own output, shaped like `w`.
    pub coupling: Vec<f64>,
    #[expect(clippy::type_complexity)]
    pub product: Box<dyn Fn(&[f64]) -> Result<Vec<f64>> + 'a>,
}

/// The pairs of outputs, each in one order only.
pub(super) fn pairs(outputs: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..outputs).flat_map(|k| (0..=k).map(move |l| (k, l)))
}

pub(crate) trait Source: Send + Sync {
    fn shape(&self) -> Shape;

    /// The totals with no weights but `intercept`, and each column's moments there, whose slopes
    /// are those of the first output.
    fn survey(&self, criterion: Criterion, intercept: &[f64]) -> Result<(Totals, Vec<Moments>)>;

    fn evaluate(&self, criterion: Criterion, w: &[f64]) -> Result<Sums>;

    /// [`Self::evaluate`] for up to [`TOGETHER`] models of one output.
    fn evaluate_each(&self, criterion: Criterion, ws: &[Vec<f64>]) -> Result<Vec<Sums>> {
        ws.iter().map(|w| self.evaluate(criterion, w)).collect()
    }

    /// The mean loss alone.
    fn loss(&self, criterion: Criterion, w: &[f64]) -> Result<f64> {
        Ok(self.evaluate(criterion, w)?.totals.loss)
    }

    fn curvature(&self, criterion: Criterion, w: &[f64], caution: f64) -> Result<Curvature<'_>>;

    /// The Hessian for these columns and a column of ones: a square for each of [`pairs`] of
    /// outputs, with each entry split between the two sides of its diagonal.
    fn gram(
        &self,
        criterion: Criterion,
        w: &[f64],
        columns: &[u32],
        caution: f64,
        fidelity: Fidelity,
    ) -> Result<Vec<f64>>;

    /// Runs the stochastic method of `settings` from `start`. This is `problem`'s own source.
    fn descend(
        &self,
        problem: &Problem,
        alpha: f64,
        start: &[f64],
        settings: &Settings,
        watch: &mut Watch,
    ) -> Result<Descended>;

    /// The same rows with only these columns, perhaps rounded to single precision if `narrow`.
    fn restrict(&self, columns: &[u32], narrow: bool) -> Result<Arc<dyn Source>>;

    /// The same rows with `shifts[j]` taken from column j.
    fn shift(&self, shifts: &[f64]) -> Result<Arc<dyn Source>>;
}
