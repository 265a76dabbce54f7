//! What a column means: numbers in some unit, categories, or nothing of use.
//!
//! This is decided here alone, for every source of tables, and the encoder keeps the decision.

use super::cells::is_code;
use super::header::Declared;
use super::reading::Reading;
use super::roles::Role;
use super::rows::Numbers;
use super::spelling::Unit;
use super::words::{LONE, Word};
use super::{Decimal, Header, Table, calendar, spelling};
use crate::text::quoted;
use crate::{Error, Result};
use foldhash::HashSet;
use normsgd::parallel;
use std::fmt::Display;

/// Up to this many distinct numbers may be codes for categories.
const FEW: usize = 12;

/// The rows that are searched for a repeated id.
const ID_ROWS: usize = 200_000;

/// In fewer rows, numbers that count up may be a small experiment's settings.
const NUMBERED_ROWS: usize = 50;

/// The numbers that are looked at to tell whether they are dates or an index.
const OPENING: usize = 100;

/// What most of a column's words are is judged from at most this many.
pub(super) const SAMPLED_WORDS: usize = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Numbers(Option<Unit>),
    Categories,
    /// Categories, although some cells are numbers or have units.
    Mixed,
    /// Categories that are digits, some with leading zeros.
    Codes,
    /// Categories by their declared type.
    Written,
    Ids,
    RowNumbers,
    Dates,
    Empty,
}

impl Verdict {
    pub fn is_categorical(self) -> bool {
        matches!(self, Self::Categories | Self::Mixed | Self::Codes | Self::Written)
    }
}

/// What the columns are judged by. The table need not hold its rows, only its words.
pub(super) struct Judge<'a, 'b> {
    pub table: &'a Table,
    pub rows: usize,
    /// Only a column that also has text is read past its [`opening`].
    pub cells: &'a (dyn Fn(usize) -> Numbers<'b> + Sync),
    pub reading: &'a Reading,
}

/// A column's words, without those for a missing value.
struct Cells<'a> {
    /// The words that spell numbers, with those numbers.
    spelled: Vec<(Word<'a>, f64)>,
    text: Vec<Word<'a>>,
    /// The cells with text, and with any value.
    text_cells: usize,
    filled: usize,
}

