//! Products of some rows of a matrix with weights or slopes.
//!
//! With K outputs, weights are stored column by column and slopes row by row, K numbers each.

use super::Matrix;
use super::row::{Picks, Row, Rows, with_rows};
use crate::Real;
use crate::simd::vectorized;

/// Per column, the sums of s·a, s·a², s·|a| and d·a over rows with weights s and slopes d.
pub(crate) type Moments = [f64; 4];

/// Calls `$kernel::<N>(first, …)` on runs of N outputs that together cover `$outputs`, so that
/// each run stays in vector registers.
macro_rules! in_runs {
    ($outputs:expr, $kernel:ident $args:tt) => {
        let mut first = 0;
        in_runs!(@each first, $outputs, $kernel $args, 16 8 4 2 1);
    };
    (@each $first:ident, $outputs:expr, $kernel:ident $args:tt, $($width:literal)*) => {$(
        for _ in 0..($outputs - $first) / $width {
            $kernel::<$width, _>($first, $args);
            $first += $width;
        }
    )*};
}

#[inline(always)]
fn run_of_margins<const N: usize, T: Real>(
    first: usize,
    (row, w, out): (impl Row, &[T], &mut [T]),
) {
    let mut sums = [T::zero(); N];
    for (j, a) in row.entries() {
        let (a, w) = (a.to::<T>(), &w[j * out.len() + first..][..N]);
        (0..N).for_each(|k| sums[k] += a * w[k]);
    }
    out[first..][..N].copy_from_slice(&sums);
}

#[inline(always)]
fn run_of_gradient<const N: usize, T: Real>(
    first: usize,
    (row, map, slopes, out): (impl Row, &impl Fn(T) -> T, &[T], &mut [T]),
) {
    let run: [T; N] = std::array::from_fn(|k| slopes[first + k]);
    for (j, a) in row.entries() {
        let (a, out) = (map(a.to()), &mut out[j * slopes.len() + first..][..N]);
        (0..N).for_each(|k| out[k] += a * run[k]);
    }
}

impl Matrix<'_> {
    /// out ← A w, with `outputs` numbers per row.
    pub(crate) fn multiply<T: Real>(&self, picks: Picks, w: &[T], outputs: usize, out: &mut [T]) {
        with_rows!(self, rows => vectorized(#[inline(always)] || {
            for (i, out) in out.chunks_exact_mut(outputs).enumerate() {
                let row = rows.next(picks, i);
                if outputs == 1 {
                    out[0] = row.dot(w);
                } else {
                    in_runs!(outputs, run_of_margins(row, w, &mut *out));
                }
            }
        }))
    }

    /// out ← out + Aᵀ slopes
    pub(crate) fn accumulate<T: Real>(
        &self,
        picks: Picks,
        slopes: &[T],
        outputs: usize,
        out: &mut [T],
    ) {
        self.accumulate_mapped(picks, slopes, outputs, out, |a| a);
    }

    /// out ← out + (A ∘ A)ᵀ slopes
    pub(crate) fn accumulate_squares(
        &self,
        picks: Picks,
        slopes: &[f64],
        outputs: usize,
        out: &mut [f64],
    ) {
        self.accumulate_mapped(picks, slopes, outputs, out, |a| a * a);
    }

    fn accumulate_mapped<T: Real>(
        &self,
        picks: Picks,
        slopes: &[T],
        outputs: usize,
        out: &mut [T],
        map: impl Fn(T) -> T,
    ) {
        with_rows!(self, rows => vectorized(#[inline(always)] || {
            for (i, slopes) in slopes.chunks_exact(outputs).enumerate() {
                let row = rows.row(picks.at(i));
                if let &[slope] = slopes {
                    row.add_to(out, |a| slope * map(a));
                } else {
                    in_runs!(outputs, run_of_gradient(row, &map, slopes, &mut *out));
                }
            }
        }))
    }

    /// Adds the rows' [`Moments`] to `sums`, in an order that [`Self::moments_from`] reads.
    pub(crate) fn add_moments(
        &self,
        picks: Picks,
        weights: &[f64],
        slopes: &[f64],
        sums: &mut [f64],
    ) {
        let terms = |a: f64, s: f64, d: f64| [s * a, s * a * a, s * a.abs(), d * a];
        let (sparse, width) = (self.pattern.is_some(), self.columns);
        with_rows!(self, rows => vectorized(#[inline(always)] || {
            for (i, (&s, &d)) in weights.iter().zip(slopes).enumerate() {
                let row = rows.next(picks, i);
                if sparse {
                    // A column's four sums share a cache line.
                    let sums = sums.as_chunks_mut::<4>().0;
                    for (j, a) in row.entries() {
                        let (sums, terms) = (&mut sums[j], terms(a.f64(), s, d));
                        (0..4).for_each(|m| sums[m] += terms[m]);
                    }
                } else {
                    let (first, rest) = sums.split_at_mut(width);
                    let (second, rest) = rest.split_at_mut(width);
                    let (third, fourth) = rest.split_at_mut(width);
                    let sums = first.iter_mut().zip(second).zip(third).zip(fourth);
                    for ((((m0, m1), m2), m3), (_, a)) in sums.zip(row.entries()) {
                        let terms = terms(a.f64(), s, d);
                        (*m0, *m1, *m2, *m3) = (*m0 + terms[0], *m1 + terms[1], *m2 + terms[2], *m3 + terms[3]);
                    }
                }
            }
        }))
    }

    /// The moments of each column, from what [`Self::add_moments`] summed.
    pub(crate) fn moments_from(&self, sums: Vec<f64>) -> Vec<Moments> {
        if self.pattern.is_some() {
            return bytemuck::cast_vec(sums);
        }
        (0..self.columns).map(|j| std::array::from_fn(|m| sums[m * self.columns + j])).collect()
    }
}
