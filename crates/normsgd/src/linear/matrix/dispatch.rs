//! From a matrix to the rows of its layout and precision.

/// Evaluates `$body` with `$rows` bound to the matrix's rows, whatever their layout and precision.
macro_rules! with_rows {
    ($matrix:expr, $rows:ident => $body:expr) => {
        match &$matrix.values {
            super::storage::Values::F32(values) => with_rows!(@layout $matrix, values, $rows => $body),
            super::storage::Values::F64(values) => with_rows!(@layout $matrix, values, $rows => $body),
        }
    };
    (@layout $matrix:expr, $values:ident, $rows:ident => $body:expr) => {
        match $matrix.pattern() {
            None => {
                let $rows = super::dense::Dense { values: &$values[..], width: $matrix.columns };
                $body
            }
            Some((starts, indices)) => {
                let $rows = super::sparse::Sparse { starts, indices, values: &$values[..] };
                $body
            }
        }
    };
}
pub(super) use with_rows;

/// [`with_rows`] for a matrix that is known to be dense.
macro_rules! with_dense {
    ($matrix:expr, $rows:ident => $body:expr) => {
        match &$matrix.values {
            super::storage::Values::F32(values) => {
                let $rows = super::dense::Dense { values: &values[..], width: $matrix.columns };
                $body
            }
            super::storage::Values::F64(values) => {
                let $rows = super::dense::Dense { values: &values[..], width: $matrix.columns };
                $body
            }
        }
    };
}
pub(super) use with_dense;
