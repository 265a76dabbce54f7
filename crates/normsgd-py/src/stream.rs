//! Learning from one batch after another.

use crate::convert::Result;
use crate::job::{self, Reporter};
use crate::linear::{self, Coefficients, Targets};
use crate::matrix::Input;
use normsgd::Status;
use normsgd::linear::{Alpha, Online, Settings, Summary};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use pythonize::{depythonize, pythonize};
use serde::{Deserialize, Serialize};

/// Norm-SGD's state between calls of `partial_fit`.
#[pyclass(module = "normsgd._normsgd")]
#[derive(Serialize, Deserialize)]
pub struct Stream {
    online: Online,
    /// As the estimator gave them.
    settings: Settings,
    rows: usize,
}

#[pymethods]
impl Stream {
    /// Opens the state that `__reduce__` gave.
    #[new]
    fn new(state: &Bound<PyAny>) -> Result<Self> {
        Ok(depythonize(state)?)
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> Result<(Bound<'py, PyType>, (Bound<'py, PyAny>,))> {
        Ok((py.get_type::<Self>(), (pythonize(py, self)?,)))
    }

    /// Starts from a model's weights. An `alpha` replaces the settings' own.
    #[staticmethod]
    fn start(
        keywords: &Bound<PyDict>,
        start: Coefficients,
        columns: usize,
        alpha: Option<f64>,
    ) -> Result<Self> {
        let (given, start) = (linear::settings(keywords)?, start.of(columns)?.model());
        let settings = Settings { alpha: alpha.map_or(given.alpha, Alpha::Value), ..given.clone() };
        let online = Online::new(&settings, start.classes.clone(), Some(&start))?;
        Ok(Self { online, settings: given, rows: 0 })
    }

    /// Whether it was started with these settings. Batches have no use for folds.
    fn follows(&self, keywords: &Bound<PyDict>) -> Result<bool> {
        Ok(self.settings
            == Settings { folds: self.settings.folds.clone(), ..linear::settings(keywords)? })
    }

    /// Takes a pass over a batch. The solution has no certificate.
    fn update<'py>(
        &mut self,
        py: Python<'py>,
        x: Input,
        targets: Targets,
        reporter: Reporter,
    ) -> Result<Bound<'py, PyDict>> {
        let x = x.stored()?;
        let join = targets.joiner()?;
        let (status, rows) = job::watched(py, &reporter, x.is_small(), |monitor| {
            let data = join(x.for_fit(self.settings.threads)?)?;
            Ok((self.online.update(&data, monitor)?, data.x().rows()))
        })?;
        self.rows += if status == Status::EpochLimit { rows } else { 0 };
        let model = self.online.model();
        let summary = Summary::uncertified(status, model.nonzeros(), x.columns());
        let summary = Summary {
            alpha: self.online.alpha(),
            rows: self.rows,
            epochs: 1.0,
            standardize: self.settings.standardize.is_on(),
            ..summary
        };
        linear::solution(py, model.clone(), &summary)
    }
}
