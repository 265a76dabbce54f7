//! How a CSV file is laid out, judged from its first lines.

use super::records::Splitter;
use crate::input::Input;
use crate::table::Decimal;
use crate::table::spelling::{is_missing_number, name_key, to_number};
use crate::text::{after_last_line, quoted};
use crate::{Error, Note, ReadOptions, Result, limits};
use foldhash::{HashMap, HashSet};
use normsgd::parallel::with_threads;
use std::path::Path;

/// The sample has this many bytes, or more if that is too few lines.
const SAMPLE_BYTES: usize = 64 << 10;
const SAMPLE_LINES: usize = 8;

/// A record of the sample that is not blank.
pub(super) struct Line {
    pub number: u64,
    pub cells: Vec<String>,
}

pub(super) struct Dialect {
    pub separator: u8,
    pub decimal: Option<Decimal>,
    /// One for each column. They are empty if there is no header.
    pub names: Vec<String>,
    /// Records that start before this line are no data.
    pub first_line: u64,
    pub note: Option<Note>,
}

/// What the caller knows of the table.
#[derive(Default)]
pub(crate) struct Expected<'a> {
    /// Names that the header should have, if there is one.
    pub names: Vec<&'a str>,
    /// Up to this many columns count even if they are blank.
    pub width: usize,
}

