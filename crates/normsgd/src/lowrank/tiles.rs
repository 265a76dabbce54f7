//! Passes over the matrix, a cache-sized tile at a time.
//!
//! No matrix of the data's size is ever formed. A tile of L is multiplied out from its factors,
//! turned into a tile of z, and multiplied by the subspace while it is still in the cache.

use super::Matrix;
use super::factors::{Factors, Svd, convert, product32};
use crate::error::ensure;
use crate::simd::{LANES, total, vectorized};
use crate::subspace::{Ritz, Subspace};
use crate::{Result, buffer, parallel};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use std::ops::Range;

/// Entries in a tile: about a third of a megabyte.
const TILE: usize = 96 * 1024;
/// The most parts that a pass is cut into.
const PARTS: usize = 16;

/// The data, in multiples of `unit` so that single precision can hold its squares.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub matrix: Matrix<'a>,
    pub unit: f64,
}

/// Some columns of every row.
pub struct Tile {
    pub columns: Range<usize>,
    /// The rows, each padded to whole vectors.
    pub values: Vec<f32>,
    pub stride: usize,
    row: Vec<f32>,
}

/// Z seen through a subspace Q.
pub struct Projection<const N: usize> {
    /// ZᵀQ
    pub coordinates: Mat<f32>,
    pub ritz: Ritz,
    pub sums: [f64; N],
}

pub fn add<const N: usize>(a: [f64; N], b: [f64; N]) -> [f64; N] {
    std::array::from_fn(|i| a[i] + b[i])
}

impl Data<'_> {
    /// The columns in a tile.
    pub fn tile_width(&self) -> usize {
        let (rows, columns) = (self.matrix.rows(), self.matrix.columns());
        // Equal tiles, in a number that threads share evenly.
        let tiles = columns.div_ceil((TILE / rows).clamp(8 * LANES, 1024));
        let tiles = if tiles < PARTS { tiles.next_power_of_two() } else { tiles };
        columns.div_ceil(tiles).next_multiple_of(LANES)
    }

    /// A copy, row by row. It pays if the entries of a row lie apart.
    pub fn copy(&self) -> Vec<f32> {
        const BLOCK: [usize; 2] = [16, 256];
        let columns = self.matrix.columns();
        let mut values = buffer::zeros(self.matrix.rows() * columns);
        parallel::map(values.chunks_mut(BLOCK[0] * columns).enumerate(), |(block, rows)| {
            for start in (0..columns).step_by(BLOCK[1]) {
                for (i, row) in (block * BLOCK[0]..).zip(rows.chunks_mut(columns)) {
                    self.matrix.load(
                        i,
                        start,
                        self.unit,
                        &mut row[start..columns.min(start + BLOCK[1])],
                    );
                }
            }
        });
        values
    }

    /// The columns of each part of a pass.
    pub fn parts(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        let (width, columns) = (self.tile_width(), self.matrix.columns());
        let tiles = columns.div_ceil(width);
        parallel::split(tiles, tiles.min(PARTS))
            .map(move |part| part.start * width..columns.min(part.end * width))
    }

    /// Runs `work` on each tile of `part`, and adds up what it returns.
    pub fn each_tile<const N: usize>(
        &self,
        part: Range<usize>,
        mut work: impl FnMut(&mut Tile) -> [f64; N],
    ) -> [f64; N] {
        let stride = self.tile_width();
        let (values, row) = (vec![0.0; stride * self.matrix.rows()], vec![0.0; stride]);
        let mut tile = Tile { columns: 0..0, values, stride, row };
        part.clone().step_by(stride).fold([0.0; N], |sums, start| {
            tile.columns = start..part.end.min(start + stride);
            add(sums, work(&mut tile))
        })
    }

    /// Runs `work` on every tile, and adds up what it returns.
    pub fn sum<const N: usize>(&self, work: impl Fn(&mut Tile) -> [f64; N] + Sync) -> [f64; N] {
        let sums = parallel::map(self.parts(), |part| self.each_tile(part, &work));
        sums.into_iter().fold([0.0; N], add)
    }

    /// Projects the matrix Z whose tiles `fill` writes, and adds up what `fill` returns.
    pub fn project<const N: usize>(
        &self,
        subspace: &Subspace,
        fill: impl Fn(&mut Tile) -> [f64; N] + Sync,
    ) -> Result<Projection<N>> {
        let basis: Mat<f32> = convert(subspace.basis());
        let (rows, width) = basis.shape();
        let mut coordinates = Mat::zeros(self.matrix.columns(), width);
        let mut rest = Some(coordinates.as_mut());
        let parts = self.parts().map(|part| {
            let (piece, after) = rest.take().expect("it is put back").split_at_row_mut(part.len());
            rest = Some(after);
            (part, piece)
        });
        let results = parallel::map(parts, |(part, mut piece)| {
            let (mut gram, mut image) =
                (Mat::<f64>::zeros(width, width), Mat::<f32>::zeros(width, rows));
            let sums = self.each_tile(part.clone(), |tile| {
                let sums = fill(tile);
                let (start, len) = (tile.columns.start - part.start, tile.columns.len());
                let mut w = piece.as_mut().subrows_mut(start, len);
                matmul(&mut w, Accum::Replace, tile.view(), &basis, 1.0, Par::Seq);
                let w = w.as_ref();
                gram += convert::<_, f64>(product32(w.transpose(), w).as_ref());
                matmul(&mut image, Accum::Add, w.transpose(), tile.view(), 1.0, Par::Seq);
                sums
            });
            (gram, image, sums)
        });

        let (mut gram, mut image) = (Mat::zeros(width, width), Mat::<f64>::zeros(width, rows));
        let mut sums = [0.0; N];
        for (part_gram, part_image, part_sums) in results {
            gram += part_gram;
            faer::zip!(&mut image, &part_image)
                .for_each(|faer::unzip!(sum, part)| *sum += f64::from(*part));
            sums = add(sums, part_sums);
        }
        ensure!(
            sums.iter().all(|sum| sum.is_finite()) && gram.is_all_finite(),
            "the matrix holds an infinity, or an entry over 1e30 times the usual size"
        );
        Ok(Projection { coordinates, ritz: subspace.ritz(gram.as_ref(), image.transpose())?, sums })
    }
}

