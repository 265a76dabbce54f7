//! LIBSVM files as CSR arrays whose columns are ids.

use crate::convert::{Result, invalid};
use crate::job::{self, Reporter};
use normsgd::linear::{Matrix, Values};
use normsgd::{buffer, parallel};
use normsgd_io::{Dataset, Features, ReadOptions, TextFormat};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::path::{Path, PathBuf};

/// Which ids become columns.
enum Wanted<'a> {
    /// The first id, and the number of columns unless the file decides it.
    From(u64, Option<u64>),
    /// Rising ids.
    Listed(&'a [u64]),
}

impl Wanted<'_> {
    /// The number of columns, and the column of each of the file's `ids`, which rise.
    fn place(&self, ids: &[u64], path: &Path) -> Result<(usize, Vec<Option<i32>>)> {
        let refuse = |message| Err(normsgd_io::Error::invalid(path, message).into());
        let columns = match *self {
            Self::From(first, _) if ids.first().is_some_and(|&id| id < first) => {
                return refuse(format!("it uses the id {0}; give first_id={0}", ids[0]));
            }
            Self::From(first, None) => {
                ids.last().map_or(0, |last| (last - first).saturating_add(1))
            }
            Self::From(_, Some(columns)) => columns,
            Self::Listed(listed) if listed.is_sorted_by(|a, b| a < b) => listed.len() as u64,
            Self::Listed(_) => return invalid("ids must rise"),
        };
        if columns > i32::MAX as u64 {
            return refuse(format!("{columns} columns are too many; choose some with ids="));
        }
        let column = |id: &u64| match *self {
            Self::From(first, _) => Some(id - first).filter(|&j| j < columns).map(|j| j as i32),
            Self::Listed(listed) => listed.binary_search(id).ok().map(|j| j as i32),
        };
        Ok((columns as usize, ids.iter().map(column).collect()))
    }
}

/// The values, indices and row starts of `x` with its columns moved, and without zeros.
fn moved(x: &Matrix, places: &[Option<i32>]) -> (Vec<f64>, Vec<i32>, Vec<i64>) {
    const PART: usize = 1 << 18;
    let (mut values, mut indices) = (buffer::zeros(x.stored()), buffer::zeros(x.stored()));
    let parts = values.chunks_mut(PART).zip(indices.chunks_mut(PART)).enumerate();
    let complete =
        parallel::map(parts, |(part, (values, indices)): (_, (&mut [f64], &mut [i32]))| {
            let first = part * PART;
            match x.values() {
                Values::F64(given) => values.copy_from_slice(&given[first..][..values.len()]),
                Values::F32(given) => {
                    values.iter_mut().zip(&given[first..]).for_each(|(v, &g)| *v = g.into())
                }
            }
            let place = |(index, place): (&mut i32, &Option<i32>)| *index = place.unwrap_or(-1);
            match x.pattern() {
                Some((_, given)) => indices
                    .iter_mut()
                    .zip(given[first..].iter().map(|&j| &places[j as usize]))
                    .for_each(place),
                None => indices
                    .iter_mut()
                    .zip(places.iter().cycle().skip(first % places.len()))
                    .for_each(place),
            }
            !indices.contains(&-1) && !values.contains(&0.0)
        });
    let start = |row: usize| x.pattern().map_or(row * x.columns(), |(starts, _)| starts[row]);
    if !complete.contains(&false) {
        return (values, indices, (0..=x.rows()).map(|row| start(row) as i64).collect());
    }
    let (mut starts, mut kept) = (vec![0], 0);
    for row in 0..x.rows() {
        for entry in start(row)..start(row + 1) {
            (values[kept], indices[kept]) = (values[entry], indices[entry]);
            kept += usize::from((indices[kept] >= 0) & (values[kept] != 0.0));
        }
        starts.push(kept as i64);
    }
    values.truncate(kept);
    indices.truncate(kept);
    (values, indices, starts)
}

/// The values, indices and row starts, the number of columns, and the targets.
#[pyfunction]
pub fn read_libsvm<'py>(
    py: Python<'py>,
    path: PathBuf,
    first_id: u64,
    columns: Option<u64>,
    ids: Option<PyReadonlyArray1<u64>>,
    threads: Option<usize>,
    reporter: Reporter,
) -> Result<Bound<'py, PyTuple>> {
    let ids = ids.as_ref().map(|ids| ids.as_slice()).transpose()?;
    let wanted = ids.map_or(Wanted::From(first_id, columns), Wanted::Listed);
    let ((values, indices, starts), columns, y) = job::watched(py, &reporter, false, |monitor| {
        let options =
            ReadOptions { format: Some(TextFormat::Libsvm), threads, ..ReadOptions::default() };
        let Dataset { x, y, schema, .. } = normsgd_io::read(&path, &options, monitor)?;
        let Features::Ids(ids) = schema.features else {
            return Err(normsgd_io::Error::invalid(&path, "it is not a LIBSVM file").into());
        };
        let (columns, places) = wanted.place(&ids.of_columns, &path)?;
        Ok((job::passes(x.stored(), threads, || Ok(moved(&x, &places)))?, columns, y))
    })?;
    let arrays = (values.into_pyarray(py), indices.into_pyarray(py), starts.into_pyarray(py));
    Ok((arrays, columns, y.into_pyarray(py)).into_pyobject(py)?)
}
