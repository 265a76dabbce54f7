//! The user's rules for a table's words: which are missing, and which are the same.

use super::{Table, spelling};

/// The rules for reading words.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Reading {
    /// More words that mean a missing value, in one column or in all.
    pub missing: Vec<(Option<usize>, String)>,
    pub keep_case: bool,
    /// Whether the training data had decimal commas.
    pub decimal_comma: bool,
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
        let is_rounded = |missing: &str| {
            let [missing, number] = [missing, word].map(|text| spelling::to_number(text, None));
            missing.zip(number).is_some_and(|(missing, number)| stands_for(missing, number))
        };
        self.missing_in(column)
            .any(|missing| self.key(missing) == self.key(word) || is_rounded(missing))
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
                    stands_for(number, value) && (column.is_none() || column == column_of(j))
                })
            });
        }
    }
}

/// Whether `value` is the number for a `missing` one, which a column of single precision has rounded.
fn stands_for(missing: f64, value: f64) -> bool {
    // The rounding of a whole number such as 99999999 may be a real value.
    let is_plain = missing.fract() == 0.0 && missing.abs() < 1e15;
    missing == value || (!is_plain && f64::from(missing as f32) == value)
}
