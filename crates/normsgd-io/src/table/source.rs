//! A file of tabular data, and its blocks under a known encoder.

use super::binding::{Binding, Unseen};
use super::{Column, Encoder, Header, Kind, Table};
use crate::Result;
use crate::dataset::{Block, Features, Note, Schema};
use normsgd::Monitor;
use std::sync::Arc;

/// An opened table.
pub(crate) trait Source {
    fn header(&self) -> Arc<Header>;

    /// Gives each block of rows to `work`, and then in order to `finish`, with the share of the
    /// input that is read. Only the `used` columns need hold their values.
    fn stream<T>(
        self,
        used: &[bool],
        monitor: &dyn Monitor,
        work: impl Fn(&mut Table) -> Result<T> + Sync,
        finish: impl FnMut(&Table, T, f64) -> Result<()> + Send,
    ) -> Result<Vec<Note>>;
}

/// Streams the `wanted` features of a schema.
pub(crate) fn read_blocks<T>(
    source: impl Source,
    (schema, wanted): (&Schema, &[u32]),
    monitor: &dyn Monitor,
    work: impl Fn(Block) -> Result<T> + Sync,
    mut finish: impl FnMut(T) -> Result<()> + Send,
) -> Result<Vec<Note>> {
    let header = source.header();
    let encoder = match &schema.features {
        Features::Table(encoder) => encoder,
        &Features::Positions(columns) => &positional(columns, &header)?,
        Features::Ids(_) => {
            return Err(header.invalid("this is a table, but the model was fitted on LIBSVM data"));
        }
    };
    let binding = Binding::new(encoder, &header, wanted)?;
    let encode = |table: &mut Table| {
        let y = match binding.target {
            Some(column) => table.extract(column).into_known_targets(schema),
            None => vec![f64::NAN; table.rows()],
        };
        let (x, unseen) = binding.encode(table)?;
        Ok((work(Block { x, y })?, unseen))
    };
    let mut all_unseen = Unseen::new();
    let used: Vec<bool> = (0..header.names.len()).map(|column| binding.uses(column)).collect();
    let mut notes =
        source.stream(&used, monitor, encode, |_, (result, unseen): (T, Unseen), _| {
            for (column, (count, word)) in unseen {
                all_unseen.entry(column).or_insert((0, word)).0 += count;
            }
            finish(result)
        })?;
    notes.extend(binding.notes(&all_unseen));
    Ok(notes)
}

/// The encoder of a table that holds an array's columns, and then perhaps the target.
fn positional(columns: usize, header: &Header) -> Result<Encoder> {
    let width = header.names.len();
    if !(columns..=columns + 1).contains(&width) {
        let message =
            format!("it has {width} columns, but the model was fitted on an array of {columns}");
        return Err(header.invalid(message));
    }
    let kind = |j| if j < columns { Kind::Number { mean: f64::NAN } } else { Kind::Target };
    let column = |j| Column { name: Header::made_up(j), kind: kind(j), flags_missing: false };
    Ok(Encoder::new((0..=columns).map(column).collect(), false, Default::default()))
}
