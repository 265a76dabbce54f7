//! Any data file, read whole or block by block.

use crate::csv::{Csv, Expected};
use crate::dataset::{Block, Dataset, Features, Note, Schema};
use crate::files::Files;
use crate::format::{Format, TextFormat};
use crate::parquet::Parquet;
use crate::per_row::{self, PerRow};
use crate::table::{self, ColumnOptions, Decimal};
use crate::{Error, Result, array, libsvm};
use normsgd::Monitor;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// How a data file is written. What is not given is worked out from the file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The format of a text file.
    pub format: Option<TextFormat>,
    /// The text's encoding, such as `windows-1252`. By default UTF-8, or what a byte-order mark says.
    pub encoding: Option<String>,
    /// The byte between the cells of a CSV file.
    pub separator: Option<u8>,
    /// The decimal mark of a CSV file.
    pub decimal: Option<Decimal>,
    /// Whether a CSV file's first row names the columns.
    pub header: Option<bool>,
    /// Lines of a CSV file that are no part of the table, counted from 1.
    pub skip_lines: Vec<RangeInclusive<u64>>,
    /// A file with the targets, in place of any in the data. See [`PerRow::File`].
    pub labels: Option<PathBuf>,
    /// The LIBSVM id of an array's first column, when a model of one kind meets data of the other.
    pub first_id: Option<u64>,
    /// What the parts of the data are for. Only [`read`] uses it.
    pub training: TrainingOptions,
    /// The bytes that the fit may use. Rows that need more are kept on disk, for
    /// [`Dataset::partitions`]. By default they all stay in memory.
    pub memory: Option<usize>,
    /// Threads to use. By default one per core. The result does not depend on it.
    pub threads: Option<usize>,
}

impl ReadOptions {
    pub(crate) fn skips(&self, line: u64) -> bool {
        self.skip_lines.iter().any(|lines| lines.contains(&line))
    }
}

/// What the parts of the training data are for.
#[derive(Clone, Debug, Default)]
pub struct TrainingOptions {
    /// The target: a table's column, by default the last, or an array of a `.npz` file, by default `y`.
    pub target: Option<String>,
    /// The sample weights.
    pub weights: Option<PerRow>,
    /// The folds. Rows with the same value are held out together, and negative ones never are.
    pub folds: Option<PerRow>,
    /// Leave out a table's rows that have no target, where they would be refused.
    pub drop_unlabelled: bool,
    /// How to treat a table's other columns.
    pub columns: ColumnOptions,
}

impl TrainingOptions {
    /// The columns that the user names.
    fn names(&self) -> Vec<&str> {
        let columns = [&self.weights, &self.folds].into_iter().filter_map(|given| match given {
            Some(PerRow::Column(name)) => Some(name),
            _ => None,
        });
        let ColumnOptions { drop, categorical, numeric, .. } = &self.columns;
        columns
            .chain(&self.target)
            .chain(drop)
            .chain(categorical)
            .chain(numeric)
            .map(String::as_str)
            .collect()
    }
}

fn open(path: &Path, options: &ReadOptions) -> Result<(Format, crate::input::Input)> {
    normsgd::parallel::check_threads(options.threads)?;
    let (format, input) = Format::open(path, options)?;
    let for_csv =
        options.decimal.is_some() || options.header.is_some() || !options.skip_lines.is_empty();
    if for_csv && format != Format::Text(TextFormat::Csv) {
        return Err(Error::invalid(
            &input.origin.path,
            "this is not CSV, so it has no header, decimal mark or lines to skip",
        ));
    }
    Ok((format, input))
}

/// Reads the training data in the file or folder at `path`, or on standard input for `-`, and works
/// out its schema.
pub fn read(path: &Path, options: &ReadOptions, monitor: &dyn Monitor) -> Result<Dataset> {
    read_files(&Files::list(&[path])?, options, monitor)
}

/// [`read`] for several files, which are all LIBSVM or all tables.
pub fn read_files(files: &Files, options: &ReadOptions, monitor: &dyn Monitor) -> Result<Dataset> {
    let mut dataset = read_rows(files, options, monitor)?;
    dataset.notes.extend_from_slice(&files.notes);
    let rows = Some(dataset.rows());
    if let Some(path) = &options.labels {
        let labels = per_row::read(path, "label", rows)?;
        dataset.set_targets(labels.into_targets(false, &dataset.schema.label_reading())?)?;
    }
    if let Some(PerRow::File(path)) = &options.training.weights {
        dataset.set_weights(per_row::read(path, "weight", rows)?)?;
    }
    if let Some(PerRow::File(path)) = &options.training.folds {
        dataset.set_folds(per_row::read(path, "fold", rows)?)?;
    }
    Ok(dataset)
}

