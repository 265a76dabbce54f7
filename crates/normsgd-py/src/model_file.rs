//! The command line's model files.

use crate::convert::Result;
use crate::linear::{self, Coefficients};
use crate::table::Encoder;
use normsgd::linear::Summary;
use normsgd_io::{Features, Ids, SavedModel, Schema, table};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::{depythonize, pythonize};
use std::path::PathBuf;

/// The most weights, zeros included, that a LIBSVM model is spread over. Above it, as with hashed
/// ids, only the ids with a weight become columns.
const MAX_SPREAD: u64 = 1 << 27;

/// What a model's columns are.
#[derive(FromPyObject)]
pub enum Columns<'py> {
    /// This many columns of an array.
    Positions(usize),
    /// LIBSVM ids: the first, the last and, unless each one between them is a column, which are.
    Ids(u64, u64, Option<Vec<u64>>),
    Table(Bound<'py, Encoder>),
    /// Columns of numbers, by name.
    Named(Vec<String>),
}

/// `outputs` are the labels, the names of several targets, and the offset.
#[pyfunction]
pub fn save_model(
    path: PathBuf,
    coefficients: Coefficients,
    columns: Columns,
    outputs: &Bound<PyAny>,
    summary: &Bound<PyAny>,
    keywords: &Bound<PyDict>,
) -> Result<()> {
    let whole = |features: Features| -> Result<_> {
        Ok((coefficients.of(features.count())?.model(), features))
    };
    let (model, features) = match columns {
        Columns::Positions(count) => whole(Features::Positions(count))?,
        Columns::Table(encoder) => whole(Features::Table(encoder.get().0.clone()))?,
        Columns::Named(names) => whole(Features::Table(table::Encoder::of_numbers(names)))?,
        Columns::Ids(first, last, listed) => {
            let columns = listed.as_ref().map_or((last + 1 - first) as usize, Vec::len);
            let mut model = coefficients.of(columns)?.model();
            let id = |&j: &u32| listed.as_ref().map_or(first + u64::from(j), |ids| ids[j as usize]);
            let mut ids = Ids::new(model.features.iter().map(id).collect());
            (ids.first, ids.last) = (first, last);
            model.features = (0..model.features.len() as u32).collect();
            (model, Features::Ids(ids))
        }
    };
    let mut schema = Schema::new(features);
    (schema.labels, schema.targets, schema.offset) = depythonize(outputs)?;
    let (summary, settings): (Summary, _) = (depythonize(summary)?, linear::settings(keywords)?);
    Ok(keywords.py().detach(|| SavedModel::new(model, summary, schema, &settings)?.save(&path))?)
}

/// A solution as a fit gives it, with its loss, classes, labels, settings, columns, and its ids or
/// encoder.
#[pyfunction]
pub fn load_model(py: Python, path: PathBuf) -> Result<Bound<PyDict>> {
    let SavedModel { mut model, schema, summary, settings, .. } =
        py.detach(|| SavedModel::load(&path))?;
    let fields = PyDict::new(py);
    let mut columns = schema.features.count();
    if let Features::Table(encoder) = schema.features {
        fields.set_item("encoder", Encoder(encoder))?;
    } else if let Features::Ids(Ids { of_columns, first, last, .. }) = schema.features {
        let spreads = last < MAX_SPREAD / model.outputs() as u64;
        if spreads {
            columns = (last + 1 - first) as usize;
            model.features.iter_mut().for_each(|j| *j = (of_columns[*j as usize] - first) as u32);
        }
        fields.set_item("ids", (first, last, (!spreads).then_some(of_columns)))?;
    }
    fields.set_item("columns", columns)?;
    fields.set_item("loss", model.loss.to_string())?;
    fields.set_item("classes", &model.classes)?;
    fields.set_item("labels", schema.labels)?;
    fields.set_item("targets", schema.targets)?;
    fields.set_item("offset", pythonize(py, &schema.offset)?)?;
    fields.set_item("settings", pythonize(py, &settings)?)?;
    fields.update(linear::solution(py, model, &summary)?.as_mapping())?;
    Ok(fields)
}
