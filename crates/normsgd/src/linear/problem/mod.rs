//! The problem that the solvers see: a smooth function, a penalty, and a certificate for a point.
//!
//! Weights `w` hold one number per output for each column in turn and then, if the model has
//! them, the intercepts. Gradients have the same shape.

mod certificate;
mod memory;
mod outline;
mod pass;
mod smooth;

pub(super) use certificate::Certificate;
pub(super) use outline::{Column, Outline, Units, variance};
pub(super) use pass::{Block, Memory, add_by_output, add_intercepts, add_offsets};
pub(super) use smooth::{Curvature, Fidelity, Point, Shape, Smooth, Sums, TOGETHER, pairs};

use crate::Result;
use std::{ops::Deref, sync::Arc};

#[derive(Clone)]
pub(crate) struct Problem<'a> {
    pub smooth: Arc<dyn Smooth + 'a>,
    pub outline: Outline,
}

impl Deref for Problem<'_> {
    type Target = Outline;

    fn deref(&self) -> &Outline {
        &self.outline
    }
}

impl Problem<'_> {
    pub fn evaluate(&self, w: Vec<f64>) -> Result<Point> {
        Ok(Point { sums: self.smooth.evaluate(self.criterion, &w)?, w })
    }

    pub fn evaluate_each(&self, ws: Vec<Vec<f64>>) -> Result<impl Iterator<Item = Point>> {
        let sums = self.smooth.evaluate_each(self.criterion, &ws)?;
        Ok(ws.into_iter().zip(sums).map(|(w, sums)| Point { w, sums }))
    }

    /// Whether [`Self::evaluate_each`] is much quicker than one evaluation after another.
    pub fn evaluates_together(&self) -> bool {
        let shape = self.smooth.shape();
        shape.is_dense() && shape.partitions == 0 && self.outputs() == 1 && shape.stored >= 1 << 20
    }

    /// The problem on these columns, in rising order. With all of them, it shares the rows.
    pub fn restrict(&self, columns: &[u32], narrow: bool) -> Result<Self> {
        if columns.len() == self.columns.len() {
            return Ok(self.clone());
        }
        Ok(Self { smooth: self.smooth.restrict(columns, narrow)?, outline: self.subset(columns) })
    }
}
