//! The solvers' one view of the data: the mean loss and its derivatives.

use crate::Result;
use crate::linear::loss::{Criterion, Totals};
use std::sync::Arc;

/// The most models to evaluate in one pass: a vector of them.
pub(crate) const TOGETHER: usize = 8;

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

/// Weights with the sums at them.
#[derive(Clone, Debug)]
pub(crate) struct Point {
    pub w: Vec<f64>,
    pub sums: Sums,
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
pub(crate) fn pairs(outputs: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..outputs).flat_map(|k| (0..=k).map(move |l| (k, l)))
}

pub(crate) trait Smooth: Send + Sync {
    fn shape(&self) -> Shape;

    fn evaluate(&self, criterion: Criterion, w: &[f64]) -> Result<Sums>;

    /// [`Self::evaluate`] for up to [`TOGETHER`] models of one output.
    fn evaluate_each(&self, criterion: Criterion, ws: &[Vec<f64>]) -> Result<Vec<Sums>> {
        ws.iter().map(|w| self.evaluate(criterion, w)).collect()
    }

    fn curvature(&self, criterion: Criterion, w: &[f64], damping: f64) -> Result<Curvature<'_>>;

    /// The Hessian for these columns and a column of ones: a square for each of [`pairs`] of
    /// outputs, with each entry split between the two sides of its diagonal.
    fn gram(
        &self,
        criterion: Criterion,
        w: &[f64],
        columns: &[u32],
        damping: f64,
        fidelity: Fidelity,
    ) -> Result<Vec<f64>>;

    /// The same rows with only these columns, perhaps rounded to single precision if `narrow`.
    fn restrict<'s>(&self, columns: &[u32], narrow: bool) -> Result<Arc<dyn Smooth + 's>>
    where
        Self: 's;
}
