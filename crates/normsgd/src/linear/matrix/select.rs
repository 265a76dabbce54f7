//! New matrices from parts of a matrix.

use super::row::{Dense, Picks, Row, Rows, Sparse, with_rows};
use super::{Matrix, Pattern, Values};
use crate::{Real, buffer, parallel};

/// Stored values per parallel piece of a copy.
const PIECE: usize = 1 << 17;

impl Matrix<'_> {
    /// A copy of the picked rows and the given columns, in single precision if `narrow`.
    pub(crate) fn select(&self, picks: Picks, columns: &[u32], narrow: bool) -> Matrix<'static> {
        match &self.values {
            Values::F32(values) => self.select_as::<f32, f32>(values, picks, columns),
            Values::F64(values) if narrow => self.select_as::<f64, f32>(values, picks, columns),
            Values::F64(values) => self.select_as::<f64, f64>(values, picks, columns),
        }
    }

    fn select_as<V: Real, T: Real>(
        &self,
        values: &[V],
        picks: Picks,
        columns: &[u32],
    ) -> Matrix<'static>
    where
        Values<'static>: From<Vec<T>>,
    {
        let piece = (self.rows * PIECE).div_ceil(self.stored().max(1)).max(1);
        let (values, pattern) = match self.pattern() {
            None => {
                (select_dense(Dense { values, width: self.columns }, picks, columns, piece), None)
            }
            Some((starts, indices)) => {
                // A column's place in the copy, counted from 1.
                let mut places = buffer::zeros::<u32>(self.columns);
                columns.iter().zip(1..).for_each(|(&j, place)| places[j as usize] = place);
                select_sparse(
                    Sparse { starts, indices, values },
                    picks,
                    &places,
                    columns.len(),
                    piece,
                )
            }
        };
        Matrix { rows: picks.len(), columns: columns.len(), values: Values::from(values), pattern }
    }

    /// A copy with `shifts[j]` taken from every entry of column j, stored or not.
    pub(crate) fn shifted(&self, shifts: &[f64]) -> Matrix<'static> {
        let moved: Vec<usize> = (0..self.columns).filter(|&j| shifts[j] != 0.0).collect();
        let (mut starts, mut indices, mut values) =
            (vec![0], Vec::new(), Vec::with_capacity(self.stored()));
        let mut seen = vec![usize::MAX; self.columns];
        with_rows!(self, rows => for i in 0..self.rows {
            values.extend(rows.row(i).entries().map(|(j, a)| a.f64() - shifts[j]));
            if self.pattern.is_some() {
                rows.row(i).entries().for_each(|(j, _)| (seen[j], _) = (i, indices.push(j as u32)));
                for &j in moved.iter().filter(|&&j| seen[j] != i) {
                    indices.push(j as u32);
                    values.push(-shifts[j]);
                }
                starts.push(indices.len());
            }
        });
        let pattern = self
            .pattern
            .as_ref()
            .map(|_| Pattern { starts: starts.into(), indices: indices.into() });
        Matrix { rows: self.rows, columns: self.columns, values: values.into(), pattern }
    }
}

fn select_dense<V: Real, T: Real>(
    rows: Dense<V>,
    picks: Picks,
    columns: &[u32],
    piece: usize,
) -> Vec<T> {
    let mut values = buffer::zeros::<T>(picks.len() * columns.len());
    let width = columns.len().max(1);
    parallel::map(picks.chunks(piece).zip(values.chunks_mut(piece * width)), |(picks, values)| {
        for (i, out) in values.chunks_exact_mut(width).enumerate() {
            let row = rows.row(picks.at(i));
            out.iter_mut().zip(columns).for_each(|(out, &j)| *out = row[j as usize].to());
        }
    });
    values
}

fn select_sparse<V: Real, T: Real>(
    rows: Sparse<V>,
    picks: Picks,
    places: &[u32],
    width: usize,
    piece: usize,
) -> (Vec<T>, Option<Pattern<'static>>) {
    let mut starts = buffer::zeros::<usize>(picks.len() + 1);
    let lengths =
        parallel::map(picks.chunks(piece).zip(starts[1..].chunks_mut(piece)), |(picks, counts)| {
            for (i, count) in picks.iter().zip(&mut *counts) {
                *count = rows.row(i).0.iter().filter(|&&j| places[j as usize] != 0).count();
            }
            counts.iter().sum::<usize>()
        });
    (0..picks.len()).for_each(|i| starts[i + 1] += starts[i]);
    let stored = starts[picks.len()];

    // From this density on, vector instructions on dense rows beat indexing.
    if 3 * stored >= picks.len() * width && stored > 0 {
        let mut values = buffer::zeros::<T>(picks.len() * width);
        parallel::map(
            picks.chunks(piece).zip(values.chunks_mut(piece * width)),
            |(picks, values)| {
                let mut line = vec![T::zero(); width + 1];
                for (i, out) in picks.iter().zip(values.chunks_exact_mut(width)) {
                    rows.row(i).entries().for_each(|(j, a)| line[places[j] as usize] = a.to());
                    out.swap_with_slice(&mut line[1..]);
                }
            },
        );
        return (values, None);
    }

    let (mut indices, mut values) = (buffer::zeros::<u32>(stored), buffer::zeros::<T>(stored));
    let outs =
        parallel::pieces(&mut indices, lengths.clone()).zip(parallel::pieces(&mut values, lengths));
    parallel::map(picks.chunks(piece).zip(outs), |(picks, (indices, values))| {
        let (mut next, values) = (0, &mut values[..indices.len()]);
        for i in picks.iter() {
            // Writing every entry and advancing past the wanted ones avoids a branch on each.
            for (j, a) in rows.row(i).entries() {
                if next < indices.len() {
                    (indices[next], values[next]) = (places[j].wrapping_sub(1), a.to());
                }
                next += usize::from(places[j] != 0);
            }
        }
    });
    (values, Some(Pattern { starts: starts.into(), indices: indices.into() }))
}
