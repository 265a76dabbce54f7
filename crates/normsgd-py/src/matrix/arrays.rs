//! numpy and scipy arrays as the library's matrices. What is stored row by row is borrowed.

use crate::convert::{Result, invalid};
use normsgd::linear::{Matrix, Values};
use normsgd::{Real, buffer, parallel};
use normsgd_io::layout;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use std::borrow::Cow;

/// The arrays of a matrix, as `_arrays.flatten` gives them: the layout, the shape, the values and,
/// if it is sparse, two arrays of indices.
#[derive(FromPyObject)]
pub struct Arrays<'py>(String, (usize, usize), Floats<'py>, Option<(Integers<'py>, Integers<'py>)>);

#[derive(FromPyObject)]
enum Floats<'py> {
    Double(PyReadonlyArray1<'py, f64>),
    Single(PyReadonlyArray1<'py, f32>),
}

#[derive(FromPyObject)]
enum Integers<'py> {
    Narrow(PyReadonlyArray1<'py, i32>),
    Wide(PyReadonlyArray1<'py, i64>),
}

/// The same as slices, which other threads may read.
pub struct Slices<'a> {
    layout: &'a str,
    rows: usize,
    pub columns: usize,
    values: Numbers<'a>,
    indices: Option<(Indices<'a>, Indices<'a>)>,
}

#[derive(Clone, Copy)]
enum Numbers<'a> {
    Double(&'a [f64]),
    Single(&'a [f32]),
}

#[derive(Clone, Copy)]
enum Indices<'a> {
    Narrow(&'a [i32]),
    Wide(&'a [i64]),
}

impl Arrays<'_> {
    pub fn slices(&self) -> Result<Slices<'_>> {
        let Self(layout, (rows, columns), values, indices) = self;
        if *rows.max(columns) > i32::MAX as usize {
            return invalid(format!("a matrix may have at most {} rows or columns", i32::MAX));
        }
        let values = match values {
            Floats::Double(values) => Numbers::Double(values.as_slice()?),
            Floats::Single(values) => Numbers::Single(values.as_slice()?),
        };
        let indices = match indices {
            Some((major, minor)) => Some((major.slice()?, minor.slice()?)),
            None => None,
        };
        Ok(Slices { layout, rows: *rows, columns: *columns, values, indices })
    }
}

impl Integers<'_> {
    fn slice(&self) -> Result<Indices<'_>> {
        Ok(match self {
            Self::Narrow(indices) => Indices::Narrow(indices.as_slice()?),
            Self::Wide(indices) => Indices::Wide(indices.as_slice()?),
        })
    }
}

impl<'a> Slices<'a> {
    pub fn len(&self) -> usize {
        match self.values {
            Numbers::Double(values) => values.len(),
            Numbers::Single(values) => values.len(),
        }
    }

    pub fn by_columns(&self) -> Result<Option<Matrix<'a>>> {
        let values: Values = match self.values {
            Numbers::Double(values) => values.into(),
            Numbers::Single(values) => values.into(),
        };
        Ok((self.layout == "columns")
            .then(|| Matrix::dense(self.columns, self.rows, values))
            .transpose()?)
    }

    pub fn by_rows(&self) -> Result<Matrix<'a>> {
        match self.values {
            Numbers::Double(values) => self.arrange(values),
            Numbers::Single(values) => self.arrange(values),
        }
    }

    fn arrange<T: Real>(&self, values: &'a [T]) -> Result<Matrix<'a>>
    where
        Values<'a>: From<&'a [T]> + From<Vec<T>>,
    {
        let Self { rows, columns, .. } = *self;
        let Some((major, minor)) = self.indices else {
            let borrowed = Matrix::dense(rows, columns, values)?;
            return Ok(match self.layout {
                "rows" => borrowed,
                _ => Matrix::dense(rows, columns, layout::dense(values, rows))?,
            });
        };
        let minor = minor.unsigned();
        if minor.len() != values.len() {
            return invalid("a sparse matrix needs one index per value");
        }
        let (starts, indices, values) = match self.layout {
            "csr" => {
                let starts = major.starts(rows, values.len())?;
                let used = starts[rows];
                let indices = match minor {
                    Cow::Borrowed(minor) => Cow::Borrowed(&minor[..used]),
                    Cow::Owned(mut minor) => {
                        minor.truncate(used);
                        Cow::Owned(minor)
                    }
                };
                return Ok(Matrix::sparse(columns, starts, indices, &values[..used])?);
            }
            "csc" => {
                layout::compressed(rows, &major.starts(columns, values.len())?, &minor, values)?
            }
            _ => layout::coordinates(rows, &major.unsigned(), &minor, values)?,
        };
        Ok(Matrix::sparse(columns, starts, indices, values)?)
    }
}

impl<'a> Indices<'a> {
    /// A negative or huge index becomes one that lies outside every matrix.
    fn unsigned(self) -> Cow<'a, [u32]> {
        const PART: usize = 1 << 19;
        match self {
            Self::Narrow(indices) => Cow::Borrowed(bytemuck::cast_slice(indices)),
            Self::Wide(indices) => {
                let mut narrow = buffer::zeros(indices.len());
                parallel::map(
                    narrow.chunks_mut(PART).zip(indices.chunks(PART)),
                    |(narrow, wide)| {
                        for (narrow, &wide) in narrow.iter_mut().zip(wide) {
                            *narrow = u32::try_from(wide).unwrap_or(u32::MAX);
                        }
                    },
                );
                Cow::Owned(narrow)
            }
        }
    }

    /// Where each of `lines` rows or columns starts, and where the last ends. scipy allows unused
    /// values after that.
    fn starts(self, lines: usize, values: usize) -> Result<Vec<usize>> {
        let mut starts = buffer::zeros(lines + 1);
        let given = match self {
            Self::Narrow(given) => {
                starts.iter_mut().zip(given).for_each(|(start, &given)| *start = given as usize);
                given.len()
            }
            Self::Wide(given) => {
                starts.iter_mut().zip(given).for_each(|(start, &given)| *start = given as usize);
                given.len()
            }
        };
        if given != lines + 1 || starts[0] != 0 || starts[lines] > values || !starts.is_sorted() {
            return invalid(format!(
                "the sparse matrix's indptr must hold {} numbers that rise from 0 to at most {values}",
                lines + 1
            ));
        }
        Ok(starts)
    }
}
