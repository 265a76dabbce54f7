//! What the user says about a table's columns.

use super::Header;
use super::reading::Reading;
use crate::Result;
use crate::text::quoted;

/// Choices about the feature columns. A column is given by its name, or by its number from 1.
#[derive(Clone, Debug, Default)]
pub struct ColumnOptions {
    /// Columns to leave out.
    pub drop: Vec<String>,
    /// Columns of categories, which are taken as written even if they look like numbers, dates or ids.
    pub categorical: Vec<String>,
    /// Columns of numbers, even if they look like ids.
    pub numeric: Vec<String>,
    /// More spellings of a missing value: `VALUE` for every column, or `COLUMN=VALUE` for one.
    pub missing: Vec<String>,
    /// Keep categories apart that differ only in letter case.
    pub keep_case: bool,
}

/// What is asked for a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A feature, of whatever kind its cells suggest.
    Feature,
    Numeric,
    Categorical,
    Target,
    /// Read, but not as a feature.
    Aside,
    Dropped,
}

impl Role {
    pub const FEATURES: &[Self] = &[Self::Feature, Self::Numeric, Self::Categorical];

    /// Whether the column's words may be numbers.
    pub fn has_numbers(self) -> bool {
        !matches!(self, Self::Categorical | Self::Dropped)
    }
}

/// A function from what the user typed to a column.
pub(crate) fn resolver(header: &Header) -> impl Fn(&str) -> Result<usize> {
    let find = header.finder();
    move |given| {
        let numbered =
            || given.parse().ok().filter(|n| (1..=header.names.len()).contains(n)).map(|n| n - 1);
        find(given).or_else(numbered).ok_or_else(|| {
            header.invalid(format!(
                "it has no column {}; its columns are {}",
                quoted(given),
                header.listing()
            ))
        })
    }
}

impl ColumnOptions {
    pub(crate) fn roles(&self, header: &Header) -> Result<Vec<Role>> {
        let (resolve, mut roles) = (resolver(header), vec![Role::Feature; header.names.len()]);
        let lists = [
            (&self.numeric, Role::Numeric),
            (&self.categorical, Role::Categorical),
            (&self.drop, Role::Dropped),
        ];
        for (names, role) in lists {
            for name in names {
                let slot = &mut roles[resolve(name)?];
                if ![Role::Feature, role].contains(slot) {
                    return Err(
                        header.invalid(format!("column {} is given two roles", quoted(name)))
                    );
                }
                *slot = role;
            }
        }
        Ok(roles)
    }

    pub(crate) fn reading(&self, header: &Header) -> Reading {
        let resolve = resolver(header);
        let rule = |given: &String| {
            let of_column = given
                .split_once('=')
                .and_then(|(name, word)| Some((Some(resolve(name).ok()?), word)));
            let (column, word) = of_column.unwrap_or((None, given));
            (column, word.trim().to_string())
        };
        let missing = self.missing.iter().map(rule).collect();
        Reading { missing, keep_case: self.keep_case, decimal_comma: false }
    }
}
