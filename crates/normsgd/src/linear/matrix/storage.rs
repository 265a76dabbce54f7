//! A data matrix, stored row by row.

use crate::error::{Result, ensure};
use crate::{parallel, simd};
use std::borrow::Cow;

/// The stored values of a matrix, owned or borrowed.
#[derive(Clone, Debug, PartialEq)]
pub enum Values<'a> {
    /// Single precision. Sums over them are still taken in double precision.
    F32(Cow<'a, [f32]>),
    /// Double precision.
    F64(Cow<'a, [f64]>),
}

macro_rules! values_from {
    ($($variant:ident: $storage:ty),*) => {$(
        impl<'a> From<$storage> for Values<'a> {
            fn from(values: $storage) -> Self {
                Self::$variant(values.into())
            }
        }
    )*};
}
values_from!(F32: Vec<f32>, F32: &'a [f32], F64: Vec<f64>, F64: &'a [f64]);

impl Values<'_> {
    fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pattern<'a> {
    pub starts: Cow<'a, [usize]>,
    pub indices: Cow<'a, [u32]>,
}

/// A dense or sparse matrix with one row per sample. It can borrow its arrays.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix<'a> {
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) values: Values<'a>,
    /// Where the values of a sparse matrix sit.
    pub(super) pattern: Option<Pattern<'a>>,
}

impl<'a> Matrix<'a> {
    /// The most rows, and the most columns.
    pub const MAX_SIDE: usize = u32::MAX as usize - 1;

    /// A dense matrix whose values are given row by row.
    pub fn dense(rows: usize, columns: usize, values: impl Into<Values<'a>>) -> Result<Self> {
        let values = values.into();
        ensure!(
            rows.checked_mul(columns) == Some(values.len()),
            "{} values do not fill {rows} × {columns}",
            values.len()
        );
        Self { rows, columns, values, pattern: None }.checked()
    }

    /// A sparse matrix in CSR form: row i holds the entries `starts[i]..starts[i + 1]` of `indices`
    /// and `values`. A row names each column at most once, in any order.
    pub fn sparse(
        columns: usize,
        starts: impl Into<Cow<'a, [usize]>>,
        indices: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Values<'a>>,
    ) -> Result<Self> {
        let (starts, indices, values) = (starts.into(), indices.into(), values.into());
        ensure!(indices.len() == values.len(), "a sparse matrix needs one column index per value");
        ensure!(
            starts.first() == Some(&0)
                && starts.last() == Some(&indices.len())
                && starts.is_sorted(),
            "a sparse matrix's row starts must rise from 0 to the number of values"
        );
        let largest = |indices: &[u32]| {
            simd::vectorized(
                #[inline(always)]
                || indices.iter().fold(0, |a, &b| a.max(b)),
            )
        };
        let largest = parallel::map(indices.chunks(1 << 20), largest).into_iter().max();
        ensure!(
            largest.is_none_or(|j| (j as usize) < columns),
            "a column index lies outside the matrix's {columns} columns"
        );
        Self { rows: starts.len() - 1, columns, values, pattern: Some(Pattern { starts, indices }) }
            .checked()
    }

    /// Whether a matrix with this many stored values is better dense: it is then no larger in `f64`.
    pub fn suits_dense(rows: usize, columns: usize, stored: usize) -> bool {
        rows.saturating_mul(columns).saturating_mul(2) <= 3 * stored
    }

    fn checked(self) -> Result<Self> {
        ensure!(
            self.rows.max(self.columns) <= Self::MAX_SIDE,
            "a matrix may have at most {} rows or columns",
            Self::MAX_SIDE
        );
        Ok(self)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The stored values, row by row.
    pub fn values(&self) -> &Values<'a> {
        &self.values
    }

    /// The number of stored values.
    pub fn stored(&self) -> usize {
        self.values.len()
    }

    /// The row starts and column indices, if the matrix is sparse.
    pub fn pattern(&self) -> Option<(&[usize], &[u32])> {
        self.pattern.as_ref().map(|pattern| (&*pattern.starts, &*pattern.indices))
    }

    /// The same matrix, borrowed.
    pub fn view(&self) -> Matrix<'_> {
        let values = match &self.values {
            Values::F32(values) => values[..].into(),
            Values::F64(values) => values[..].into(),
        };
        let pattern = self
            .pattern()
            .map(|(starts, indices)| Pattern { starts: starts.into(), indices: indices.into() });
        Matrix { rows: self.rows, columns: self.columns, values, pattern }
    }
}
