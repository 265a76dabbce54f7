//! The names of a table's columns.

use super::spelling;
use crate::text::quoted;
use crate::{Error, Result, limits};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;
use std::path::{Path, PathBuf};

/// Where a table comes from, and what its columns are called. No two have the same name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Header {
    pub path: PathBuf,
    pub names: Vec<String>,
    /// False if the names are made up from the positions.
    pub named: bool,
    /// What the numbers in [`Table::places`](super::Table) count.
    pub counts_lines: bool,
    /// One for each column, or none if the source has no types.
    pub types: Vec<Declared>,
}

/// What a column's type says beyond its values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Declared {
    Nothing,
    Categories,
    /// The cells are seconds since 1970.
    Dates,
    /// Durations or times of day. The cells are seconds, which a file stores as so many `ticks` each.
    Seconds {
        ticks: Option<f64>,
    },
}

impl Header {
    /// A blank name is made up from its position, and a repeated one gets a number.
    pub fn new(path: &Path, names: Vec<String>, counts_lines: bool) -> Result<Self> {
        if names.len() > limits::COLUMNS {
            return Err(Error::invalid(path, limits::too_many_columns()));
        }
        let named = names.iter().any(|name| !name.is_empty());
        let (mut taken, mut repeats) = (HashSet::default(), HashMap::default());
        let unique = |(column, name): (usize, String)| {
            let name = if name.is_empty() { Self::made_up(column) } else { name };
            let mut unique = name.clone();
            while !taken.insert(unique.clone()) {
                let count = repeats.entry(name.clone()).or_insert(1);
                *count += 1;
                unique = format!("{name} ({count})");
            }
            unique
        };
        let names = names.into_iter().enumerate().map(unique).collect();
        Ok(Self { path: path.into(), names, named, counts_lines, types: Vec::new() })
    }

    pub fn declared(&self, column: usize) -> Declared {
        self.types.get(column).copied().unwrap_or(Declared::Nothing)
    }

    /// The name of a column that has none.
    pub fn made_up(column: usize) -> String {
        format!("column{}", column + 1)
    }

    pub fn invalid(&self, message: impl ToString) -> Error {
        Error::invalid(&self.path, message)
    }

    /// A function from a name to its column. If no name is the same, one that differs only in
    /// case, spacing or punctuation will do, provided that there is just one.
    pub fn finder(&self) -> impl Fn(&str) -> Option<usize> {
        let (exact, loose) = (OnceCell::new(), OnceCell::new());
        move |name| {
            let exact = exact.get_or_init(|| {
                self.names.iter().map(String::as_str).zip(0..).collect::<HashMap<_, _>>()
            });
            exact.get(name).copied().or_else(|| {
                let loose = loose.get_or_init(|| {
                    let mut columns = HashMap::default();
                    for (column, name) in self.names.iter().enumerate() {
                        columns
                            .entry(spelling::name_key(name))
                            .and_modify(|c| *c = None)
                            .or_insert(Some(column));
                    }
                    columns
                });
                *loose.get(&spelling::name_key(name))?
            })
        }
    }

    /// The first few names, for a message.
    pub fn listing(&self) -> String {
        listing(self.names.iter().map(quoted))
    }
}

/// The first few items, for a message.
pub(crate) fn listing(items: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 8;
    let more = items.len().saturating_sub(SHOWN);
    let shown = items.take(SHOWN).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}
