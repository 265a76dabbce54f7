//! The encoder that suits a table, with notes on what was done to its columns.

use super::encoder::Reading;
use super::header::listing;
use super::kinds::{self, Category, Verdict, Word};
use super::roles::Role;
use super::{Column, Encoder, Kind, Table, spelling};
use crate::Result;
use crate::dataset::Note;
use crate::text::quoted;

use normsgd::{parallel, simd};
use std::collections::BTreeMap;

/// In a column with more categories than this that occur just once, those get no feature.
const SINGLES: usize = 20;

/// In a table of so few rows, values that never recur are no sign of ids.
const TINY: usize = 5;

/// Learns the encoding of `table`.
pub(super) fn encoder(
    table: &mut Table,
    roles: &[Role],
    reading: Reading,
) -> Result<(Encoder, Vec<Note>)> {
    if table.rows() == 0 {
        return Err(table.header.invalid("it holds no rows"));
    }
    reading.spell_out_missing(table, Some);
    let verdicts = settle(table, roles, &reading)?;
    let mut learner =
        Learner { table, reading: &reading, spreads: Vec::new(), remarks: Remarks::default() };
    let (words, moments) = (kinds::words_by_column(table), moments(table));
    let column = |j: usize| {
        let (kind, missing) = match verdicts[j] {
            Some(Verdict::Numbers) => learner.numbers(j, &words[j], moments[j])?,
            Some(Verdict::Categories | Verdict::Mixed) => {
                learner.categories(j, &words[j], verdicts[j] == Some(Verdict::Mixed))
            }
            Some(verdict) => {
                learner.remarks.add(Remark::LeftOut(verdict), quoted(&table.header.names[j]));
                (Kind::Unused, 0)
            }
            None => (if roles[j] == Role::Target { Kind::Target } else { Kind::Unused }, 0),
        };
        learner.spreads.extend((missing > 0).then(|| flag_spread(missing, table.rows())));
        Ok(Column { name: table.header.names[j].clone(), kind, flags_missing: missing > 0 })
    };
    let columns = (0..table.width()).map(column).collect::<Result<_>>()?;
    let (spreads, notes) = (learner.spreads, learner.remarks.into_notes());
    let mut encoder = Encoder::new(columns, table.header.named, reading);
    encoder.spreads = spreads;
    if encoder.features() == 0 {
        let why: String = notes
            .iter()
            .map(|(Note::Info(note) | Note::Warning(note))| format!("; {note}"))
            .collect();
        let separator = if table.width() == 1 {
            "; if it has more than one column, give --separator"
        } else {
            ""
        };
        return Err(table
            .header
            .invalid(format!("it has no column to use as a feature{why}{separator}")));
    }
    Ok((encoder, notes))
}

/// Judges each feature column, and then gives its cells one form: numbers, or else words.
fn settle(table: &mut Table, roles: &[Role], reading: &Reading) -> Result<Vec<Option<Verdict>>> {
    let mut numbers = table.word_numbers();
    let judge = |(j, words): (usize, Vec<Word>)| {
        let is_feature = matches!(roles[j], Role::Feature | Role::Numeric | Role::Categorical);
        is_feature
            .then(|| kinds::judge(table, j, (&words, &numbers), roles[j], reading))
            .transpose()
    };
    let verdicts = parallel::map(kinds::words_by_column(table).into_iter().enumerate(), judge);
    let verdicts: Vec<_> = verdicts.into_iter().collect::<Result<_>>()?;
    reading.keep_numbers(table, &mut numbers, |j| verdicts[j] == Some(Verdict::Numbers));
    table.read_out(&numbers);
    let categorical =
        |&j: &usize| matches!(verdicts[j], Some(Verdict::Categories | Verdict::Mixed));
    table.spell_out(&(0..table.width()).filter(categorical).collect::<Vec<_>>(), |_, _| true);
    Ok(verdicts)
}

/// A column's numbers, as a shift and the sums of their distances and squared distances from it.
#[derive(Clone, Copy)]
struct Moments {
    shift: f64,
    sum: f64,
    squares: f64,
}

fn moments(table: &Table) -> Vec<Moments> {
    let width = table.width();
    // Shifting by a value of the column keeps the squares from cancelling.
    let first = table.blocks().next().unwrap_or_default();
    let shift = |j| first.iter().skip(j).step_by(width).take(1000).find(|cell| !cell.is_nan());
    let shifts: Vec<f64> = (0..width).map(|j| *shift(j).unwrap_or(&0.0)).collect();
    let add_up = |cells: &[f64]| {
        let (mut sums, mut squares) = (vec![0.0; width], vec![0.0; width]);
        simd::vectorized(
            #[inline(always)]
            || {
                for row in cells.chunks(width) {
                    for (((cell, shift), sum), square) in
                        row.iter().zip(&shifts).zip(&mut sums).zip(&mut squares)
                    {
                        let distance = if cell.is_nan() { 0.0 } else { cell - shift };
                        (*sum, *square) = (*sum + distance, *square + distance * distance);
                    }
                }
            },
        );
        (sums, squares)
    };
    let mut totals: Vec<_> =
        shifts.iter().map(|&shift| Moments { shift, sum: 0.0, squares: 0.0 }).collect();
    for cells in table.blocks() {
        let rows = parallel::split(cells.len() / width, 8);
        for (sums, squares) in
            parallel::map(rows, |rows| add_up(&cells[rows.start * width..rows.end * width]))
        {
            for ((total, sum), square) in totals.iter_mut().zip(sums).zip(squares) {
                (total.sum, total.squares) = (total.sum + sum, total.squares + square);
            }
        }
    }
    totals
}

