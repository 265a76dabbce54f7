//! One row, dense or sparse. Everything above this file is written once for both.

use crate::{Real, simd};

/// Some rows of a matrix, in order.
#[derive(Clone, Copy)]
pub(crate) enum Picks<'a> {
    /// The first row and the number of rows.
    Range(usize, usize),
    List(&'a [u32]),
}

impl Picks<'_> {
    pub fn len(self) -> usize {
        match self {
            Self::Range(_, len) => len,
            Self::List(rows) => rows.len(),
        }
    }

    #[inline(always)]
    pub fn at(self, i: usize) -> usize {
        match self {
            Self::Range(first, _) => first + i,
            Self::List(rows) => rows[i] as usize,
        }
    }

    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        match self {
            Self::Range(first, _) => Self::Range(first + range.start, range.len()),
            Self::List(rows) => Self::List(&rows[range]),
        }
    }

    pub fn chunks(self, size: usize) -> impl Iterator<Item = Self> {
        (0..self.len())
            .step_by(size)
            .map(move |start| self.slice(start..self.len().min(start + size)))
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(move |i| self.at(i))
    }

    /// Replaces `out` with the picked entries of `values`.
    pub fn gather(self, values: &[f64], out: &mut Vec<f64>) {
        out.clear();
        match self {
            Self::Range(first, len) => out.extend_from_slice(&values[first..][..len]),
            Self::List(rows) => out.extend(rows.iter().map(|&i| values[i as usize])),
        }
    }
}

pub(super) trait Row: Copy {
    type Value: Real;

    /// The stored columns with their values.
    fn entries(self) -> impl Iterator<Item = (usize, Self::Value)> + Clone;

    fn dot<T: Real>(self, w: &[T]) -> T;

    /// out ← out + term(value), entry by entry.
    fn add_to<T: Real>(self, out: &mut [T], term: impl Fn(T) -> T);
}

impl<V: Real> Row for &[V] {
    type Value = V;

    #[inline(always)]
    fn entries(self) -> impl Iterator<Item = (usize, V)> + Clone {
        self.iter().copied().enumerate()
    }

    #[inline(always)]
    fn dot<T: Real>(self, w: &[T]) -> T {
        simd::dot(self, w)
    }

    #[inline(always)]
    fn add_to<T: Real>(self, out: &mut [T], term: impl Fn(T) -> T) {
        for (out, a) in out.iter_mut().zip(self) {
            *out += term(a.to());
        }
    }
}

impl<V: Real> Row for (&[u32], &[V]) {
    type Value = V;

    #[inline(always)]
    fn entries(self) -> impl Iterator<Item = (usize, V)> + Clone {
        self.0.iter().zip(self.1).map(|(&j, &a)| (j as usize, a))
    }

    #[inline(always)]
    fn dot<T: Real>(self, w: &[T]) -> T {
        // Two sums, so that an addition need not wait for the one before.
        let (mut even, mut odd) = (T::zero(), T::zero());
        for (j, a) in self.entries() {
            (even, odd) = (odd, even + a.to::<T>() * w[j]);
        }
        even + odd
    }

    #[inline(always)]
    fn add_to<T: Real>(self, out: &mut [T], term: impl Fn(T) -> T) {
        for (j, a) in self.entries() {
            out[j] += term(a.to());
        }
    }
}

pub(super) trait Rows: Copy + Sync {
    type Row: Row;

    fn row(self, i: usize) -> Self::Row;

    /// Starts to load the rows that a shuffled batch will need soon after the first of `coming`.
    fn prefetch(self, coming: &[u32]);

    /// Row `i` of `picks`, for a loop that goes through them in order.
    #[inline(always)]
    fn next(self, picks: Picks, i: usize) -> Self::Row {
        if let Picks::List(rows) = picks {
            self.prefetch(&rows[i..]);
        }
        self.row(picks.at(i))
    }
}

/// Prefetches the first cache lines of a row; the processor follows a longer one by itself.
#[inline(always)]
fn prefetch_start<T>(values: &[T], start: usize, len: usize) {
    let line = 64 / size_of::<T>();
    (0..(len + line - 1).min(32 * line))
        .step_by(line)
        .for_each(|offset| simd::prefetch(values, start + offset));
}

#[derive(Clone, Copy)]
pub(super) struct Dense<'a, V> {
    pub values: &'a [V],
    pub width: usize,
}

impl<'a, V: Real> Rows for Dense<'a, V> {
    type Row = &'a [V];

    #[inline(always)]
    fn row(self, i: usize) -> &'a [V] {
        &self.values[i * self.width..][..self.width]
    }

    #[inline(always)]
    fn prefetch(self, coming: &[u32]) {
        if let Some(&i) = coming.get(4) {
            prefetch_start(self.values, i as usize * self.width, self.width);
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sparse<'a, V> {
    pub starts: &'a [usize],
    pub indices: &'a [u32],
    pub values: &'a [V],
}

impl<'a, V: Real> Rows for Sparse<'a, V> {
    type Row = (&'a [u32], &'a [V]);

    #[inline(always)]
    fn row(self, i: usize) -> Self::Row {
        let entries = self.starts[i]..self.starts[i + 1];
        (&self.indices[entries.clone()], &self.values[entries])
    }

    #[inline(always)]
    fn prefetch(self, coming: &[u32]) {
        if let Some(&i) = coming.get(24) {
            simd::prefetch(self.starts, i as usize);
        }
        if let Some(&i) = coming.get(8) {
            let (start, end) = (self.starts[i as usize], self.starts[i as usize + 1]);
            prefetch_start(self.indices, start, end - start);
            prefetch_start(self.values, start, end - start);
        }
    }
}

/// Evaluates `$body` with `$rows` bound to the matrix's rows, whatever their layout and precision.
macro_rules! with_rows {
    ($matrix:expr, $rows:ident => $body:expr) => {
        match &$matrix.values {
            super::Values::F32(values) => with_rows!(@layout $matrix, values, $rows => $body),
            super::Values::F64(values) => with_rows!(@layout $matrix, values, $rows => $body),
        }
    };
    (@layout $matrix:expr, $values:ident, $rows:ident => $body:expr) => {
        match $matrix.pattern() {
            None => {
                let $rows = super::row::Dense { values: &$values[..], width: $matrix.columns };
                $body
            }
            Some((starts, indices)) => {
                let $rows = super::row::Sparse { starts, indices, values: &$values[..] };
                $body
            }
        }
    };
}
pub(super) use with_rows;
