//! An archive of NumPy arrays: a dense matrix or one of SciPy's sparse ones, perhaps with targets.

use super::npy::{Npy, invalid};
use crate::layout;
use crate::storage::Floats;
use normsgd::Real;
use normsgd::linear::{Matrix, Values};
use positioned_io::ReadAt;
use std::fs::File;
use std::io::{BufReader, Read, Result};

/// Where the name starts in a zip entry's local header.
const NAME_OFFSET: u64 = 30;

pub(super) struct Npz(zip::ZipArchive<BufReader<File>>);

impl Npz {
    pub fn open(file: File) -> Result<Self> {
        let checked = || {
            let mut archive = zip::ZipArchive::new(BufReader::new(file.try_clone()?))?;
            // No checksum covers the names, but each is stored a second time, before its array.
            for index in 0..archive.len() {
                let entry = archive.by_index_raw(index)?;
                let mut name = vec![0; entry.name_raw().len()];
                file.read_exact_at(entry.header_start().saturating_add(NAME_OFFSET), &mut name)?;
                if name != entry.name_raw() {
                    return Err(invalid("an array has two names"));
                }
            }
            Ok(Self(archive))
        };
        checked().map_err(|error| invalid(format!("the archive is damaged: {error}")))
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
        let [rows, columns] =
            self.array("shape")?.indices(Matrix::MAX_SIDE, |side| side as usize)?[..]
        else {
            return Err(invalid("the sparse array is not a matrix"));
        };
        let format = if self.has("format") {
            self.array("format")?.strings()?.concat()
        } else {
            "csr".into()
        };
        let values = self.array("data")?.floats()?;
        let matrix = match values {
            Floats::Single(values) => self.arrange(&format, rows, columns, values),
            Floats::Double(values) => self.arrange(&format, rows, columns, values),
        };
        layout::summed(matrix?).map_err(invalid)
    }

    fn arrange<T: Real>(
        &mut self,
        format: &str,
        rows: usize,
        columns: usize,
        values: Vec<T>,
    ) -> Result<Matrix<'static>>
    where
        Values<'static>: From<Vec<T>>,
    {
        let mismatch = || invalid("the sparse matrix's shape and indices do not match its values");
        let mut indices = |name, end| self.array(name)?.indices(end, |index| index as u32);
        let arranged = match format {
            // The rows take memory even if they are empty.
            "coo" | "csc" if rows > 100 * values.len() + 10_000_000 => return Err(mismatch()),
            "coo" => layout::coordinates(
                rows,
                &indices("row", rows)?,
                &indices("col", columns)?,
                &values,
            ),
            "csr" | "csc" => {
                let (major, minor) =
                    if format == "csr" { (rows, columns) } else { (columns, rows) };
                let (indices, len) = (indices("indices", minor)?, values.len());
                let starts = self.array("indptr")?.indices(len + 1, |start| start as usize)?;
                let ends = (starts.len(), starts.first(), starts.last(), indices.len());
                if ends != (major + 1, Some(&0), Some(&len), len) || !starts.is_sorted() {
                    return Err(mismatch());
                }
                match format {
                    "csr" => Ok((starts, indices, values)),
                    _ => layout::compressed(rows, &starts, &indices, &values),
                }
            }
            _ => {
                return Err(invalid(format!(
                    "the sparse format {format:?} is not read; convert with tocsr()"
                )));
            }
        };
        let (starts, indices, values) = arranged.map_err(invalid)?;
        Matrix::sparse(columns, starts, indices, values).map_err(invalid)
    }
}
