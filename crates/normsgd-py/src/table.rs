//! Data frames, through the command line's table encoder.

use crate::convert::Result;
use crate::job;
use normsgd::linear::Matrix;
use normsgd_io::Note;
use normsgd_io::table::{self, ColumnOptions, Series, Table};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyType;

/// What messages call the table.
const SOURCE: &str = "X";

/// The names of a frame's columns, and the columns.
#[derive(FromPyObject)]
pub struct Frame<'py>(Vec<String>, Vec<Column<'py>>);

#[derive(FromPyObject)]
enum Column<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    /// A code for each row, and the words that the codes stand for.
    Text(PyReadonlyArray1<'py, i64>, Vec<String>),
}

impl Frame<'_> {
    /// Runs `job` on the frame as a table, without the GIL.
    fn with_table<T: Send>(
        &self,
        py: Python,
        job: impl FnOnce(Table) -> Result<T> + Send,
    ) -> Result<T> {
        let mut columns = Vec::new();
        for column in &self.1 {
            columns.push(match column {
                Column::Numbers(values) => Series::Numbers(values.as_slice()?),
                Column::Text(codes, words) => Series::Text { codes: codes.as_slice()?, words },
            });
        }
        let names = self.0.clone();
        py.detach(|| job(Table::from_columns(SOURCE, names, &columns)?))
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    drop: Vec<String>,
    categorical: Vec<String>,
    numeric: Vec<String>,
    missing: Vec<String>,
    keep_case: bool,
}

/// A frame's features, which stay in Rust.
#[pyclass(frozen)]
pub struct Encoded(pub Matrix<'static>);

#[pymethods]
impl Encoded {
    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.0.rows(), self.0.columns())
    }
}

/// Each note's text, and whether it is a warning.
type Notes = Vec<(String, bool)>;

fn texts(notes: Vec<Note>) -> Notes {
    let text = |note| match note {
        Note::Info(text) => (text, false),
        Note::Warning(text) => (text, true),
    };
    notes.into_iter().map(text).collect()
}

#[pyclass(frozen, module = "normsgd._normsgd")]
pub struct Encoder(pub table::Encoder);

#[pymethods]
impl Encoder {
    /// Opens what `__reduce__` gave.
    #[new]
    fn new(json: &str) -> Result<Self> {
        Ok(Self(table::Encoder::from_json(json)?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (String,)) {
        (py.get_type::<Self>(), (self.0.to_json(),))
    }

    #[staticmethod]
    fn fit(
        py: Python,
        frame: Frame,
        options: Options,
        threads: Option<usize>,
    ) -> Result<(Self, Encoded, Notes)> {
        let Options { drop, categorical, numeric, missing, keep_case } = options;
        let options = ColumnOptions { drop, categorical, numeric, missing, keep_case };
        let (encoder, x, notes) =
            frame.with_table(py, |table| Ok(table::Encoder::fit(table, &options, threads)?))?;
        Ok((Self(encoder), Encoded(x), texts(notes)))
    }

    fn transform(
        &self,
        py: Python,
        frame: Frame,
        threads: Option<usize>,
    ) -> Result<(Encoded, Notes)> {
        let width = frame.0.len();
        let (x, notes) = frame.with_table(py, |table| {
            job::passes(table.rows() * width, threads, || Ok(self.0.transform(table)?))
        })?;
        Ok((Encoded(x), texts(notes)))
    }

    /// Each column's name and number of features.
    fn columns(&self) -> Vec<(&str, usize)> {
        self.0.columns().map(|(name, features)| (name, features.len())).collect()
    }

    fn feature_names(&self) -> Vec<String> {
        (0..self.0.features()).map(|feature| self.0.feature_name(feature)).collect()
    }

    /// Whether each feature is a column's own number.
    fn numeric(&self) -> Vec<bool> {
        (0..self.0.features()).map(|feature| self.0.is_numeric(feature)).collect()
    }

    fn category_groups(&self) -> Vec<usize> {
        self.0.category_groups()
    }
}
