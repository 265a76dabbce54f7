//! An f whose gradient is written in Python.

use crate::convert::carried;
use crate::function::Function;
use normsgd::rand::RngExt;
use normsgd::{Objective, Rng};
use numpy::PyArray1;
use pyo3::prelude::*;

/// `grad`, `value`, `full_grad` and `samples`.
pub type Description = (Py<PyAny>, Option<Py<PyAny>>, Option<Py<PyAny>>, usize);

/// The state of the library's generator as the last call left it, and numpy's generator.
pub type Generators = Option<(u128, Py<PyAny>)>;

pub struct Smooth {
    gradient: Function,
    value: Option<Function>,
    full_gradient: Option<Function>,
    samples: usize,
    pub generators: Generators,
}

impl Smooth {
    pub fn new((gradient, value, full_gradient, samples): Description, shape: &[usize]) -> Self {
        Self {
            gradient: Function::new(gradient, "grad", shape),
            value: value.map(|value| Function::new(value, "value", shape)),
            full_gradient: full_gradient
                .map(|gradient| Function::new(gradient, "full_grad", shape)),
            samples,
            generators: None,
        }
    }

    /// The library replays its generator to get the same noise twice, and numpy's must follow.
    /// Seeding that is slow, so it runs on for as long as the library's does.
    fn generator(&mut self, py: Python, rng: &mut Rng) -> PyResult<Py<PyAny>> {
        let running = self.generators.take().filter(|(left, _)| *left == rng.state());
        let seed = rng.random::<u64>();
        let generator = match running {
            Some((_, generator)) => generator,
            None => py.import("numpy.random")?.call_method1("default_rng", (seed,))?.unbind(),
        };
        Ok(self.generators.insert((rng.state(), generator)).1.clone_ref(py))
    }
}

impl Objective for &mut Smooth {
    fn gradient(
        &mut self,
        x: &[f64],
        batch: &[u32],
        rng: &mut Rng,
        out: &mut [f64],
    ) -> normsgd::Result<()> {
        Python::attach(|py| {
            let second = match self.samples {
                0 => self.generator(py, rng)?,
                _ => PyArray1::from_iter(py, batch.iter().map(|&row| row as isize))
                    .into_any()
                    .unbind(),
            };
            let result = self.gradient.with(py, x, second)?;
            self.gradient.copy(&result, out)
        })
        .map_err(carried)
    }

    fn samples(&self) -> usize {
        self.samples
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
