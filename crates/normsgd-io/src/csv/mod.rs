//! CSV and its relatives with other separators.

mod dialect;
mod heading;
mod lines;
mod recent;
mod records;
mod separator;

use crate::format::Format;
use crate::input::Input;
use crate::table::{Decimal, Expected, Header, Source, Table, Use};
use crate::text::{Chunk, Chunks, after_last_line, number};
use crate::{Error, Note, ReadOptions, Result, pipeline, workbook};
use dialect::Dialect;
use lines::{NOT_UTF8, lines};
use normsgd::{Monitor, simd};
use recent::Recent;
use records::{Record, Splitter};
use std::borrow::Cow;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

const LOST_QUOTE: &str = "a quote opens here and is not closed at the end of a cell";

/// A parser's memory, which serves one chunk after another.
#[derive(Default)]
struct Scratch {
    splitter: Splitter,
    /// The number in each field, if that is a short one.
    shorts: Vec<f64>,
    recent: Recent,
}

/// An opened CSV file, or the export of a workbook's sheet.
pub(crate) struct Csv<'a> {
    input: Input,
    parser: Parser<'a>,
    /// Whether the training data had decimal commas.
    had_comma: bool,
    notes: Vec<Note>,
}

struct Parser<'a> {
    dialect: Dialect,
    decimal: Option<Decimal>,
    header: Arc<Header>,
    keeps_empty_rows: bool,
    options: &'a ReadOptions,
}

/// The lines that are neither data nor blank.
#[derive(Default)]
struct Skipped {
    empty_rows: usize,
    headers: usize,
}

impl<'a> Csv<'a> {
    pub fn open(
        (format, input): (Format, Input),
        options: &'a ReadOptions,
        expected: &Expected,
    ) -> Result<Self> {
        let (mut input, separator, decimal, note) = if format == Format::Workbook {
            let sheet = workbook::open(input, options)?;
            (sheet.text, Some(b','), sheet.decimal, sheet.note)
        } else {
            (input, options.separator, options.decimal, None)
        };
        let mut dialect = Dialect::detect(&mut input, separator, options, expected)?;
        let header =
            Arc::new(Header::new(&input.origin.path, std::mem::take(&mut dialect.names), true)?);
        let notes = note.into_iter().chain(dialect.note.take()).collect();
        let keeps_empty_rows = expected.keeps_empty_rows;
        let had_comma = expected.encoder.is_some_and(|encoder| encoder.reading.decimal_comma);
        let parser = Parser { dialect, decimal, header, keeps_empty_rows, options };
        Ok(Self { input, parser, had_comma, notes })
    }
}

impl Source for Csv<'_> {
    fn header(&self) -> Arc<Header> {
        self.parser.header.clone()
    }

    fn stream<T>(
        self,
        uses: &[Use],
        monitor: &dyn Monitor,
        work: impl Fn(&mut Table) -> Result<T> + Sync,
        mut finish: impl FnMut(&Table, T, f64) -> Result<()> + Send,
    ) -> Result<Vec<Note>> {
        let Self { input, mut parser, had_comma, mut notes } = self;
        let origin = input.origin.clone();
        if parser.decimal.is_none() {
            parser.decimal = parser.dialect.decimal(uses, had_comma, &origin.path)?;
        }
        let (mut chunks, mut all) = (Chunks::new(input), Skipped::default());
        pipeline::run(
            parser.options.threads,
            |(chunk, ..): &mut (Chunk, Scratch, Table)| {
                origin.report(monitor)?;
                chunks
                    .next(chunk, |text| records::after_last_record(text, parser.dialect.separator))
            },
            |(chunk, scratch, table)| {
                Ok((parser.parse(chunk, scratch, uses, table)?, work(table)?))
            },
            |(.., table), (skipped, result)| {
                all.empty_rows += skipped.empty_rows;
                all.headers += skipped.headers;
                finish(table, result, origin.done())
            },
        )?;
        for (count, why) in [
            (all.empty_rows, "holding nothing but separators"),
            (all.headers, "repeating the header"),
        ] {
            notes.extend(
                (count > 0).then(|| Note::warning(format!("rows skipped for {why}: {count}"))),
            );
        }
        Ok(notes)
    }
}

