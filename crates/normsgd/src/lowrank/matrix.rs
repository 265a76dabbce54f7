//! A borrowed matrix of bytes or floats.

use crate::error::ensure;
use crate::{Result, simd};

/// The entries of a [`Matrix`]. Slices of `u8`, `f32` and `f64` convert into it.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    /// 8-bit levels, as in video.
    Bytes(&'a [u8]),
    /// Single precision. NaN marks a missing entry.
    Single(&'a [f32]),
    /// Double precision. NaN marks a missing entry.
    Double(&'a [f64]),
}

macro_rules! values_from {
    ($($variant:ident($entry:ty)),*) => {$(
        impl<'a> From<&'a [$entry]> for Values<'a> {
            fn from(values: &'a [$entry]) -> Self {
                Self::$variant(values)
            }
        }
    )*};
}
values_from!(Bytes(u8), Single(f32), Double(f64));

/// A matrix whose rows are frames. It is never changed.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    values: Values<'a>,
    rows: usize,
    columns: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a> Matrix<'a> {
    /// A matrix stored row by row.
    pub fn new(values: impl Into<Values<'a>>, rows: usize, columns: usize) -> Result<Self> {
        let values = values.into();
        let len = match values {
            Values::Bytes(values) => values.len(),
            Values::Single(values) => values.len(),
            Values::Double(values) => values.len(),
        };
        ensure!(rows > 0 && columns > 0, "the matrix is empty: {rows} × {columns}");
        ensure!(
            rows.checked_mul(columns) == Some(len),
            "{len} entries do not make a {rows} × {columns} matrix"
        );
        Ok(Self { values, rows, columns, row_stride: columns, column_stride: 1 })
    }

    /// The transpose, over the same memory. Use it for a matrix stored column by column.
    pub fn transposed(self) -> Self {
        let Self { values, rows, columns, row_stride, column_stride } = self;
        Self {
            values,
            rows: columns,
            columns: rows,
            row_stride: column_stride,
            column_stride: row_stride,
        }
    }

    /// The number of frames.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of entries in a frame.
    pub fn columns(&self) -> usize {
        self.columns
    }

    pub(super) fn is_by_rows(&self) -> bool {
        self.column_stride == 1
    }

    pub(super) fn is_bytes(&self) -> bool {
        matches!(self.values, Values::Bytes(_))
    }

    #[inline(always)]
    pub(super) fn at(&self, row: usize, column: usize) -> f64 {
        let at = row * self.row_stride + column * self.column_stride;
        match self.values {
            Values::Bytes(values) => values[at].into(),
            Values::Single(values) => values[at].into(),
            Values::Double(values) => values[at],
        }
    }

    /// Fills `out` with the entries of `row` from `column` on, in multiples of `unit`.
    #[inline(always)]
    pub(super) fn load(&self, row: usize, column: usize, unit: f64, out: &mut [f32]) {
        let scale = unit.recip();
        self.zip(
            row,
            column,
            out,
            #[inline(always)]
            move |out, entry| *out = (entry * scale) as f32,
        );
    }

    /// Calls `pair` on each item of `out` and the matching entry of `row`, from `column` on.
    #[inline(always)]
    pub(super) fn zip<T>(
        &self,
        row: usize,
        column: usize,
        out: &mut [T],
        pair: impl Fn(&mut T, f64),
    ) {
        let at = row * self.row_stride + column * self.column_stride;
        match self.values {
            Values::Bytes(values) => self.zip_with(&values[at..], out, pair),
            Values::Single(values) => self.zip_with(&values[at..], out, pair),
            Values::Double(values) => self.zip_with(&values[at..], out, pair),
        }
    }

    #[inline(always)]
    fn zip_with<E: Copy + Into<f64>, T>(
        &self,
        values: &[E],
        out: &mut [T],
        pair: impl Fn(&mut T, f64),
    ) {
        if self.column_stride != 1 {
            for (j, out) in out.iter_mut().enumerate() {
                pair(out, values[j * self.column_stride].into());
            }
            return;
        }
        // A tile's rows lie too far apart for the processor to foresee.
        for j in (0..out.len().min(1024)).step_by(64 / size_of::<E>()) {
            simd::prefetch(values, 2 * self.row_stride + j);
        }
        for (out, &value) in out.iter_mut().zip(values) {
            pair(out, value.into());
        }
    }
}
