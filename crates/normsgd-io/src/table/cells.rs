//! A table's cells, before anything is decided about its columns.

use super::pages::Pages;
use super::words::{self, Word, Words};
use super::{Decimal, Header, decimal, spelling};
use crate::text::{number, quoted};
use crate::{Error, Result};
use foldhash::HashMap;
use normsgd::{buffer, parallel};
use std::sync::Arc;

/// What is wanted of a column's cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    /// Nothing: they may all be 0.
    Skip,
    /// Their values.
    Values,
    /// Their values, but a typed date as its day in text.
    Levels,
    /// Their text, even if it spells a number.
    Written,
}

/// Rows of cells, each a number or a word.
#[derive(Debug, Default)]
pub struct Table {
    pub(crate) header: Arc<Header>,
    /// The headers of any further files that the rows come from.
    pub(crate) later_files: Vec<Arc<Header>>,
    /// Any rows that come before those of `cells` and `places`.
    pub(crate) pages: Option<Pages>,
    /// Row by row. See [`words::code`].
    pub(crate) cells: Vec<f64>,
    /// The line or the row number of each row, from 1. See [`Self::place`].
    pub(crate) places: Vec<u64>,
    /// How numbers are written, if that is known.
    pub(crate) decimal: Option<Decimal>,
    pub(crate) words: Words,
}

impl Table {
    pub(crate) fn new(header: Arc<Header>) -> Self {
        Self { header, ..Self::default() }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.pages.as_ref().map_or(0, Pages::rows) + self.places.len()
    }

    pub(crate) fn width(&self) -> usize {
        self.header.names.len()
    }

    /// Removes the rows. The words stay for the next ones, unless they are many: then it returns true.
    pub(crate) fn clear(&mut self) -> bool {
        const KEPT: usize = 8 << 10;
        self.cells.clear();
        self.places.clear();
        self.words.counts.fill(0);
        let forgets = self.words.len() > KEPT;
        if forgets {
            self.words.clear();
        }
        forgets
    }

    /// The cell for `text` in `column`, unless it is not UTF-8.
    pub(crate) fn cell(&mut self, column: usize, text: &[u8], wanted: Use) -> Option<f64> {
        let text = text.trim_ascii();
        let value = match (text.first(), self.decimal) {
            _ if wanted == Use::Skip => Some(0.0),
            _ if wanted == Use::Written => None,
            (Some(b'0'..=b'9' | b'+' | b'-' | b'.' | b','), _) if is_code(text) => None,
            (Some(b'0'..=b'9' | b'+' | b'-' | b','), Some(Decimal::Comma)) => {
                number::comma_float(text)
            }
            (Some(b'0'..=b'9' | b'+' | b'-' | b'.'), None | Some(Decimal::Point)) => {
                number::any_float(text)
            }
            _ => None,
        };
        value.or_else(|| Some(self.words.add(column, str::from_utf8(text).ok()?, 1)))
    }

    /// Counts one more cell like this one, and returns it.
    #[inline(always)]
    pub(crate) fn again(&mut self, cell: f64) -> f64 {
        self.words.again(cell)
    }

