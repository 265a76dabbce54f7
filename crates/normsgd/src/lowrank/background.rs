//! What a fit keeps for separating new frames.

use super::Matrix;
use super::factors::convert;
use super::regression::Regression;
use crate::error::ensure;
use crate::simd::vectorized;
use crate::{Real, Result, parallel};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use serde::{Deserialize, Serialize};

/// The most parts that the rows are cut into.
const PARTS: usize = 16;

/// The components of a background, and the threshold beyond which an entry is foreground.
///
/// A frame's background is its `rank` weights times the components.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Background {
    /// The number of entries in a frame.
    pub columns: usize,
    /// Vᵀ: orthonormal rows of `columns` entries, the strongest first.
    pub components: Vec<f32>,
    /// S is 0 where |M − L| is at most this.
    pub threshold: f64,
    /// Elsewhere, S is M − L moved towards 0 by this much: ν₂, or 0 after a refit.
    pub shrinkage: f64,
}

impl Background {
    /// The number of components.
    pub fn rank(&self) -> usize {
        self.components.len() / self.columns.max(1)
    }

    /// The weights of each row of `frames`, row by row.
    ///
    /// The regression is robust, so foreground and missing entries do not leak into the background.
    pub fn transform(&self, frames: Matrix, threads: Option<usize>) -> Result<Vec<f64>> {
        self.check(frames.columns())?;
        let weights = parallel::with_threads(threads, || {
            parallel::map(parallel::split(frames.rows(), frames.rows().min(PARTS)), |rows| {
                let mut regression = Regression::new(&self.components, self.columns);
                let (mut frame, mut weights) = (vec![0.0; self.columns], Vec::new());
                for row in rows {
                    frames.load(row, 0, self.threshold, &mut frame);
                    ensure!(!frame.iter().any(|v| v.is_infinite()), "row {row} holds an infinity");
                    weights
                        .extend(regression.weights(&frame, 1.0).iter().map(|w| w * self.threshold));
                }
                Ok(weights)
            })
        })?;
        Ok(weights.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    /// Writes L, row by row, from the rows' `weights`.
    pub fn low_rank<T: Real>(&self, weights: &[f64], out: &mut [T]) -> Result<()> {
        self.each_row(weights, out, |_, _| {})
    }

    /// Writes S, row by row, from `frames` and their `weights`. It is 0 where an entry is missing.
    pub fn sparse<T: Real>(&self, frames: Matrix, weights: &[f64], out: &mut [T]) -> Result<()> {
        self.check(frames.columns())?;
        ensure!(out.len() == frames.rows() * self.columns, "S must have the shape of the frames");
        self.each_row(
            weights,
            out,
            #[inline(always)]
            |row, out| {
                let (threshold, shrinkage) = (self.threshold, self.shrinkage);
                frames.zip(
                    row,
                    0,
                    out,
                    #[inline(always)]
                    move |out, entry| {
                        let residual = entry - out.f64();
                        let moved = residual - shrinkage.copysign(residual);
                        *out = T::of(if residual.abs() > threshold { moved } else { 0.0 });
                    },
                );
            },
        )
    }

    /// Writes each row of L, and hands it to `then`.
    fn each_row<T: Real>(
        &self,
        weights: &[f64],
        out: &mut [T],
        then: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<()> {
        self.check(self.columns)?;
        let (rows, rank) = (out.len() / self.columns, self.rank());
        ensure!(
            out.len() == rows * self.columns && weights.len() == rows * rank,
            "each frame needs {rank} weights and room for {} entries",
            self.columns
        );
        let part = rows.div_ceil(PARTS).max(1);
        let components: Mat<T> =
            convert(MatRef::from_column_major_slice(&self.components, self.columns, rank));
        parallel::map(out.chunks_mut(part * self.columns).enumerate(), |(index, out)| {
            let (first, count) = (index * part, out.len() / self.columns);
            let weights = Mat::from_fn(rank, count, |r, i| T::of(weights[(first + i) * rank + r]));
            let l = MatMut::from_column_major_slice_mut(out, self.columns, count);
            matmul(l, Accum::Replace, &components, weights, T::one(), Par::Seq);
            vectorized(
                #[inline(always)]
                || {
                    for (row, out) in (first..).zip(out.chunks_exact_mut(self.columns)) {
                        then(row, out);
                    }
                },
            );
        });
        Ok(())
    }

    fn check(&self, columns: usize) -> Result<()> {
        ensure!(
            self.columns > 0
                && self.components.len().is_multiple_of(self.columns)
                && self.threshold.is_normal()
                && self.threshold > 0.0,
            "the background is damaged"
        );
        ensure!(
            columns == self.columns,
            "a frame must have {} entries, not {columns}",
            self.columns
        );
        Ok(())
    }
}
