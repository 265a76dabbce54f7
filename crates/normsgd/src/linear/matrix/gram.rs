//! Weighted Gram matrices Σ hᵢ [aᵢ 1]ᵀ[aᵢ 1].

use super::Matrix;
use super::row::{Picks, Row, Rows, with_rows};
use crate::Real;
use crate::simd::vectorized;
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, MatRef, Par};

/// Rows per matrix product.
const TILE: usize = 256;

/// A row whose weight is below this share of the mean changes no digit of a single-precision sum.
const NEGLIGIBLE: f64 = 1e-5;

impl Matrix<'_> {
    /// Adds the Gram matrix of the picked rows to `gram`, a square of side `columns + 1`.
    ///
    /// Each pair of columns is added on just one side of the diagonal. Unless `precise`, dense
    /// rows are multiplied in single precision.
    pub(crate) fn add_gram(&self, picks: Picks, h: &[f64], precise: bool, gram: &mut [f64]) {
        let side = self.columns + 1;
        match (self.pattern.is_some(), precise) {
            (true, _) => with_rows!(self, rows => add_pairs(rows, picks, h, side, gram)),
            (false, true) => self.add_tiles::<f64>(picks, h, 0.0, gram),
            (false, false) => {
                let mean = h.iter().map(|h| h.abs()).sum::<f64>() / h.len() as f64;
                self.add_tiles::<f32>(picks, h, NEGLIGIBLE * mean, gram);
            }
        }
    }

    fn add_tiles<T: Real>(&self, picks: Picks, h: &[f64], negligible: f64, gram: &mut [f64]) {
        let side = self.columns + 1;
        let live: Vec<usize> = (0..h.len()).filter(|&i| h[i].abs() > negligible).collect();
        let mut plain = vec![T::zero(); TILE.min(live.len()) * side];
        let (mut weighted, mut sum) = (plain.clone(), vec![T::zero(); side * side]);
        for tile in live.chunks(TILE) {
            with_rows!(self, rows => vectorized(#[inline(always)] || {
                let slots = plain.chunks_exact_mut(side).zip(weighted.chunks_exact_mut(side));
                for (&i, (plain, weighted)) in tile.iter().zip(slots) {
                    let h = T::of(h[i]);
                    (plain[side - 1], weighted[side - 1]) = (T::one(), h);
                    for ((plain, weighted), (_, a)) in plain.iter_mut().zip(weighted).zip(rows.row(picks.at(i)).entries()) {
                        (*plain, *weighted) = (a.to(), h * a.to::<T>());
                    }
                }
            }));
            let view = |values| MatRef::from_column_major_slice(values, side, tile.len());
            let (left, right) =
                (view(&weighted[..side * tile.len()]), view(&plain[..side * tile.len()]));
            let (sum, all) = (
                MatMut::from_column_major_slice_mut(&mut sum, side, side),
                BlockStructure::Rectangular,
            );
            matmul(
                sum,
                BlockStructure::TriangularLower,
                Accum::Add,
                left,
                all,
                right.transpose(),
                all,
                T::one(),
                Par::Seq,
            );
        }
        gram.iter_mut().zip(sum).for_each(|(gram, sum)| *gram += sum.f64());
    }
}

fn add_pairs(rows: impl Rows, picks: Picks, h: &[f64], side: usize, gram: &mut [f64]) {
    for (i, &h) in h.iter().enumerate().filter(|(_, h)| **h != 0.0) {
        let mut entries = rows.row(picks.at(i)).entries();
        while let Some((j, a)) = entries.next() {
            let (line, scale) = (&mut gram[j * side..][..side], h * a.f64());
            line[j] += scale * a.f64();
            line[side - 1] += scale;
            for (k, b) in entries.clone() {
                line[k] += scale * b.f64();
            }
        }
        gram[side * side - 1] += h;
    }
}
