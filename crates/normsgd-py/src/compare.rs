//! The comparison of the methods, on functions that are written in Python.

use crate::convert::{self, Result};
use crate::job::{Reporter, watched};
use crate::objective::{Description, Smooth};
use crate::penalty::{self, Pending};
use normsgd::compare::{self, Grid, Runs};
use normsgd_report::{comparison_page, method_name, verdict};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pythonize::pythonize;
use serde::Serialize;

/// Where one run of the grid ended. One that diverged has no measures.
#[derive(Serialize)]
struct Row {
    method: &'static str,
    step: f64,
    repeat: usize,
    best: bool,
    objective: Option<f64>,
    gap: Option<f64>,
    structure: Option<usize>,
    missed: Option<usize>,
    extra: Option<usize>,
}

#[pyfunction]
pub fn compare_defaults(py: Python) -> Result<Bound<PyAny>> {
    Ok(pythonize(py, &(Runs::default(), Grid::default()))?)
}

/// Returns the page, its opening sentences and the runs.
#[pyfunction]
pub fn compare_function<'py>(
    f: Description,
    description: &Bound<'py, PyTuple>,
    start: PyReadonlyArray1<f64>,
    shape: Vec<usize>,
    keywords: [Bound<PyDict>; 2],
    title: &str,
    reporter: Reporter,
) -> Result<(String, Vec<String>, Bound<'py, PyAny>)> {
    let (py, pending, start) = (description.py(), Pending::default(), start.as_slice()?.to_vec());
    let (runs, grid) = (convert::settings(&keywords[0])?, convert::settings(&keywords[1])?);
    let (mut f, penalty) = (Smooth::new(f, &shape), penalty::build(description, &pending)?);
    // The user's functions stay on the user's thread.
    let found = watched(py, &reporter, true, |monitor| {
        Ok(compare::function(&mut f, penalty, &start, &runs, &grid, monitor)?)
    });
    pending.raise()?;
    let (found, mut rows) = (found?, Vec::new());
    for results in &found.methods {
        for trial in &results.trials {
            rows.extend(trial.ends.iter().enumerate().map(|(repeat, end)| {
                let wrong = |k: usize| end.and_then(|end| end.wrong).map(|wrong| wrong[k]);
                Row {
                    method: method_name(results),
                    step: trial.step,
                    repeat,
                    best: trial.step == results.best().step,
                    objective: end.map(|end| end.objective),
                    gap: end.map(|end| found.gap(end.objective)),
                    structure: end.map(|end| end.structure),
                    missed: wrong(0),
                    extra: wrong(1),
                }
            }));
        }
    }
    Ok((comparison_page(title, &found, None), verdict(&found), pythonize(py, &rows)?))
}
