//! Spreadsheets (xlsx, xls, xlsb and ods), read as their CSV export would be.

use crate::input::Input;
use crate::table::calendar::{self, DAY};
use crate::table::spelling::name_key;
use crate::table::{Decimal, listing};
use crate::text::quoted;
use crate::{Error, Note, ReadOptions, Result};
use calamine::{Data, Range, Reader, SheetType, SheetVisible};
use std::fmt::Write;
use std::io::{Cursor, Read};

/// A sheet with this many times the cells of any other is the data, and they are notes on it.
const DWARFS: usize = 10;

/// Whether these first bytes are those of a workbook. Three of the four kinds are zip archives, as
/// a `.npz` file is, whose first member is an array.
pub(crate) fn starts(head: &[u8]) -> bool {
    const MEMBERS: [&[u8]; 8] = [
        b"[Content_Types]",
        b"_rels/",
        b"xl/",
        b"docProps/",
        b"mimetype",
        b"META-INF/",
        b"content.xml",
        b"Configurations2",
    ];
    let first_member = head.strip_prefix(b"PK\x03\x04").and_then(|entry| entry.get(26..));
    head.starts_with(b"\xd0\xcf\x11\xe0")
        || first_member.is_some_and(|name| MEMBERS.iter().any(|member| name.starts_with(member)))
}

/// One sheet as text, with commas between its cells and a line for each of its rows.
pub(crate) struct Sheet {
    pub text: Input,
    pub decimal: Option<Decimal>,
    pub note: Option<Note>,
}

pub(crate) fn open(mut input: Input, options: &ReadOptions) -> Result<Sheet> {
    let (path, mut bytes) = (input.origin.path.clone(), Vec::new());
    input.read_to_end(&mut bytes).map_err(Error::io(&path))?;
    let damaged = |error: calamine::Error| {
        Error::invalid(&path, format!("the workbook is damaged, or has a password: {error}"))
    };
    let mut book =
        calamine::open_workbook_auto_from_rs(Cursor::new(&bytes[..])).map_err(damaged)?;
    let all = book.sheets_metadata().to_vec();
    let is_wanted = |sheet: &&calamine::Sheet| match &options.sheet {
        Some(name) => name_key(name) == name_key(&sheet.name),
        None => sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible,
    };
    let mut sheets = Vec::new();
    for sheet in all.iter().filter(is_wanted) {
        let range = book.worksheet_range(&sheet.name).map_err(damaged)?;
        let cells = range.used_cells().count();
        sheets.extend((cells > 0).then_some((cells, &sheet.name, range)));
    }
    // A sheet with one row or one column is a table only if no other is.
    let is_table = |range: &Range<Data>| range.width() > 1 && range.height() > 1;
    sheets.sort_by_key(|(cells, _, range)| std::cmp::Reverse((is_table(range), *cells)));
    let advice = || {
        let names = listing(all.iter().map(|sheet| quoted(&sheet.name)));
        format!("⟨sheet⟩ chooses among {names}")
    };
    let (name, range) = match &sheets[..] {
        [] => return Err(Error::invalid(&path, format!("no such sheet holds data; {}", advice()))),
        [(most, _, first), (next, _, second), ..]
            if *most < DWARFS * next && is_table(first) == is_table(second) =>
        {
            return Err(Error::invalid(&path, format!("several sheets hold tables; {}", advice())));
        }
        [(_, name, range), ..] => (name, range),
    };
    let note = (sheets.len() > 1)
        .then(|| Note::warning(format!("the sheet {} is read; {}", quoted(name), advice())));
    // Numbers have no mark of their own, so they get that of any text that spells numbers.
    let has_fraction =
        |(.., cell): (_, _, &Data)| matches!(cell, Data::Float(n) if n.fract() != 0.0);
    let decimal =
        options.decimal.or(range.used_cells().any(has_fraction).then_some(Decimal::Point));
    Ok(Sheet { text: input.with_bytes(export(range, decimal).into()), decimal, note })
}

fn export(range: &Range<Data>, decimal: Option<Decimal>) -> String {
    let mut text = "\n".repeat(range.start().map_or(0, |(row, _)| row as usize));
    for row in range.rows() {
        for cell in row {
            let _ = match cell {
                Data::String(word) => {
                    write!(text, "\"{}\"", word.replace('"', "\"\"").replace(['\r', '\n'], " "))
                }
                Data::Float(number) if decimal == Some(Decimal::Comma) => {
                    write!(text, "\"{}\"", number.to_string().replace('.', ","))
                }
                // A time of day is a date on the calendar's first day.
                Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => text
                    .write_str(&calendar::spell_clock((time.as_f64() * DAY * 1e3).round() / 1e3)),
                Data::DateTime(time) => match time.to_ymd_hms_milli() {
                    (y, m, d, 0, 0, 0, 0) => write!(text, "{y:04}-{m:02}-{d:02}"),
                    (y, m, d, h, min, s, ms) => {
                        write!(text, "{y:04}-{m:02}-{d:02} {h:02}:{min:02}:{s:02}.{ms:03}")
                    }
                },
                Data::Bool(flag) => text.write_str(if *flag { "TRUE" } else { "FALSE" }),
                Data::Error(_) => text.write_str("#N/A"),
                other => write!(text, "{other}"),
            };
            text.push(',');
        }
        text.pop();
        text.push('\n');
    }
    text
}
