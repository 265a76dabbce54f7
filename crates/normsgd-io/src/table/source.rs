//! What CSV and Parquet files have in common.

use super::{Encoder, Header, Table, Use};
use crate::{Note, Result};
use normsgd::Monitor;
use std::sync::Arc;

/// An opened table.
pub(crate) trait Source {
    fn header(&self) -> Arc<Header>;

    /// Gives each block of rows to `work`, and then in order to `finish`, with the share of the
    /// input that is read.
    fn stream<T>(
        self,
        uses: &[Use],
        monitor: &dyn Monitor,
        work: impl Fn(&mut Table) -> Result<T> + Sync,
        finish: impl FnMut(&Table, T, f64) -> Result<()> + Send,
    ) -> Result<Vec<Note>>;
}

/// What the caller knows of a table before it is opened.
#[derive(Default)]
pub(crate) struct Expected<'a> {
    /// Names that the header should have, if there is one.
    pub names: Vec<&'a str>,
    /// Up to this many columns count even if they are blank.
    pub width: usize,
    /// The encoder of the training data, if that was a table.
    pub encoder: Option<&'a Encoder>,
    /// Whether a row with no values is a row, as it is when each needs its prediction.
    pub keeps_empty_rows: bool,
}
