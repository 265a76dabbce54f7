//! A table of one column, as targets, weights or folds.

use super::cells::is_code;
use super::encoder::Reading;
use super::kinds::{self, Verdict};
use super::roles::Role;
use super::{Table, spelling, words};
use crate::dataset::{Note, Schema};
use crate::text::quoted;
use crate::{Result, limits};
use foldhash::HashMap;

/// A target for each row, and the names of the classes if they are text.
pub(crate) struct Targets {
    /// A column of numbers.
    pub y: Table,
    pub labels: Option<Vec<String>>,
    pub note: Option<Note>,
}

impl Table {
    /// For each row, whether it has a target. In a `categorical` column, `NA` is a label too.
    pub(super) fn labelled(&mut self, categorical: bool, reading: &Reading) -> Vec<bool> {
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
                "is the target, but it has no value here; --drop-unlabelled leaves such rows out"
                    .to_string();
            if !word.is_empty() && !reading.says_missing(0, word) {
                message += &format!(", and --categorical COLUMN takes {} as a label", quoted(word));
            }
            return Err(self.fault(row, 0, message));
        }
        let words = kinds::words_by_column(&self).remove(0);
        let is_text = categorical
            || words.iter().any(|word| is_code(word.text.as_bytes()))
            || matches!(
                kinds::judge(&self, 0, (&words, &self.word_numbers()), Role::Target, reading)?,
                Verdict::Categories | Verdict::Mixed
            );
        if !is_text {
            return Ok(Targets {
                y: self.numbers_where("a number", |_| true)?,
                labels: None,
                note: None,
            });
        }
        self.spell_out(&[0], |_, _| true);
        let classes = kinds::categories(kinds::words_by_column(&self).remove(0), reading);
        let (name, count, rows) = (quoted(&self.header.names[0]), classes.len(), self.rows());
        if count > limits::CLASSES || (count > 20 && 2 * count > rows) {
            return Err(self.header.invalid(format!(
                "the target {name} has {count} classes in {rows} rows, but the limit is {}, and half \
                 the rows; if another column is the target, give --target",
                limits::CLASSES
            )));
        }
        let merged =
            classes.iter().find_map(|class| Some((quoted(class.name), quoted(class.variant?))));
        let single = classes.iter().find(|class| class.count == 1 && rows >= 20 * count);
        let note = merged
            .map(|(a, b)| format!("the labels {a} and {b} are taken as one class; --keep-case tells letter cases apart"))
            .or(single.map(|class| format!("only one row has the label {}", quoted(class.name))));
        let labels: Vec<String> = classes.iter().map(|class| class.name.into()).collect();
        let y = self.into_classes(&class_keys(&labels, reading), reading);
        Ok(Targets { y, labels: Some(labels), note: note.map(Note::Warning) })
    }

    /// The targets under a known schema, as in [`Block::y`](crate::Block::y).
    pub(crate) fn into_known_targets(self, schema: &Schema) -> Vec<f64> {
        let reading = schema.label_reading();
        match &schema.labels {
            Some(labels) => self.into_classes(&class_keys(labels, &reading), &reading).cells,
            None => self.into_numbers_or_nan(&reading),
        }
    }

    /// The position of each row's label: NaN if it has none, and infinity if it is unknown.
    fn into_classes(mut self, classes: &HashMap<String, f64>, reading: &Reading) -> Self {
        self.spell_out(&[0], |_, _| true);
        let class = |(_, word): (usize, &str)| {
            let is_missing = spelling::is_missing_label(word) || reading.says_missing(0, word);
            *classes.get(&reading.key(word)).unwrap_or(if is_missing {
                &f64::NAN
            } else {
                &f64::INFINITY
            })
        };
        self.read_out(&self.words.iter().map(class).collect::<Vec<_>>());
        self
    }

    /// The numbers, with NaN wherever a cell is none.
    fn into_numbers_or_nan(mut self, reading: &Reading) -> Vec<f64> {
        reading.spell_out_missing(&mut self, Some);
        let mut numbers = self.word_numbers();
        reading.keep_numbers(&self, &mut numbers, |_| true);
        self.read_out(&numbers);
        self.cells
    }

    /// The sample weights.
    pub(crate) fn into_weights(self) -> Result<Self> {
        self.numbers_where("a weight of 0 or more", |weight| weight >= 0.0)
    }

    fn numbers_where(mut self, what: &str, allowed: impl Fn(f64) -> bool) -> Result<Self> {
        self.read_out(&self.word_numbers());
        let wrong = self.column(0).enumerate().find(|&(_, cell)| cell.is_nan() || !allowed(cell));
        let Some((row, cell)) = wrong else { return Ok(self) };
        let shown = words::code(cell).map_or(cell.to_string(), |code| quoted(self.words.get(code)));
        Err(self.fault(row, 0, format!("holds {shown}, which is not {what}")))
    }

    /// A fold for each row: one for each distinct value, and -1 for a negative number or no value.
    pub(crate) fn into_folds(mut self) -> Vec<i64> {
        let reading = Reading::default();
        self.spell_out(&[0], |_, fold| fold >= 0.0);
        let mut words = kinds::words_by_column(&self).remove(0);
        words.retain(|word| !spelling::is_missing_label(word.text));
        let folds = kinds::categories(words, &reading)
            .into_iter()
            .map(|fold| fold.key)
            .zip((0..).map(f64::from))
            .collect();
        self.into_classes(&folds, &reading)
            .column(0)
            .map(|fold| if fold.is_finite() { fold as i64 } else { -1 })
            .collect()
    }
}

/// The position of each label, by its key.
fn class_keys(labels: &[String], reading: &Reading) -> HashMap<String, f64> {
    labels.iter().map(|label| reading.key(label)).zip((0..).map(f64::from)).collect()
}