fn flag_spread(ones: usize, rows: usize) -> f64 {
    (ones as f64 * (rows - ones) as f64).sqrt() / rows as f64
}

struct Learner<'a> {
    table: &'a Table,
    reading: &'a Reading,
    spreads: Vec<f64>,
    remarks: Remarks,
}

/// Each method returns a column's kind and its number of missing values.
impl Learner<'_> {
    fn numbers(
        &mut self,
        column: usize,
        words: &[Word],
        moments: Moments,
    ) -> Result<(Kind, usize)> {
        let (rows, name) = (self.table.rows(), &self.table.header.names[column]);
        let missing: usize = words.iter().map(|word| word.count).sum();
        if !moments.squares.is_finite() {
            return Err(self.table.header.invalid(format!(
                "the numbers in column {} are too large; rescale them",
                quoted(name)
            )));
        }
        if missing > 0 {
            self.remarks.add(Remark::MissingNumbers, format!("{missing} in {}", quoted(name)));
        }
        let offset = moments.sum / (rows - missing) as f64;
        self.spreads.push(((moments.squares - offset * moments.sum).max(0.0) / rows as f64).sqrt());
        Ok((Kind::Number { mean: moments.shift + offset }, missing))
    }

    fn categories(&mut self, column: usize, words: &[Word], mixed: bool) -> (Kind, usize) {
        let (rows, name) = (self.table.rows(), quoted(&self.table.header.names[column]));
        let is_missing = |word: &Word| {
            spelling::is_missing_category(word.text) || self.reading.says_missing(column, word.text)
        };
        let (missing, words): (Vec<Word>, Vec<Word>) = words.iter().copied().partition(is_missing);
        let missing: usize = missing.iter().map(|word| word.count).sum();
        let mut categories = if words.len() == rows && rows > TINY {
            Vec::new()
        } else {
            kinds::categories(words, self.reading)
        };
        let singles = categories.iter().filter(|category| category.count == 1).count();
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
            !self.reading.keep_case && pair[0].key.eq_ignore_ascii_case(&pair[1].key)
        };
        let apart = categories.array_windows().find(alike).map(|[a, b]| example(a.name, b.name));
        for (remark, item) in [
            (Remark::Mixed, mixed.then(|| name.clone())),
            (Remark::Singles, (singles > SINGLES).then(|| format!("{singles} in {name}"))),
            (Remark::MissingCategories, (missing > 0).then(|| format!("{missing} in {name}"))),
            (Remark::Merged, merged),
            (Remark::Apart, apart),
        ] {
            item.into_iter().for_each(|item| self.remarks.add(remark, item));
        }
        self.spreads.extend(categories.iter().map(|category| flag_spread(category.count, rows)));
        (Kind::Category(categories.iter().map(|category| category.name.into()).collect()), missing)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Remark {
    LeftOut(Verdict),
    Unique,
    Mixed,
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
                    Note::Warning(format!("left out as ids: {items}; --numeric keeps a column"))
                }
                Remark::LeftOut(Verdict::Dates) => Note::Warning(format!(
                    "left out as dates: {items}; to use them, give --categorical, or convert them to numbers and give --numeric"
                )),
                Remark::LeftOut(_) => Note::Warning(format!("left out as empty: {items}")),
                Remark::Unique => {
                    Note::Warning(format!("left out as ids, since no value occurs twice: {items}"))
                }
                Remark::Mixed => Note::Warning(format!(
                    "taken as categories, although they mix numbers and text: {items}"
                )),
                Remark::Singles => {
                    Note::Info(format!("categories that occur once get no feature: {items}"))
                }
                Remark::MissingNumbers => Note::Info(format!(
                    "missing numbers get the column's mean, and a (missing) feature: {items}"
                )),
                Remark::MissingCategories => {
                    Note::Info(format!("missing text is a category of its own: {items}"))
                }
                Remark::Merged => Note::Warning(format!(
                    "taken as one category: {items}; --keep-case tells letter cases apart"
                )),
                Remark::Apart => {
                    Note::Warning(format!("kept apart, although only their case differs: {items}"))
                }
            }
        };
        self.0.into_iter().map(note).collect()
    }
}