impl<const N: usize> Projection<N> {
    /// The first `rank` singular triplets of Z, with each value smaller by `by`.
    pub fn shrunk(&self, rank: usize, by: f64) -> Svd {
        let Ritz { values, vectors, rotation, .. } = &self.ritz;
        let to_right = Mat::from_fn(rotation.nrows(), rank, |i, r| {
            (rotation[(i, r)] * (1.0 - by / values[r])) as f32
        });
        let right = product32(self.coordinates.as_ref(), to_right.as_ref());
        let factors = Factors { left: convert(vectors.subcols(0, rank)), right };
        Svd { factors, values: values[..rank].iter().map(|value| value - by).collect() }
    }
}

impl Tile {
    /// The tile's transpose, without its padding.
    fn view(&self) -> MatRef<'_, f32> {
        let rows = self.values.len() / self.stride;
        MatRef::from_column_major_slice(&self.values, self.stride, rows)
            .subrows(0, self.columns.len())
    }

    /// Writes this tile of L.
    pub fn expand(&mut self, l: &Factors) {
        let (start, len) = (self.columns.start, self.columns.len());
        if len < self.stride {
            self.values.fill(0.0);
        }
        let all =
            MatMut::from_column_major_slice_mut(&mut self.values, self.stride, l.left.nrows());
        let (out, right) = (all.subrows_mut(0, len), l.right.subrows(start, len));
        matmul(out, Accum::Replace, right, l.left.transpose(), 1.0, Par::Seq);
    }

    /// Calls `work` with the index of each row, this tile's row, and the data's, padded with NaN.
    #[inline(always)]
    pub fn each_row(&mut self, data: &Data, mut work: impl FnMut(usize, &mut [f32], &[f32])) {
        let (start, len) = (self.columns.start, self.columns.len());
        self.row[len..].fill(f32::NAN);
        vectorized(
            #[inline(always)]
            || {
                for (i, values) in self.values.chunks_exact_mut(self.stride).enumerate() {
                    data.matrix.load(i, start, data.unit, &mut self.row[..len]);
                    work(i, values, &self.row);
                }
            },
        );
    }

    /// Writes the first part of `entry(l, m − l)` for each entry of L, and sums the second.
    /// Where m is missing, m − l is 0.
    #[inline(always)]
    pub fn map<const N: usize>(
        &mut self,
        data: &Data,
        l: &Factors,
        entry: impl Fn(f32, f32) -> (f32, [f32; N]) + Copy,
    ) -> [f64; N] {
        self.expand(l);
        let mut sums = [[0.0; LANES]; N];
        self.each_row(
            data,
            #[inline(always)]
            |_, values, data| {
                // A local copy lets the compiler keep what `entry` captured in registers.
                let (entry, mut lanes) = (entry, [[0.0; LANES]; N]);
                let (values, data) =
                    (values.as_chunks_mut::<LANES>().0, data.as_chunks::<LANES>().0);
                for (values, data) in values.iter_mut().zip(data) {
                    let (mut out, data) = (*values, *data);
                    for lane in 0..LANES {
                        let (value, terms) = entry(out[lane], observed(data[lane] - out[lane]));
                        out[lane] = value;
                        (0..N).for_each(|i| lanes[i][lane] += terms[i]);
                    }
                    *values = out;
                }
                for i in 0..N {
                    (0..LANES).for_each(|lane| sums[i][lane] += lanes[i][lane]);
                }
            },
        );
        sums.map(|lanes| total(lanes).into())
    }
}

/// A residual, or 0 if its entry is missing.
#[inline(always)]
pub fn observed(residual: f32) -> f32 {
    if residual.is_nan() { 0.0 } else { residual }
}
