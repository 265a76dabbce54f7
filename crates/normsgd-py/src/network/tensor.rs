//! A parameter's arrays, as Python hands them over.

use numpy::{PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::prelude::*;

type Input<'py> = PyReadonlyArrayDyn<'py, f32>;
pub type Output<'py> = PyReadwriteArrayDyn<'py, f32>;

/// One parameter. All its arrays are in C order.
#[derive(FromPyObject)]
pub struct Tensor<'py> {
    pub(super) x: Output<'py>,
    pub(super) grad: Input<'py>,
    pub(super) z: Output<'py>,
    /// The averages of the direction and of its square, and how many steps they hold.
    pub(super) moments: (Option<Output<'py>>, Option<Output<'py>>, Option<Output<'py>>),
    /// The penalty on an entry x is weighed by share/(1 + |x|/scale).
    pub(super) log: (f32, f32),
    pub(super) slices: Option<Slices<'py>>,
}

/// The groups of a tensor. The caller finds their factors, since a group may span tensors.
#[derive(FromPyObject)]
pub struct Slices<'py> {
    /// How many entries in a row belong to one slice.
    pub(super) run: usize,
    /// x/z in each slice.
    pub(super) factors: Input<'py>,
    pub(super) weights: Input<'py>,
    /// Receives each slice's sum of squares in the new z.
    pub(super) squares: Output<'py>,
}
