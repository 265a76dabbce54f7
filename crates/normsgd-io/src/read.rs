//! Training data from any kind of file.

use crate::csv::Csv;
use crate::format::Format;
use crate::parquet::Parquet;
use crate::table_reader::TableReader;
use crate::{
    Dataset, Error, Files, Offset, PerRow, ReadOptions, Result, TextFormat, array, libsvm, per_row,
};
use normsgd::Monitor;
use normsgd::parallel::with_threads_if;
use std::path::{Path, PathBuf};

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
        let (labels, reading) =
            (per_row::read_targets(path, rows)?, dataset.schema.label_reading());
        let targets = labels.into_iter().map(|column| column.into_targets(false, &reading));
        dataset.set_targets(targets.collect::<Result<_>>()?)?;
    }
    if let Some(PerRow::File(path)) = &options.offsets {
        let offset = Offset { column: None, exposure: options.training.has_exposures };
        let values = offset.values(per_row::read(path, offset.noun(), rows)?)?;
        dataset.set_offsets(offset, values)?;
    }
    if let Some(PerRow::File(path)) = &options.training.weights {
        dataset.set_weights(per_row::read(path, "weight", rows)?)?;
    }
    if let Some(PerRow::File(path)) = &options.training.folds {
        dataset.set_folds(per_row::read(path, "fold", rows)?)?;
    }
    if let Some(PerRow::File(path)) = &options.training.time {
        dataset.set_times(per_row::read(path, "time", rows)?, &options.training)?;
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
    let (mut tables, mut libsvm) = (None::<TableReader>, None);
    let (mut array, mut last) = (None, PathBuf::new());
    for (path, share) in files.shares(monitor) {
        let (format, input) = Format::open(path, options)?;
        last.clone_from(&input.origin.path);
        let refuse = |message: &str| Err(Error::invalid(&last, message));
        let expected = || TableReader::expected(tables.as_ref(), options);
        match format {
            Format::Text(TextFormat::Csv) | Format::Workbook | Format::Parquet
                if libsvm.is_some() =>
            {
                return refuse("this is a table, but the files before it are LIBSVM");
            }
            Format::Text(TextFormat::Csv) | Format::Workbook => {
                let source = Csv::open((format, input), options, &expected())?;
                TableReader::read(&mut tables, source, options, &share)?;
            }
            Format::Parquet => {
                let source = Parquet::open(input, options, &expected())?;
                TableReader::read(&mut tables, source, options, &share)?;
            }
            Format::Npy | Format::Npz if files.paths.len() > 1 => {
                return refuse("an array cannot be joined to other files; give it alone");
            }
            _ if tables.is_some() => {
                return refuse("this is LIBSVM, but the files before it are tables");
            }
            _ if for_tables || (format != Format::Npz && !options.names().is_empty()) => {
                return refuse(
                    "this is not a table, so it has no columns to name, drop or fill in",
                );
            }
            Format::Text(TextFormat::Libsvm) => {
                libsvm.get_or_insert_with(|| libsvm::Reader::new(options)).read(input, &share)?
            }
            Format::Npy | Format::Npz => {
                let (is_large, read) =
                    (input.origin.is_large(), || array::read(input, format, options));
                array = Some(with_threads_if(is_large, options.threads, read)??);
            }
        }
    }
    let read = tables.map(TableReader::finish).or(libsvm.map(libsvm::Reader::finish));
    let dataset = read.transpose()?.or(array).filter(|dataset| dataset.rows() > 0);
    dataset.ok_or_else(|| Error::invalid(&last, "it holds no rows"))
}
