//! Entries in another order, put row by row.

use normsgd::{Error, Real, Result, buffer, parallel};
use std::ops::Range;

/// Row starts, column indices and values.
type Compressed<T> = (Vec<usize>, Vec<u32>, Vec<T>);

/// From a dense matrix that is stored column by column.
pub fn dense<T: Real>(values: &[T], rows: usize) -> Vec<T> {
    let mut out = buffer::zeros(values.len());
    interleave(&Vec::from_iter(values.chunks(rows.max(1))), &mut out);
    out
}

/// Writes the first value of each column, then the second of each, and so on.
pub(crate) fn interleave<T: Real>(columns: &[&[T]], out: &mut [T]) {
    // A tile reads long runs of a few columns, which the processor can foresee.
    const WIDTH: usize = 16;
    let width = columns.len().max(1);
    let height = ((1 << 18) / width).clamp(64, 1024);
    parallel::map(out.chunks_mut(height * width).enumerate(), |(index, out)| {
        for (first, tile) in (0..).step_by(WIDTH).zip(columns.chunks(WIDTH)) {
            for (i, row) in (index * height..).zip(out.chunks_exact_mut(width)) {
                row[first..].iter_mut().zip(tile).for_each(|(out, column)| *out = column[i]);
            }
        }
    });
}

/// From CSC. Its `starts` must rise from 0 to at most the number of entries.
pub fn compressed<T: Real>(
    rows: usize,
    starts: &[usize],
    row_of: &[u32],
    values: &[T],
) -> Result<Compressed<T>> {
    sort_by_row(rows, &row_of[..starts[starts.len() - 1]], values, |entries| {
        let mut column = starts.partition_point(|&start| start <= entries.start) - 1;
        entries.map(move |entry| {
            while starts[column + 1] <= entry {
                column += 1;
            }
            column as u32
        })
    })
}

/// From COO.
pub fn coordinates<T: Real>(
    rows: usize,
    row_of: &[u32],
    column_of: &[u32],
    values: &[T],
) -> Result<Compressed<T>> {
    if row_of.len() != values.len() || column_of.len() != values.len() {
        return Err(Error::Invalid(
            "a sparse matrix needs a row and a column for each value".into(),
        ));
    }
    sort_by_row(rows, row_of, values, |entries| column_of[entries].iter().copied())
}

/// A stable sort in two rounds, first into bands of rows and then within each band, so that both
/// rounds write to places that are in the cache.
fn sort_by_row<T: Real, Columns: Iterator<Item = u32>>(
    rows: usize,
    row_of: &[u32],
    values: &[T],
    columns_of: impl Fn(Range<usize>) -> Columns + Sync,
) -> Result<Compressed<T>> {
    const BAND_ENTRIES: usize = 1 << 16;
    let len = row_of.len();
    let height = rows.div_ceil((len / BAND_ENTRIES).clamp(1, 256)).next_power_of_two();
    let (shift, bands) = (height.ilog2(), rows.div_ceil(height));
    let parts = parallel::split(len, (len / BAND_ENTRIES).clamp(1, 32));
    let counts = parallel::map(parts.clone(), |entries| {
        let mut counts = vec![0; bands];
        for &row in &row_of[entries] {
            ((row as usize) < rows).then(|| counts[(row >> shift) as usize] += 1)?;
        }
        Some(counts)
    });
    let Some(counts) = counts.into_iter().collect::<Option<Vec<Vec<usize>>>>() else {
        return Err(Error::Invalid(format!("a row index lies outside the matrix's {rows} rows")));
    };

    let mut sorted = (buffer::zeros(len), buffer::zeros(len), buffer::zeros(len));
    let lengths = (0..bands).flat_map(|band| counts.iter().map(move |counts| counts[band]));
    let mut shares: Vec<Vec<_>> = counts.iter().map(|_| Vec::new()).collect();
    for (index, piece) in pieces(&mut sorted, lengths).enumerate() {
        shares[index % counts.len()].push((piece, 0));
    }
    parallel::map(parts.zip(shares), |(entries, mut share)| {
        let given = row_of[entries.clone()].iter().zip(&values[entries.clone()]);
        for ((&row, &value), column) in given.zip(columns_of(entries)) {
            let ((rows, columns, values), next) = &mut share[(row >> shift) as usize];
            (rows[*next], columns[*next], values[*next]) = (row, column, value);
            *next += 1;
        }
    });

    let lengths: Vec<usize> = (0..bands).map(|band| counts.iter().map(|c| c[band]).sum()).collect();
    let firsts = lengths.iter().scan(0, |sum, len| Some(std::mem::replace(sum, *sum + len)));
    let mut starts = buffer::zeros(rows + 1);
    let work = pieces(&mut sorted, lengths.iter().copied()).zip(starts[1..].chunks_mut(height));
    parallel::map(work.zip(firsts), |((band, ends), first)| sort_band(band, ends, first, height));
    Ok((starts, sorted.1, sorted.2))
}

/// The rows, columns and values of some entries.
type Piece<'a, T> = (&'a mut [u32], &'a mut [u32], &'a mut [T]);

fn pieces<T>(
    (rows, columns, values): &mut (Vec<u32>, Vec<u32>, Vec<T>),
    lengths: impl Iterator<Item = usize> + Clone,
) -> impl Iterator<Item = Piece<'_, T>> {
    let rows = parallel::pieces(rows, lengths.clone());
    let rest = parallel::pieces(columns, lengths.clone()).zip(parallel::pieces(values, lengths));
    rows.zip(rest).map(|(rows, (columns, values))| (rows, columns, values))
}

/// Sorts a band that begins at entry `first`, and writes where each of its rows ends.
fn sort_band<T: Real>(band: Piece<T>, ends: &mut [usize], first: usize, height: usize) {
    let (rows, columns, values) = band;
    let rows = rows.iter().map(|&row| row as usize & (height - 1));
    rows.clone().for_each(|row| ends[row] += 1);
    ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let unsorted = (columns.to_vec(), values.to_vec());
    for (row, (&column, &value)) in rows.zip(unsorted.0.iter().zip(&unsorted.1)) {
        (columns[ends[row]], values[ends[row]]) = (column, value);
        ends[row] += 1;
    }
    ends.iter_mut().for_each(|end| *end += first);
}
