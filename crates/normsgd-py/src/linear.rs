//! Sparse linear models: fitting and predicting.

use crate::convert::{self, Result, invalid};
use crate::job::{self, Reporter};
use crate::matrix::{Input, Stored};
use normsgd::linear::{
    self, Data, Fit, Folds, Loss, Matrix, Model, Output, Settings, Split, Summary,
};
use numpy::{
    Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::{depythonize, pythonize};

pub type Vector<'py> = PyReadonlyArray1<'py, f64>;

#[pyfunction]
pub fn linear_defaults(py: Python) -> Result<Bound<PyAny>> {
    Ok(pythonize(py, &Settings::default())?)
}

/// Whether the targets of the named loss are classes, or `None` if there is no such loss.
#[pyfunction]
pub fn classifies(loss: &str) -> Option<bool> {
    loss.parse().ok().map(Loss::classifies)
}

/// The settings in `keywords`. Those as long as the data come as arrays, which serde would read
/// one Python object at a time.
pub fn settings(keywords: &Bound<PyDict>) -> Result<Settings> {
    fn take<T: Element + Copy>(keywords: &Bound<PyDict>, name: &str) -> Result<Option<Vec<T>>> {
        let value = keywords.get_item(name)?;
        let Some(array) = value.and_then(|value| value.extract::<PyReadonlyArray1<T>>().ok())
        else {
            return Ok(None);
        };
        keywords.del_item(name)?;
        Ok(Some(array.as_slice()?.to_vec()))
    }
    let keywords = &keywords.copy()?;
    let (groups, weights) = (take(keywords, "groups")?, take(keywords, "penalty_weights")?);
    let (labels, row_groups) = (take(keywords, "folds")?, take(keywords, "row_groups")?);
    let bounds = take(keywords, "lower")?.zip(take(keywords, "upper")?);
    let splits = keywords.call_method1("pop", ("splits", keywords.py().None()))?;
    let splits: Option<Vec<[PyReadonlyArray1<u32>; 2]>> = splits.extract()?;
    let rest: Settings = convert::settings(keywords)?;
    let split = |[train, test]: [PyReadonlyArray1<u32>; 2]| Split {
        train: train.as_array().to_vec(),
        test: test.as_array().to_vec(),
    };
    let folds = match (splits, labels, row_groups) {
        (Some(splits), ..) => Folds::Splits { splits: splits.into_iter().map(split).collect() },
        (_, Some(labels), _) => Folds::Given(labels),
        (.., Some(groups)) => Folds::Groups { groups, count: rest.folds.most() },
        _ => rest.folds,
    };
    let settings = Settings {
        groups: groups.or(rest.groups),
        penalty_weights: weights.or(rest.penalty_weights),
        bounds,
        folds,
        ..rest
    };
    settings.check()?;
    Ok(settings)
}

/// An estimator's loss, classes, weights (column by column, zeros included) and intercepts.
#[derive(FromPyObject)]
pub struct Coefficients<'py>(Bound<'py, PyAny>, Vector<'py>, Vector<'py>, Vector<'py>);

/// The same, for other threads.
pub struct DenseModel<'a> {
    empty: Model,
    weights: &'a [f64],
}

impl Coefficients<'_> {
    /// Refuses weights that are not those of `columns` columns.
    pub fn of(&self, columns: usize) -> Result<DenseModel<'_>> {
        let Self(loss, classes, weights, intercept) = self;
        let empty = Model {
            loss: depythonize(loss)?,
            classes: classes.as_slice()?.to_vec(),
            features: Vec::new(),
            weights: Vec::new(),
            intercept: intercept.as_slice()?.to_vec(),
        };
        let weights = weights.as_slice()?;
        if weights.len() != columns * empty.outputs() {
            return invalid(format!("coef_ does not match the data's {columns} columns"));
        }
        Ok(DenseModel { empty, weights })
    }
}

