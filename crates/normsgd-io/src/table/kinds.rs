//! Whether a column holds numbers, categories or nothing of use.

use super::encoder::Reading;
use super::roles::Role;
use super::{Decimal, Header, Table, calendar, spelling};
use crate::text::quoted;
use crate::{Error, Result};
use foldhash::{HashMap, HashSet};

/// Up to this many distinct numbers may be codes for categories.
const FEW: usize = 12;

/// The rows that are searched for a repeated id.
const ID_ROWS: usize = 200_000;

/// What most of a column's words are is judged from at most this many.
const SAMPLED_WORDS: usize = 2_000;

/// A word of a column.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub code: usize,
    pub text: &'a str,
    pub count: usize,
}

/// The words that occur in each column.
pub(super) fn words_by_column(table: &Table) -> Vec<Vec<Word<'_>>> {
    let mut columns = vec![Vec::new(); table.width()];
    for (code, ((column, text), &count)) in table.words.iter().zip(&table.words.counts).enumerate()
    {
        columns[column].extend((count > 0).then_some(Word { code, text, count }));
    }
    columns
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Numbers,
    Categories,
    /// Categories, although some cells are numbers or have units.
    Mixed,
    Ids,
    Dates,
    Empty,
}

/// Judges a column by its cells, given the [`Table::word_numbers`]. One that could be either numbers or categories is an error.
pub(super) fn judge(
    table: &Table,
    column: usize,
    (words, numbers): (&[Word], &[f64]),
    role: Role,
    reading: &Reading,
) -> Result<Verdict> {
    if role == Role::Categorical {
        return Ok(Verdict::Categories);
    }
    let is_missing = |word: &Word| match role {
        Role::Target => spelling::is_missing_label(word.text),
        _ => spelling::is_missing_number(word.text),
    };
    let (mut text, mut spelled, mut filled) = (Vec::new(), 0, table.rows());
    for word in words {
        if is_missing(word) || reading.says_missing(column, word.text) {
            filled -= word.count;
        } else if numbers[word.code].is_nan() {
            text.push(word);
        } else {
            spelled += 1;
        }
    }
    let text_cells: usize = text.iter().map(|word| word.count).sum();
    if filled == 0 {
        return Ok(Verdict::Empty);
    }
    if text.is_empty() {
        return Ok(match role {
            Role::Feature if holds_ids(table, column) => Verdict::Ids,
            Role::Feature if holds_serial_dates(table, column) => Verdict::Dates,
            _ => Verdict::Numbers,
        });
    }
    let mostly = |test: &dyn Fn(&str) -> bool| {
        let sample = text.iter().step_by(text.len().div_ceil(SAMPLED_WORDS));
        2 * sample.clone().filter(|word| test(word.text)).count() > sample.len()
    };
    let stray = || {
        let codes: HashSet<usize> = text.iter().map(|word| word.code).collect();
        let (row, word) =
            table.find_word(column, |code| codes.contains(&code)).unwrap_or((0, text[0].text));
        Err(not_a_number(table, row, column, word, role != Role::Numeric))
    };
    if role == Role::Numeric || mostly(&|word| other_mark(word).is_some()) {
        return stray();
    }
    if role == Role::Feature && 2 * text_cells > filled && mostly(&calendar::is_date) {
        return Ok(Verdict::Dates);
    }
    let has_units = are_quantities(&text);
    if has_units && text.len() > FEW {
        return stray();
    }
    if text_cells == filled {
        return Ok(if has_units && text.len() > 2 { Verdict::Mixed } else { Verdict::Categories });
    }
    let mut numbers = HashSet::default();
    let _ = table
        .column(column)
        .filter(|cell| !cell.is_nan())
        .find(|cell| numbers.insert(cell.to_bits()) && numbers.len() > FEW);
    let few_numbers = numbers.len() + spelled <= FEW;
    // As in 0, 1, 2, 3+; or as in ticket numbers, of which some have letters.
    let are_levels =
        few_numbers && (2 * text_cells > filled || (text_cells >= 5 && 20 * text_cells >= filled));
    let are_codes = text.len() > FEW
        && 10 * text_cells >= filled
        && numbers.iter().all(|&bits| f64::from_bits(bits).fract() == 0.0);
    if are_levels || are_codes { Ok(Verdict::Mixed) } else { stray() }
}

