//! A user's Python function of x.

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
    /// The last call's x. A new array at each step would have to be paged in anew.
    last: Option<Py<PyAny>>,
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
        let last = self.last.take().map(|last| last.into_bound(py));
        let array = last
            .filter(|last| self.fill(last, x).is_some())
            .unwrap_or_else(|| self.new_array(py, x));
        let result = self.callable.bind(py).call1((&array, other));
        self.last = Some(array.unbind());
        result
    }

    fn new_array<'py>(&self, py: Python<'py>, x: &[f64]) -> Bound<'py, PyAny> {
        let array = PyArrayDyn::<f64>::zeros(py, &self.shape[..], false).into_any();
        self.fill(&array, x).expect("nothing else holds a new array");
        array
    }

    /// Writes x to `array`, unless the function has kept it or a view of it, or changed its form.
    fn fill(&self, array: &Bound<PyAny>, x: &[f64]) -> Option<()> {
        // SAFETY: `array` is a live object, and this thread is attached to the interpreter.
        (unsafe { pyo3::ffi::Py_REFCNT(array.as_ptr()) } == 1).then_some(())?;
        self.like_x(array)?.try_readwrite().ok()?.as_slice_mut().ok()?.copy_from_slice(x);
        Some(())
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
