//! The three methods on a gradient that is written in Python.

use crate::convert::{self, Result, carried};
use crate::penalty::{self, Pending, copy_result};
use normsgd::rand::RngExt;
use normsgd::{Objective, Options, Rng, Solution, minimize_with};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pythonize::pythonize;
use std::ops::ControlFlow;

/// From this many entries on, the work between callbacks is worth releasing the GIL for.
const DETACHED_FROM: usize = 1 << 12;

/// The user's functions, wrapped to take and give flat arrays.
#[derive(FromPyObject)]
pub struct Functions {
    /// Takes x and, when its generator must start anew, a seed.
    gradient: Py<PyAny>,
    value: Option<Py<PyAny>>,
    full_gradient: Option<Py<PyAny>>,
    callback: Option<Py<PyAny>>,
}

struct Smooth<'a> {
    functions: &'a Functions,
    /// The library's generator as the last call left it.
    left: Option<Rng>,
}

impl Objective for Smooth<'_> {
    fn gradient(
        &mut self,
        x: &[f64],
        _: &[u32],
        rng: &mut Rng,
        out: &mut [f64],
    ) -> normsgd::Result<()> {
        // The library replays its generator to get the same noise twice, and numpy's must follow.
        // Seeding that is slow, so it runs on for as long as the library's does.
        let runs_on = self.left.as_ref() == Some(rng);
        let seed = Some(rng.random::<u64>()).filter(|_| !runs_on);
        self.left = Some(rng.clone());
        Python::attach(|py| {
            let arguments = (PyArray1::from_slice(py, x), seed);
            copy_result(self.functions.gradient.bind(py).call1(arguments)?, out)
        })
        .map_err(carried)
    }

    fn value(&mut self, x: &[f64]) -> normsgd::Result<Option<f64>> {
        call(&self.functions.value, x, |value| value.extract())
    }

    fn full_gradient(&mut self, x: &[f64]) -> normsgd::Result<Option<Vec<f64>>> {
        call(&self.functions.full_gradient, x, |result| {
            let mut gradient = vec![0.0; x.len()];
            copy_result(result, &mut gradient).map(|()| gradient)
        })
    }
}

fn call<T>(
    function: &Option<Py<PyAny>>,
    x: &[f64],
    convert: impl FnOnce(Bound<PyAny>) -> PyResult<T>,
) -> normsgd::Result<Option<T>> {
    let call = |function: &Py<PyAny>| {
        Python::attach(|py| convert(function.bind(py).call1((PyArray1::from_slice(py, x),))?))
    };
    function.as_ref().map(call).transpose().map_err(carried)
}

#[pyfunction]
pub fn minimize_defaults(py: Python) -> Result<Bound<PyAny>> {
    Ok(pythonize(py, &Options::default())?)
}

#[pyfunction]
pub fn minimize<'py>(
    functions: Functions,
    description: &Bound<PyTuple>,
    start: PyReadonlyArray1<f64>,
    keywords: &Bound<'py, PyDict>,
) -> Result<Bound<'py, PyDict>> {
    let (py, pending, start) = (keywords.py(), Pending::default(), start.as_slice()?.to_vec());
    let (options, penalty) = (convert::settings(keywords)?, penalty::build(description, &pending)?);
    let stops = |py: Python, x: &[f64], step: u64| {
        pending.raise()?;
        py.check_signals()?;
        let Some(callback) = &functions.callback else { return Ok(false) };
        callback.bind(py).call1((PyArray1::from_slice(py, x), step))?.is_truthy()
    };
    let after_step = |x: &[f64], step| match Python::attach(|py| stops(py, x, step)) {
        Ok(false) => ControlFlow::Continue(()),
        stopped => {
            stopped.map_err(|exception| pending.keep(exception)).ok();
            ControlFlow::Break(())
        }
    };
    let f = Smooth { functions: &functions, left: None };
    let run = || minimize_with(f, penalty, &start, &options, after_step);
    let result = if start.len() < DETACHED_FROM { run() } else { py.detach(run) };
    pending.raise()?;

    let Solution { x, z, status, steps, structure, trace } = result?;
    let fields = PyDict::new(py);
    fields.set_item("x", x.into_pyarray(py))?;
    fields.set_item("z", z.into_pyarray(py))?;
    fields.set_item("status", status.name())?;
    fields.set_item("message", status.to_string())?;
    fields.set_item("steps", steps)?;
    fields.set_item("structure", structure.size)?;
    fields.set_item("trace", pythonize(py, &trace)?)?;
    Ok(fields)
}
