//! CSV and its relatives with other separators.

mod dialect;
mod recent;
mod records;

pub(crate) use dialect::Expected;

use crate::input::Input;
use crate::table::{Decimal, Header, Source, Table};
use crate::text::{Chunk, Chunks, number};
use crate::{Error, Note, ReadOptions, Result, pipeline};
use dialect::Dialect;
use normsgd::{Monitor, simd};
use recent::Recent;
use records::{Record, Splitter};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

const NOT_UTF8: &str = "the text is not UTF-8; name its encoding, as in --encoding windows-1252";
const LOST_QUOTE: &str = "a quote opens here and is not closed at the end of a cell";

/// A parser's memory, which serves one chunk after another.
#[derive(Default)]
struct Scratch {
    splitter: Splitter,
    /// The number in each field, if that is a short one.
    shorts: Vec<f64>,
    recent: Recent,
}

/// An opened CSV file.
pub(crate) struct Csv<'a> {
    input: Input,
    parser: Parser<'a>,
}

struct Parser<'a> {
    dialect: Dialect,
    header: Arc<Header>,
    options: &'a ReadOptions,
}

impl<'a> Csv<'a> {
    pub fn open(mut input: Input, options: &'a ReadOptions, expected: &Expected) -> Result<Self> {
        let mut dialect = Dialect::detect(&mut input, options, expected)?;
        let header =
            Arc::new(Header::new(&input.origin.path, std::mem::take(&mut dialect.names), true)?);
        Ok(Self { input, parser: Parser { dialect, header, options } })
    }
}

impl Source for Csv<'_> {
    fn header(&self) -> Arc<Header> {
        self.parser.header.clone()
    }

    fn stream<T>(
        self,
        used: &[bool],
        monitor: &dyn Monitor,
        work: impl Fn(&mut Table) -> Result<T> + Sync,
        mut finish: impl FnMut(&Table, T, f64) -> Result<()> + Send,
    ) -> Result<Vec<Note>> {
        let (origin, parser) = (self.input.origin.clone(), self.parser);
        let (mut chunks, mut empty_rows) = (Chunks::new(self.input), 0);
        pipeline::run(
            parser.options.threads,
            |(chunk, ..): &mut (Chunk, Scratch, Table)| {
                origin.report(monitor)?;
                chunks
                    .next(chunk, |text| records::after_last_record(text, parser.dialect.separator))
            },
            |(chunk, scratch, table)| {
                Ok((parser.parse(chunk, scratch, used, table)?, work(table)?))
            },
            |(.., table), (empty, result)| {
                empty_rows += empty;
                finish(table, result, origin.done())
            },
        )?;
        let empty = (empty_rows > 0).then(|| {
            Note::Warning(format!("rows skipped for holding nothing but separators: {empty_rows}"))
        });
        Ok(parser.dialect.note.into_iter().chain(empty).collect())
    }
}

impl Parser<'_> {
    /// Replaces the rows of `table` with those of `chunk`, and counts the rows of bare separators.
    fn parse(
        &self,
        chunk: &Chunk,
        Scratch { splitter, shorts, recent }: &mut Scratch,
        used: &[bool],
        table: &mut Table,
    ) -> Result<usize> {
        if table.clear() {
            *recent = Recent::default();
        }
        (table.header, table.decimal) = (self.header.clone(), self.dialect.decimal);
        let separator = self.dialect.separator;
        let point = if table.decimal == Some(Decimal::Comma) { b',' } else { b'.' };
        simd::vectorized(
            #[inline(always)]
            || {
                let fields = splitter.split(chunk.text(), chunk.line_at(0), separator);
                if let Some(line) = fields.lost_quote {
                    return Err(Error::at_line(&self.header.path, line, LOST_QUOTE));
                }
                number::short_floats(chunk.text(), fields.ends, point, shorts);
                let mut empty_rows = 0;
                for record in fields.records() {
                    if record.line < self.dialect.first_line || self.options.skips(record.line) {
                        continue;
                    }
                    let shorts = &shorts[record.first_field..][..record.ends.len()];
                    let parsed =
                        if shorts[0].is_nan() && record.values().all(|value| value.is_empty()) {
                            empty_rows += usize::from(record.ends.len() > 1 && separator != b' ');
                            continue;
                        } else if record.ends.len() == used.len() && separator != b' ' {
                            push_regular(table, record, (shorts, point), used, recent)
                        } else {
                            push_irregular(table, record, used)
                        };
                    parsed.map_err(|message| {
                        Error::at_line(&self.header.path, record.line, message)
                    })?;
                    table.places.push(record.line);
                }
                Ok(empty_rows)
            },
        )
    }
}

/// Appends a record that has one field for each column.
#[inline(always)]
fn push_regular(
    table: &mut Table,
    record: Record,
    (shorts, point): (&[f64], u8),
    used: &[bool],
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
            table.cells[first + column] = if !used[column] {
                0.0
            } else if let Some(value) = number::long_float(record.text, field.clone(), point) {
                value
            } else {
                recent.cell(table, column, record.text, field).ok_or(NOT_UTF8)?
            };
        }
    }
    Ok(())
}

/// Appends a record whose surplus fields, if any, must be blank.
fn push_irregular(table: &mut Table, record: Record, used: &[bool]) -> Result<(), String> {
    let (mut count, mut surplus) = (0, false);
    for value in record.values() {
        match used.get(count) {
            Some(&used) => {
                let cell = if used { table.cell(count, &value).ok_or(NOT_UTF8)? } else { 0.0 };
                table.cells.push(cell);
            }
            None => surplus |= !value.is_empty(),
        }
        count += 1;
    }
    if surplus || count < used.len() {
        let advice = if surplus {
            "put quotes around a cell that holds the separator"
        } else {
            "complete it"
        };
        return Err(format!(
            "the table has {} columns, but this line has {count}; {advice}, or give --skip-lines {} if it is not data",
            used.len(),
            record.line
        ));
    }
    Ok(())
}

/// The line number and the cells of each record of a small file, such as one of labels or groups.
pub(crate) fn read_records(input: Input) -> Result<Vec<(u64, Vec<String>)>> {
    let (mut input, mut text, options) =
        (input.into_text(None)?, Vec::new(), ReadOptions::default());
    let path: &Path = &input.origin.path.clone();
    input.read_to_end(&mut text).map_err(Error::io(path))?;
    text.push(b'\n');
    let separator = dialect::sniff_separator(&text)?.unwrap_or(b',');
    if let Some(line) = Splitter::default().split(&text, 1, separator).lost_quote {
        return Err(Error::at_line(path, line, LOST_QUOTE));
    }
    Ok(dialect::lines(&text, separator, path, &options)?
        .into_iter()
        .map(|line| (line.number, line.cells))
        .collect())
}
