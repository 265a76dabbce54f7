//! What is added to each row's score: an offset, or the logarithm of an exposure.

use crate::table::Table;
use crate::{Error, PerRow, ReadOptions, Result};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// A model's offset. New rows need one too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offset {
    /// The column, or the array of a `.npz` file, that held it.
    pub column: Option<String>,
    /// Whether it is the logarithm of that column.
    pub exposure: bool,
}

impl Offset {
    pub(crate) fn noun(&self) -> &'static str {
        if self.exposure { "exposure" } else { "offset" }
    }

    /// The offsets, from a table of one column.
    pub(crate) fn values(&self, column: Table) -> Result<Table> {
        if !self.exposure {
            return column.numbers_where("an offset", f64::is_finite);
        }
        let mut exposures = column.numbers_where("an exposure above 0", |value| value > 0.0)?;
        exposures.edit(|cells, _| {
            cells.iter_mut().for_each(|cell| *cell = cell.ln());
            true
        });
        Ok(exposures)
    }

    /// The column in which the new rows at `path` have it, if they are to.
    pub(crate) fn wanted<'a>(
        &'a self,
        path: &Path,
        options: &'a ReadOptions,
    ) -> Result<Option<&'a str>> {
        match &options.offsets {
            _ if options.without_offsets => Ok(None),
            Some(PerRow::File(_)) => Ok(None),
            Some(PerRow::Column(name)) => Ok(Some(name)),
            None => self.column.as_deref().map(Some).ok_or_else(|| self.missing(path, None)),
        }
    }

    /// The error for new rows that lack it.
    pub(crate) fn missing(&self, path: &Path, column: Option<&str>) -> Error {
        let (noun, neutral) = (self.noun(), u8::from(self.exposure));
        let lacks =
            column.map_or(String::new(), |name| format!(", but there is no column {name:?}"));
        let message = format!(
            "the model needs each row's {noun}{lacks}; to predict, give ⟨offset-column⟩ or \
             ⟨offset-file⟩, or ⟨no-offset⟩ to take it as {neutral}"
        );
        Error::invalid(path, message)
    }
}
