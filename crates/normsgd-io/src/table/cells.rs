//! A table's cells, before anything is decided about its columns.

use super::pages::Pages;
use super::words::{self, Words};
use super::{Decimal, Header};
use crate::text::{number, quoted};
use crate::{Error, Result, limits, storage};
use foldhash::HashMap;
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

impl Series<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Text { codes, .. } => codes.len(),
        }
    }
}

/// Rows of cells, each a number or a word.
#[derive(Debug, Default)]
pub struct Table {
    pub(crate) header: Arc<Header>,
    /// The headers of any further files that the rows come from.
    pub(super) later_files: Vec<Arc<Header>>,
    /// Any rows that come before those of `cells` and `places`.
    pub(super) pages: Option<Pages>,
    /// Row by row. See [`words::code`].
    pub(crate) cells: Vec<f64>,
    /// The line or the row number of each row, from 1. See [`Self::place`].
    pub(crate) places: Vec<u64>,
    /// How numbers are written, if that is known.
    pub(crate) decimal: Option<Decimal>,
    pub(super) words: Words,
}

impl Table {
    /// A table of these columns. Messages call it `source`. If every name is empty, its columns
    /// are matched by position.
    pub fn from_columns(
        source: impl AsRef<Path>,
        names: Vec<String>,
        columns: &[Series],
    ) -> Result<Self> {
        let mut table = Self::new(Arc::new(Header::new(source.as_ref(), names, false)?));
        table.set_columns(columns, 1)?;
        Ok(table)
    }

    pub(crate) fn new(header: Arc<Header>) -> Self {
        Self { header, ..Self::default() }
    }

    /// Replaces the rows. The first one gets the number `first_row`.
    pub(crate) fn set_columns(&mut self, columns: &[Series], first_row: u64) -> Result<()> {
        const TILE_ROWS: usize = 64;
        let (rows, width) = (columns.first().map_or(0, Series::len), self.width());
        if width == 0 || columns.len() != width || columns.iter().any(|column| column.len() != rows)
        {
            return Err(self
                .header
                .invalid("a table needs columns of one length, each with a name"));
        }
        self.clear();
        self.places.extend((first_row..).take(rows));
        storage::reserve(&mut self.cells, rows * width, 1.0);
        let unused = |column: &Series| match column {
            Series::Text { words, .. } => vec![None; words.len()],
            Series::Numbers(_) => Vec::new(),
        };
        let mut known: Vec<Vec<Option<f64>>> = columns.iter().map(unused).collect();
        for start in (0..rows).step_by(TILE_ROWS) {
            let end = rows.min(start + TILE_ROWS);
            self.cells.resize(end * width, 0.0);
            for (j, column) in columns.iter().enumerate() {
                for i in start..end {
                    self.cells[i * width + j] = match *column {
                        Series::Numbers(values) if values[i].is_finite() => values[i],
                        Series::Numbers(values) => {
                            self.words.cell(j, if values[i].is_nan() { "" } else { "inf" })
                        }
                        Series::Text { codes, .. } if codes[i] < 0 => self.words.cell(j, ""),
                        Series::Text { codes, words } => {
                            match known[j].get_mut(codes[i] as usize) {
                                Some(Some(cell)) => *cell,
                                Some(slot) => {
                                    let cell = self.cell(j, words[codes[i] as usize].as_bytes());
                                    *slot.insert(cell.expect("a String is UTF-8"))
                                }
                                None => return Err(self.fault(i, j, "has a code with no word")),
                            }
                        }
                    };
                }
            }
        }
        self.check_size()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.pages.as_ref().map_or(0, Pages::rows) + self.places.len()
    }

    pub(crate) fn width(&self) -> usize {
        self.header.names.len()
    }

    pub(crate) fn clear(&mut self) {
        self.cells.clear();
        self.places.clear();
        self.words.clear();
    }

