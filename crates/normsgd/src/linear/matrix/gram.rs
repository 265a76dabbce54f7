//! Weighted Gram matrices Σ hᵢ [aᵢ 1]ᵀ[aᵢ 1] of some columns.

use super::dense::Dense;
use super::row::{Picks, Rows};
use super::sparse::Sparse;
use super::storage::{Matrix, Values};
use crate::{Real, simd::vectorized};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, MatRef, Par};

/// Rows per matrix product.
const TILE: usize = 256;

/// Unless all digits are needed, rows below this share of the mean weight are thinned out.
const LIGHT: f64 = 0.3;

impl Matrix<'_> {
    /// Adds the Gram matrix of the picked rows to `gram`, a square of side `columns.len() + 1`.
    ///
    /// Each pair of columns is added on just one side of the diagonal. Unless `precise`, dense
    /// rows are multiplied in single precision, and those of little weight thinned out if `thin`.
    pub(crate) fn add_gram(
        &self,
        picks: Picks,
        columns: &[u32],
        h: &[f64],
        (precise, thin): (bool, bool),
        gram: &mut [f64],
    ) {
        match &self.values {
            Values::F32(values) => {
                self.add_gram_of(values, picks, columns, h, (precise, thin), gram)
            }
            Values::F64(values) => {
                self.add_gram_of(values, picks, columns, h, (precise, thin), gram)
            }
        }
    }

    fn add_gram_of<V: Real>(
        &self,
        values: &[V],
        picks: Picks,
        columns: &[u32],
        h: &[f64],
        (precise, thin): (bool, bool),
        gram: &mut [f64],
    ) {
        let side = columns.len() + 1;
        if let Some((starts, indices)) = self.pattern() {
            let (rows, places) = (Sparse { starts, indices, values }, self.places(columns));
            let count =
                |i: usize| rows.row(i).0.iter().filter(|&&j| places[j as usize] != 0).count();
            let sample = picks.chunks(picks.len().div_ceil(64).max(1)).map(|run| count(run.at(0)));
            let per_row = sample.sum::<usize>() as f64 / picks.len().clamp(1, 64) as f64;
            let [by_pairs, by_tiles] = sparse_costs(per_row, side as f64);
            if by_pairs < by_tiles {
                return add_pairs(rows, picks, &places, h, gram);
            }
            return add_tiles(
                h,
                0.0,
                gram,
                #[inline(always)]
                |i, root: f64, out| {
                    out.fill(0.0);
                    // The other columns land on the last place, which is written afterwards.
                    for (j, a) in rows.entries(picks.at(i)) {
                        out[(places[j] as usize).wrapping_sub(1).min(side - 1)] = root * a.f64();
                    }
                },
            );
        }
        let rows = Dense { values, width: self.columns };
        if precise {
            return add_tiles(
                h,
                0.0,
                gram,
                #[inline(always)]
                |i, root: f64, out| rows.gather(picks, i, columns, root, out),
            );
        }
        let mean = h.iter().map(|h| h.abs()).sum::<f64>() / h.len() as f64;
        let light = if thin { LIGHT * mean } else { 0.0 };
        add_tiles(
            h,
            light,
            gram,
            #[inline(always)]
            |i, root: f32, out| rows.gather(picks, i, columns, root, out),
        );
    }
}

/// Nanoseconds to add a dense row of this width.
pub(crate) fn tile_cost(width: f64) -> f64 {
    20.0 + width * (0.5 + 0.007 * width)
}

/// Nanoseconds to add a sparse row with this many values: pair by pair, and spread out in a tile.
pub(crate) fn sparse_costs(values: f64, width: f64) -> [f64; 2] {
    [values * (4.0 + 0.8 * values), 4.0 * tile_cost(width)]
}

/// Multiplies tiles of rows √|h| a by themselves: first those with h > 0, then the others.
/// `fill` writes a pick's values, times a factor.
fn add_tiles<T: Real>(h: &[f64], light: f64, gram: &mut [f64], fill: impl Fn(usize, T, &mut [T])) {
    let side = gram.len().isqrt();
    let (mut tile, mut sum) =
        (vec![T::zero(); TILE.min(h.len()) * side], vec![T::zero(); side * side]);
    for sign in [1.0, -1.0] {
        // One light row stands in for as many as together weigh `light`.
        let mut owed = 0.5 * light;
        let mut live = (0..h.len())
            .filter(|&i| sign * h[i] > 0.0)
            .filter(|&i| {
                if sign * h[i] >= light {
                    return true;
                }
                owed += sign * h[i];
                let taken = owed >= light;
                owed -= if taken { light } else { 0.0 };
                taken
            })
            .peekable();
        while live.peek().is_some() {
            let mut filled = 0;
            vectorized(
                #[inline(always)]
                || {
                    for (out, i) in tile.chunks_exact_mut(side).zip(&mut live) {
                        let root = T::of((sign * h[i]).max(light).sqrt());
                        fill(i, root, out);
                        (out[side - 1], filled) = (root, filled + 1);
                    }
                },
            );
            add_square(&tile[..side * filled], T::of(sign), side, &mut sum);
        }
    }
    gram.iter_mut().zip(sum).for_each(|(gram, sum)| *gram += sum.f64());
}

fn add_square<T: Real>(tile: &[T], sign: T, side: usize, sum: &mut [T]) {
    let (tile, all) = (
        MatRef::from_column_major_slice(tile, side, tile.len() / side),
        BlockStructure::Rectangular,
    );
    let sum = MatMut::from_column_major_slice_mut(sum, side, side);
    matmul(
        sum,
        BlockStructure::TriangularLower,
        Accum::Add,
        tile,
        all,
        tile.transpose(),
        all,
        sign,
        Par::Seq,
    );
}

fn add_pairs<V: Real>(rows: Sparse<V>, picks: Picks, places: &[u32], h: &[f64], gram: &mut [f64]) {
    let side = gram.len().isqrt();
    let mut row = Vec::new();
    for (i, &h) in h.iter().enumerate().filter(|(_, h)| **h != 0.0) {
        let room = rows.row(picks.at(i)).0.len() + 1;
        if row.len() < room {
            row.resize(room, (0, 0.0));
        }
        // Writing every entry and advancing past the wanted ones avoids a branch on each.
        let mut len = 0;
        for (j, a) in rows.entries(picks.at(i)) {
            row[len] = ((places[j] as usize).wrapping_sub(1), a.f64());
            len += usize::from(places[j] != 0);
        }
        row[len] = (side - 1, 1.0);
        for first in 0..=len {
            let (line, scale) = (&mut gram[row[first].0 * side..][..side], h * row[first].1);
            row[first..=len].iter().for_each(|&(k, b)| line[k] += scale * b);
        }
    }
}