/// What the files themselves hold.
fn read_rows(files: &Files, options: &ReadOptions, monitor: &dyn Monitor) -> Result<Dataset> {
    let (training, columns) = (&options.training, &options.training.columns);
    let for_tables = training.drop_unlabelled
        || [&columns.drop, &columns.categorical, &columns.numeric, &columns.missing]
            .iter()
            .any(|list| !list.is_empty());
    let (mut tables, mut libsvm) = (None::<table::Reader>, None);
    let (mut array, mut last) = (None, PathBuf::new());
    for (path, share) in files.shares(monitor) {
        let (format, input) = open(path, options)?;
        last.clone_from(&input.origin.path);
        let refuse = |message: &str| Err(Error::invalid(&last, message));
        match format {
            Format::Text(TextFormat::Csv) | Format::Parquet if libsvm.is_some() => {
                return refuse("this is a table, but the files before it are LIBSVM");
            }
            Format::Text(TextFormat::Csv) => {
                let expected = match tables.as_ref().map(table::Reader::header) {
                    Some(header) => {
                        let names = header.names.iter().filter(|_| header.named);
                        Expected {
                            names: names.map(|name| &**name).collect(),
                            width: header.names.len(),
                        }
                    }
                    None => Expected { names: training.names(), width: 0 },
                };
                let source = Csv::open(input, options, &expected)?;
                table::Reader::read(&mut tables, source, options, &share)?;
            }
            Format::Parquet => {
                table::Reader::read(&mut tables, Parquet::open(input, options)?, options, &share)?
            }
            Format::Npy | Format::Npz if files.paths.len() > 1 => {
                return refuse("an array cannot be joined to other files; give it alone");
            }
            _ if tables.is_some() => {
                return refuse("this is LIBSVM, but the files before it are tables");
            }
            _ if for_tables || (format != Format::Npz && !training.names().is_empty()) => {
                return refuse(
                    "this is not a table, so it has no columns to name, drop or fill in",
                );
            }
            Format::Text(TextFormat::Libsvm) => {
                libsvm.get_or_insert_with(|| libsvm::Reader::new(options)).read(input, &share)?
            }
            Format::Npy | Format::Npz => array = Some(array::read(input, format, options)?),
        }
    }
    let read = tables.map(table::Reader::finish).or(libsvm.map(libsvm::Reader::finish));
    let dataset = read.transpose()?.or(array).filter(|dataset| dataset.rows() > 0);
    dataset.ok_or_else(|| Error::invalid(&last, "it holds no rows"))
}

/// Reads `path` under a known schema, a block at a time. Column k of a block is the schema's
/// feature `wanted[k]`; `wanted` must rise.
///
/// `work` may run on several blocks at once, and `finish` gets its results in the file's order.
/// The targets are those in the data itself: [`ReadOptions::labels`] is not used.
pub fn read_blocks<T>(
    path: &Path,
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
    let (format, input) = open(path, options)?;
    let (path, columns) =
        (&input.origin.path.clone(), wanted.iter().map(|&column| column as usize));
    let assumed = |first: u64| {
        let note = format!(
            "LIBSVM id {first} is taken as the array's first column; --first-id changes that"
        );
        options.first_id.is_none().then_some(Note::Warning(note)).into_iter().collect()
    };
    match (format, &schema.features) {
        (Format::Text(TextFormat::Csv), _) => {
            let source = Csv::open(input, options, &expected(&schema.features))?;
            table::read_blocks(source, (schema, wanted), monitor, work, finish)
        }
        (Format::Parquet, _) => table::read_blocks(
            Parquet::open(input, options)?,
            (schema, wanted),
            monitor,
            work,
            finish,
        ),
        (_, Features::Table(_)) => Err(Error::invalid(
            path,
            "the model was fitted on a table, but this is not one; if it is CSV, give --format csv",
        )),
        (Format::Text(TextFormat::Libsvm), Features::Ids(ids)) => {
            let ids: Vec<u64> = columns.map(|column| ids.of_columns[column]).collect();
            libsvm::read_blocks(input, (&ids, 0), options.threads, monitor, work, finish)
                .map(|()| Vec::new())
        }
        (Format::Text(TextFormat::Libsvm), Features::Positions(_)) => {
            let first = options.first_id.unwrap_or(1).min(1);
            let ids: Vec<u64> = columns.map(|column| column as u64 + first).collect();
            libsvm::read_blocks(input, (&ids, first), options.threads, monitor, work, finish)
                .map(|()| assumed(first))
        }
        (Format::Npy | Format::Npz, Features::Ids(ids)) => {
            let first = options.first_id.unwrap_or(ids.first).min(ids.first);
            let positions: Vec<u64> =
                columns.map(|column| ids.of_columns[column] - first).collect();
            array::read_blocks((input, format), (&positions, None), schema, monitor, |block| {
                finish(work(block)?)
            })?;
            Ok(if ids.first == 0 { Vec::new() } else { assumed(first) })
        }
        (Format::Npy | Format::Npz, &Features::Positions(width)) => {
            let positions: Vec<u64> = columns.map(|column| column as u64).collect();
            array::read_blocks(
                (input, format),
                (&positions, Some(width)),
                schema,
                monitor,
                |block| finish(work(block)?),
            )?;
            Ok(Vec::new())
        }
    }
}

/// What a table for these features should look like.
fn expected(features: &Features) -> Expected<'_> {
    match features {
        Features::Table(encoder) => {
            let names =
                encoder.columns.iter().filter(|_| encoder.named).map(|column| &*column.name);
            Expected { names: names.collect(), width: encoder.columns.len() }
        }
        _ => Expected { names: Vec::new(), width: features.count() },
    }
}
