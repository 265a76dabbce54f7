//! Products of some rows of a matrix with weights or slopes.
//!
//! With K outputs, weights are stored column by column and slopes row by row, K numbers each.

use super::Matrix;
use super::row::{Float, Picks, Rows, Terms, with_rows};
use crate::Real;
use crate::simd::vectorized;
use std::ops::Mul;

/// Per column, the sums of s·a, s·a², s·|a| and d·a over rows with weights s and slopes d.
pub(crate) type Moments = [f64; 4];

struct Values;
struct Squares;

impl Terms<1> for Values {
    #[inline(always)]
    fn of<X: Copy + Mul<Output = X>>(a: X, _: X, [d, _]: [X; 2]) -> [X; 1] {
        [d * a]
    }
}

impl Terms<1> for Squares {
    #[inline(always)]
    fn of<X: Copy + Mul<Output = X>>(a: X, _: X, [d, _]: [X; 2]) -> [X; 1] {
        [d * a * a]
    }
}

impl Terms<4> for Moments {
    #[inline(always)]
    fn of<X: Copy + Mul<Output = X>>(a: X, size: X, [s, d]: [X; 2]) -> [X; 4] {
        [s * a, s * a * a, s * size, d * a]
    }
}

/// Calls `$kernel::<N>(first, …)` on runs of N outputs that together cover `$outputs`, so that
/// each run stays in vector registers.
macro_rules! in_runs {
    ($outputs:expr, $kernel:ident $args:tt) => {
        let mut first = 0;
        in_runs!(@each first, $outputs, $kernel $args, 16 8 4 3 2 1);
    };
    (@each $first:ident, $outputs:expr, $kernel:ident $args:tt, $($width:literal)*) => {$(
        for _ in 0..($outputs - $first) / $width {
            $kernel::<$width, _>($first, $args);
            $first += $width;
        }
    )*};
}

#[inline(always)]
fn run_of_scores<const N: usize, T: Real>(
    first: usize,
    (row, w, out): (&[(usize, T)], &[T], &mut [T]),
) {
    let mut sums = [T::zero(); N];
    for &(place, a) in row {
        let w = &w[place + first..][..N];
        sums = std::array::from_fn(|k| sums[k] + a * w[k]);
    }
    out[first..][..N].copy_from_slice(&sums);
}

#[inline(always)]
fn run_of_sums<const N: usize, T: Real>(
    first: usize,
    (row, slopes, sums): (&[(usize, T)], &[T], &mut [T]),
) {
    let slopes: [T; N] = std::array::from_fn(|k| slopes[first + k]);
    for &(place, a) in row {
        let sums = &mut sums[place + first..][..N];
        let next: [T; N] = std::array::from_fn(|k| sums[k] + a * slopes[k]);
        sums.copy_from_slice(&next);
    }
}

impl Matrix<'_> {
    /// out ← A w, with `outputs` numbers per row.
    pub(crate) fn multiply<T: Float>(&self, picks: Picks, w: &[T], outputs: usize, out: &mut [T]) {
        if outputs == 1 {
            return with_rows!(self, rows => rows.dots(picks, w, out));
        }
        let mut row = Vec::new();
        vectorized(
            #[inline(always)]
            || {
                for (i, out) in out.chunks_exact_mut(outputs).enumerate() {
                    self.unpack(picks, i, outputs, false, &mut row);
                    in_runs!(outputs, run_of_scores(&row[..], w, &mut *out));
                }
            },
        );
    }

    /// sums ← sums + Aᵀ slopes
    pub(crate) fn accumulate<T: Float>(
        &self,
        picks: Picks,
        slopes: &[T],
        outputs: usize,
        sums: &mut [T],
    ) {
        match outputs {
            1 => with_rows!(self, rows => rows.add_terms::<T, Values, 1>(picks, [slopes; 2], sums)),
            _ => self.accumulate_many(picks, slopes, outputs, false, sums),
        }
    }

    /// sums ← sums + (A ∘ A)ᵀ slopes
    pub(crate) fn accumulate_squares(
        &self,
        picks: Picks,
        slopes: &[f64],
        outputs: usize,
        sums: &mut [f64],
    ) {
        match outputs {
            1 => {
                with_rows!(self, rows => rows.add_terms::<f64, Squares, 1>(picks, [slopes; 2], sums))
            }
            _ => self.accumulate_many(picks, slopes, outputs, true, sums),
        }
    }

    fn accumulate_many<T: Real>(
        &self,
        picks: Picks,
        slopes: &[T],
        outputs: usize,
        squared: bool,
        sums: &mut [T],
    ) {
        let mut row = Vec::new();
        vectorized(
            #[inline(always)]
            || {
                for (i, slopes) in slopes.chunks_exact(outputs).enumerate() {
                    self.unpack(picks, i, outputs, squared, &mut row);
                    in_runs!(outputs, run_of_sums(&row[..], slopes, &mut *sums));
                }
            },
        );
    }

    /// Pick `i` as its values, perhaps squared, each with the place of its column's first weight.
    #[inline(never)]
    fn unpack<T: Real>(
        &self,
        picks: Picks,
        i: usize,
        outputs: usize,
        squared: bool,
        row: &mut Vec<(usize, T)>,
    ) {
        row.clear();
        with_rows!(self, rows => {
            rows.prefetch(picks, i);
            row.extend(rows.entries(picks.at(i)).map(|(j, a)| (j * outputs, if squared { a.to::<T>().powi(2) } else { a.to() })));
        });
    }

    /// Adds the rows' [`Moments`] to `sums`, in an order that [`Self::moments_from`] reads.
    pub(crate) fn add_moments(
        &self,
        picks: Picks,
        weights: &[f64],
        slopes: &[f64],
        sums: &mut [f64],
    ) {
        with_rows!(self, rows => rows.add_terms::<f64, Moments, 4>(picks, [weights, slopes], sums))
    }

    /// The moments of each column, from what [`Self::add_moments`] summed.
    pub(crate) fn moments_from(&self, sums: Vec<f64>) -> Vec<Moments> {
        if self.pattern.is_some() {
            return bytemuck::cast_vec(sums);
        }
        (0..self.columns).map(|j| std::array::from_fn(|m| sums[m * self.columns + j])).collect()
    }
}