impl Dialect {
    pub fn detect(input: &mut Input, options: &ReadOptions, expected: &Expected) -> Result<Self> {
        let (sample, path) = (sample(input)?, &input.origin.path);
        let separator = options.separator.map_or_else(|| choose_separator(&sample, path), Ok)?;
        let mut lines = lines(&sample, separator, path, options)?;
        let width = settle_width(&mut lines, expected.width, path)?;
        let expected: HashSet<String> = expected.names.iter().map(|name| name_key(name)).collect();
        let is_header = |at: usize| {
            options.header.or_else(|| is_header(&lines[at].cells, &lines[at + 1..], &expected))
        };

        // A title has few cells. But so may the first rows of data, and then no header follows.
        let filled = |line: &Line| line.cells.iter().filter(|cell| !cell.is_empty()).count();
        let full =
            lines.iter().position(|line| line.cells.len() == width && 2 * filled(line) > width);
        let not_title = |line: &Line| line.cells.len() == width || is_number(&line.cells[0]);
        let first = match full {
            Some(at)
                if at == 0
                    || (options.header != Some(false)
                        && is_header(at) == Some(true)
                        && !lines[..at].iter().any(|line| is_number(&line.cells[0]))) =>
            {
                at
            }
            _ => lines.iter().position(not_title).unwrap_or(0),
        };
        let Some(has_header) = is_header(first) else {
            let message = "it is unclear whether this line names the columns or is data; give --header or --no-header";
            return Err(Error::at_line(path, lines[first].number, message));
        };
        let note = lines[..first].last().map(|last| {
            let (from, to) = (lines[0].number, last.number);
            let which =
                if from == to { format!("line {to}") } else { format!("lines {from} to {to}") };
            Note::Warning(format!(
                "{which} taken as a title and skipped: {}",
                quoted(&lines[0].cells[0])
            ))
        });
        let decimal = match options.decimal {
            None => detect_decimal(&lines[first + usize::from(has_header)..], separator, path)?,
            given => given,
        };
        let first = lines.swap_remove(first);
        let mut names = if has_header { first.cells } else { Vec::new() };
        names.resize(width.max(names.len()), String::new());
        // NumPy writes its header as a comment.
        names[0] = names[0].strip_prefix("# ").unwrap_or(&names[0]).into();
        Ok(Self {
            separator,
            decimal,
            names,
            first_line: first.number + u64::from(has_header),
            note,
        })
    }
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

/// The separator that the sniffer finds in the first lines, if it is a usual one.
pub(super) fn sniff_separator(text: &[u8]) -> Result<Option<u8>> {
    const BYTES: usize = 8 << 10;
    let head = &text[..text.len().min(BYTES)];
    let head = &head[..after_last_line(head).unwrap_or(head.len())];
    let present: Vec<u8> = b",;\t|".iter().copied().filter(|byte| head.contains(byte)).collect();
    let first_line = head.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
    // The sniffer takes longer to start than a small file takes to fit, so it gets only real doubt.
    if present
        .iter()
        .all(|only| present == [*only] && first_line.contains(only) && !first_line.contains(&b' '))
    {
        return Ok(present.first().copied());
    }
    // It uses threads, which must not be those of the global pool.
    let sniffed = with_threads(Some(1), || csv_nose::Sniffer::new().sniff_bytes(head))?.ok();
    Ok(sniffed.map(|found| found.dialect.delimiter).filter(|found| present.contains(found)))
}

/// A sniffer is content with any separator that splits the rows evenly, but several may do so.
fn choose_separator(sample: &[u8], path: &Path) -> Result<u8> {
    let counts = |separator: u8| -> Vec<usize> {
        let lines = sample
            .split(|byte| b"\r\n".contains(byte))
            .filter(|line| !line.trim_ascii().is_empty());
        lines.map(|line| memchr::memchr_iter(separator, line).count()).collect()
    };
    let are_even = |counts: &[usize]| counts.iter().all(|&count| count > 0 && count == counts[0]);
    let tabs = counts(b'\t');
    match sniff_separator(sample)? {
        // Cells hardly ever hold tabs.
        _ if are_even(&tabs[tabs.len() / 2..]) && !tabs.is_empty() => Ok(b'\t'),
        Some(b',') if are_even(&counts(b';')) && !sample.contains(&b'"') => {
            let message = "both commas and semicolons split its rows evenly; give --separator";
            Err(Error::invalid(path, message))
        }
        Some(separator) => Ok(separator),
        None => Ok(*b",;\t"
            .iter()
            .find(|&&separator| counts(separator).last() > Some(&0))
            .unwrap_or(&b' ')),
    }
}

/// The records of `text` that are neither blank nor skipped.
pub(super) fn lines(
    text: &[u8],
    separator: u8,
    path: &Path,
    options: &ReadOptions,
) -> Result<Vec<Line>> {
    let (mut splitter, mut lines) = (Splitter::default(), Vec::new());
    for record in
        splitter.split(text, 1, separator).records().filter(|record| !options.skips(record.line))
    {
        let refuse = |message: &str| Error::at_line(path, record.line, message);
        if record.ends.len() > limits::COLUMNS {
            return Err(refuse(&limits::too_many_columns()));
        }
        let cells: Vec<String> = record
            .values()
            .map(|cell| String::from_utf8(cell.into()))
            .collect::<Result<_, _>>()
            .map_err(|_| refuse(super::NOT_UTF8))?;
        if cells.iter().any(|cell| !cell.is_empty()) {
            lines.push(Line { number: record.line, cells });
        }
    }
    Ok(lines)
}

/// The usual number of cells, without trailing ones that are blank in every line.
fn settle_width(lines: &mut [Line], least: usize, path: &Path) -> Result<usize> {
    let mut counts = HashMap::default();
    lines.iter().for_each(|line| *counts.entry(line.cells.len()).or_insert(0) += 1);
    let usual = counts.into_iter().max_by_key(|&(width, count)| (count, width));
    let (usual, _) = usual.ok_or_else(|| Error::invalid(path, "it holds no rows"))?;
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

fn is_number(cell: &str) -> bool {
    [Decimal::Point, Decimal::Comma].into_iter().any(|mark| to_number(cell, Some(mark)).is_some())
}

/// Whether `first` names the columns of `body`, if that is clear.
fn is_header(first: &[String], body: &[Line], expected: &HashSet<String>) -> Option<bool> {
    /// The columns at either end that are looked at.
    const ENDS: usize = 100;
    let columns = || (0..first.len()).filter(|&j| j < ENDS || j + ENDS >= first.len());
    let known = columns()
        .filter(|&j| !is_number(&first[j]) && expected.contains(&name_key(&first[j])))
        .count();
    // pandas numbers the columns that have no names.
    let counts_up = |from: usize| {
        first.len() > 3 && (from..first.len() - 1).all(|j| first[j] == (j - from).to_string())
    };
    if 2 * known > expected.len().min(columns().count())
        || counts_up(0)
        || (first[0].is_empty() && counts_up(1))
    {
        return Some(true);
    }
    let (mut words, mut numbers, mut recurs, mut stands_out, mut any_number) = (0, 0, 0, 0, false);
    for j in columns().filter(|&j| !is_missing_number(&first[j])) {
        let below: Vec<&str> = body
            .iter()
            .filter_map(|line| Some(&**line.cells.get(j)?))
            .filter(|cell| !is_missing_number(cell))
            .take(200)
            .collect();
        any_number |= is_number(&first[j]);
        if 2 * below.iter().filter(|cell| is_number(cell)).count() > below.len() {
            *if is_number(&first[j]) { &mut numbers } else { &mut words } += 1;
        } else if below.iter().any(|cell| cell.eq_ignore_ascii_case(&first[j])) {
            recurs += 1;
        } else if below.iter().collect::<HashSet<_>>().len() * 4 <= below.len() && !below.is_empty()
        {
            stands_out += 1;
        }
    }
    match (words, numbers + recurs) {
        (0, 0) => Some(!any_number),
        (_, 0) => Some(true),
        (0, _) if stands_out == 0 || recurs > 0 => Some(false),
        (words, data) if words + stands_out > data && words > 0 => Some(true),
        _ => None,
    }
}

/// The decimal mark that more cells need. A file whose numbers could have either is refused.
fn detect_decimal(lines: &[Line], separator: u8, path: &Path) -> Result<Option<Decimal>> {
    let (mut points, mut commas, mut doubt) = (0, 0, None);
    let cells =
        lines.iter().flat_map(|line| line.cells.iter().map(move |cell| (line.number, cell)));
    for (line, cell) in cells.filter(|(_, cell)| cell.contains(['.', ','])).take(2_000) {
        match [Decimal::Point, Decimal::Comma].map(|mark| to_number(cell, Some(mark))) {
            [Some(_), None] => points += 1,
            [None, Some(_)] => commas += 1,
            // Semicolons are the sign of a locale in which 1.234 may be a whole number.
            [Some(_), Some(_)] if cell.contains(',') || separator == b';' => {
                doubt = doubt.or(Some((line, cell)))
            }
            _ => {}
        }
    }
    match doubt {
        _ if commas > points => Ok(Some(Decimal::Comma)),
        _ if points > 0 => Ok(Some(Decimal::Point)),
        None => Ok(None),
        Some((line, cell)) => {
            let message = format!(
                "{} may have decimals or thousands; give --decimal point or --decimal comma",
                quoted(cell)
            );
            Err(Error::at_line(path, line, message))
        }
    }
}
