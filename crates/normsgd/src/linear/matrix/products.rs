//! Products of some rows of a matrix with weights or slopes.
//!
//! With K outputs, weights are stored column by column and slopes row by row, K numbers each.

use super::dispatch::{with_dense, with_rows};
use super::row::{Float, Picks, Rows, Terms};
use super::storage::Matrix;
use crate::Real;
use crate::simd::{add_scaled, prefetch, vectorized};
use faer::{Accum, MatMut, MatRef, Par, linalg::matmul::matmul};
use std::{borrow::Cow, ops::Mul};

/// Per column, the sums of s·a, s·a², s·|a| and d·a over rows with weights s and slopes d.
pub(crate) type Moments = [f64; 4];

struct Values;
struct Squares;

impl<const N: usize> Terms<N, N> for Values {
    #[inline(always)]
    fn of<X: Copy + Mul<Output = X>>(a: X, _: X, mut slopes: [X; N]) -> [X; N] {
        slopes.iter_mut().for_each(|d| *d = *d * a);
        slopes
    }
}

impl Terms<1, 1> for Squares {
    #[inline(always)]
    fn of<X: Copy + Mul<Output = X>>(a: X, _: X, [d]: [X; 1]) -> [X; 1] {
        [d * a * a]
    }
}

impl Terms<2, 4> for Moments {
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

/// out ← left × right or out + that, with `out` stored column by column.
fn product<T: Real>(out: &mut [T], how: Accum, left: MatRef<T>, right: MatRef<T>) {
    let out = MatMut::from_column_major_slice_mut(out, left.nrows(), right.ncols());
    matmul(out, how, left, right, T::of(1.0), Par::Seq);
}

impl Matrix<'_> {
    /// out ← A w, with `outputs` numbers per row.
    pub(crate) fn scores<T: Float>(&self, picks: Picks, w: &[T], outputs: usize, out: &mut [T]) {
        if outputs == 1 {
            return with_rows!(self, rows => rows.dots(picks, w, out));
        } else if let Some(block) = self.dense_block(picks) {
            let rows = MatRef::from_column_major_slice(&block, self.columns, picks.len());
            let w = MatRef::from_column_major_slice(w, outputs, self.columns);
            return product(out, Accum::Replace, w, rows);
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

    /// The dense rows' scores under N models, whose weights are 0 but in these columns.
    pub(crate) fn multiply_few<const N: usize>(
        &self,
        picks: Picks,
        few: &[(usize, [f64; N])],
        mut out: [&mut [f64]; N],
    ) {
        with_dense!(self, rows => vectorized(#[inline(always)] || {
            for i in 0..picks.len() {
                let (row, ahead) = (rows.row(picks.at(i)), picks.guess(i + 4) * self.columns);
                let mut sums = [0.0; N];
                for &(j, w) in few {
                    prefetch(rows.values, ahead + j);
                    add_scaled(&mut sums, row[j].f64(), &w);
                }
                out.iter_mut().zip(sums).for_each(|(out, sum)| out[i] = sum);
            }
        }));
    }

    /// Adds Aᵀ slopes of dense rows to a run of `sums` for each of N models.
    pub(crate) fn accumulate_each<const N: usize>(
        &self,
        picks: Picks,
        slopes: [&[f64]; N],
        sums: &mut [f64],
    ) {
        with_dense!(self, rows => rows.add_terms::<f64, Values, N, N>(picks, slopes, sums));
    }

    /// Shows each stored value of a row, with its column.
    pub(crate) fn visit(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        with_rows!(self, rows => rows.entries(row).for_each(|(j, a)| visit(j, a.f64())));
    }

    /// The picked rows, if they are dense.
    fn dense_block<T: Real>(&self, picks: Picks) -> Option<Cow<'_, [T]>> {
        self.pattern.is_none().then(|| with_dense!(self, rows => rows.block(picks)))
    }

    /// sums ← sums + Aᵀ slopes
    pub(crate) fn add_slopes<T: Float>(
        &self,
        picks: Picks,
        slopes: &[T],
        outputs: usize,
        sums: &mut [T],
    ) {
        match outputs {
            1 => with_rows!(self, rows => rows.add_terms::<T, Values, 1, 1>(picks, [slopes], sums)),
            _ => self.accumulate_many(picks, slopes, outputs, false, sums),
        }
    }

    /// sums ← sums + (A ∘ A)ᵀ slopes
    pub(crate) fn add_squares(
        &self,
        picks: Picks,
        slopes: &[f64],
        outputs: usize,
        sums: &mut [f64],
    ) {
        match outputs {
            1 => {
                with_rows!(self, rows => rows.add_terms::<f64, Squares, 1, 1>(picks, [slopes], sums))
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
        if let Some(mut block) = self.dense_block::<T>(picks) {
            if squared {
                block.to_mut().iter_mut().for_each(|a| *a = a.powi(2));
            }
            let rows = MatRef::from_row_major_slice(&block, picks.len(), self.columns);
            let slopes = MatRef::from_column_major_slice(slopes, outputs, picks.len());
            return product(sums, Accum::Add, slopes, rows);
        }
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

    /// Adds the rows' [`Moments`] to `sums`, in an order that [`moments_from`] reads.
    pub(crate) fn add_moments(
        &self,
        picks: Picks,
        weights: &[f64],
        slopes: &[f64],
        sums: &mut [f64],
    ) {
        with_rows!(self, rows => rows.add_terms::<f64, Moments, 2, 4>(picks, [weights, slopes], sums))
    }
}

/// The moments of each column, from what [`Matrix::add_moments`] summed.
pub(crate) fn moments_from(sums: Vec<f64>, is_sparse: bool) -> Vec<Moments> {
    if is_sparse {
        return bytemuck::cast_vec(sums);
    }
    let columns = sums.len() / 4;
    (0..columns).map(|j| std::array::from_fn(|m| sums[m * columns + j])).collect()
}
