//! The problem that the solvers see: a smooth function, a penalty, and a certificate for a point.
//!
//! Weights `w` hold one number per output for each column in turn and then, if the model has
//! them, the intercepts. Gradients have the same shape.

mod certificate;
mod memory;
mod outline;
mod pass;
mod smooth;
mod work;

pub(super) use certificate::Certificate;
pub(super) use outline::{Column, Outline, Units, variance};
pub(super) use pass::{Block, Memory, add_by_output, add_intercepts, add_offsets};
pub(super) use smooth::{Curvature, Fidelity, Point, Shape, Smooth, Sums, TOGETHER, pairs};
pub(super) use work::Counter;
pub use work::Work;

use crate::Result;
use std::{ops::Deref, sync::Arc};

#[derive(Clone)]
pub(crate) struct Problem<'a> {
    pub smooth: Arc<dyn Smooth + 'a>,
    pub outline: Outline,
    pub counter: Counter,
    /// Whether it is a working set of a larger problem.
    is_copy: bool,
}

impl Deref for Problem<'_> {
    type Target = Outline;

    fn deref(&self) -> &Outline {
        &self.outline
    }
}

impl<'a> Problem<'a> {
    pub fn new(smooth: Arc<dyn Smooth + 'a>, outline: Outline, counter: Counter) -> Self {
        Self { smooth, outline, counter, is_copy: false }
    }

    pub fn evaluate(&self, w: Vec<f64>) -> Result<Point> {
        self.counter.count(|work| match self.is_copy {
            true => work.working_set_passes += 1,
            false => work.passes += 1,
        });
        Ok(Point { sums: self.smooth.evaluate(self.criterion, &w)?, w })
    }

    pub fn evaluate_each(&self, ws: Vec<Vec<f64>>) -> Result<impl Iterator<Item = Point>> {
        self.counter.count(|work| work.passes += 1);
        self.counter.count(|work| work.batched_passes += 1);
        let sums = self.smooth.evaluate_each(self.criterion, &ws)?;
        Ok(ws.into_iter().zip(sums).map(|(w, sums)| Point { w, sums }))
    }

    /// See [`Smooth::curvature`].
    pub fn curvature(&self, w: &[f64], damping: f64) -> Result<Curvature<'_>> {
        let Curvature { diagonal, coupling, product } =
            self.smooth.curvature(self.criterion, w, damping)?;
        let counted = move |v: &[f64]| {
            self.counter.count(|work| work.hessian_products += 1);
            product(v)
        };
        Ok(Curvature { diagonal, coupling, product: Box::new(counted) })
    }

    /// See [`Smooth::gram`].
    pub fn gram(
        &self,
        w: &[f64],
        columns: &[u32],
        damping: f64,
        fidelity: Fidelity,
    ) -> Result<Vec<f64>> {
        self.counter.count(|work| {
            work.gram_matrices += 1;
            work.sampled_gram_matrices += usize::from(fidelity.stride > 1);
            work.single_gram_matrices += usize::from(!fidelity.precise);
        });
        self.smooth.gram(self.criterion, w, columns, damping, fidelity)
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
        self.counter.count(|work| work.copies += 1);
        let (smooth, outline) = (self.smooth.restrict(columns, narrow)?, self.subset(columns));
        Ok(Self { smooth, outline, counter: self.counter.clone(), is_copy: true })
    }
}
