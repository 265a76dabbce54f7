//! Any kind of file under a known schema, a block of rows at a time.

use crate::csv::Csv;
use crate::format::Format;
use crate::parquet::Parquet;
use crate::table::{
    Binding, Column, Encoder, Expected, Header, Kind, Source, Table, Tally, Use, resolver,
};
use crate::{
    Block, Error, Features, Files, Note, Offset, ReadOptions, Result, Schema, TextFormat, array,
    libsvm,
};
use normsgd::Monitor;
use std::path::Path;
use std::sync::Arc;

/// Reads the file or folder at `path` under a known schema, a block at a time. Column k of a block
/// is the schema's feature `wanted[k]`; `wanted` must rise.
///
/// `work` may run on several blocks at once, and `finish` gets its results in the file's order.
/// The targets and offsets are those in the data itself, and not those of other files.
pub fn read_blocks<T>(
    path: &Path,
    (schema, wanted): (&Schema, &[u32]),
    options: &ReadOptions,
    monitor: &dyn Monitor,
    work: impl Fn(Block) -> Result<T> + Sync,
    mut finish: impl FnMut(T) -> Result<()> + Send,
) -> Result<Vec<Note>> {
    let mut first = None;
    Files::list(&[path])?.read_each(monitor, |path, monitor| {
        read_file((path, &mut first), (schema, wanted), options, monitor, &work, &mut finish)
    })
}

/// [`read_blocks`] for one of several files, with the header of the first CSV file among them.
pub(crate) fn read_file<T>(
    (path, first): (&Path, &mut Option<Arc<Header>>),
    (schema, wanted): (&Schema, &[u32]),
    options: &ReadOptions,
    monitor: &dyn Monitor,
    work: impl Fn(Block) -> Result<T> + Sync,
    mut finish: impl FnMut(T) -> Result<()> + Send,
) -> Result<Vec<Note>> {
    if !wanted.is_sorted_by(|a, b| a < b)
        || wanted.last().is_some_and(|&last| last as usize >= schema.features.count())
    {
        return Err(normsgd::Error::Invalid(
            "the wanted features must rise, and be in the schema".into(),
        )
        .into());
    }
    let (format, input) = Format::open(path, options)?;
    let name = input.origin.path.clone();
    let column = schema.offset.as_ref().map(|offset| offset.wanted(&name, options)).transpose()?;
    let offset = schema.offset.as_ref().zip(column.flatten());
    // The file's own number for each wanted feature, and what was assumed to find it.
    let from = |first: u64| wanted.iter().map(|&column| u64::from(column) + first).collect();
    let (numbers, assumed): (Vec<u64>, _) = match (format, &schema.features) {
        (Format::Text(TextFormat::Csv) | Format::Workbook, features) => {
            let source = Csv::open((format, input), options, &expected(features))?;
            let source = Continued { first: first.get_or_insert(source.header()).clone(), source };
            return read_table(source, (schema, wanted), offset, monitor, work, finish);
        }
        (Format::Parquet, features) => {
            let source = Parquet::open(input, options, &expected(features))?;
            return read_table(source, (schema, wanted), offset, monitor, work, finish);
        }
        (_, Features::Table(_)) => {
            let message = "the model was fitted on a table, but this is not one; if it is CSV, give ⟨format csv⟩";
            return Err(Error::invalid(&input.origin.path, message));
        }
        (Format::Text(_), Features::Positions(_)) => {
            let first = options.first_id.unwrap_or(1).min(1);
            (from(first), Some(first))
        }
        (_, Features::Positions(_)) => (from(0), None),
        (format, Features::Ids(ids)) => {
            let is_array = !matches!(format, Format::Text(_));
            let first = if is_array { options.first_id.unwrap_or(1).min(ids.first) } else { 0 };
            let numbers = wanted.iter().map(|&column| ids.of_columns[column as usize] - first);
            (numbers.collect(), (is_array && ids.first > 0).then_some(first))
        }
    };
    if let Some((offset, column)) = offset.filter(|_| format != Format::Npz) {
        return Err(offset.missing(&name, Some(column)));
    } else if let Format::Text(_) = format {
        let work = |mut block: Block| {
            if schema.width() > 1 {
                block.y = schema.known_targets(Vec::new(), block.x.rows());
            }
            work(block)
        };
        let ids = (&numbers[..], assumed.unwrap_or(0));
        libsvm::read_blocks(input, ids, options.threads, monitor, work, finish)?;
    } else {
        let width =
            if let Features::Positions(width) = schema.features { Some(width) } else { None };
        let take = |block| finish(work(block)?);
        array::read_blocks((input, format), (&numbers, width), (schema, offset), monitor, take)?;
    }
    let note = |first| {
        format!("LIBSVM id {first} is taken as the array's first column; ⟨first-id⟩ changes that")
    };
    Ok(Vec::from_iter(assumed.filter(|_| options.first_id.is_none()).map(note).map(Note::warning)))
}

