//! NumPy's `.npy` and `.npz` files.

mod npy;
mod npz;

pub(crate) use npy::Npy;

use crate::cache::Spool;
use crate::dataset::{Block, Dataset, Features, Ids, Schema};
use crate::format::Format;
use crate::ids::{IdSet, Numbering};
use crate::input::Input;
use crate::{Error, PerRow, ReadOptions, Result, budget, storage};
use normsgd::linear::{Matrix, Values};
use normsgd::{Monitor, Real, parallel};
use npz::Npz;
use std::ops::Range;
use std::path::Path;

/// The stored values in a block of rows.
const BLOCK_VALUES: usize = 1 << 17;

/// The dense matrix in a `.npy` file, or the matrix in a `.npz` file. It may hold NaN.
pub fn read_matrix(path: &Path) -> Result<Matrix<'static>> {
    let (format, input) = Format::open(path, &ReadOptions::default())?;
    Ok(open_matrix(input, format)?.0)
}

fn open_matrix(input: Input, format: Format) -> Result<(Matrix<'static>, Option<Npz>)> {
    let path = input.origin.path.clone();
    let opened = match format {
        Format::Npz => {
            Npz::open(input.into_file()?).and_then(|mut npz| Ok((npz.matrix()?, Some(npz))))
        }
        _ => Npy::open(input).and_then(|mut npy| Ok((npy.matrix_from_file()?, None))),
    };
    opened.map_err(Error::io(&path))
}

/// Reads a matrix. The arrays beside it in an archive count as named columns.
pub(crate) fn read(input: Input, format: Format, options: &ReadOptions) -> Result<Dataset> {
    let (path, training) = (&input.origin.path.clone(), &options.training);
    let (mut dataset, mut npz) = if format == Format::Npy {
        (read_npy(Npy::open(input).map_err(Error::io(path))?, path, options)?, None)
    } else {
        let (x, npz) = open_matrix(input, format)?;
        (with_features(x, path)?, npz)
    };
    let rows = dataset.rows();
    let mut column = |name: &str| {
        let missing = || {
            Error::invalid(
                path,
                "an array holds no targets or weights; give them in a file, as in --labels FILE",
            )
        };
        let array = npz
            .as_mut()
            .filter(|npz| npz.has(name) || name != "y")
            .ok_or_else(missing)?
            .array(name);
        array.map_err(Error::io(path))?.column(path, name)?.with_rows(rows)
    };
    if options.labels.is_none() {
        let targets = column(training.target.as_deref().unwrap_or("y"))?;
        dataset.set_targets(targets.into_targets(false, &Default::default())?)?;
    }
    if let Some(PerRow::Column(name)) = &training.weights {
        dataset.set_weights(column(name)?)?;
    }
    if let Some(PerRow::Column(name)) = &training.folds {
        dataset.set_folds(column(name)?)?;
    }
    if let Some(PerRow::Column(name)) = &training.time {
        dataset.set_times(column(name)?, training)?;
    }
    Ok(dataset)
}

/// A matrix in row order goes straight to disk if it is too large for memory.
fn read_npy(mut npy: Npy<Input>, path: &Path, options: &ReadOptions) -> Result<Dataset> {
    let (rows, columns) = npy.sides().map_err(Error::io(path))?;
    if npy.by_columns || rows * columns <= budget::reading_limit(options.memory) / npy.value_bytes()
    {
        return with_features(npy.matrix_from_file().map_err(Error::io(path))?, path);
    }
    let mut spool = Spool::new()?;
    for_each_block(npy, path, |x, rows_before| {
        refuse_gaps(x, rows_before, path)?;
        spool.push(x, &[], None)
    })?;
    Ok(Dataset::on_disk(spool, Features::Positions(columns)))
}

/// Gives `take` the blocks of a matrix in row order, each with the number of rows before it.
fn for_each_block(
    mut npy: Npy<Input>,
    path: &Path,
    mut take: impl FnMut(&Matrix, usize) -> Result<()>,
) -> Result<()> {
    let ((rows, columns), mut values) = (npy.sides().map_err(Error::io(path))?, Vec::new());
    let step = BLOCK_VALUES.div_ceil(columns);
    (0..rows).step_by(step).try_for_each(|start| {
        let rows = step.min(rows - start);
        values.clear();
        npy.read(rows * columns, &mut values).map_err(Error::io(path))?;
        take(&Matrix::dense(rows, columns, &values[..])?, start)
    })
}

