//! Rows, dense or sparse. Everything above this trait is written once for both.

use crate::Real;
use fearless_simd::{Simd, SimdBase, f32x8, f64x8};
use std::ops::{Add, AddAssign, Mul};

/// Some rows of a matrix, in order.
#[derive(Clone, Copy)]
pub struct Picks<'a> {
    /// The rows that `first` and `len` count in, or none for the matrix's own order.
    order: Option<&'a [u32]>,
    first: usize,
    len: usize,
}

impl<'a> Picks<'a> {
    /// `len` rows from `first` on.
    pub fn range(first: usize, len: usize) -> Self {
        Self { order: None, first, len }
    }

    pub(crate) fn list(rows: &'a [u32]) -> Self {
        Self { order: Some(rows), first: 0, len: rows.len() }
    }

    /// The number of rows.
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    pub(crate) fn is_list(self) -> bool {
        self.order.is_some()
    }

    /// The number of row `i` among them.
    #[inline(always)]
    pub fn at(self, i: usize) -> usize {
        self.order.map_or(self.first + i, |order| order[self.first + i] as usize)
    }

    /// A guess at row `i` that may lie past the last pick, for prefetching.
    #[inline(always)]
    pub(crate) fn guess(self, i: usize) -> usize {
        self.order
            .map_or(self.first + i, |order| order[(self.first + i).min(order.len() - 1)] as usize)
    }

    pub(crate) fn slice(self, range: std::ops::Range<usize>) -> Self {
        Self { first: self.first + range.start, len: range.len(), ..self }
    }

    pub(crate) fn chunks(self, size: usize) -> impl Iterator<Item = Self> {
        (0..self.len).step_by(size).map(move |start| self.slice(start..self.len.min(start + size)))
    }

    /// The numbers of the rows.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..self.len).map(move |i| self.at(i))
    }

    /// The picked rows of `values`, which has `width` for each. They are copied to `spare` unless
    /// they lie side by side.
    pub(crate) fn of<'b>(
        self,
        values: &'b [f64],
        width: usize,
        spare: &'b mut Vec<f64>,
    ) -> &'b [f64] {
        let Some(order) = self.order else {
            return &values[self.first * width..][..self.len * width];
        };
        let rows = order[self.first..][..self.len].iter().map(|&i| i as usize);
        spare.clear();
        match width {
            1 => spare.extend(rows.map(|i| values[i])),
            _ => spare.extend(rows.flat_map(|i| &values[i * width..][..width])),
        }
        spare
    }
}

/// A type in which products are summed, with its vector of eight.
pub(crate) trait Float: Real {
    type Vector<S: Simd>: SimdBase<S, Array = [Self; 8]>
        + Add<Output = Self::Vector<S>>
        + AddAssign
        + Mul<Output = Self::Vector<S>>;
}

impl Float for f32 {
    type Vector<S: Simd> = f32x8<S>;
}

impl Float for f64 {
    type Vector<S: Simd> = f64x8<S>;
}

/// M terms to sum per column, on numbers or on vectors of them.
pub(super) trait Terms<const N: usize, const M: usize> {
    /// From a value, its magnitude, and N factors that belong to its row.
    fn of<X: Copy + Mul<Output = X>>(a: X, size: X, factors: [X; N]) -> [X; M];
}

/// The factors of pick `i`.
#[inline(always)]
pub(super) fn factors_of<T: Real, const N: usize>(factors: [&[T]; N], i: usize) -> [T; N] {
    let mut own = [T::zero(); N];
    own.iter_mut().zip(factors).for_each(|(own, factors)| *own = factors[i]);
    own
}

pub(super) trait Rows: Copy + Sync {
    type Value: Real;

    /// The stored columns of a row, with their values.
    fn entries(self, row: usize) -> impl Iterator<Item = (usize, Self::Value)> + Clone;

    /// Starts to load what follows pick `i`, for a loop that goes through the picks in order.
    fn prefetch(self, picks: Picks, i: usize);

    /// out ← A w
    fn dots<T: Float>(self, picks: Picks, w: &[T], out: &mut [T]);

    /// Adds each value's terms to the M sums of its column. `factors` has N numbers per pick.
    /// Sparse rows keep a column's sums side by side; dense rows keep M runs of one sum per column.
    fn add_terms<T: Float, F: Terms<N, M>, const N: usize, const M: usize>(
        self,
        picks: Picks,
        factors: [&[T]; N],
        sums: &mut [T],
    );
}
