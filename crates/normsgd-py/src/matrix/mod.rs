//! The data matrix of a linear model, from whatever Python holds.

mod arrays;

use crate::convert::Result;
use crate::job;
use crate::table::Encoded;
use normsgd::linear::Matrix;
use pyo3::prelude::*;

#[derive(FromPyObject)]
pub enum Input<'py> {
    Arrays(arrays::Arrays<'py>),
    Encoded(Bound<'py, Encoded>),
}

impl Input<'_> {
    pub fn stored(&self) -> Result<Stored<'_>> {
        Ok(match self {
            Self::Arrays(arrays) => Stored::Slices(arrays.slices()?),
            Self::Encoded(encoded) => Stored::Ready(&encoded.get().0),
        })
    }
}

/// The same in a form that other threads may read.
pub enum Stored<'a> {
    Slices(arrays::Slices<'a>),
    Ready(&'a Matrix<'a>),
}

impl<'a> Stored<'a> {
    /// The number of stored values.
    pub fn len(&self) -> usize {
        match self {
            Self::Slices(slices) => slices.len(),
            Self::Ready(matrix) => matrix.stored(),
        }
    }

    pub fn columns(&self) -> usize {
        match self {
            Self::Slices(slices) => slices.columns,
            Self::Ready(matrix) => matrix.columns(),
        }
    }

    /// Whether it is too small for a fit to use threads, unless that cross-validates.
    pub fn is_small(&self) -> bool {
        self.len() + self.columns() < 1 << 15
    }

    /// The transpose, if the matrix is dense and stored column by column.
    pub fn by_columns(&self) -> Result<Option<Matrix<'a>>> {
        match self {
            Self::Slices(slices) => slices.by_columns(),
            Self::Ready(_) => Ok(None),
        }
    }

    /// The matrix with any repeated entries left in, which does no harm to a product.
    pub fn by_rows(&self) -> Result<Matrix<'a>> {
        match self {
            Self::Slices(slices) => slices.by_rows(),
            Self::Ready(matrix) => Ok(matrix.view()),
        }
    }

    /// The matrix for a fit. As in scipy, an entry that is stored twice is the sum of the two.
    pub fn for_fit(&self, threads: Option<usize>) -> Result<Matrix<'a>> {
        job::passes(self.len(), threads, || Ok(normsgd_io::layout::summed(self.by_rows()?)?))
    }
}
