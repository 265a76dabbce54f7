//! New matrices from parts of a matrix.

use super::dense::Dense;
use super::dispatch::with_rows;
use super::row::{Picks, Rows};
use super::sparse::Sparse;
use super::storage::{Matrix, Pattern, Values};
use crate::simd::{fits_f32, prefetch};
use crate::{Real, buffer, parallel};

/// Stored values per parallel piece of a copy.
const PIECE: usize = 1 << 17;

impl Matrix<'_> {
    /// Each column's place among `columns`, counted from 1, or 0.
    pub(super) fn places(&self, columns: &[u32]) -> Vec<u32> {
        let mut places = buffer::zeros(self.columns);
        columns.iter().zip(1..).for_each(|(&j, place)| places[j as usize] = place);
        places
    }

    /// A copy of the picked rows and the given columns. It is in single precision if `narrow`, or
    /// if it is sparse and that loses nothing.
    pub(crate) fn select(&self, picks: Picks, columns: &[u32], narrow: bool) -> Matrix<'static> {
        let lossless = |values: &[f64]| {
            let mut pieces = values.chunks(PIECE);
            self.pattern.is_some()
                && pieces.next().is_none_or(fits_f32)
                && !parallel::map(pieces, fits_f32).contains(&false)
        };
        match &self.values {
            Values::F32(values) => self.select_as::<f32, f32>(values, picks, columns),
            Values::F64(values) if narrow || lossless(values) => {
                self.select_as::<f64, f32>(values, picks, columns)
            }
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
            Some((starts, indices)) => select_sparse(
                Sparse { starts, indices, values },
                picks,
                &self.places(columns),
                piece,
            ),
        };
        Matrix { rows: picks.len(), columns: columns.len(), values: Values::from(values), pattern }
    }

    /// A copy with `shifts[j]` taken from every entry of column j, stored or not.
    pub(crate) fn shifted(&self, shifts: &[f64]) -> Matrix<'static> {
        let moved: Vec<usize> = (0..self.columns).filter(|&j| shifts[j] != 0.0).collect();
        let (mut starts, mut indices, mut values) =
            (vec![0], Vec::new(), Vec::with_capacity(self.stored()));
        let mut last_row = vec![usize::MAX; self.columns];
        with_rows!(self, rows => for i in 0..self.rows {
            values.extend(rows.entries(i).map(|(j, a)| a.f64() - shifts[j]));
            if self.pattern.is_some() {
                indices.extend(rows.entries(i).map(|(j, _)| j as u32));
                rows.entries(i).for_each(|(j, _)| last_row[j] = i);
                for &j in moved.iter().filter(|&&j| last_row[j] != i) {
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
    let lead = 128_usize.div_ceil(width);
    parallel::map(picks.chunks(piece).zip(values.chunks_mut(piece * width)), |(picks, values)| {
        for (i, out) in values.chunks_exact_mut(width).enumerate() {
            let (row, ahead) = (rows.row(picks.at(i)), picks.guess(i + lead) * rows.width);
            for (out, &j) in out.iter_mut().zip(columns) {
                prefetch(rows.values, ahead + j as usize);
                *out = row[j as usize].to();
            }
        }
    });
    values
}

fn select_sparse<V: Real, T: Real>(
    rows: Sparse<V>,
    picks: Picks,
    places: &[u32],
    piece: usize,
) -> (Vec<T>, Option<Pattern<'static>>) {
    let count = |indices: &[u32]| {
        indices.iter().map(|&j| usize::from(places[j as usize] != 0)).sum::<usize>()
    };
    let lengths = parallel::map(picks.chunks(piece), |picks| match picks.is_list() {
        true => picks.iter().map(|i| count(rows.row(i).0)).sum(),
        false => count(&rows.indices[rows.starts[picks.at(0)]..rows.starts[picks.at(picks.len())]]),
    });
    let stored: usize = lengths.iter().sum();

    let (mut indices, mut values) = (buffer::zeros::<u32>(stored), buffer::zeros::<T>(stored));
    let mut starts = buffer::zeros::<usize>(picks.len() + 1);
    let firsts = lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)));
    let outs = parallel::pieces(&mut indices, lengths.clone())
        .zip(parallel::pieces(&mut values, lengths.clone()));
    let pieces = picks.chunks(piece).zip(starts[1..].chunks_mut(piece)).zip(firsts).zip(outs);
    parallel::map(pieces, |(((picks, ends), first), (indices, values))| {
        let (mut next, values) = (0, &mut values[..indices.len()]);
        for (i, end) in picks.iter().zip(ends) {
            // Writing every entry and advancing past the wanted ones avoids a branch on each.
            for (j, a) in rows.entries(i) {
                let place = places[j];
                if next < indices.len() {
                    (indices[next], values[next]) = (place.wrapping_sub(1), a.to());
                }
                next += usize::from(place != 0);
            }
            *end = first + next;
        }
    });
    (values, Some(Pattern { starts: starts.into(), indices: indices.into() }))
}