impl<'a> Judge<'a, '_> {
    /// The verdict on each column whose role is one of `judged`, and for each word the number that
    /// it stands for in a column of numbers, or else NaN.
    pub fn all(&self, roles: &[Role], judged: &[Role]) -> Result<(Vec<Option<Verdict>>, Vec<f64>)> {
        let mut numbers = self.table.word_numbers();
        let judge = |(j, words): (usize, Vec<Word<'a>>)| {
            let verdict = || self.verdict(j, self.sort(j, words, &numbers, roles[j]), roles[j]);
            judged.contains(&roles[j]).then(verdict).transpose()
        };
        let verdicts = parallel::map(self.table.words_by_column().into_iter().enumerate(), judge);
        let mut verdicts: Vec<_> = verdicts.into_iter().collect::<Result<_>>()?;
        let is_used = |v: &Verdict| matches!(v, Verdict::Numbers(_)) || v.is_categorical();
        if !verdicts.iter().flatten().any(is_used) {
            let counts = verdicts.iter_mut().flatten().filter(|v| **v == Verdict::RowNumbers);
            counts.for_each(|verdict| *verdict = Verdict::Numbers(None));
        }
        for ((j, word), number) in self.table.words.iter().zip(&mut numbers) {
            *number = match verdicts[j] {
                Some(Verdict::Numbers(unit)) if !self.reading.says_missing(j, word) => {
                    let other = || spelling::flag_or_seconds(word, unit).unwrap_or(f64::NAN);
                    if number.is_nan() { other() } else { *number }
                }
                _ => f64::NAN,
            };
        }
        Ok((verdicts, numbers))
    }

    fn sort(&self, column: usize, words: Vec<Word<'a>>, numbers: &[f64], role: Role) -> Cells<'a> {
        let is_missing = match role {
            Role::Target => spelling::is_missing_label,
            _ => spelling::is_missing_number,
        };
        let mut cells =
            Cells { spelled: Vec::new(), text: Vec::new(), text_cells: 0, filled: self.rows };
        for word in words {
            if is_missing(word.text) || self.reading.says_missing(column, word.text) {
                cells.filled -= word.count;
            } else if numbers[word.code].is_nan() {
                cells.text_cells += word.count;
                cells.text.extend((word.text != LONE).then_some(word));
            } else {
                cells.spelled.push((word, numbers[word.code]));
            }
        }
        cells
    }

    /// A column that could be either numbers or categories is an error.
    fn verdict(&self, column: usize, cells: Cells, role: Role) -> Result<Verdict> {
        Ok(match (role, self.table.header.declared(column)) {
            (Role::Categorical, _) | (Role::Feature, Declared::Categories) => Verdict::Written,
            _ if cells.filled == 0 => Verdict::Empty,
            (Role::Numeric, Declared::Dates) => return Err(dates_for_numbers(self.table, column)),
            (Role::Feature, Declared::Dates) => Verdict::Dates,
            (_, Declared::Seconds { .. }) => Verdict::Numbers(Some(Unit::Seconds)),
            _ if cells.text.is_empty() => self.of_numbers(column, &cells, role)?,
            _ => self.of_text(column, &cells, role)?,
        })
    }

    /// A column's numbers: those that are cells, and then up to two of each that is spelled.
    fn numbers(&self, column: usize, cells: &Cells) -> impl Iterator<Item = f64> {
        let repeat = |&(word, number): &(Word, f64)| std::iter::repeat_n(number, word.count.min(2));
        (self.cells)(column).chain(cells.spelled.iter().flat_map(repeat))
    }

    fn of_numbers(&self, column: usize, cells: &Cells, role: Role) -> Result<Verdict> {
        let unit =
            common_currency(self.table, column, cells.spelled.iter().map(|(w, _)| *w), None)?;
        if role != Role::Feature || unit.is_some() {
            return Ok(Verdict::Numbers(unit));
        }
        let (header, numbers) = (&self.table.header, || self.numbers(column, cells));
        let name = Some(&*header.names[column]).filter(|_| header.named);
        let is_unnamed = |name: &str| name == Header::made_up(column) || name == "Unnamed: 0";
        let is_id = name.is_some_and(|name| spelling::names_an_id(name) || is_unnamed(name));
        let is_index = column == 0 && name.is_some_and(is_unnamed);
        let is_padded = |(word, _): &(Word, f64)| word.text.starts_with('0') && is_code(word.text);
        Ok(
            if is_index && numbers().take(OPENING).all(is_whole) || is_id && are_distinct(numbers())
            {
                Verdict::Ids
            } else if cells.spelled.iter().any(is_padded)
                && numbers().all(|n| is_whole(n) && n >= 0.0)
            {
                Verdict::Codes
            } else if self.rows >= NUMBERED_ROWS && self.numbers_the_rows(column, cells) {
                Verdict::RowNumbers
            } else if name.is_some_and(spelling::names_a_date) && are_serial_dates(numbers()) {
                Verdict::Dates
            } else {
                Verdict::Numbers(None)
            },
        )
    }

    /// Measurements that fill half of the whole numbers from 0 up would have ties. Row numbers do
    /// so even after a split, and they rise unless a shuffle has left them in the first column.
    fn numbers_the_rows(&self, column: usize, cells: &Cells) -> bool {
        let numbers = || self.numbers(column, cells).take(ID_ROWS);
        cells.filled == self.rows
            && numbers().all(|n| is_whole(n) && (0.0..2.0 * self.rows as f64).contains(&n))
            && (column == 0 || numbers().is_sorted())
            && are_distinct(numbers())
    }

    fn of_text(&self, column: usize, cells: &Cells, role: Role) -> Result<Verdict> {
        let &Cells { ref text, text_cells, filled, .. } = cells;
        let (all, numbers) = (
            |test: fn(&str) -> bool| text.iter().all(|w| test(w.text)),
            || self.numbers(column, cells),
        );
        let mostly = |test: fn(&str) -> bool| {
            2 * sample(text).filter(|word| test(word.text)).count() > sample(text).len()
        };
        let stray = || {
            let codes: HashSet<usize> = text.iter().map(|word| word.code).collect();
            let found = self.table.find_word(column, |code| codes.contains(&code));
            let (row, word) = found.map_or((None, text[0].text), |(row, word)| (Some(row), word));
            Err(not_a_number(self.table, row, column, word, role != Role::Numeric))
        };
        if role != Role::Target
            && all(|word| spelling::flag(word).is_some())
            && numbers().all(|number| number == 0.0 || number == 1.0)
        {
            return Ok(Verdict::Numbers(None));
        }
        if text_cells == filled && all(|word| calendar::seconds(word).is_some()) {
            return self.of_durations(column, text);
        }
        let are_infinite = text_cells < filled
            && all(|word| word.parse().is_ok_and(f64::is_infinite) && !word.contains(['e', 'E']));
        let are_prices = self.are_prices(column, cells)? && text.len() > FEW;
        if role == Role::Numeric
            || are_infinite
            || are_prices
            || mostly(|word| other_mark(word).is_some())
        {
            return stray();
        }
        if role == Role::Feature && 2 * text_cells > filled && mostly(calendar::is_date) {
            return Ok(Verdict::Dates);
        }
        let has_units = are_quantities(text);
        if has_units && text.len() > FEW {
            return stray();
        }
        if text_cells == filled {
            let is_mixed = has_units && text.len() > 2;
            return Ok(if is_mixed { Verdict::Mixed } else { Verdict::Categories });
        }
        let mut distinct = HashSet::default();
        let _ = numbers().find(|number| distinct.insert(number.to_bits()) && distinct.len() > FEW);
        let (mostly_text, whole) =
            (2 * text_cells > filled, distinct.iter().all(|&bits| is_whole(f64::from_bits(bits))));
        // As in 0, 1, 2, 3+; or as in ticket numbers, of which some have letters.
        let are_levels = distinct.len() <= FEW
            && (mostly_text || (text_cells >= 5 && 20 * text_cells >= filled));
        let are_codes = text.len() > FEW && (mostly_text || (whole && 10 * text_cells >= filled));
        let are_ids = whole
            && spelling::names_an_id(&self.table.header.names[column])
            && all(|word| word.contains(|c: char| c.is_ascii_digit()));
        if are_levels || are_codes || are_ids { Ok(Verdict::Mixed) } else { stray() }
    }

    /// Whether all the text is amounts such as `USD 12`. It is an error if their currencies differ.
    fn are_prices(&self, column: usize, cells: &Cells) -> Result<bool> {
        let currency = |word: &Word<'_>| spelling::lettered_currency(word.text).map(String::from);
        if !cells.text.iter().all(|word| currency(word).is_some()) {
            return Ok(false);
        }
        let first = currency(&cells.text[0]).unwrap_or_default();
        let mut words = cells.text.iter().chain(cells.spelled.iter().map(|(word, _)| word));
        match words.find(|word| currency(word).is_some_and(|other| other != first)) {
            Some(word) => Err(other_currency(self.table, column, *word, first)),
            None => Ok(true),
        }
    }

    /// Beside `1:02:03`, a time such as `58:10` may be minutes and seconds.
    fn of_durations(&self, column: usize, text: &[Word]) -> Result<Verdict> {
        let with_colons = |count| text.iter().find(|w| w.text.matches(':').count() == count);
        let Some((short, _)) = with_colons(1).zip(with_colons(2)) else {
            return Ok(Verdict::Numbers(Some(Unit::Seconds)));
        };
        let message = format!(
            "holds times, but {} may be hours or minutes; write every one as H:MM:SS",
            quoted(short.text)
        );
        Err(self.table.word_fault(column, short.code, message))
    }
}

