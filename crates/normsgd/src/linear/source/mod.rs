//! The solver's one view of its data: sums over rows, and epochs.
//!
//! Weights `w` hold one number per output for each column in turn and then, if the model has
//! them, the intercepts. Gradients have the same shape.

mod memory;
mod pass;

pub(super) use memory::Memory;
pub(super) use pass::{Block, add_by_output};

use super::descent::Descent;
use super::loss::{Criterion, Totals};
use super::matrix::Moments;
use crate::{Monitor, Result, Status};
use std::sync::Arc;

/// A Gram matrix that need not be precise samples this many dense rows per column.
pub(super) const ROWS_PER_COLUMN: usize = 2000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub stored: usize,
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

pub(crate) trait Source: Send + Sync {
    fn shape(&self) -> Shape;

    /// The totals with no weights but `intercept`, and each column's moments there, whose slopes
    /// are those of the first output.
    fn survey(&self, criterion: Criterion, intercept: &[f64]) -> Result<(Totals, Vec<Moments>)>;

    fn evaluate(&self, criterion: Criterion, w: &[f64]) -> Result<Sums>;

    fn curvature(&self, criterion: Criterion, w: &[f64], caution: f64) -> Result<Curvature<'_>>;

    /// The Hessian's entries for these columns and the intercepts, as a full square. Unless
    /// `precise`, they may be in single precision and from a sample of the rows.
    fn gram(
        &self,
        criterion: Criterion,
        w: &[f64],
        columns: &[u32],
        caution: f64,
        precise: bool,
    ) -> Result<Vec<f64>>;

    /// Continues a stochastic method until it has taken `until` steps.
    fn descend(&self, descent: &mut Descent, until: u64, monitor: &dyn Monitor) -> Result<Status>;

    /// The same rows with only these columns, perhaps rounded to single precision if `narrow`.
    fn restrict(&self, columns: &[u32], narrow: bool) -> Result<Arc<dyn Source>>;

    /// The same rows with `shifts[j]` taken from column j.
    fn shift(&self, shifts: &[f64]) -> Result<Arc<dyn Source>>;
}
