//! A user's Python function of x.

use numpy::ndarray::ArrayViewD;
use numpy::prelude::*;
use numpy::{PyArrayDyn, PyUntypedArray, dtype};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

/// It gets x as an array of its own, in the user's shape.
pub struct Function {
    callable: Py<PyAny>,
    name: &'static str,
    shape: Vec<usize>,
    /// The last call's x, held until the next is made. Freed together with the gradient, its memory
    /// would go back to the system and be paged in anew, making a cheap step up to 7 times slower.
    last: Option<Py<PyArrayDyn<f64>>>,
}

impl Function {
    pub fn new(callable: Py<PyAny>, name: &'static str, shape: &[usize]) -> Self {
        Self { callable, name, shape: shape.to_vec(), last: None }
    }

    /// Calls it with x alone.
    pub fn at<'py>(&self, py: Python<'py>, x: &[f64]) -> PyResult<Bound<'py, PyAny>> {
        self.callable.bind(py).call1((self.new_array(py, x),))
    }

    /// Calls it with x and another argument, as each step does.
    pub fn with<'py>(
        &mut self,
        py: Python<'py>,
        x: &[f64],
        other: impl IntoPyObject<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let array = self.last.insert(self.new_array(py, x).unbind());
        self.callable.bind(py).call1((array.bind(py), other))
    }

    pub fn new_array<'py>(&self, py: Python<'py>, x: &[f64]) -> Bound<'py, PyArrayDyn<f64>> {
        ArrayViewD::from_shape(&self.shape[..], x).expect("x has the user's shape").to_pyarray(py)
    }

    fn like_x<'a, 'py>(
        &self,
        array: &'a Bound<'py, PyAny>,
    ) -> Option<&'a Bound<'py, PyArrayDyn<f64>>> {
        let array = array.cast::<PyArrayDyn<f64>>().ok()?;
        (array.shape() == self.shape && array.is_c_contiguous() && array.is_aligned())
            .then_some(array)
    }

    /// Copies what it returned, which must be real numbers in the shape of x.
    pub fn copy(&self, result: &Bound<PyAny>, out: &mut [f64]) -> PyResult<()> {
        if let Some(array) = self.like_x(result) {
            out.copy_from_slice(array.try_readonly()?.as_slice()?);
            return Ok(());
        }
        let py = result.py();
        let array = py.import("numpy")?.call_method1("asarray", (result,))?;
        let array = array.cast::<PyUntypedArray>()?;
        if array.shape() != self.shape || !b"biuf".contains(&array.dtype().kind()) {
            return Err(PyValueError::new_err(format!(
                "{} must return real numbers of shape {}, not {} of shape {}",
                self.name,
                PyTuple::new(py, &self.shape)?,
                array.dtype(),
                PyTuple::new(py, array.shape())?
            )));
        }
        self.copy(&array.call_method1("astype", (dtype::<f64>(py), "C"))?, out)
    }
}