/// A table that has the `first` one's column names if it has none, as when a file has been split.
struct Continued<S> {
    source: S,
    first: Arc<Header>,
}

impl<S: Source> Source for Continued<S> {
    fn header(&self) -> Arc<Header> {
        let (own, first) = (self.source.header(), &self.first);
        if own.named || !first.named || own.names.len() != first.names.len() {
            return own;
        }
        Arc::new(Header { names: first.names.clone(), named: true, ..(*own).clone() })
    }

    fn stream<T>(
        self,
        uses: &[Use],
        monitor: &dyn Monitor,
        work: impl Fn(&mut Table) -> Result<T> + Sync,
        finish: impl FnMut(&Table, T, f64) -> Result<()> + Send,
    ) -> Result<Vec<Note>> {
        self.source.stream(uses, monitor, work, finish)
    }
}

/// What a table of new rows for these features should look like.
fn expected(features: &Features) -> Expected<'_> {
    let encoder = features.encoder();
    let named = encoder.filter(|encoder| encoder.named).into_iter().flat_map(|e| &e.columns);
    Expected {
        names: named.map(|column| &*column.name).collect(),
        width: encoder.map_or(features.count(), |encoder| encoder.columns.len()),
        encoder,
        keeps_empty_rows: true,
    }
}

/// [`read_blocks`] for an opened table.
fn read_table<T>(
    source: impl Source,
    (schema, wanted): (&Schema, &[u32]),
    offset: Option<(&Offset, &str)>,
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
    let targets: Vec<usize> = match &schema.targets[..] {
        [] => binding.target.into_iter().collect(),
        names => names.iter().filter_map(|name| binding.source(name)).collect(),
    };
    let offset = offset.map(|(offset, name)| {
        let column = binding.source(name).or_else(|| resolver(&header)(name).ok());
        column
            .map(|column| (offset, column))
            .ok_or_else(|| offset.missing(&header.path, Some(name)))
    });
    let offset = offset.transpose()?;
    let encode = |table: &mut Table| {
        binding.settle_decimal(table)?;
        let y = targets.iter().map(|&column| table.extract(column)).collect();
        let y = schema.known_targets(y, table.rows());
        let offsets = offset.map(|(offset, column)| offset.values(table.extract(column)));
        let offsets = offsets.transpose()?.map(|offsets| offsets.cells);
        let (x, tally) = binding.encode(table)?;
        Ok((work(Block { x, y, offsets })?, tally))
    };
    let mut uses = binding.uses();
    offset.inspect(|&(_, column)| uses[column] = Use::Values);
    for &target in &targets {
        // Labels that are numbers were taken as written.
        let labels = schema.labels.as_deref().unwrap_or_default();
        let are_written = labels.iter().any(|label| label.parse::<f64>().is_ok());
        uses[target] = if are_written { Use::Written } else { Use::Levels };
    }
    let mut all = Tally::default();
    let mut notes =
        source.stream(&uses, monitor, encode, |_, (result, tally): (T, Tally), _| {
            all.add(tally);
            finish(result)
        })?;
    notes.extend(binding.notes(&all));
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
    let number = Kind::Number { mean: f64::NAN, unit: None };
    let column = |j| {
        Column::new(Header::made_up(j), if j < columns { number.clone() } else { Kind::Target })
    };
    let mut encoder = Encoder::new((0..=columns).map(column).collect(), false, Default::default());
    encoder.names_units = false;
    Ok(encoder)
}
