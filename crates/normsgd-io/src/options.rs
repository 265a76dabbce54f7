//! What the user says about a data file.

use crate::table::{ColumnOptions, DateOrder, Decimal};
use std::ops::RangeInclusive;
use std::path::PathBuf;

/// How a data file is written. What is not given is worked out from the file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The format of a text file.
    pub format: Option<TextFormat>,
    /// The text's encoding, such as `windows-1252`. By default UTF-8, or what a byte-order mark says.
    pub encoding: Option<String>,
    /// The name of a workbook's sheet. By default the one that holds the table.
    pub sheet: Option<String>,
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
    /// The rows' offsets, or their exposures if the schema has those. For new rows, the default is
    /// the schema's own column.
    pub offsets: Option<PerRow>,
    /// Predict with an offset of 0, which is an exposure of 1.
    pub without_offsets: bool,
    /// The LIBSVM id of an array's first column, when a model of one kind meets data of the other.
    pub first_id: Option<u64>,
    /// What the parts of the data are for. Only [`read`](crate::read) uses it.
    pub training: TrainingOptions,
    /// The bytes that the fit may use. Rows that need more are kept on disk, for
    /// [`Dataset::partitions`](crate::Dataset::partitions). By default they all stay in memory.
    pub memory: Option<usize>,
    /// Threads to use. By default one per core. The result does not depend on it.
    pub threads: Option<usize>,
}

impl ReadOptions {
    pub(crate) fn skips(&self, line: u64) -> bool {
        self.skip_lines.iter().any(|lines| lines.contains(&line))
    }

    /// The columns of the training data that the user names.
    pub(crate) fn names(&self) -> Vec<&str> {
        let TrainingOptions { weights, folds, time, columns, .. } = &self.training;
        let ColumnOptions { drop, categorical, numeric, .. } = columns;
        let listed = drop.iter().chain(categorical).chain(numeric).map(String::as_str);
        let aside = [weights, folds, time, &self.offsets].into_iter().flatten();
        let targets = self.training.targets(|_| false);
        aside.filter_map(PerRow::column).chain(targets).chain(listed).collect()
    }
}

/// What the parts of the training data are for.
#[derive(Clone, Debug, Default)]
pub struct TrainingOptions {
    /// The target: a table's column, by default the last, or an array of a `.npz` file, by default `y`.
    pub target: Option<String>,
    /// More targets, whose models share the first one's support.
    pub more_targets: Vec<String>,
    /// Whether [`ReadOptions::offsets`] are exposures, whose logarithms are added to the scores.
    pub has_exposures: bool,
    /// The sample weights.
    pub weights: Option<PerRow>,
    /// The folds. Rows with the same value are held out together, and negative ones never are.
    pub folds: Option<PerRow>,
    /// The rows' times: numbers, dates or timestamps.
    pub time: Option<PerRow>,
    /// How those dates are written, if they do not show it.
    pub date_order: Option<DateOrder>,
    /// Leave out a table's rows that have no target, where they would be refused.
    pub drop_unlabelled: bool,
    /// How to treat a table's other columns.
    pub columns: ColumnOptions,
}

impl TrainingOptions {
    /// The targets that the user names. Commas part them, unless a column `exists` with such a name.
    pub(crate) fn targets(&self, exists: impl Fn(&str) -> bool) -> Vec<&str> {
        let given = self.target.iter().chain(&self.more_targets);
        given.flat_map(|name| name.splitn(if exists(name) { 1 } else { usize::MAX }, ',')).collect()
    }
}

/// The formats of text. Binary formats are always known by their first bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum TextFormat {
    /// `label id:value ...`
    Libsvm,
    /// A table, with any separator.
    Csv,
}

/// Where to find a value for each row.
#[derive(Clone, Debug)]
pub enum PerRow {
    /// A column of the table, or an array of the `.npz` file.
    Column(String),
    /// A `.npy` vector, or text with a value on each line.
    File(PathBuf),
}

impl PerRow {
    pub(crate) fn column(&self) -> Option<&str> {
        if let Self::Column(name) = self { Some(name) } else { None }
    }
}
