//! A table of one column, as targets, weights or folds.

use super::categories::{self, Finder};
use super::cells::is_code;
use super::kinds::{Judge, Verdict};
use super::reading::Reading;
use super::roles::Role;
use super::spelling::{self, Unit};
use super::{Header, Table, words};
use crate::text::quoted;
use crate::{Error, Note, Result, limits};
use std::path::Path;

/// A target for each row, and the names of the classes if they are text.
pub(crate) struct Targets {
    /// A column of numbers.
    pub y: Table,
    pub labels: Option<Vec<String>>,
    pub note: Option<Note>,
}

/// The error for a file of labels, weights or the like that is not as long as the data.
pub(crate) fn miscount(path: &Path, values: usize, rows: usize) -> Error {
    Error::invalid(path, format!("it has {values} values, but the data has {rows} rows"))
}

impl Table {
    /// The table, if it has that many rows.
    pub(crate) fn with_rows(self, rows: usize) -> Result<Self> {
        if self.rows() == rows {
            Ok(self)
        } else {
            Err(miscount(&self.header.path, self.rows(), rows))
        }
    }

    /// For each row, whether it has a target. In a `categorical` column, `NA` is a label too.
    pub(crate) fn labelled(&mut self, categorical: bool, reading: &Reading) -> Vec<bool> {
        reading.spell_out_missing(self, Some);
        let is_missing =
            |word: &str| word.is_empty() || (!categorical && spelling::is_missing_label(word));
        let missing: Vec<bool> = self
            .words
            .iter()
            .map(|(_, word)| is_missing(word) || reading.says_missing(0, word))
            .collect();
        self.column(0).map(|cell| words::code(cell).is_none_or(|code| !missing[code])).collect()
    }

    /// The training targets. Every row must have one.
    pub(crate) fn into_targets(mut self, categorical: bool, reading: &Reading) -> Result<Targets> {
        if let Some(row) = self.labelled(categorical, reading).iter().position(|labelled| !labelled)
        {
            let word = self
                .column(0)
                .nth(row)
                .and_then(words::code)
                .map_or("", |code| self.words.get(code));
            let mut message =
                "is the target, but it has no value here; ⟨target⟩ names another column, ⟨drop-unlabelled⟩ leaves such rows out"
                    .to_string();
            if !word.is_empty() && !reading.says_missing(0, word) {
                message += &format!(", and ⟨categorical COLUMN⟩ takes {} as a label", quoted(word));
            }
            if let (Header { counts_lines: true, .. }, line) = self.place(row) {
                message += &format!("; if this line is not data, give ⟨skip-lines {line}⟩");
            }
            return Err(self.fault(row, 0, message));
        }
        let written = categorical || self.words.iter().any(|(_, word)| is_code(word));
        if !written {
            let (verdicts, numbers) = {
                let judge =
                    Judge { table: &self, rows: self.rows(), cells: &self.numbers(), reading };
                judge.all(&[Role::Target], &[Role::Target])?
            };
            if !verdicts[0].is_some_and(Verdict::is_categorical) {
                self.read_out(&numbers);
                let y = self.numbers_where("a number", |_| true)?;
                return Ok(Targets { y, labels: None, note: None });
            }
        }
        self.spell_out(&[0], |_, _| true);
        let classes = categories::gather(self.words_by_column().remove(0), reading, written);
        let (name, count, rows) = (quoted(&self.header.names[0]), classes.len(), self.rows());
        if count > limits::CLASSES || (count > 20 && 2 * count > rows) {
            return Err(self.header.invalid(format!(
                "the target {name} has {count} classes in {rows} rows, but the limit is {}, and half \
                 the rows; if another column is the target, give ⟨target⟩",
                limits::CLASSES
            )));
        }
        let merged =
            classes.iter().find_map(|class| Some((quoted(class.name), quoted(class.variant?))));
        let single = classes.iter().find(|class| class.count == 1 && rows >= 20 * count);
        let note = merged
            .map(|(a, b)| format!("the labels {a} and {b} are taken as one class; ⟨keep-case⟩ tells letter cases apart"))
            .or(single.map(|class| format!("only one row has the label {}", quoted(class.name))));
        let labels: Vec<String> = classes.iter().map(|class| class.name.into()).collect();
        let y = self.into_classes(&labels, reading);
        Ok(Targets { y, labels: Some(labels), note: note.map(Note::warning) })
    }

