//! A table from columns, as data frames and Parquet files have them.

use super::header::Declared;
use super::{Header, Table};
use crate::{Result, layout, storage};
use normsgd::{buffer, parallel};
use std::path::Path;
use std::sync::Arc;

/// One column of a data frame.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Series<'a> {
    /// Numbers. NaN is a missing value.
    Numbers(&'a [f64]),
    /// Durations or times of day, in seconds.
    Seconds(&'a [f64]),
    /// Dates or timestamps, in seconds since 1970.
    Dates(&'a [f64]),
    /// Text, which is judged as the cells of a CSV file are. Give booleans as `true` and `false`.
    Text {
        /// For each row, a position in `words`, or a negative number for a missing value.
        codes: &'a [i64],
        /// The distinct values.
        words: &'a [String],
    },
    /// Categories, which are taken as they are written.
    Categories {
        /// For each row, a position in `words`, or a negative number for a missing value.
        codes: &'a [i64],
        /// The distinct values.
        words: &'a [String],
    },
}

impl<'a> Series<'a> {
    fn declared(&self) -> Declared {
        match self {
            Self::Numbers(_) | Self::Text { .. } => Declared::Nothing,
            Self::Seconds(_) => Declared::Seconds { ticks: None },
            Self::Dates(_) => Declared::Dates,
            Self::Categories { .. } => Declared::Categories,
        }
    }

    /// The bits of each row's number or code, and the words that codes stand for.
    fn parts(&self) -> (&'a [f64], Option<&'a [String]>) {
        match *self {
            Self::Numbers(values) | Self::Seconds(values) | Self::Dates(values) => (values, None),
            Self::Text { codes, words } | Self::Categories { codes, words } => {
                (bytemuck::cast_slice(codes), Some(words))
            }
        }
    }
}

impl Table {
    /// A table of these columns. Messages call it `source`. If every name is empty, its columns
    /// are matched by position.
    ///
    /// It uses threads when called inside [`parallel::with_threads`].
    pub fn from_columns(
        source: impl AsRef<Path>,
        names: Vec<String>,
        columns: &[Series],
    ) -> Result<Self> {
        let types = columns.iter().map(Series::declared).collect();
        let mut table =
            Self::new(Arc::new(Header { types, ..Header::new(source.as_ref(), names, false)? }));
        table.set_columns(columns, 1)?;
        Ok(table)
    }

    /// Replaces the rows. The first one gets the number `first_row`. Text stays as it is written,
    /// since what it means depends on its column.
    pub(crate) fn set_columns(&mut self, columns: &[Series], first_row: u64) -> Result<()> {
        // Codes go to their places as they are, and become cells there.
        let (bits, words): (Vec<_>, Vec<_>) = columns.iter().map(Series::parts).unzip();
        let (rows, width) = (bits.first().map_or(0, |column| column.len()), self.width());
        if width == 0 || bits.len() != width || bits.iter().any(|column| column.len() != rows) {
            let message = "a table needs columns of one length, each with a name";
            return Err(self.header.invalid(message));
        }
        let mut cells = std::mem::take(&mut self.cells);
        if cells.len() != rows * width {
            cells = buffer::zeros(rows * width);
        }
        layout::interleave(&bits, &mut cells);
        self.clear();
        self.decimal = None;
        self.places.extend((first_row..).take(rows));

        // The columns that have words, with the cell of each word once it has occurred.
        let worded = parallel::map(0..width, |j| match words[j] {
            None => storage::first_gap(bits[j]).map(|_| (j, Vec::new())),
            Some(words) => Some((j, vec![None; words.len()])),
        });
        let mut worded: Vec<(usize, Vec<Option<f64>>)> = worded.into_iter().flatten().collect();
        for (i, row) in cells.chunks_mut(width).enumerate() {
            for &mut (j, ref mut known) in &mut worded {
                let (value, code) = (row[j], row[j].to_bits() as i64);
                row[j] = match words[j] {
                    None if value.is_finite() => continue,
                    None if value.is_infinite() => self.words.add(j, "inf", 1),
                    Some(words) if code >= 0 => match known.get_mut(code as usize) {
                        Some(Some(cell)) => self.words.again(*cell),
                        Some(slot) => {
                            *slot.insert(self.words.add(j, words[code as usize].trim_ascii(), 1))
                        }
                        None => return Err(self.fault(i, j, "has a code with no word")),
                    },
                    _ => self.words.add(j, "", 1),
                };
            }
        }
        self.cells = cells;
        self.words.check_size(&self.header)
    }
}