/// The columns of a hashed matrix are nearly all empty, so only those in use are kept, by id.
fn with_features(x: Matrix<'static>, path: &Path) -> Result<Dataset> {
    refuse_gaps(&x, 0, path)?;
    let columns = x.columns();
    let Some((starts, indices)) = x.pattern().filter(|_| columns > x.stored().max(1 << 20)) else {
        return Ok(Dataset::new(x, Features::Positions(columns)));
    };
    let mut seen = IdSet::default();
    let codes: Vec<u32> = indices.iter().map(|&index| seen.insert(index.into())).collect();
    let (of_columns, numbering) = seen.number();
    let indices: Vec<u32> = codes.into_iter().map(|code| numbering.column_of_code(code)).collect();
    let x = Matrix::sparse(of_columns.len(), starts.to_vec(), indices, x.values().clone())?;
    Ok(Dataset::new(x, Features::Ids(Ids { of_columns, first: 0, last: columns as u64 - 1 })))
}

fn refuse_gaps(x: &Matrix, rows_before: usize, path: &Path) -> Result<()> {
    fn first_gap<T: Real>(values: &[T]) -> Option<usize> {
        const PART: usize = 1 << 20;
        let gaps = parallel::map(values.chunks(PART), storage::first_gap);
        (0..).step_by(PART).zip(gaps).find_map(|(start, gap)| Some(start + gap?))
    }
    let gap = match x.values() {
        Values::F32(values) => first_gap(values),
        Values::F64(values) => first_gap(values),
    };
    let Some(k) = gap else { return Ok(()) };
    let (row, column) = match x.pattern() {
        Some((starts, indices)) => {
            (starts.partition_point(|&start| start <= k) - 1, indices[k] as usize)
        }
        None => (k / x.columns(), k % x.columns()),
    };
    let message = format!(
        "entry [{}, {column}] is NaN or infinite; only tables may have missing values",
        rows_before + row
    );
    Err(Error::invalid(path, message))
}

/// Streams the columns at `positions`, which rise. The array must have `width` columns, if given.
///
/// A `.npy` file in row order is read as it goes, and any other is first read whole.
pub(crate) fn read_blocks(
    (input, format): (Input, Format),
    (positions, width): (&[u64], Option<usize>),
    schema: &Schema,
    monitor: &dyn Monitor,
    mut take: impl FnMut(Block) -> Result<()>,
) -> Result<()> {
    let (origin, numbering) = (input.origin.clone(), Numbering::new(positions.iter().copied()));
    let (path, io) = (&origin.path, Error::io(&origin.path));
    let mut give = |x: &Matrix, rows_before: usize, y: Option<Vec<f64>>| {
        if let Some(width) = width.filter(|&width| width != x.columns()) {
            let message =
                format!("it has {} columns, but the model was fitted on {width}", x.columns());
            return Err(Error::invalid(path, message));
        }
        refuse_gaps(x, rows_before, path)?;
        let step = (x.rows() * BLOCK_VALUES).div_ceil(x.stored().max(1)).max(1);
        (0..x.rows()).step_by(step).try_for_each(|start| {
            origin.report(monitor)?;
            let rows = start..x.rows().min(start + step);
            let y =
                y.as_ref().map_or_else(|| vec![f64::NAN; rows.len()], |y| y[rows.clone()].into());
            take(Block { x: select(x, rows, &numbering)?, y })
        })
    };
    if format == Format::Npz {
        let (x, mut npz) = open_matrix(input, format)?;
        let targets = npz
            .as_mut()
            .filter(|npz| npz.has("y"))
            .map(|npz| npz.array("y").map_err(&io)?.column(path, "y")?.with_rows(x.rows()));
        return give(&x, 0, targets.transpose()?.map(|targets| schema.targets(targets)));
    }
    let mut npy = Npy::open(input).map_err(&io)?;
    if npy.by_columns {
        return give(&npy.matrix_from_file().map_err(&io)?, 0, None);
    }
    for_each_block(npy, path, |x, rows_before| give(x, rows_before, None))
}

fn select(
    x: &Matrix,
    rows: Range<usize>,
    numbering: &Numbering,
) -> normsgd::Result<Matrix<'static>> {
    let value = |k: usize| match x.values() {
        Values::F32(values) => values[k].into(),
        Values::F64(values) => values[k],
    };
    let (pattern, width) = (x.pattern(), x.columns());
    numbering.select(rows.map(|row| {
        let stored = pattern
            .map_or(row * width..(row + 1) * width, |(starts, _)| starts[row]..starts[row + 1]);
        stored.map(move |k| {
            (
                pattern.map_or_else(|| k - row * width, |(_, indices)| indices[k] as usize) as u64,
                value(k),
            )
        })
    }))
}
