//! A table from columns, as data frames and Parquet files have them.

use super::{Header, Table};
use crate::{Result, layout, storage};
use normsgd::{buffer, parallel};
use std::path::Path;
use std::sync::Arc;

/// One column of a data frame.
#[derive(Clone, Copy, Debug)]
pub enum Series<'a> {
    /// Numbers. NaN is a missing value.
    Numbers(&'a [f64]),
    /// Text. To agree with files, give booleans as `true` and `false`, and dates as `2024-01-31`.
    Text {
        /// For each row, a position in `words`, or a negative number for a missing value.
        codes: &'a [i64],
        /// The distinct values.
        words: &'a [String],
    },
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
        let mut table = Self::new(Arc::new(Header::new(source.as_ref(), names, false)?));
        table.set_columns(columns, 1)?;
        Ok(table)
    }

    /// Replaces the rows. The first one gets the number `first_row`.
    pub(crate) fn set_columns(&mut self, columns: &[Series], first_row: u64) -> Result<()> {
        // Codes go to their places as they are, and become cells there.
        let bits = columns.iter().map(|column| match *column {
            Series::Numbers(values) => values,
            Series::Text { codes, .. } => bytemuck::cast_slice(codes),
        });
        let bits: Vec<&[f64]> = bits.collect();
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
        self.places.extend((first_row..).take(rows));

        // The columns that have words, with the cell of each word once it has occurred.
        let worded = parallel::map(columns.iter().enumerate(), |(j, column)| match *column {
            Series::Numbers(values) => storage::first_gap(values).map(|_| (j, Vec::new())),
            Series::Text { words, .. } => Some((j, vec![None; words.len()])),
        });
        let mut worded: Vec<(usize, Vec<Option<f64>>)> = worded.into_iter().flatten().collect();
        for (i, row) in cells.chunks_mut(width).enumerate() {
            for &mut (j, ref mut known) in &mut worded {
                let (value, code) = (row[j], row[j].to_bits() as i64);
                row[j] = match columns[j] {
                    Series::Numbers(_) if value.is_finite() => continue,
                    Series::Numbers(_) if value.is_infinite() => self.words.add(j, "inf", 1),
                    Series::Text { words, .. } if code >= 0 => match known.get_mut(code as usize) {
                        Some(Some(cell)) => self.words.again(*cell),
                        Some(slot) => {
                            let cell = self.cell(j, words[code as usize].as_bytes());
                            *slot.insert(cell.expect("a String is UTF-8"))
                        }
                        None => return Err(self.fault(i, j, "has a code with no word")),
                    },
                    _ => self.words.add(j, "", 1),
                };
            }
        }
        self.cells = cells;
        self.check_size()
    }
}