impl Parser<'_> {
    /// Replaces the rows of `table` with those of `chunk`.
    fn parse(
        &self,
        chunk: &Chunk,
        Scratch { splitter, shorts, recent }: &mut Scratch,
        uses: &[Use],
        table: &mut Table,
    ) -> Result<Skipped> {
        if table.clear() {
            *recent = Recent::default();
        }
        (table.header, table.decimal) = (self.header.clone(), self.decimal);
        let separator = self.dialect.separator;
        let point = if table.decimal == Some(Decimal::Comma) { b',' } else { b'.' };
        let written = Vec::from_iter((0..uses.len()).filter(|&j| uses[j] == Use::Written));
        // The blank lines from here on end the file.
        let end = if chunk.is_last { chunk.text().trim_ascii_end().len() } else { usize::MAX };
        simd::vectorized(
            #[inline(always)]
            || {
                let fields = splitter.split(chunk.text(), chunk.line_at(0), separator);
                if let Some(line) = fields.lost_quote {
                    return Err(Error::at_line(&self.header.path, line, LOST_QUOTE));
                }
                number::short_floats(chunk.text(), fields.ends, point, shorts);
                let mut skipped = Skipped::default();
                for record in fields.records() {
                    if record.line < self.dialect.first_line || self.options.skips(record.line) {
                        continue;
                    }
                    let shorts = &mut shorts[record.first_field..][..record.ends.len()];
                    let parsed = if self.is_header(record, shorts[0]) {
                        skipped.headers += 1;
                        continue;
                    } else if shorts[0].is_nan() && record.values().all(|value| value.is_empty()) {
                        // With one column, a blank line is how most programs write a missing value.
                        let has_separators = record.fields().count() > 1;
                        let is_row = has_separators || (uses.len() == 1 && record.start < end);
                        if !(is_row && self.keeps_empty_rows) {
                            skipped.empty_rows += usize::from(has_separators);
                            continue;
                        }
                        push_values(
                            table,
                            uses.iter().map(|_| Cow::Borrowed(&[][..])),
                            uses,
                            record.line,
                        )
                    } else if record.ends.len() == uses.len() && separator != b' ' {
                        written.iter().for_each(|&j| shorts[j] = f64::NAN);
                        push_regular(table, record, (shorts, point), uses, recent)
                    } else {
                        push_values(table, record.values(), uses, record.line)
                    };
                    parsed.map_err(|message| {
                        Error::at_line(&self.header.path, record.line, message)
                    })?;
                    table.places.push(record.line);
                }
                Ok(skipped)
            },
        )
    }

    /// Files that are joined end to end repeat their header, perhaps in another style. `first` is
    /// the record's first number, or NaN.
    #[inline(always)]
    fn is_header(&self, record: Record, first: f64) -> bool {
        let Some(names) = &self.dialect.header else { return false };
        let is_name = |field: &[u8], name: &String| {
            field.len() >= name.len()
                && records::value(records::without_mark(field))
                    .eq_ignore_ascii_case(name.as_bytes())
        };
        // R gives the column of row names no cell in the header.
        let names =
            &names[usize::from(record.ends.len() + 1 == names.len() && names[0].is_empty())..];
        (first.is_nan() || names[0].starts_with(|c: char| c.is_ascii_digit()))
            && record.fields().zip(names).all(|(field, name)| is_name(field, name))
            && record.fields().count() >= names.len()
    }
}

/// Appends a record that has one field for each column.
#[inline(always)]
fn push_regular(
    table: &mut Table,
    record: Record,
    (shorts, point): (&[f64], u8),
    uses: &[Use],
    recent: &mut Recent,
) -> Result<(), String> {
    let (first, mut start) = (table.cells.len(), record.start);
    table.cells.extend_from_slice(shorts);
    if !shorts.iter().fold(false, |any, short| any | short.is_nan()) {
        return Ok(());
    }
    for (column, (short, &end)) in shorts.iter().zip(record.ends).enumerate() {
        let field = std::mem::replace(&mut start, end as usize + 1)..end as usize;
        if short.is_nan() {
            let long = || number::long_float(record.text, field.clone(), point);
            table.cells[first + column] = match uses[column] {
                Use::Skip => 0.0,
                wanted
                    if wanted != Use::Written
                        && let Some(value) = long() =>
                {
                    value
                }
                wanted => {
                    recent.cell(table, (column, wanted), record.text, field).ok_or(NOT_UTF8)?
                }
            };
        }
    }
    Ok(())
}

/// Appends a record whose surplus values, if any, must be blank.
fn push_values<'a>(
    table: &mut Table,
    values: impl Iterator<Item = Cow<'a, [u8]>>,
    uses: &[Use],
    line: u64,
) -> Result<(), String> {
    let (mut count, mut surplus) = (0, false);
    for value in values {
        match uses.get(count) {
            Some(&wanted) => {
                let cell = table.cell(count, &value, wanted).ok_or(NOT_UTF8)?;
                table.cells.push(cell);
            }
            None => surplus |= !value.is_empty(),
        }
        count += 1;
    }
    if surplus || count < uses.len() {
        let advice = if surplus {
            "put quotes around a cell that holds the separator"
        } else {
            "complete it"
        };
        return Err(format!(
            "the table has {} columns, but this line has {count}; {advice}, or give ⟨skip-lines {line}⟩ if it is not data",
            uses.len()
        ));
    }
    Ok(())
}

/// The line number and the cells of each record of a small file, such as one of labels or groups.
pub(crate) fn read_records(input: Input) -> Result<Vec<(u64, Vec<String>)>> {
    let (mut input, mut text) = (input.into_text(None)?, Vec::new());
    let path: &Path = &input.origin.path.clone();
    input.read_to_end(&mut text).map_err(Error::io(path))?;
    text.push(b'\n');
    let head = &text[..after_last_line(&text[..text.len().min(64 << 10)]).unwrap_or(text.len())];
    let separator = separator::choose(head, &|_| false, false, false).unwrap_or(b',');
    if let Some(line) = Splitter::default().split(&text, 1, separator).lost_quote {
        return Err(Error::at_line(path, line, LOST_QUOTE));
    }
    Ok(lines(&text, separator, path, &|_| false)?
        .into_iter()
        .map(|line| (line.number, line.cells))
        .collect())
}
