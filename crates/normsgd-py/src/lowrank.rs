//! Robust PCA.

use crate::convert::{self, Result};
use crate::job::{self, Reporter};
use normsgd::lowrank::{self, Background, Matrix, Settings};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use numpy::{PyReadwriteArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::pythonize;
use std::mem::take;

/// A contiguous matrix in either order, whose rows are frames.
#[derive(FromPyObject)]
pub enum Frames<'py> {
    Bytes(PyReadonlyArray2<'py, u8>),
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

impl Frames<'_> {
    fn matrix(&self) -> Result<Matrix<'_>> {
        let (values, shape, by_rows): (lowrank::Values, _, _) = match self {
            Self::Bytes(m) => (m.as_slice()?.into(), m.shape(), m.is_c_contiguous()),
            Self::Single(m) => (m.as_slice()?.into(), m.shape(), m.is_c_contiguous()),
            Self::Double(m) => (m.as_slice()?.into(), m.shape(), m.is_c_contiguous()),
        };
        Ok(match by_rows {
            true => Matrix::new(values, shape[0], shape[1])?,
            false => Matrix::new(values, shape[1], shape[0])?.transposed(),
        })
    }
}

/// The fields of a [`Background`], in its order.
#[derive(FromPyObject)]
pub struct Parts<'py>(usize, PyReadonlyArray1<'py, f32>, f64, f64);

impl Parts<'_> {
    fn background(&self) -> Result<Background> {
        let Self(columns, ref components, threshold, shrinkage) = *self;
        Ok(Background {
            columns,
            components: components.as_slice()?.to_vec(),
            threshold,
            shrinkage,
        })
    }
}

/// Room for L or S, row by row.
#[derive(FromPyObject)]
pub enum Output<'py> {
    Single(PyReadwriteArray1<'py, f32>),
    Double(PyReadwriteArray1<'py, f64>),
}

/// Runs `$write` on the slice `$out`, whichever its type.
macro_rules! fill {
    ($py:ident, $threads:ident, |$out:ident| $write:expr) => {
        fill!($py, $threads, $out, $write, Single, Double)
    };
    ($py:ident, $threads:ident, $out:ident, $write:expr, $($variant:ident),*) => {
        match $out {$(
            Output::$variant(mut array) => {
                let $out = array.as_slice_mut()?;
                $py.detach(|| job::passes($out.len(), $threads, || Ok($write?)))
            }
        )*}
    };
}

#[pyfunction]
pub fn lowrank_defaults(py: Python) -> Result<Bound<PyAny>> {
    Ok(pythonize(py, &Settings::default())?)
}

/// The fields of a [`lowrank::Decomposition`]. The large ones are arrays.
#[pyfunction]
pub fn fit_lowrank<'py>(
    frames: Frames,
    keywords: &Bound<'py, PyDict>,
    reporter: Reporter,
) -> Result<Bound<'py, PyAny>> {
    let (py, settings, frames) = (keywords.py(), convert::settings(keywords)?, frames.matrix()?);
    let mut found = job::watched(py, &reporter, false, |monitor| {
        Ok(lowrank::fit(frames, &settings, monitor)?)
    })?;
    let (scores, components) = (take(&mut found.scores), take(&mut found.background.components));
    let fields = pythonize(py, &found)?;
    fields.set_item("scores", scores.into_pyarray(py))?;
    fields.get_item("background")?.set_item("components", components.into_pyarray(py))?;
    fields.set_item("message", found.status.to_string())?;
    Ok(fields)
}

#[pyfunction]
pub fn transform<'py>(
    py: Python<'py>,
    parts: Parts,
    frames: Frames,
    threads: Option<usize>,
) -> Result<Bound<'py, PyArray1<f64>>> {
    let (background, frames) = (parts.background()?, frames.matrix()?);
    Ok(py.detach(|| background.transform(frames, threads))?.into_pyarray(py))
}

#[pyfunction]
pub fn low_rank(
    py: Python,
    parts: Parts,
    weights: PyReadonlyArray1<f64>,
    out: Output,
    threads: Option<usize>,
) -> Result<()> {
    let (background, weights) = (parts.background()?, weights.as_slice()?);
    fill!(py, threads, |out| background.low_rank(weights, out))
}

#[pyfunction]
pub fn sparse(
    py: Python,
    parts: Parts,
    frames: Frames,
    weights: PyReadonlyArray1<f64>,
    out: Output,
    threads: Option<usize>,
) -> Result<()> {
    let (background, frames, weights) =
        (parts.background()?, frames.matrix()?, weights.as_slice()?);
    fill!(py, threads, |out| background.sparse(frames, weights, out))
}
