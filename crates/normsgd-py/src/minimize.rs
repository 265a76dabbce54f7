//! `minimize` on functions that are written in Python.

use crate::convert::{self, Result, invalid};
use crate::function::Function;
use crate::objective::{Description, Generators, Smooth};
use crate::penalty::{self, Pending};
use normsgd::{Options, Schedule, Solution, minimize_with, resume_with};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use pythonize::pythonize;
use std::ops::ControlFlow;

/// From this many entries on, the work between callbacks is worth releasing the GIL for.
const DETACHED_FROM: usize = 1 << 12;

/// A run that can be resumed. It pickles as the library's own versioned form.
#[pyclass(frozen, module = "normsgd._normsgd")]
pub struct Run(Solution);

#[pymethods]
impl Run {
    #[new]
    fn new(bytes: &[u8]) -> Result<Self> {
        rmp_serde::from_slice(bytes).map(Self).or_else(|error| {
            invalid(format!("this result is damaged, or from a later version of normsgd: {error}"))
        })
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> Result<(Bound<'py, PyBytes>,)> {
        let bytes = rmp_serde::to_vec_named(&self.0).or_else(|error| invalid(error.to_string()))?;
        Ok((PyBytes::new(py, &bytes),))
    }
}

#[pyfunction]
pub fn minimize_defaults(py: Python) -> Result<Bound<PyAny>> {
    Ok(pythonize(py, &Options::default())?)
}

#[pyfunction]
pub fn minimize<'py>(
    f: Description,
    description: &Bound<PyTuple>,
    start: PyReadonlyArray1<f64>,
    shape: Vec<usize>,
    keywords: &Bound<'py, PyDict>,
    callback: Option<Py<PyAny>>,
    resumed: Option<(Py<Run>, Generators)>,
) -> Result<Bound<'py, PyDict>> {
    let (py, pending, start) = (keywords.py(), Pending::default(), start.as_slice()?.to_vec());
    let (options, penalty) = (convert::settings(keywords)?, penalty::build(description, &pending)?);
    let (mut f, (previous, generators)) = (Smooth::new(f, &shape), resumed.unzip());
    f.generators = generators.flatten();
    let mut callback = callback.map(|callable| Function::new(callable, "callback", &shape));
    let mut stops = |py: Python, x: &[f64], step: u64| {
        pending.raise()?;
        py.check_signals()?;
        let Some(callback) = &mut callback else { return Ok(false) };
        callback.with(py, x, step)?.is_truthy()
    };
    let after_step = |x: &[f64], step| match Python::attach(|py| stops(py, x, step)) {
        Ok(false) => ControlFlow::Continue(()),
        stopped => {
            stopped.map_err(|exception| pending.keep(exception)).ok();
            ControlFlow::Break(())
        }
    };

    let run = || match &previous {
        Some(previous) => resume_with(&mut f, penalty, &previous.get().0, &options, after_step),
        None => minimize_with(&mut f, penalty, &start, &options, after_step),
    };
    let result = if start.len() < DETACHED_FROM { run() } else { py.detach(run) };
    pending.raise()?;

    let mut found = result?;
    let (fields, Schedule { a, b, p }) = (PyDict::new(py), found.schedule);
    fields.set_item("x", PyArray1::from_slice(py, &found.x))?;
    fields.set_item("z", PyArray1::from_slice(py, &found.z))?;
    fields.set_item("status", found.status.name())?;
    fields.set_item("message", found.message())?;
    fields.set_item("moving", found.moving.map(<&str>::from))?;
    fields.set_item("steps", found.steps)?;
    fields.set_item("probes", found.probes)?;
    fields.set_item("structure", found.structure.size)?;
    fields.set_item(
        "doubtful",
        PyArray1::from_iter(py, found.doubtful.iter().map(|&i| i as isize)),
    )?;
    fields.set_item("residual", found.residual)?;
    fields.set_item("schedule", (a, b, p))?;
    fields.set_item("prox_step", found.prox_step)?;
    fields.set_item("metric", found.metric.take().map(|metric| metric.into_pyarray(py)))?;
    fields.set_item("weight", found.weight)?;
    fields.set_item("knee", found.knee)?;
    fields.set_item("trace", pythonize(py, &std::mem::take(&mut found.trace))?)?;
    fields.set_item("_state", (Run(found), f.generators))?;
    Ok(fields)
}