    /// The words that occur in each column.
    pub(super) fn words_by_column(&self) -> Vec<Vec<Word<'_>>> {
        let mut columns = vec![Vec::new(); self.width()];
        for (code, ((column, text), &count)) in
            self.words.iter().zip(&self.words.counts).enumerate()
        {
            columns[column].extend((count > 0).then_some(Word { code, text, count }));
        }
        columns
    }

    /// For each column, how many of its cells are numbers.
    pub(super) fn number_cells(&self) -> Vec<usize> {
        let mut numbers = vec![self.rows(); self.width()];
        self.words.iter().zip(&self.words.counts).for_each(|((j, _), count)| numbers[j] -= count);
        numbers
    }

    /// Finds the decimal mark of the text in a table with types, from the columns that `may_have`
    /// numbers. A CSV file's mark is found before its cells are read.
    pub(crate) fn settle_decimal(
        &mut self,
        had_comma: bool,
        may_have: impl Fn(usize) -> bool,
    ) -> Result<()> {
        const WORDS: usize = 50_000;
        if self.header.counts_lines || self.decimal.is_some() {
            return Ok(());
        }
        let words = self.words.iter().enumerate().take(WORDS);
        let words = words.filter(|&(code, (j, _))| self.words.counts[code] > 0 && may_have(j));
        let found =
            decimal::choose(words.map(|(code, (j, word))| (j, code, word)), None, had_comma);
        self.decimal = found.map_err(|(code, word)| {
            let message = format!(
                "holds {}, which may have decimals or thousands; convert it to a type of number",
                quoted(word)
            );
            self.word_fault(self.words.iter().nth(code).map_or(0, |word| word.0), code, message)
        })?;
        Ok(())
    }

    /// Turns the `chosen` numbers of `columns` into words.
    pub(super) fn spell_out(&mut self, columns: &[usize], chosen: impl Fn(usize, f64) -> bool) {
        let (width, mut known) = (self.width(), HashMap::default());
        let numbers = self.number_cells();
        let columns: Vec<usize> = columns.iter().copied().filter(|&j| numbers[j] > 0).collect();
        if columns.is_empty() {
            return;
        }
        self.edit(|cells, words| {
            let mut changed = false;
            for row in cells.chunks_mut(width) {
                for &column in &columns {
                    let value = row[column] + 0.0;
                    if !value.is_nan() && chosen(column, value) {
                        let spell = || words.add(column, &value.to_string(), 0);
                        let cell = *known.entry((column, value.to_bits())).or_insert_with(spell);
                        row[column] = words.again(cell);
                        changed = true;
                    }
                }
            }
            changed
        });
    }

    /// For each word, the number that it spells, or else NaN.
    pub(super) fn word_numbers(&self) -> Vec<f64> {
        const PART: usize = 1 << 12;
        let mut numbers = buffer::zeros(self.words.len());
        parallel::map(numbers.chunks_mut(PART).enumerate(), |(part, numbers)| {
            for (number, code) in numbers.iter_mut().zip(part * PART..) {
                *number =
                    spelling::to_number(self.words.get(code), self.decimal).unwrap_or(f64::NAN);
            }
        });
        numbers
    }

    /// Puts numbers in place of the words for which they are not NaN.
    pub(super) fn read_out(&mut self, numbers: &[f64]) {
        if numbers.iter().all(|number| number.is_nan()) {
            return;
        }
        let gone = self.words.counts.iter_mut().zip(numbers).filter(|(_, number)| !number.is_nan());
        gone.for_each(|(count, _)| *count = 0);
        let number = |cell| Some(numbers[words::code(cell)?]).filter(|number| !number.is_nan());
        self.edit(|cells, _| {
            parallel::map(cells.chunks_mut(1 << 16), |cells| {
                cells.iter_mut().for_each(|cell| *cell = number(*cell).unwrap_or(*cell))
            });
            true
        });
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

    /// An error that names a column, and a row if there is one. The message follows the column's name.
    pub(crate) fn fault(
        &self,
        row: impl Into<Option<usize>>,
        column: usize,
        message: impl std::fmt::Display,
    ) -> Error {
        let message = format!("column {} {message}", quoted(&self.header.names[column]));
        match row.into().map(|row| self.place(row)) {
            Some((Header { path, counts_lines: true, .. }, line)) => {
                Error::at_line(path, line, message)
            }
            Some((header, row)) => header.invalid(format!("in row {row}, {message}")),
            None => self.header.invalid(message),
        }
    }

    /// The first row that has a word, if the rows are here.
    pub(super) fn row_of(&self, column: usize, code: usize) -> Option<usize> {
        Some(self.find_word(column, |found| found == code)?.0)
    }

    /// [`Self::fault`] at the first row that has a word.
    pub(super) fn word_fault(&self, column: usize, code: usize, message: String) -> Error {
        self.fault(self.row_of(column, code), column, message)
    }
}

/// Digits that a number would not keep as they are: `007`, or more than an `f64` holds.
pub(super) fn is_code(text: impl AsRef<[u8]>) -> bool {
    let text = text.as_ref();
    (text.len() > 15 || matches!(text, [b'0', _, ..])) && text.iter().all(u8::is_ascii_digit)
}
