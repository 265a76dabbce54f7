//! The encoder that suits a table, with notes on what was done to its columns.

use super::categories::{self, Category};
use super::header::listing;
use super::kinds::{Judge, Verdict};
use super::moments::Moments;
use super::reading::Reading;
use super::roles::Role;
use super::spelling::{self, Unit};
use super::words::{LONE, Word};
use super::{Binding, Column, ColumnOptions, Decimal, Encoder, Kind, Table};
use crate::text::quoted;
use crate::{Note, Result};
use normsgd::linear::Matrix;
use normsgd::parallel::with_threads_if;
use std::collections::BTreeMap;

/// In a column with more categories than this that occur just once, those get no feature.
const SINGLES: usize = 20;

/// In a table of so few rows, values that never recur are no sign of ids.
const TINY: usize = 5;

impl Encoder {
    /// Works out the encoding of a table of features, and applies it.
    pub fn fit(
        mut table: Table,
        options: &ColumnOptions,
        threads: Option<usize>,
    ) -> Result<(Self, Matrix<'static>, Vec<Note>)> {
        let (roles, reading) = (options.roles(&table.header)?, options.reading(&table.header));
        with_threads_if(table.is_large(), threads, || {
            let (encoder, notes) = encoder(&mut table, &roles, reading)?;
            let (x, _) = Binding::in_order(&encoder).encode(&mut table)?;
            Ok((encoder, x, notes))
        })?
    }
}

/// Learns the encoding of `table`, and gives each column's cells one form: numbers, or else words.
pub(crate) fn encoder(
    table: &mut Table,
    roles: &[Role],
    reading: Reading,
) -> Result<(Encoder, Vec<Note>)> {
    reading.spell_out_missing(table, Some);
    table.settle_decimal(false, |j| roles[j].has_numbers())?;
    let (verdicts, numbers) = {
        let judge = Judge { table, rows: table.rows(), cells: &table.numbers(), reading: &reading };
        judge.all(roles, Role::FEATURES)?
    };
    table.read_out(&numbers);
    let categorical =
        (0..table.width()).filter(|&j| verdicts[j].is_some_and(Verdict::is_categorical));
    table.spell_out(&Vec::from_iter(categorical), |_, _| true);
    build(table, table.rows(), (&verdicts, &table.moments()), roles, reading)
}

/// The encoder of a table with so many `rows`, from its words and what is known of its columns.
pub(super) fn build(
    table: &Table,
    rows: usize,
    (verdicts, moments): (&[Option<Verdict>], &[Moments]),
    roles: &[Role],
    reading: Reading,
) -> Result<(Encoder, Vec<Note>)> {
    if rows == 0 {
        return Err(table.header.invalid("it holds no rows"));
    }
    let reading = Reading { decimal_comma: table.decimal == Some(Decimal::Comma), ..reading };
    let (spreads, remarks) = (Vec::new(), Remarks::default());
    let mut learner = Learner { table, rows, reading: &reading, spreads, remarks };
    let column = |(j, words): (usize, Vec<Word>)| {
        let (kind, missing) = match verdicts[j] {
            Some(Verdict::Numbers(unit)) => learner.numbers(j, moments[j], unit)?,
            Some(verdict) if verdict.is_categorical() => learner.categories(j, words, verdict),
            Some(verdict) => {
                learner.remarks.add(Remark::LeftOut(verdict), quoted(&table.header.names[j]));
                (Kind::Unused, 0)
            }
            None => (if roles[j] == Role::Target { Kind::Target } else { Kind::Unused }, 0),
        };
        learner.spreads.extend((missing > 0).then(|| flag_spread(missing, rows)));
        Ok(Column { name: table.header.names[j].clone(), kind, flags_missing: missing > 0 })
    };
    let columns =
        table.words_by_column().into_iter().enumerate().map(column).collect::<Result<_>>()?;
    let (spreads, notes) = (learner.spreads, learner.remarks.into_notes());
    let mut encoder = Encoder::new(columns, table.header.named, reading);
    encoder.spreads = spreads;
    if encoder.features() == 0 {
        let why: String = notes
            .iter()
            .map(|(Note::Info(note) | Note::Warning(note))| format!("; {}", note.marked))
            .collect();
        let separator = if table.width() == 1 {
            "; if it has more than one column, give ⟨separator⟩"
        } else {
            ""
        };
        return Err(table
            .header
            .invalid(format!("it has no column to use as a feature{why}{separator}")));
    }
    Ok((encoder, notes))
}

fn flag_spread(ones: usize, rows: usize) -> f64 {
    (ones as f64 * (rows - ones) as f64).sqrt() / rows as f64
}

struct Learner<'a> {
    table: &'a Table,
    rows: usize,
    reading: &'a Reading,
    spreads: Vec<f64>,
    remarks: Remarks,
}

