//! An archive of NumPy arrays: a dense matrix or one of SciPy's sparse ones, perhaps with targets.

use super::npy::{Npy, invalid};
use crate::storage::Floats;
use normsgd::linear::Matrix;
use std::fs::File;
use std::io::{BufReader, Read, Result};

pub(super) struct Npz(zip::ZipArchive<BufReader<File>>);

impl Npz {
    pub fn open(file: File) -> Result<Self> {
        let archive = zip::ZipArchive::new(BufReader::new(file));
        Ok(Self(archive.map_err(|error| invalid(format!("the archive is damaged: {error}")))?))
    }

    fn names(&self) -> Vec<String> {
        let names = (0..self.0.len()).filter_map(|index| self.0.name_for_index(index)?.ok());
        names.filter_map(|name| Some(name.strip_suffix(".npy")?.into())).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.index_for_name(&format!("{name}.npy")).is_some()
    }

    pub fn array(&mut self, name: &str) -> Result<Npy<impl Read>> {
        if !self.has(name) {
            return Err(invalid(format!(
                "it has no array {name:?}; its arrays are {:?}",
                self.names()
            )));
        }
        Npy::open(self.0.by_name(&format!("{name}.npy"))?)
    }

    /// The sparse matrix, or else the array `X`, or else the only one with several columns.
    pub fn matrix(&mut self) -> Result<Matrix<'static>> {
        if self.has("data") && self.has("shape") {
            return self.sparse();
        }
        let all = self.names();
        let mut is_matrix = |name: &&String| {
            self.array(name)
                .is_ok_and(|array| matches!(array.shape[..], [_, columns] if columns > 1))
        };
        let named: Vec<&String> =
            all.iter().filter(|name| name.eq_ignore_ascii_case("x")).collect();
        match (&named[..], &all.iter().filter(&mut is_matrix).collect::<Vec<_>>()[..]) {
            ([name], _) | ([], [name]) => self.array(name)?.matrix(),
            _ if all.is_empty() => Err(invalid(
                "this archive holds no arrays; unpack it, or save a spreadsheet as CSV",
            )),
            _ => Err(invalid(format!(
                "it should hold one matrix, or one named X, but its arrays are {all:?}"
            ))),
        }
    }

    fn sparse(&mut self) -> Result<Matrix<'static>> {
        let [rows, columns] = self.array("shape")?.indices(Matrix::MAX_SIDE, |side| side)?[..]
        else {
            return Err(invalid("the sparse array is not a matrix"));
        };
        let format = if self.has("format") {
            self.array("format")?.strings()?.concat()
        } else {
            "csr".into()
        };
        let values = self.array("data")?.floats()?;
        let mut indices = |name, end| self.array(name)?.indices(end, |index| index as u32);
        let (row_of, column_of) = match &*format {
            "coo" => (indices("row", rows)?, indices("col", columns)?),
            "csr" | "csc" => {
                let (major, minor) =
                    if format == "csr" { (rows, columns) } else { (columns, rows) };
                let indices = indices("indices", minor)?;
                let starts = self.array("indptr")?.indices(indices.len() + 1, |start| start)?;
                if starts.len() != major + 1
                    || starts[0] != 0
                    || starts[major] != indices.len()
                    || !starts.is_sorted()
                {
                    return Err(invalid(
                        "the sparse matrix's indptr does not match its shape and indices",
                    ));
                }
                let rises =
                    |bounds: &[usize]| indices[bounds[0]..bounds[1]].is_sorted_by(|a, b| a < b);
                if format == "csr" && starts.windows(2).all(rises) {
                    return Matrix::sparse(columns, starts, indices, values).map_err(invalid);
                }
                let repeat = |(index, bounds): (u32, &[usize])| {
                    std::iter::repeat_n(index, bounds[1] - bounds[0])
                };
                let majors = (0..).zip(starts.windows(2)).flat_map(repeat).collect();
                if format == "csr" { (majors, indices) } else { (indices, majors) }
            }
            _ => {
                return Err(invalid(format!(
                    "the sparse format {format:?} is not read; convert with tocsr()"
                )));
            }
        };
        from_entries((rows, columns), &row_of, &column_of, &values)
    }
}

/// Entries in any order. Those in the same place add up, as they do in SciPy.
fn from_entries(
    (rows, columns): (usize, usize),
    row_of: &[u32],
    column_of: &[u32],
    values: &Floats,
) -> Result<Matrix<'static>> {
    if row_of.len() != values.len()
        || column_of.len() != values.len()
        || rows > 100 * values.len() + 10_000_000
    {
        return Err(invalid("the sparse matrix's shape and indices do not match its values"));
    }
    let mut ends = vec![0; rows + 1];
    row_of.iter().for_each(|&row| ends[row as usize + 1] += 1);
    (0..rows).for_each(|row| ends[row + 1] += ends[row]);
    let mut entries = vec![(0, 0.0); values.len()];
    for (k, (&row, &column)) in row_of.iter().zip(column_of).enumerate() {
        entries[ends[row as usize]] = (column, values.get(k));
        ends[row as usize] += 1;
    }
    let (mut starts, mut indices, mut sums, mut start) = (vec![0], Vec::new(), Vec::new(), 0);
    for &end in &ends[..rows] {
        entries[start..end].sort_by_key(|&(column, _)| column);
        for same in entries[start..end].chunk_by(|a, b| a.0 == b.0) {
            indices.push(same[0].0);
            sums.push(same.iter().map(|&(_, value)| value).sum());
        }
        starts.push(indices.len());
        start = end;
    }
    Matrix::sparse(columns, starts, indices, crate::storage::narrowest(sums)).map_err(invalid)
}