fn is_whole(number: f64) -> bool {
    number.fract() == 0.0
}

/// Whether the first numbers are whole and never recur.
fn are_distinct(numbers: impl Iterator<Item = f64>) -> bool {
    let mut seen = HashSet::default();
    numbers.take(ID_ROWS).all(|number| is_whole(number) && seen.insert(number.to_bits()))
}

/// As many of a column's first numbers as it takes to judge a column that has no text.
pub(super) fn opening(numbers: impl Iterator<Item = f64>) -> Vec<f64> {
    let (mut first, mut seen, mut may_be_ids) = (Vec::new(), HashSet::default(), true);
    for number in numbers.take(ID_ROWS) {
        first.push(number);
        may_be_ids = may_be_ids && is_whole(number) && seen.insert(number.to_bits());
        if !may_be_ids && first.len() >= OPENING {
            break;
        }
    }
    first
}

/// A spreadsheet counts days from 1900, and shows that count when a date loses its format.
fn are_serial_dates(numbers: impl Iterator<Item = f64>) -> bool {
    let days = Vec::from_iter(numbers.take(OPENING));
    days.iter().all(|day| (10_000.0..80_000.0).contains(day))
        && days.iter().any(|day| day % 100.0 != 0.0)
}

fn sample<'a>(words: &'a [Word]) -> impl ExactSizeIterator<Item = &'a Word<'a>> {
    words.iter().step_by(words.len().div_ceil(SAMPLED_WORDS))
}

