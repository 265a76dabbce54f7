//! The encoding of a table: which features each column gives.

use super::binding::Binding;
use super::spelling;
use super::{ColumnOptions, Table, learn};
use crate::Result;
use crate::dataset::Note;
use normsgd::linear::Matrix;
use normsgd::parallel::with_threads_if;
use std::ops::Range;

/// How a table becomes a matrix. Each column gives consecutive features, in the columns' order.
#[derive(Clone, Debug, PartialEq)]
pub struct Encoder {
    pub(crate) columns: Vec<Column>,
    /// False if the training table had no names, so that columns are matched by position.
    pub(crate) named: bool,
    pub(crate) reading: Reading,
    /// Each feature's standard deviation in the training data, or 0 where it is not known.
    pub(crate) spreads: Vec<f64>,
    /// The first feature of each column, and then the number of features.
    starts: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    pub name: String,
    pub kind: Kind,
    /// Whether one more feature, the column's last, is 1 where the value is missing.
    pub flags_missing: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    /// One feature. A missing value becomes the mean, and is an error if that is NaN.
    Number {
        mean: f64,
    },
    /// A feature for each of these categories.
    Category(Vec<String>),
    Target,
    Unused,
}

/// The user's rules for reading words.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Reading {
    /// More words that mean a missing value, in one column or in all.
    pub missing: Vec<(Option<usize>, String)>,
    pub keep_case: bool,
}

impl Reading {
    pub fn key(&self, word: &str) -> String {
        spelling::category_key(word, self.keep_case)
    }

    fn missing_in(&self, column: usize) -> impl Iterator<Item = &str> {
        self.missing
            .iter()
            .filter(move |rule| rule.0.is_none_or(|c| c == column))
            .map(|rule| &*rule.1)
    }

    pub fn says_missing(&self, column: usize, word: &str) -> bool {
        self.missing_in(column).any(|missing| self.key(missing) == self.key(word))
    }

    /// Sets to NaN the [`Table::word_numbers`] that stand for a missing value or lie outside the
    /// `wanted` columns.
    pub fn keep_numbers(&self, table: &Table, numbers: &mut [f64], wanted: impl Fn(usize) -> bool) {
        for ((column, word), number) in table.words.iter().zip(numbers) {
            if !number.is_nan() && (!wanted(column) || self.says_missing(column, word)) {
                *number = f64::NAN;
            }
        }
    }

    /// The rules for one column, as they apply to a table of that column alone.
    pub fn of_column(&self, column: usize) -> Self {
        Self { missing: self.missing_in(column).map(|word| (None, word.into())).collect(), ..*self }
    }

    /// Turns the numbers that stand for a missing value into words. `column_of` gives the column
    /// that the rules know for each one of the table.
    pub fn spell_out_missing(&self, table: &mut Table, column_of: impl Fn(usize) -> Option<usize>) {
        let number = |(column, word): &(Option<usize>, String)| {
            Some((*column, spelling::to_number(word, None)?))
        };
        let rules: Vec<_> = self.missing.iter().filter_map(number).collect();
        if !rules.is_empty() {
            let columns: Vec<usize> =
                (0..table.width()).filter(|&j| column_of(j).is_some()).collect();
            table.spell_out(&columns, |j, value| {
                rules.iter().any(|&(column, number)| {
                    number == value && (column.is_none() || column == column_of(j))
                })
            });
        }
    }
}

impl Encoder {
    pub(crate) fn new(columns: Vec<Column>, named: bool, reading: Reading) -> Self {
        let mut starts = vec![0];
        for Column { kind, flags_missing, .. } in &columns {
            let features = match kind {
                Kind::Number { .. } => 1 + usize::from(*flags_missing),
                Kind::Category(categories) => categories.len() + usize::from(*flags_missing),
                Kind::Target | Kind::Unused => 0,
            };
            starts.push(starts[starts.len() - 1] + features);
        }
        Self { spreads: vec![0.0; starts[columns.len()]], columns, named, reading, starts }
    }

    /// The encoding of named columns of numbers, whose means and spreads are not known.
    pub fn of_numbers(names: Vec<String>) -> Self {
        let column =
            |name| Column { name, kind: Kind::Number { mean: f64::NAN }, flags_missing: false };
        Self::new(names.into_iter().map(column).collect(), true, Reading::default())
    }

    /// Works out the encoding of a table of features, and applies it.
    pub fn fit(
        mut table: Table,
        options: &ColumnOptions,
        threads: Option<usize>,
    ) -> Result<(Self, Matrix<'static>, Vec<Note>)> {
        let (roles, reading) = (options.roles(&table.header)?, options.reading(&table.header));
        with_threads_if(table.is_large(), threads, || {
            let (encoder, notes) = learn::encoder(&mut table, &roles, reading)?;
            let (x, _) = Binding::in_order(&encoder).encode(&mut table)?;
            Ok((encoder, x, notes))
        })?
    }

    /// The features of another table, whose columns are matched by name.
    pub fn transform(&self, mut table: Table) -> Result<(Matrix<'static>, Vec<Note>)> {
        let wanted: Vec<u32> = (0..self.features() as u32).collect();
        let binding = Binding::new(self, &table.header, &wanted)?;
        let (x, unseen) = binding.encode(&mut table)?;
        Ok((x, binding.notes(&unseen)))
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        self.starts[self.columns.len()]
    }

    /// The name and the features of each column but the target. An unused column has no features.
    pub fn columns(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        let columns =
            self.columns.iter().enumerate().filter(|(_, column)| column.kind != Kind::Target);
        columns.map(|(j, column)| (&*column.name, self.features_of(j)))
    }

    /// The name of the target column, if the training table had one.
    pub fn target(&self) -> Option<&str> {
        self.columns.iter().find(|column| column.kind == Kind::Target).map(|column| &*column.name)
    }

    /// `age`, `job=student` or `age (missing)`.
    pub fn feature_name(&self, feature: usize) -> String {
        let (Column { name, kind, .. }, offset) = self.locate(feature);
        match kind {
            Kind::Number { .. } if offset == 0 => name.clone(),
            Kind::Category(categories) if offset < categories.len() => {
                format!("{name}={}", categories[offset])
            }
            _ => format!("{name} (missing)"),
        }
    }

    /// Whether a feature is a column's own number, and not a flag of 0 or 1.
    pub fn is_numeric(&self, feature: usize) -> bool {
        matches!(self.locate(feature), (Column { kind: Kind::Number { .. }, .. }, 0))
    }

    /// A feature's standard deviation in the training data. A loaded model knows it only for the
    /// features with a weight.
    pub fn spread(&self, feature: usize) -> f64 {
        self.spreads[feature]
    }

    /// The same encoding, with no spread known.
    pub fn without_spreads(self) -> Self {
        Self::new(self.columns, self.named, self.reading)
    }

    /// A group label for each feature: the categories of a column share one.
    pub fn category_groups(&self) -> Vec<usize> {
        let group = |feature| match self.locate(feature) {
            (Column { kind: Kind::Category(_), .. }, offset) => feature - offset,
            _ => feature,
        };
        (0..self.features()).map(group).collect()
    }

    pub(super) fn features_of(&self, column: usize) -> Range<usize> {
        self.starts[column]..self.starts[column + 1]
    }

    fn locate(&self, feature: usize) -> (&Column, usize) {
        let column = self.starts.partition_point(|&start| start <= feature) - 1;
        (&self.columns[column], feature - self.starts[column])
    }
}