impl DenseModel<'_> {
    pub fn model(&self) -> Model {
        self.select(self.weights.chunks_exact(self.empty.outputs()))
    }

    fn select<'w>(&self, columns: impl Iterator<Item = &'w [f64]>) -> Model {
        let mut model = self.empty.clone();
        for (j, weights) in (0..).zip(columns) {
            if weights.iter().any(|&weight| weight != 0.0) {
                model.features.push(j);
                model.weights.extend_from_slice(weights);
            }
        }
        model
    }

    /// Applies the model. A few sparse rows cost only their entries, however wide the model is:
    /// each entry becomes a column of its own.
    fn apply(&self, output: Output, x: &Stored, offsets: Option<&[f64]>) -> Result<Vec<f64>> {
        if let Some(transpose) = x.by_columns()? {
            return Ok(self.model().apply_to_columns(output, &transpose, offsets)?);
        }
        let (outputs, x) = (self.empty.outputs(), x.by_rows()?);
        let Some((starts, indices)) = x.pattern().filter(|_| x.stored() < x.columns()) else {
            return Ok(self.model().apply_with_offsets(output, &x, offsets)?);
        };
        let model =
            self.select(indices.iter().map(|&j| &self.weights[j as usize * outputs..][..outputs]));
        let places: Vec<u32> = (0..indices.len() as u32).collect();
        let x = Matrix::sparse(places.len(), starts, places, x.values().clone())?;
        Ok(model.apply_with_offsets(output, &x, offsets)?)
    }
}

#[pyfunction]
pub fn predict<'py>(
    py: Python<'py>,
    output: &Bound<PyAny>,
    x: Input,
    offsets: Option<Vector>,
    coefficients: Coefficients,
    threads: Option<usize>,
) -> Result<Bound<'py, PyArray1<f64>>> {
    let (output, x) = (depythonize(output)?, x.stored()?);
    let model = coefficients.of(x.columns())?;
    let offsets = offsets.as_ref().map(Vector::as_slice).transpose()?;
    let result = py.detach(|| job::passes(x.len(), threads, || model.apply(output, &x, offsets)));
    Ok(result?.into_pyarray(py))
}

/// A `_targets.Targets`: what each row has besides its features. Several targets are in row order.
#[derive(FromPyObject)]
pub struct Targets<'py>(PyReadonlyArrayDyn<'py, f64>, Option<Vector<'py>>, Option<Vector<'py>>);

impl Targets<'_> {
    /// A function, for any thread, that joins them to their rows.
    pub fn joiner<'a>(&'a self) -> Result<impl Fn(Matrix<'a>) -> Result<Data<'a>> + Send + Sync> {
        let Self(y, weights, offsets) = self;
        let count = y.shape().get(1).copied().unwrap_or(1);
        let slice = |values: &'a Option<Vector>| values.as_ref().map(Vector::as_slice).transpose();
        let (y, weights, offsets) = (y.as_slice()?, slice(weights)?, slice(offsets)?);
        Ok(move |x| {
            let data = weights
                .into_iter()
                .try_fold(Data::with_several_targets(x, y, count)?, Data::weighted)?;
            Ok(offsets.into_iter().try_fold(data, Data::with_offsets)?)
        })
    }
}

#[pyfunction]
pub fn fit_linear<'py>(
    x: Input,
    targets: Targets,
    keywords: &Bound<'py, PyDict>,
    start: Option<Coefficients>,
    reporter: Reporter,
) -> Result<Bound<'py, PyDict>> {
    let (py, settings, x) = (keywords.py(), settings(keywords)?, x.stored()?);
    let join = targets.joiner()?;
    let start = start.as_ref().map(|start| start.of(x.columns())).transpose()?;
    let small = x.is_small() && !settings.validates();
    let fit = job::watched(py, &reporter, small, |monitor| {
        let data = join(x.for_fit(settings.threads)?)?;
        let start = start.as_ref().map(DenseModel::model);
        Ok(linear::fit_with(&data, &settings, start.as_ref(), monitor)?)
    })?;
    outcome(py, fit)
}

/// A fit's solution, with its path, trace and scores.
pub fn outcome(py: Python, fit: Fit) -> Result<Bound<PyDict>> {
    let Fit { model, summary, trace, path, validation, .. } = fit;
    let fit = solution(py, model, &summary)?;
    let path = path.into_iter().map(|point| solution(py, point.model, &point.summary));
    fit.set_item("path", path.collect::<Result<Vec<_>>>()?)?;
    fit.set_item("trace", pythonize(py, &trace)?)?;
    fit.set_item("validation", pythonize(py, &validation)?)?;
    Ok(fit)
}

/// A model's nonzero weights, with its summary and what to say about its status.
pub fn solution<'py>(
    py: Python<'py>,
    model: Model,
    summary: &Summary,
) -> Result<Bound<'py, PyDict>> {
    let solution = PyDict::new(py);
    solution.set_item("features", model.features.into_pyarray(py))?;
    solution.set_item("weights", model.weights.into_pyarray(py))?;
    solution.set_item("intercept", model.intercept.into_pyarray(py))?;
    solution.set_item("summary", pythonize(py, summary)?)?;
    solution.set_item("message", summary.status.to_string())?;
    Ok(solution)
}