    /// The targets under a model's labels and rules, as in [`Block::y`](crate::Block::y).
    pub(crate) fn into_known_targets(
        self,
        labels: Option<&[String]>,
        reading: &Reading,
    ) -> Vec<f64> {
        match labels {
            Some(labels) => self.into_classes(labels, reading).cells,
            None => self.into_numbers_or_nan(reading),
        }
    }

    /// The position of each row's label: NaN if it has none, and infinity if it is unknown.
    fn into_classes(mut self, labels: &[String], reading: &Reading) -> Self {
        self.spell_out(&[0], |_, _| true);
        let finder = Finder::new(labels, reading, false);
        let class = |(_, word): (usize, &str)| {
            let is_missing = spelling::is_missing_label(word) || reading.says_missing(0, word);
            let as_flag = || {
                let number = spelling::to_number(word, None)?;
                labels.iter().take(2).position(|label| spelling::flag(label) == Some(number))
            };
            let found = finder.exactly(word).or_else(|| finder.loosely(word)).or_else(as_flag);
            found.map_or(if is_missing { f64::NAN } else { f64::INFINITY }, |class| class as f64)
        };
        self.read_out(&self.words.iter().map(class).collect::<Vec<_>>());
        self
    }

    /// The numbers, with NaN wherever a cell is none.
    fn into_numbers_or_nan(mut self, reading: &Reading) -> Vec<f64> {
        reading.spell_out_missing(&mut self, Some);
        let number = |(_, word): (usize, &str)| {
            let other = |unit| spelling::flag_or_seconds(word, unit);
            let number = spelling::to_number(word, self.decimal);
            let number = number.or_else(|| other(None)).or_else(|| other(Some(Unit::Seconds)));
            number.filter(|_| !reading.says_missing(0, word)).unwrap_or(f64::NAN)
        };
        self.read_out(&self.words.iter().map(number).collect::<Vec<_>>());
        self.cells
    }

    /// The sample weights.
    pub(crate) fn into_weights(self) -> Result<Self> {
        self.numbers_where("a weight of 0 or more", |weight| weight >= 0.0)
    }

    pub(crate) fn numbers_where(
        mut self,
        what: &str,
        allowed: impl Fn(f64) -> bool,
    ) -> Result<Self> {
        self.read_out(&self.word_numbers());
        let wrong = self.column(0).enumerate().find(|&(_, cell)| cell.is_nan() || !allowed(cell));
        let Some((row, cell)) = wrong else { return Ok(self) };
        let shown = words::code(cell).map_or(cell.to_string(), |code| quoted(self.words.get(code)));
        Err(self.fault(row, 0, format!("holds {shown}, which is not {what}")))
    }

    /// A fold for each row: one for each distinct value, and -1 for a negative number or no value.
    pub(crate) fn into_folds(mut self) -> Vec<i64> {
        let reading = Reading::default();
        let negative = |number: f64| if number < 0.0 { number } else { f64::NAN };
        self.read_out(&Vec::from_iter(self.word_numbers().into_iter().map(negative)));
        self.spell_out(&[0], |_, fold| fold >= 0.0);
        let mut words = self.words_by_column().remove(0);
        words.retain(|word| !spelling::is_missing_label(word.text));
        let folds = categories::gather(words, &reading, false);
        let folds = Vec::from_iter(folds.iter().map(|fold| fold.name.to_string()));
        let number = |fold: f64| if fold.is_finite() && fold >= 0.0 { fold as i64 } else { -1 };
        self.into_classes(&folds, &reading).column(0).map(number).collect()
    }
}
