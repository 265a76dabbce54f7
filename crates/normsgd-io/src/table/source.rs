//! A file of tabular data, read whole for training or block by block under a known encoder.

use super::binding::{Binding, Unseen};
use super::roles::{Role, resolver};
use super::{Column, Encoder, Header, Kind, Table, learn, spelling, words};
use crate::dataset::{Block, Dataset, Features, Note, Schema};
use crate::text::quoted;
use crate::{PerRow, ReadOptions, Result};
use normsgd::Monitor;
use normsgd::parallel::with_threads;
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

/// Reads all the rows, and learns their encoding.
pub(crate) fn read(
    source: impl Source,
    options: &ReadOptions,

    monitor: &dyn Monitor,
) -> Result<Dataset> {
    let (header, training) = (source.header(), &options.training);
    let (mut roles, reading) =
        (training.columns.roles(&header)?, training.columns.reading(&header));
    let resolve = resolver(&header);
    let mut set_aside = |given: &Option<PerRow>| match given {
        Some(PerRow::Column(name)) => {
            resolve(name).inspect(|&column| roles[column] = Role::Aside).map(Some)
        }
        _ => Ok(None),
    };
    let (weights, folds) = (set_aside(&training.weights)?, set_aside(&training.folds)?);
    let target = match &training.target {
        Some(name) => Some(resolve(name)?),
        None if options.labels.is_some() => None,
        None => roles.iter().rposition(|role| ![Role::Aside, Role::Dropped].contains(role)),
    };
    let categorical = target.is_some_and(|column| {
        std::mem::replace(&mut roles[column], Role::Target) == Role::Categorical
    });

    let mut table = Table::new(header.clone());
    let used: Vec<bool> = roles.iter().map(|&role| role != Role::Dropped).collect();
    let mut notes =
        source.stream(&used, monitor, |_| Ok(()), |block, (), done| table.append(block, done))?;
    refuse_totals(&table)?;
    if let Some(column) = target.filter(|_| training.drop_unlabelled) {
        let (labelled, rows) =
            (table.extract(column).labelled(categorical, &reading.of_column(column)), table.rows());
        table.retain_rows(&labelled);
        notes.push(Note::Info(format!(
            "rows left out for having no target: {}",
            rows - table.rows()
        )));
    }
    // A line that is no data is better explained by a feature than by the target.
    let targets = target
        .map(|column| table.extract(column).into_targets(categorical, &reading.of_column(column)));
    let weights = weights.map(|column| table.extract(column).into_weights());
    let folds = folds.map(|column| table.extract(column).into_folds());
    let (encoder, x, remarks) =
        with_threads(options.threads, || learn::encode(table, &roles, reading))??;
    notes.extend(remarks);
    let mut dataset = Dataset {
        weights: weights.transpose()?,
        folds,
        notes,
        ..Dataset::new(x, Features::Table(encoder))
    };
    targets.transpose()?.into_iter().for_each(|targets| dataset.set_targets(targets));
    Ok(dataset)
}

/// A last row of sums would be a gross outlier.
fn refuse_totals(table: &Table) -> Result<()> {
    let Some(row) = table.rows().checked_sub(1) else { return Ok(()) };
    let mut cells =
        table.cells[row * table.width()..].iter().map(|&cell| words::code(cell)).enumerate();
    let Some((column, Some(code))) =
        cells.find(|(_, code)| code.is_none_or(|code| !table.words.get(code).is_empty()))
    else {
        return Ok(());
    };
    let word = table.words.get(code);
    let says_total = matches!(
        spelling::name_key(word).trim_end_matches(':'),
        "total" | "totals" | "grandtotal" | "sum"
    );
    if says_total
        && table.header.counts_lines
        && table.find_word(column, |found| found == code) == Some((row, word))
    {
        let advice = format!(
            "leave it out with --skip-lines {}, or move it up if it is data",
            table.places[row]
        );
        return Err(table.fault(
            row,
            column,
            format!("says {}, so this looks like a row of totals; {advice}", quoted(word)),
        ));
    }
    Ok(())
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
