//! How a CSV file is laid out, judged from its first lines.

use super::heading::Heading;
use super::lines::{Line, lines};
use super::separator;
use crate::input::Input;
use crate::table::spelling::{is_number, name_key};
use crate::table::{Decimal, Expected, Use, decimal};
use crate::text::{after_last_line, quoted};
use crate::{Error, Note, ReadOptions, Result, limits};
use std::path::Path;

/// The sample has this many bytes, or more if that is too few lines.
const SAMPLE_BYTES: usize = 64 << 10;
const SAMPLE_LINES: usize = 8;

pub(super) struct Dialect {
    pub separator: u8,
    /// One for each column. They are empty if there is no header.
    pub names: Vec<String>,
    /// The header's cells, unless a row of data could be the same.
    pub header: Option<Vec<String>>,
    /// Records that start before this line are no data.
    pub first_line: u64,
    pub note: Option<Note>,
    /// The first rows of data.
    rows: Vec<Line>,
}

impl Dialect {
    pub fn detect(
        input: &mut Input,
        given_separator: Option<u8>,
        options: &ReadOptions,
        expected: &Expected,
    ) -> Result<Self> {
        let (sample, path) = (sample(input)?, &input.origin.path);
        let named = separator::named(&sample);
        let top = 1 + u64::from(named.is_some());
        let skips = |line: u64| line < top || options.skips(line);
        let separator = match given_separator.or(named) {
            Some(separator) => separator,
            None => separator::choose(&sample, &skips, true, expects_one_column(&sample, expected))
                .map_err(|both| {
                    let [a, b] = both.map(separator::plural);
                    Error::invalid(
                        path,
                        format!("both {a} and {b} split its rows evenly; give ⟨separator⟩"),
                    )
                })?,
        };
        let mut lines = lines(&sample, separator, path, &skips)?;
        let width = settle_width(&mut lines, expected.width, path)?;
        let heading = Heading::new(&lines, width, options.header, expected);
        let first = heading.first();
        let Some(has_header) = heading.is_header(first) else {
            let message = "it is unclear whether this line names the columns or is data; give ⟨header⟩ or ⟨no-header⟩";
            return Err(Error::at_line(path, lines[first].number, message));
        };
        let note = lines[..first].last().map(|last| {
            let (from, to) = (lines[0].number, last.number);
            let which =
                if from == to { format!("line {to}") } else { format!("lines {from} to {to}") };
            let text = lines[0].cells.iter().find(|cell| !cell.is_empty()).map_or("", |cell| cell);
            Note::warning(format!("{which} taken as a title and skipped: {}", quoted(text)))
        });
        let first_line = match has_header {
            false if first == 0 => top,
            _ => lines[first].number + u64::from(has_header),
        };
        let is_unlike_data = has_header && heading.is_unlike_data(first);
        let rows = lines.split_off(first + usize::from(has_header));
        let mut names = lines.pop().filter(|_| has_header).map_or(Vec::new(), |line| line.cells);
        let header = is_unlike_data.then(|| names.clone());
        names.resize(width.max(names.len()), String::new());
        // NumPy writes its header as a comment.
        names[0] = names[0].strip_prefix("# ").unwrap_or(&names[0]).into();
        Ok(Self { separator, names, header, first_line, note, rows })
    }

    /// The decimal mark of the first rows. Columns that are taken as written have no say.
    pub fn decimal(&self, uses: &[Use], had_comma: bool, path: &Path) -> Result<Option<Decimal>> {
        let cells = self.rows.iter().flat_map(|line| {
            let cells = line.cells.iter().zip(uses).enumerate();
            let cells = cells.filter(|(_, (_, wanted))| **wanted != Use::Written);
            cells.map(|(column, (cell, _))| (column, line.number as usize, &**cell))
        });
        decimal::choose(cells, Some(self.separator), had_comma).map_err(|(line, cell)| {
            let advice = "give ⟨decimal point⟩ or ⟨decimal comma⟩";
            let message = format!("{} may have decimals or thousands; {advice}", quoted(cell));
            Error::at_line(path, line as u64, message)
        })
    }
}

/// Whether the first line is just one of the expected names, or the model's one column may have
/// commas in it.
fn expects_one_column(sample: &[u8], expected: &Expected) -> bool {
    const LONGEST: usize = 200;
    let line =
        sample.split(|byte| b"\r\n".contains(byte)).next().filter(|line| line.len() < LONGEST);
    let key = line.map(|line| name_key(String::from_utf8_lossy(line).trim_matches('"')));
    key.is_some_and(|key| expected.names.iter().any(|name| name_key(name) == key))
        || expected.encoder.is_some_and(|e| e.reading.decimal_comma && e.columns().count() == 1)
}

/// The first whole lines.
fn sample(input: &mut Input) -> Result<Vec<u8>> {
    let mut size = SAMPLE_BYTES;
    loop {
        let mut sample = input.peek(size)?;
        if sample.len() < size {
            sample.push(b'\n');
            return Ok(sample);
        }
        let lines = crate::text::line_ends(&sample) as usize;
        if lines >= SAMPLE_LINES || size >= limits::LINE_BYTES {
            let too_long = || Error::at_line(&input.origin.path, 1, limits::line_too_long());
            sample.truncate(after_last_line(&sample).ok_or_else(too_long)?);
            return Ok(sample);
        }
        size *= 2;
    }
}

/// The usual number of cells, without trailing ones that are blank in every line.
fn settle_width(lines: &mut [Line], least: usize, path: &Path) -> Result<usize> {
    let usual = separator::usual_width(&Vec::from_iter(lines.iter().map(|line| line.cells.len())));
    let usual = usual.ok_or_else(|| Error::invalid(path, "it holds no rows"))?;
    let used = |line: &Line| {
        line.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    };
    let width = lines.iter().map(used).fold(least, usize::max).min(usual);
    lines.iter_mut().for_each(|line| line.cells.truncate(width.max(used(line))));
    // R gives the column of row names no cell in the header.
    if let [header, _, ..] = lines
        && width > 2
        && header.cells.len() == width - 1
        && !header.cells.iter().any(|cell| cell.is_empty() || is_number(cell))
        && !lines[1].cells[1..].iter().all(|cell| !is_number(cell))
    {
        lines[0].cells.insert(0, String::new());
    }
    Ok(width)
}
