//! The three methods on a gradient that is written in Python.

use crate::convert::{self, Result, carried};
use crate::function::Function;
use crate::penalty::{self, Pending};
use normsgd::rand::RngExt;
use normsgd::{Objective, Options, Rng, Solution, minimize_with};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pythonize::pythonize;
use std::ops::ControlFlow;

/// From this many entries on, the work between callbacks is worth releasing the GIL for.
const DETACHED_FROM: usize = 1 << 12;

/// `grad`, `value`, `full_grad` and `callback`.
type Functions = (Py<PyAny>, Option<Py<PyAny>>, Option<Py<PyAny>>, Option<Py<PyAny>>);

struct Smooth {
    gradient: Function,
    value: Option<Function>,
    full_gradient: Option<Function>,
    /// The library's generator as the last call left it, and numpy's.
    generators: Option<(Rng, Py<PyAny>)>,
}

impl Objective for Smooth {
    fn gradient(
        &mut self,
        x: &[f64],
        _: &[u32],
        rng: &mut Rng,
        out: &mut [f64],
    ) -> normsgd::Result<()> {
        Python::attach(|py| {
            // The library replays its generator to get the same noise twice, and numpy's must
            // follow. Seeding that is slow, so it runs on for as long as the library's does.
            let running = self.generators.take().filter(|(left, _)| left == rng);
            let seed = rng.random::<u64>();
            let generator = match running {
                Some((_, generator)) => generator,
                None => py.import("numpy.random")?.call_method1("default_rng", (seed,))?.unbind(),
            };
            let result = self.gradient.with(py, x, &generator)?;
            self.generators = Some((rng.clone(), generator));
            self.gradient.copy(&result, out)
        })
        .map_err(carried)
    }

    fn value(&mut self, x: &[f64]) -> normsgd::Result<Option<f64>> {
        let Some(value) = &self.value else { return Ok(None) };
        Python::attach(|py| value.at(py, x)?.extract()).map(Some).map_err(carried)
    }

    fn full_gradient(&mut self, x: &[f64]) -> normsgd::Result<Option<Vec<f64>>> {
        let Some(function) = &self.full_gradient else { return Ok(None) };
        let mut gradient = vec![0.0; x.len()];
        Python::attach(|py| function.copy(&function.at(py, x)?, &mut gradient)).map_err(carried)?;
        Ok(Some(gradient))
    }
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
    shape: Vec<usize>,
    keywords: &Bound<'py, PyDict>,
) -> Result<Bound<'py, PyDict>> {
    let (py, pending, start) = (keywords.py(), Pending::default(), start.as_slice()?.to_vec());
    let (options, penalty) = (convert::settings(keywords)?, penalty::build(description, &pending)?);
    let function = |callable, name| Function::new(callable, name, &shape);
    let f = Smooth {
        gradient: function(functions.0, "grad"),
        value: functions.1.map(|callable| function(callable, "value")),
        full_gradient: functions.2.map(|callable| function(callable, "full_grad")),
        generators: None,
    };
    let mut callback = functions.3.map(|callable| function(callable, "callback"));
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