/// Whether most words are amounts with a unit. Ids and addresses also start with a number, but it
/// is whole, and what follows it varies or is a row of capitals.
fn are_quantities(words: &[&Word]) -> bool {
    const UNITS: usize = 3;
    let sample = words.iter().step_by(words.len().div_ceil(SAMPLED_WORDS));
    let found = Vec::from_iter(sample.clone().filter_map(|word| spelling::quantity(word.text)));
    let units: HashSet<&str> = found.iter().map(|(_, unit)| unit.trim()).collect();
    let are_codes = words.iter().all(|word| word.count == 1)
        && found.iter().all(|(_, unit)| unit.bytes().all(|byte| byte.is_ascii_uppercase()));
    2 * found.len() > sample.len()
        && (found.iter().any(|(number, _)| number.fract() != 0.0)
            || (units.len() <= UNITS && !are_codes))
}

/// Distinct whole numbers are ids only under such a name: otherwise they may be years or amounts.
fn holds_ids(table: &Table, column: usize) -> bool {
    let name = &table.header.names[column];
    let mut seen = HashSet::default();
    table.header.named
        && (spelling::names_an_id(name) || *name == Header::made_up(column))
        && table
            .column(column)
            .take(ID_ROWS)
            .all(|cell| (cell.is_nan() || cell.fract() == 0.0) && seen.insert(cell.to_bits()))
}

/// A spreadsheet counts days from 1900, and shows that count when a date loses its format.
fn holds_serial_dates(table: &Table, column: usize) -> bool {
    let name = table.header.names[column].to_lowercase();
    name.split([' ', '_', '-', '.']).any(|part| part == "date")
        && table.column(column).all(|days| days.is_nan() || (10_000.0..80_000.0).contains(&days))
}

/// The decimal mark under which a word that was not read as a number is one.
fn other_mark(word: &str) -> Option<&'static str> {
    match [Decimal::Point, Decimal::Comma]
        .map(|mark| spelling::to_number(word, Some(mark)).is_some())
    {
        [true, true] => Some("point or --decimal comma"),
        [true, false] => Some("point"),
        [false, true] => Some("comma"),
        [false, false] => None,
    }
}

/// The error for a word among numbers. While `fitting`, the column could be made categorical.
pub(super) fn not_a_number(
    table: &Table,
    row: usize,
    column: usize,
    word: &str,
    fitting: bool,
) -> Error {
    let mut advice = match other_mark(word) {
        Some(mark) => format!("say how numbers are written with --decimal {mark}"),
        None if spelling::quantity(word).is_some() => "remove the unit".into(),
        None => "correct it".into(),
    };
    if let (Header { counts_lines: true, .. }, line) = table.place(row) {
        advice += &format!(", or give --skip-lines {line} if this line is not data");
    }
    if fitting {
        advice += ", or --missing WORD if it stands for no value, or --categorical COLUMN if the column holds categories";
    }
    table.fault(row, column, format!("holds numbers, but {} is not one; {advice}", quoted(word)))
}

/// A category: all the spellings that share a key.
pub(super) struct Category<'a> {
    /// The most common spelling.
    pub name: &'a str,
    pub key: String,
    pub count: usize,
    /// Another spelling, if there is one.
    pub variant: Option<&'a str>,
}

/// The categories among these words, in an order that does not depend on the rows' order.
pub(super) fn categories<'a>(
    words: impl IntoIterator<Item = Word<'a>>,
    reading: &Reading,
) -> Vec<Category<'a>> {
    let mut words: Vec<Word> = words.into_iter().collect();
    words.sort_unstable_by(|a, b| b.count.cmp(&a.count).then(a.text.cmp(b.text)));
    let mut by_key: HashMap<String, Category> = HashMap::default();
    for Word { text, count, .. } in words {
        let new = Category { name: text, key: String::new(), count, variant: None };
        let merge = |known: &mut Category<'a>| {
            (known.count, known.variant) = (known.count + count, Some(text))
        };
        by_key.entry(reading.key(text)).and_modify(merge).or_insert(new);
    }
    let with_rank = |(key, category): (String, Category<'a>)| {
        let number = key.parse().ok().filter(|number: &f64| number.is_finite());
        ((number.unwrap_or(f64::INFINITY), key.to_lowercase()), Category { key, ..category })
    };
    let mut ranked: Vec<_> = by_key.into_iter().map(with_rank).collect();
    ranked.sort_unstable_by(|(a, x), (b, y)| {
        a.0.total_cmp(&b.0).then_with(|| (&a.1, &x.key).cmp(&(&b.1, &y.key)))
    });
    ranked.into_iter().map(|(_, category)| category).collect()
}