/// Each method returns a column's kind and its number of missing values.
impl Learner<'_> {
    fn numbers(
        &mut self,
        column: usize,
        moments: Moments,
        unit: Option<Unit>,
    ) -> Result<(Kind, usize)> {
        let (missing, name) =
            (self.rows - moments.count, || quoted(&self.table.header.names[column]));
        let too_large = || {
            let message = format!("the numbers in column {} are too large; rescale them", name());
            self.table.header.invalid(message)
        };
        self.spreads.push(moments.spread(self.rows).ok_or_else(too_large)?);
        if missing > 0 {
            self.remarks.add(Remark::MissingNumbers, format!("{missing} in {}", name()));
        }
        if unit == Some(Unit::Seconds) {
            self.remarks.add(Remark::Seconds, name());
        }
        Ok((Kind::Number { mean: moments.mean(), unit }, missing))
    }

    fn categories(
        &mut self,
        column: usize,
        mut words: Vec<Word>,
        verdict: Verdict,
    ) -> (Kind, usize) {
        let (rows, name) = (self.rows, quoted(&self.table.header.names[column]));
        let written = matches!(verdict, Verdict::Written | Verdict::Codes);
        let is_missing = match verdict {
            Verdict::Written => str::is_empty,
            _ => spelling::is_missing_category,
        };
        let (mut missing, mut lone) = (0, 0);
        words.retain(|&Word { text, count, .. }| {
            let is_missing = is_missing(text) || self.reading.says_missing(column, text);
            missing += if is_missing { count } else { 0 };
            lone += if text == LONE { count } else { 0 };
            !is_missing && text != LONE
        });
        let never_recur =
            words.len() + lone + missing == rows && (missing == 0 || words.len() > SINGLES);
        let mut categories = match never_recur && rows > TINY {
            true => Vec::new(),
            false => categories::gather(words, self.reading, written),
        };
        let singles = lone + categories.iter().filter(|category| category.count == 1).count();
        if singles > SINGLES {
            categories.retain(|category| category.count > 1);
        }
        if categories.is_empty() {
            self.remarks.add(Remark::Unique, name);
            return (Kind::Unused, 0);
        }
        let example = |a: &str, b: &str| format!("{} and {} in {name}", quoted(a), quoted(b));
        let merged =
            categories.iter().find_map(|category| Some(example(category.name, category.variant?)));
        let alike = |pair: &&[Category; 2]| {
            !(self.reading.keep_case || written) && pair[0].key.eq_ignore_ascii_case(&pair[1].key)
        };
        let apart = categories.array_windows().find(alike).map(|[a, b]| example(a.name, b.name));
        for (remark, item) in [
            (Remark::Mixed, (verdict == Verdict::Mixed).then(|| name.clone())),
            (Remark::Codes, (verdict == Verdict::Codes).then(|| name.clone())),
            (Remark::Singles, (singles > SINGLES).then(|| format!("{singles} in {name}"))),
            (Remark::MissingCategories, (missing > 0).then(|| format!("{missing} in {name}"))),
            (Remark::Merged, merged),
            (Remark::Apart, apart),
        ] {
            item.into_iter().for_each(|item| self.remarks.add(remark, item));
        }
        self.spreads.extend(categories.iter().map(|category| flag_spread(category.count, rows)));
        let names = categories.iter().map(|category| category.name.into()).collect();
        (Kind::Category { names, written }, missing)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Remark {
    LeftOut(Verdict),
    Unique,
    Mixed,
    Codes,
    Seconds,
    Singles,
    MissingNumbers,
    MissingCategories,
    Merged,
    Apart,
}

/// One note for each kind of remark, however many columns it concerns.
#[derive(Default)]
struct Remarks(BTreeMap<Remark, Vec<String>>);

impl Remarks {
    fn add(&mut self, remark: Remark, item: String) {
        self.0.entry(remark).or_default().push(item);
    }

    fn into_notes(self) -> Vec<Note> {
        let note = |(remark, items): (Remark, Vec<String>)| {
            let items = listing(items.into_iter());
            match remark {
                Remark::LeftOut(Verdict::Ids) => {
                    Note::warning(format!("left out as ids: {items}; ⟨numeric⟩ keeps a column"))
                }
                Remark::LeftOut(Verdict::RowNumbers) => Note::warning(format!(
                    "left out as row numbers: {items}; ⟨numeric⟩ keeps a column"
                )),
                Remark::Codes => Note::warning(format!(
                    "taken as categories, for their leading zeros: {items}; ⟨numeric⟩ makes them amounts"
                )),
                Remark::Seconds => {
                    Note::info(format!("times and durations are in seconds: {items}"))
                }
                Remark::LeftOut(Verdict::Dates) => Note::warning(format!(
                    "left out as dates: {items}; to use them, give ⟨categorical⟩, or convert them to numbers and give ⟨numeric⟩"
                )),
                Remark::LeftOut(_) => Note::warning(format!("left out as empty: {items}")),
                Remark::Unique => {
                    Note::warning(format!("left out as ids, since no value occurs twice: {items}"))
                }
                Remark::Mixed => Note::warning(format!(
                    "taken as categories, although they mix numbers and text: {items}"
                )),
                Remark::Singles => {
                    Note::info(format!("categories that occur once get no feature: {items}"))
                }
                Remark::MissingNumbers => Note::info(format!(
                    "missing numbers get the column's mean, and a (missing) feature: {items}"
                )),
                Remark::MissingCategories => {
                    Note::info(format!("missing text is a category of its own: {items}"))
                }
                Remark::Merged => Note::warning(format!(
                    "taken as one category: {items}; ⟨keep-case⟩ tells letter cases apart"
                )),
                Remark::Apart => {
                    Note::warning(format!("kept apart, although only their case differs: {items}"))
                }
            }
        };
        self.0.into_iter().map(note).collect()
    }
}
