//! Data frames, through the command line's table encoder.

use crate::convert::{Result, as_keyword};
use crate::job;
use normsgd::linear::Matrix;
use normsgd_io::Note;
use normsgd_io::table::{self, ColumnOptions, Profile, Series, Table};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyType;

/// What messages call the table.
const SOURCE: &str = "X";

/// The names of a frame's columns, and the columns.
#[derive(FromPyObject)]
pub struct Frame<'py>(Vec<String>, Vec<Column<'py>>);

#[derive(FromPyObject)]
enum Column<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    /// Seconds, and whether they count from 1970.
    Times(PyReadonlyArray1<'py, f64>, bool),
    /// A code for each row, the words that the codes stand for, and whether they are of a type of category.
    Text(PyReadonlyArray1<'py, i64>, Vec<String>, bool),
}

#[derive(FromPyObject)]
enum Floats<'py> {
    Double(PyReadonlyArray2<'py, f64>),
    Single(PyReadonlyArray2<'py, f32>),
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
                Column::Times(seconds, false) => Series::Seconds(seconds.as_slice()?),
                Column::Times(seconds, true) => Series::Dates(seconds.as_slice()?),
                Column::Text(codes, words, false) => {
                    Series::Text { codes: codes.as_slice()?, words }
                }
                Column::Text(codes, words, true) => {
                    Series::Categories { codes: codes.as_slice()?, words }
                }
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

impl From<Options> for ColumnOptions {
    fn from(Options { drop, categorical, numeric, missing, keep_case }: Options) -> Self {
        Self { drop, categorical, numeric, missing, keep_case }
    }
}

/// What the encoder needs to know of a part of a frame.
#[pyfunction]
pub fn profile(py: Python, frame: Frame, options: Options) -> Result<Vec<u8>> {
    let profile = |table| Ok(Profile::of(table, &options.into())?.to_bytes());
    frame.with_table(py, profile)
}

/// The profile of consecutive parts, from theirs.
#[pyfunction]
pub fn merge_profiles(py: Python, first: &[u8], later: Vec<PyBackedBytes>) -> Result<Vec<u8>> {
    py.detach(|| {
        let mut profile = Profile::from_bytes(first)?;
        later.iter().try_for_each(|next| profile.add(Profile::from_bytes(next)?))?;
        Ok(profile.to_bytes())
    })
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
        Note::Info(text) => (text.spelled(as_keyword), false),
        Note::Warning(text) => (text.spelled(as_keyword), true),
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
        let options = options.into();
        let (encoder, x, notes) =
            frame.with_table(py, |table| Ok(table::Encoder::fit(table, &options, threads)?))?;
        Ok((Self(encoder), Encoded(x), texts(notes)))
    }

    #[staticmethod]
    fn of_profile(py: Python, profile: &[u8], options: Options) -> Result<(Self, Notes)> {
        let (encoder, notes) =
            py.detach(|| Profile::from_bytes(profile)?.encoder(&options.into()))?;
        Ok((Self(encoder), texts(notes)))
    }

    /// The encoder of a frame of numbers with no gaps, from its first rows, if it keeps each column.
    #[staticmethod]
    fn of_matrix(
        names: Vec<String>,
        rows: usize,
        means: PyReadonlyArray1<f64>,
        values: Floats,
    ) -> Result<Option<Self>> {
        let means = means.as_slice()?;
        let encoder = match values {
            Floats::Double(values) => {
                let values = values.as_array();
                table::Encoder::of_matrix(names, rows, means, |i, j| values.get((i, j)).copied())
            }
            Floats::Single(values) => {
                let values = values.as_array();
                table::Encoder::of_matrix(names, rows, means, |i, j| {
                    Some((*values.get((i, j))?).into())
                })
            }
        };
        Ok(encoder?.map(Self))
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

    /// Each column's name and kind.
    fn kinds(&self) -> Vec<(&str, &str)> {
        self.0.kinds().collect()
    }

    /// Each column's name and number of features.
    fn columns(&self) -> Vec<(&str, usize)> {
        self.0.columns().map(|(name, features)| (name, features.len())).collect()
    }

    fn spreads(&self) -> Vec<f64> {
        (0..self.0.features()).map(|feature| self.0.spread(feature)).collect()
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
