//! CSV and its relatives with other separators.

mod dialect;
mod records;

pub(crate) use dialect::Expected;

use crate::input::Input;
use crate::table::{Decimal, Header, Source, Table};
use crate::text::{Chunk, Chunks, Marks, number};
use crate::{Error, Note, ReadOptions, Result, pipeline};
use dialect::Dialect;
use normsgd::{Monitor, simd};
use records::Record;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

const NOT_UTF8: &str = "the text is not UTF-8; name its encoding, as in --encoding windows-1252";
const LOST_QUOTE: &str = "a quote opens here and is not closed at the end of a cell";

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
            |(chunk, ..): &mut (Chunk, Marks, Table)| {
                origin.report(monitor)?;
                chunks
                    .next(chunk, |text| records::after_last_record(text, parser.dialect.separator))
            },
            |(chunk, marks, table)| Ok((parser.parse(chunk, marks, used, table)?, work(table)?)),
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
        marks: &mut Marks,
        used: &[bool],
        table: &mut Table,
    ) -> Result<usize> {
        table.clear();
        (table.header, table.decimal) = (self.header.clone(), self.dialect.decimal);
        let separator = self.dialect.separator;
        simd::vectorized(
            #[inline(always)]
            || {
                let (records, lost_quote) =
                    records::split(chunk.text(), chunk.line_at(0), separator, marks);
                if let Some(line) = lost_quote {
                    return Err(Error::at_line(&self.header.path, line, LOST_QUOTE));
                }
                let mut empty_rows = 0;
                for record in records {
                    if record.line < self.dialect.first_line || self.options.skips(record.line) {
                        continue;
                    }
                    let parsed = if record.values().all(|value| value.is_empty()) {
                        empty_rows += usize::from(record.ends.len() > 1 && separator != b' ');
                        continue;
                    } else if record.ends.len() == used.len() && separator != b' ' {
                        push_regular(table, record, used)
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
fn push_regular(table: &mut Table, record: Record, used: &[bool]) -> Result<(), String> {
    let point = if table.decimal == Some(Decimal::Comma) { b',' } else { b'.' };
    let mut cells = std::mem::take(&mut table.cells);
    let (first, text, mut start) = (cells.len(), record.text, record.start);
    cells.resize(first + used.len(), 0.0);
    for (column, ((cell, &end), &used)) in
        cells[first..].iter_mut().zip(record.ends).zip(used).enumerate()
    {
        let field = start..end as usize;
        start = field.end + 1;
        if used {
            // Leading zeros may be part of a code.
            let is_padded = text
                .get(field.start..field.start + 2)
                .is_some_and(|two| (two[0] == b'0') & two[1].is_ascii_digit());
            *cell = match number::short_float(text, field.clone(), point) {
                Some(value) if !is_padded => value,
                _ => table.cell(column, &records::value(&text[field])).ok_or(NOT_UTF8)?,
            };
        }
    }
    table.cells = cells;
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
    if let Some(line) = records::split(&text, 1, separator, &mut Marks::default()).1 {
        return Err(Error::at_line(path, line, LOST_QUOTE));
    }
    Ok(dialect::lines(&text, separator, path, &options)?
        .into_iter()
        .map(|line| (line.number, line.cells))
        .collect())
}
