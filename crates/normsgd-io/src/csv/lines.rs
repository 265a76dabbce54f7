//! The cells of a few records as text, for judging a layout and for small files.

use super::records::{Splitter, value, without_mark};
use crate::{Error, Result, limits};
use std::path::Path;

pub(super) const NOT_UTF8: &str =
    "the text is not UTF-8; name its encoding, as in ⟨encoding windows-1252⟩";

/// A record that is not blank.
pub(super) struct Line {
    pub number: u64,
    pub cells: Vec<String>,
}

impl Line {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

/// The records of `text` that are neither blank nor skipped.
pub(super) fn lines(
    text: &[u8],
    separator: u8,
    path: &Path,
    skips: &dyn Fn(u64) -> bool,
) -> Result<Vec<Line>> {
    let (mut splitter, mut lines) = (Splitter::default(), Vec::new());
    for record in splitter.split(text, 1, separator).records().filter(|record| !skips(record.line))
    {
        let refuse = |message: &str| Error::at_line(path, record.line, message);
        if record.ends.len() > limits::COLUMNS {
            return Err(refuse(&limits::too_many_columns()));
        }
        let cells: Vec<String> = record
            .fields()
            .map(|field| String::from_utf8(value(without_mark(field)).into()))
            .collect::<Result<_, _>>()
            .map_err(|_| refuse(NOT_UTF8))?;
        if cells.iter().any(|cell| !cell.is_empty()) {
            lines.push(Line { number: record.line, cells });
        }
    }
    Ok(lines)
}