/// Whether most words are amounts with a unit. Ids and addresses also start with a number, but it
/// is whole, and what follows it varies or is a row of capitals.
fn are_quantities(words: &[Word]) -> bool {
    const UNITS: usize = 3;
    let found = Vec::from_iter(sample(words).filter_map(|word| spelling::quantity(word.text)));
    let units: HashSet<&str> = found.iter().map(|(_, unit)| unit.trim()).collect();
    let are_codes = words.iter().all(|word| word.count == 1)
        && found.iter().all(|(_, unit)| unit.bytes().all(|byte| byte.is_ascii_uppercase()));
    2 * found.len() > sample(words).len()
        && (found.iter().any(|&(number, _)| !is_whole(number))
            || (units.len() <= UNITS && !are_codes))
}

/// The one currency of a column's spelled numbers, which must be any that is `known`.
pub(super) fn common_currency<'a>(
    table: &Table,
    column: usize,
    words: impl Iterator<Item = Word<'a>>,
    mut known: Option<Unit>,
) -> Result<Option<Unit>> {
    for word in words {
        let Some(sign) = spelling::currency(word.text) else { continue };
        let unit = *known.get_or_insert(Unit::Currency(sign));
        if unit != Unit::Currency(sign) {
            return Err(other_currency(table, column, word, unit));
        }
    }
    Ok(known)
}

fn other_currency(table: &Table, column: usize, word: Word, known: impl Display) -> Error {
    let message = format!(
        "holds amounts in {known}, but {} is in another currency; convert them to one, or leave the column out with ⟨drop⟩",
        quoted(word.text)
    );
    table.word_fault(column, word.code, message)
}

/// The decimal mark under which a word that was not read as a number is one.
fn other_mark(word: &str) -> Option<&'static str> {
    match [Decimal::Point, Decimal::Comma]
        .map(|mark| spelling::to_number(word, Some(mark)).is_some())
    {
        [true, true] => Some("⟨decimal point⟩ or ⟨decimal comma⟩"),
        [true, false] => Some("⟨decimal point⟩"),
        [false, true] => Some("⟨decimal comma⟩"),
        [false, false] => None,
    }
}

pub(super) fn dates_for_numbers(table: &Table, column: usize) -> Error {
    let name = quoted(&table.header.names[column]);
    table.header.invalid(format!("column {name} holds dates, but numbers are needed; convert them"))
}

/// The error for a word among numbers. While `fitting`, the column could be made categorical.
pub(super) fn not_a_number(
    table: &Table,
    row: Option<usize>,
    column: usize,
    word: &str,
    fitting: bool,
) -> Error {
    let mut advice = match other_mark(word) {
        Some(mark) if table.header.counts_lines => {
            format!("say how numbers are written with {mark}")
        }
        Some(_) => "convert the column to a type of number".into(),
        None if spelling::quantity(word).is_some()
            || spelling::lettered_currency(word).is_some() =>
        {
            "remove the unit".into()
        }
        None => "correct it".into(),
    };
    if let Some((Header { counts_lines: true, .. }, line)) = row.map(|row| table.place(row)) {
        advice += &format!(", or give ⟨skip-lines {line}⟩ if this line is not data");
    }
    if fitting {
        advice += ", or ⟨missing WORD⟩ if it stands for no value, or ⟨categorical COLUMN⟩ if the column holds categories";
    }
    table.fault(row, column, format!("holds numbers, but {} is not one; {advice}", quoted(word)))
}