    /// The cell for `text` in `column`, unless it is not UTF-8.
    pub(crate) fn cell(&mut self, column: usize, text: &[u8]) -> Option<f64> {
        let text = text.trim_ascii();
        let value = match (text.first(), self.decimal) {
            (Some(b'0'..=b'9' | b'+' | b'-' | b'.' | b','), _) if is_code(text) => None,
            (Some(b'0'..=b'9' | b'+' | b'-' | b','), Some(Decimal::Comma)) => {
                number::comma_float(text)
            }
            (Some(b'0'..=b'9' | b'+' | b'-' | b'.'), None | Some(Decimal::Point)) => {
                number::any_float(text)
            }
            _ => None,
        };
        value.or_else(|| self.words.cell_of_bytes(column, text))
    }

    pub(super) fn check_size(&self) -> Result<()> {
        if self.words.len() <= limits::WORDS {
            return Ok(());
        }
        let mut counts = vec![0usize; self.width()];
        self.words.iter().for_each(|(column, _)| counts[column] += 1);
        let worst = (0..counts.len()).max_by_key(|&column| counts[column]).unwrap_or(0);
        Err(self.header.invalid(format!(
            "it has more than the limit of {} distinct text values, most of them in column {}; \
             leave that out with --drop",
            limits::WORDS,
            quoted(&self.header.names[worst])
        )))
    }

    /// Turns the `chosen` numbers of `columns` into words.
    pub(super) fn spell_out(&mut self, columns: &[usize], chosen: impl Fn(usize, f64) -> bool) {
        let (width, mut known) = (self.width(), HashMap::default());
        if columns.is_empty() {
            return;
        }
        self.edit(|cells, words| {
            let mut changed = false;
            for row in cells.chunks_mut(width) {
                for &column in columns {
                    let value = row[column] + 0.0;
                    if !value.is_nan() && chosen(column, value) {
                        let spell = || words.cell(column, &value.to_string());
                        row[column] = *known.entry((column, value.to_bits())).or_insert_with(spell);
                        changed = true;
                    }
                }
            }
            changed
        });
    }

    /// Puts numbers in place of the words that have one.
    pub(super) fn read_out(&mut self, numbers: &[Option<f64>]) {
        if numbers.iter().any(Option::is_some) {
            self.edit(|cells, _| {
                for cell in cells {
                    *cell = words::code(*cell).and_then(|code| numbers[code]).unwrap_or(*cell);
                }
                true
            });
        }
    }

    /// How often each word occurs.
    pub(super) fn word_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.words.len()];
        if !counts.is_empty() {
            for cells in self.blocks() {
                cells
                    .iter()
                    .filter_map(|&cell| words::code(cell))
                    .for_each(|code| counts[code] += 1);
            }
        }
        counts
    }

    /// The first row whose word in `column` is `wanted`, and that word.
    pub(super) fn find_word(
        &self,
        column: usize,
        wanted: impl Fn(usize) -> bool,
    ) -> Option<(usize, &str)> {
        let mut codes = self.column(column).map(words::code).enumerate();
        codes
            .find_map(|(row, code)| Some((row, self.words.get(code.filter(|&code| wanted(code))?))))
    }

    /// An error that names a row and a column. The message follows the column's name.
    pub(crate) fn fault(
        &self,
        row: usize,
        column: usize,
        message: impl std::fmt::Display,
    ) -> Error {
        let (Header { path, counts_lines, .. }, place) = self.place(row);
        let message = format!("column {} {message}", quoted(&self.header.names[column]));
        match counts_lines {
            true => Error::at_line(path, place, message),
            false => Error::invalid(path, format!("in row {place}, {message}")),
        }
    }
}

/// Digits that a number would not keep as they are: `007`, or more than an `f64` holds.
pub(super) fn is_code(text: &[u8]) -> bool {
    (text.len() > 15 || matches!(text, [b'0', _, ..])) && text.iter().all(u8::is_ascii_digit)
}
