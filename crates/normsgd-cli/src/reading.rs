//! The flags that say how to read a data file, and what its columns are for.

use crate::settings::{ModelFlags, choice};
use normsgd_io::table::{ColumnOptions, DateOrder, Decimal};
use normsgd_io::{PerRow, ReadOptions, TextFormat, TrainingOptions};
use std::ops::RangeInclusive;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading (worked out from the file, unless given)")]
pub struct FileFlags {
    /// The targets, if the data lacks them: a .npy array, or text with one on each line
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
    /// The format of a text file
    #[arg(long, value_parser = choice::<TextFormat>())]
    format: Option<TextFormat>,
    /// The text's encoding, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The character between cells, or tab or space
    #[arg(long, value_name = "CHAR", value_parser = separator)]
    separator: Option<u8>,
    /// The decimal mark
    #[arg(long, value_name = "MARK", value_parser = choice::<Decimal>())]
    decimal: Option<Decimal>,
    /// The first row names the columns
    #[arg(long, overrides_with = "no_header")]
    header: bool,
    /// The first row is data
    #[arg(long)]
    no_header: bool,
    /// Lines of a CSV file, or rows of a sheet, that are no part of the table, such as 1-3,58
    #[arg(long, value_name = "LINES", value_delimiter = ',', value_parser = lines)]
    skip_lines: Vec<RangeInclusive<u64>>,
}

impl FileFlags {
    pub fn options(&self, threads: Option<usize>) -> ReadOptions {
        ReadOptions {
            format: self.format,
            encoding: self.encoding.clone(),
            sheet: self.sheet.clone(),
            separator: self.separator,
            decimal: self.decimal,
            header: (self.header || self.no_header).then_some(self.header),
            skip_lines: self.skip_lines.clone(),
            labels: self.labels.clone(),
            threads,
            ..ReadOptions::default()
        }
    }
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" | b"\t" => Ok(b'\t'),
        b"space" | b" " => Ok(b' '),
        &[byte] if byte.is_ascii_punctuation() && !b"\".-+".contains(&byte) => Ok(byte),
        _ => {
            Err("give tab, space, or one punctuation mark that is no quote and no part of a number")
        }
    }
}

fn lines(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if (1..=last).contains(&first) => Ok(first..=last),
        _ => Err("give line numbers from 1, or ranges such as 1-3"),
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Columns (by name, or by number from 1)")]
pub struct ColumnFlags {
    /// The column to predict, or several that share one support [default: the last]
    #[arg(long, value_name = "COLUMNS", conflicts_with = "labels")]
    target: Vec<String>,
    /// Columns to leave out
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    drop: Vec<String>,
    /// Columns of categories, to be taken as written
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    categorical: Vec<String>,
    /// Columns of numbers that look like ids, row numbers or codes
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    numeric: Vec<String>,
    /// One more spelling of a missing value, for all columns or for one; may be repeated
    #[arg(long, value_name = "[COLUMN=]VALUE", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// Keep categories apart that differ only in letter case
    #[arg(long)]
    keep_case: bool,
    /// Leave out rows that have no target
    #[arg(long, conflicts_with_all = ["labels", "weight_file", "fold_file", "offset_file", "exposure_file"])]
    drop_unlabelled: bool,
    /// The column of sample weights
    #[arg(long, value_name = "COLUMN", conflicts_with = "weight_file")]
    weight_column: Option<String>,
    /// The sample weights: a .npy vector, or text with one on each line
    #[arg(long, value_name = "FILE")]
    weight_file: Option<PathBuf>,
    /// The column that is added to each row's score
    #[arg(long, value_name = "COLUMN", group = "offset")]
    offset_column: Option<String>,
    /// The same from a .npy vector, or text with one on each line
    #[arg(long, value_name = "FILE", group = "offset")]
    offset_file: Option<PathBuf>,
    /// The column of exposures, such as years insured, which multiply the expected target
    #[arg(long, value_name = "COLUMN", group = "offset")]
    exposure_column: Option<String>,
    /// The same from a .npy vector, or text with one on each line
    #[arg(long, value_name = "FILE", group = "offset")]
    exposure_file: Option<PathBuf>,
    /// The column of folds: rows with the same value are held out together
    #[arg(long, value_name = "COLUMN", conflicts_with = "fold_file")]
    fold_column: Option<String>,
    /// The folds: a .npy vector, or text with one on each line
    #[arg(long, value_name = "FILE")]
    fold_file: Option<PathBuf>,
    /// The column of times (numbers, dates or timestamps): validate on later rows only
    #[arg(long, value_name = "COLUMN", conflicts_with_all = ["fold_column", "fold_file"])]
    time_column: Option<String>,
    /// The order of day, month and year in that column, if its dates do not show it
    #[arg(long, value_name = "ORDER", requires = "time_column", value_parser = choice::<DateOrder>())]
    date_order: Option<DateOrder>,
}

impl ColumnFlags {
    /// `options`, with what the columns of the training data are for.
    pub fn training(&self, options: ReadOptions) -> ReadOptions {
        let exposures = per_row(&self.exposure_column, &self.exposure_file);
        let training = TrainingOptions {
            target: self.target.first().cloned(),
            more_targets: self.target.iter().skip(1).cloned().collect(),
            has_exposures: exposures.is_some(),
            weights: per_row(&self.weight_column, &self.weight_file),
            folds: per_row(&self.fold_column, &self.fold_file),
            time: self.time_column.clone().map(PerRow::Column),
            date_order: self.date_order,
            drop_unlabelled: self.drop_unlabelled,
            columns: ColumnOptions {
                drop: self.drop.clone(),
                categorical: self.categorical.clone(),
                numeric: self.numeric.clone(),
                missing: self.missing.clone(),
                keep_case: self.keep_case,
            },
        };
        let offsets = per_row(&self.offset_column, &self.offset_file).or(exposures);
        ReadOptions { training, offsets, ..options }
    }
}

pub fn per_row(column: &Option<String>, file: &Option<PathBuf>) -> Option<PerRow> {
    column.clone().map(PerRow::Column).or(file.clone().map(PerRow::File))
}

/// The files that a fit reads beside its data.
pub fn side_files<'a>(
    model: &'a ModelFlags,
    columns: &'a ColumnFlags,
    file: &'a FileFlags,
) -> impl Iterator<Item = &'a PathBuf> {
    let ColumnFlags { weight_file, fold_file, offset_file, exposure_file, .. } = columns;
    let per_row = [weight_file, fold_file, offset_file, exposure_file, &file.labels];
    [&model.groups, &model.penalty_weights, &model.bounds].into_iter().chain(per_row).flatten()
}
