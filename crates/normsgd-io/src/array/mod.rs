//! NumPy's `.npy` and `.npz` files.

mod npy;
mod npz;

pub(crate) use npy::Npy;

use crate::cache::{RowValues, Spool};
use crate::dataset::{Block, Dataset, Features, Ids, Schema};
use crate::format::Format;
use crate::ids::{IdSet, Numbering};
use crate::input::Input;
use crate::table::Table;
use crate::{Error, Offset, PerRow, ReadOptions, Result, budget, storage};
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
    if options.labels.is_none() {
        let has = |name: &str| npz.as_ref().is_some_and(|npz| npz.has(name));
        let names = Some(training.targets(has)).filter(|names| !names.is_empty());
        let Some(npz) = npz.as_mut().filter(|npz| names.is_some() || npz.has("y")) else {
            let message = "an array holds no targets; give them in a file, as in ⟨labels FILE⟩";
            return Err(Error::invalid(path, message));
        };
        let columns = target_columns(npz, path, &names.unwrap_or(vec!["y"]), rows)?;
        let targets = columns.into_iter().map(|y| y.into_targets(false, &Default::default()));
        dataset.set_targets(targets.collect::<Result<_>>()?)?;
    }
    let Some(npz) = &mut npz else { return Ok(dataset) };
    let mut column = |name: &str| named_column(npz, path, name, rows);
    if let Some(PerRow::Column(name)) = &options.offsets {
        let offset = Offset { column: Some(name.clone()), exposure: training.has_exposures };
        let values = offset.values(column(name)?)?;
        dataset.set_offsets(offset, values)?;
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

fn named_column(npz: &mut Npz, path: &Path, name: &str, rows: usize) -> Result<Table> {
    npz.array(name).map_err(Error::io(path))?.column(path, name)?.with_rows(rows)
}

/// A table for each column of these arrays.
fn target_columns(npz: &mut Npz, path: &Path, names: &[&str], rows: usize) -> Result<Vec<Table>> {
    let mut columns = Vec::new();
    for name in names {
        columns.extend(npz.array(name).map_err(Error::io(path))?.columns(path, name)?);
    }
    columns.into_iter().map(|column| column.with_rows(rows)).collect()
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
        spool.push(x, RowValues::of(&[]))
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
    (schema, offset): (&Schema, Option<(&Offset, &str)>),
    monitor: &dyn Monitor,
    mut take: impl FnMut(Block) -> Result<()>,
) -> Result<()> {
    let (origin, numbering) = (input.origin.clone(), Numbering::new(positions.iter().copied()));
    let (path, io) = (&origin.path, Error::io(&origin.path));
    let mut give = |x: &Matrix, rows_before: usize, targets: Vec<Table>, offsets: Option<Table>| {
        if let Some(width) = width.filter(|&width| width != x.columns()) {
            let message =
                format!("it has {} columns, but the model was fitted on {width}", x.columns());
            return Err(Error::invalid(path, message));
        }
        refuse_gaps(x, rows_before, path)?;
        let y = schema.known_targets(targets, x.rows());
        let step = (x.rows() * BLOCK_VALUES).div_ceil(x.stored().max(1)).max(1);
        (0..x.rows()).step_by(step).try_for_each(|start| {
            origin.report(monitor)?;
            let rows = start..x.rows().min(start + step);
            let y = y[rows.start * schema.width()..rows.end * schema.width()].into();
            let offsets = offsets.as_ref().map(|offsets| offsets.cells[rows.clone()].into());
            take(Block { x: select(x, rows, &numbering)?, y, offsets })
        })
    };
    if format == Format::Npz {
        let (x, Some(mut npz)) = open_matrix(input, format)? else { unreachable!("it is a .npz") };
        let own = Vec::from_iter(schema.targets.iter().map(String::as_str));
        let is_there =
            |names: &Vec<&str>| !names.is_empty() && names.iter().all(|name| npz.has(name));
        let names = [own, vec!["y"]].into_iter().find(is_there).unwrap_or_default();
        let targets = target_columns(&mut npz, path, &names, x.rows())?;
        let offsets = offset.map(|(offset, name)| match npz.has(name) {
            true => offset.values(named_column(&mut npz, path, name, x.rows())?),
            false => Err(offset.missing(path, Some(name))),
        });
        return give(&x, 0, targets, offsets.transpose()?);
    }
    let mut npy = Npy::open(input).map_err(&io)?;
    if npy.by_columns {
        return give(&npy.matrix_from_file().map_err(&io)?, 0, Vec::new(), None);
    }
    for_each_block(npy, path, |x, rows_before| give(x, rows_before, Vec::new(), None))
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
