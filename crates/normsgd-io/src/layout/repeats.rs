//! Entries that a sparse matrix stores more than once. SciPy allows them, and a fit does not.

use normsgd::linear::{Matrix, Values};
use normsgd::{Real, Result, parallel, simd};

/// The matrix with each entry stored once. It is copied only if that changes it.
pub fn summed(matrix: Matrix) -> Result<Matrix> {
    let columns = matrix.columns();
    let Some((starts, indices)) = matrix.pattern() else { return Ok(matrix) };
    let parts = parallel::split(matrix.rows(), (indices.len() >> 18).clamp(1, 16));
    let repeats = parallel::map(parts, |rows| {
        let starts = &starts[rows.start..=rows.end];
        !rows_rise(starts, indices) && repeats(columns, starts, indices)
    });
    match matrix.values() {
        _ if !repeats.contains(&true) => Ok(matrix),
        Values::F32(values) => sum(columns, starts, indices, values),
        Values::F64(values) => sum(columns, starts, indices, values),
    }
}

/// The usual case, and a quick one: the indices fail to rise only from one row to the next.
fn rows_rise(starts: &[usize], indices: &[u32]) -> bool {
    const ROWS: usize = 256;
    simd::vectorized(
        #[inline(always)]
        || {
            (0..starts.len() - 1).step_by(ROWS).all(|first| {
                let starts = &starts[first..starts.len().min(first + ROWS + 1)];
                let run = &indices[starts[0]..starts[starts.len() - 1]];
                let falls =
                    run.iter().zip(&run[run.len().min(1)..]).filter(|(a, b)| a >= b).count();
                let between = starts.windows(2).filter(|row| {
                    starts[0] < row[0] && row[0] < row[1] && indices[row[0] - 1] >= indices[row[0]]
                });
                falls == between.count()
            })
        },
    )
}

fn repeats(columns: usize, starts: &[usize], indices: &[u32]) -> bool {
    let mut seen = vec![0_u64; columns.div_ceil(64)];
    starts.windows(2).any(|row| {
        let (row, mut repeated) = (&indices[row[0]..row[1]], 0);
        for &j in row {
            let (word, bit) = (&mut seen[j as usize / 64], 1 << (j % 64));
            repeated |= *word & bit;
            *word |= bit;
        }
        row.iter().for_each(|&j| seen[j as usize / 64] = 0);
        repeated != 0
    })
}

fn sum<T: Real>(
    columns: usize,
    starts: &[usize],
    indices: &[u32],
    values: &[T],
) -> Result<Matrix<'static>>
where
    Values<'static>: From<Vec<T>>,
{
    let (mut new_starts, mut kept, mut sums) = (vec![0], Vec::new(), Vec::new());
    for row in starts.windows(2) {
        let mut entries = Vec::from_iter(row[0]..row[1]);
        entries.sort_by_key(|&k| indices[k]);
        for same in entries.chunk_by(|&a, &b| indices[a] == indices[b]) {
            kept.push(indices[same[0]]);
            sums.push(same.iter().map(|&k| values[k]).sum());
        }
        new_starts.push(kept.len());
    }
    Matrix::sparse(columns, new_starts, kept, sums)
}
