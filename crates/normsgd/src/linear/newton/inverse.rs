//! The inverse of a positive definite matrix, from which entries are taken out one by one.

use super::constants::PIN_BATCH;
use crate::simd::{add_scaled, vectorized};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::{factor, solve};
use faer::{Mat, MatMut, Par};

pub(super) struct Inverse {
    /// Cholesky's.
    factor: Mat<f64>,
    /// The columns that were found ahead of their use.
    found: Vec<Option<Vec<f64>>>,
    /// The pinned entries' columns, each with the earlier pins eliminated.
    pins: Vec<(usize, Vec<f64>)>,
}

impl Inverse {
    /// From the lower triangle. None if the matrix is not definite.
    pub fn new(mut matrix: Mat<f64>) -> Option<Self> {
        let size = matrix.nrows();
        let scratch = factor::cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default());
        let mut scratch = MemBuffer::new(scratch);
        let stack = MemStack::new(&mut scratch);
        factor::cholesky_in_place(
            matrix.as_mut(),
            Default::default(),
            Par::Seq,
            stack,
            Default::default(),
        )
        .ok()?;
        Some(Self { factor: matrix, found: vec![None; size], pins: Vec::new() })
    }

    /// The whole inverse times some vectors, which lie end to end.
    pub fn times(&self, mut vectors: Vec<f64>) -> Vec<f64> {
        let size = self.factor.nrows();
        let count = vectors.len() / size.max(1);
        let columns = MatMut::from_column_major_slice_mut(&mut vectors, size, count);
        solve::solve_in_place(self.factor.as_ref(), columns, Par::Seq, MemStack::new(&mut []));
        vectors
    }

    /// Pins entry `m`, and returns how the free entries move with it. `later` are the likely next
    /// pins. None if rounding has left no such direction.
    pub fn pin(&mut self, m: usize, later: impl Iterator<Item = usize>) -> Option<&[f64]> {
        if self.found[m].is_none() {
            let size = self.factor.nrows();
            let wanted = std::iter::once(m).chain(later).filter(|&k| self.found[k].is_none());
            let wanted: Vec<usize> = wanted.take(PIN_BATCH.0.min(1 + size / PIN_BATCH.1)).collect();
            let units = wanted.iter().flat_map(|&k| (0..size).map(move |i| f64::from(i == k)));
            for (&k, column) in wanted.iter().zip(self.times(units.collect()).chunks(size)) {
                self.found[k] = Some(column.to_vec());
            }
        }
        let mut column = self.found[m].take()?;
        vectorized(
            #[inline(always)]
            || {
                for (pin, earlier) in &self.pins {
                    add_scaled(&mut column, -earlier[m] / earlier[*pin], earlier);
                }
            },
        );
        (column[m] > 0.0).then(|| &self.pins.push_mut((m, column)).1[..])
    }
}
