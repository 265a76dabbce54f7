//! Rows as the solver sees them, and how they relate to the user's file.

use crate::cache::{RowValues, Spool};
use crate::table::{Encoder, Kind, Reading, Table, Targets};
use crate::text::quoted;
use crate::{Message, Note, Offset, Result, TrainingOptions};
use normsgd::linear::{Data, Matrix, Standardize};

/// Training data.
///
/// Rows that outgrow [`ReadOptions::memory`](crate::ReadOptions::memory) are on disk, for
/// [`Self::partitions`]. `x`, `y`, `weights` and `offsets` are then empty.
#[derive(Debug)]
#[non_exhaustive]
pub struct Dataset {
    /// The rows. [`Schema::features`] says what the columns are.
    pub x: Matrix<'static>,
    /// The targets of each row in turn. A text label is its position in [`Schema::labels`].
    pub y: Vec<f64>,
    /// The sample weights, if any were asked for.
    pub weights: Option<Vec<f64>>,
    /// What is added to each row's score, if anything was asked for.
    pub offsets: Option<Vec<f64>>,
    /// The fold of each row, if folds were asked for.
    pub folds: Option<Vec<i64>>,
    /// Each row's time, if times were asked for, as a number that puts the rows in order.
    pub times: Option<Vec<f64>>,
    /// How the file became `x` and `y`.
    pub schema: Schema,
    /// What the reader did that the user should know.
    pub notes: Vec<Note>,
    pub(crate) spool: Option<Spool>,
}

impl Dataset {
    /// Rows that have no targets yet.
    pub(crate) fn new(x: Matrix<'static>, features: Features) -> Self {
        Self {
            x,
            y: Vec::new(),
            weights: None,
            offsets: None,
            folds: None,
            times: None,
            schema: Schema::new(features),
            notes: Vec::new(),
            spool: None,
        }
    }

    /// Rows on disk, which may have no targets yet.
    pub(crate) fn on_disk(spool: Spool, features: Features) -> Self {
        Self { spool: Some(spool), ..Self::new(no_rows(), features) }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.spool.as_ref().map_or(self.x.rows(), Spool::rows)
    }

    pub(crate) fn set_targets(&mut self, mut columns: Vec<Targets>) -> Result<()> {
        let name = |target: &Targets| target.y.header.names[0].clone();
        if columns.len() > 1 {
            if let Some(text) = columns.iter().find(|target| target.labels.is_some()) {
                let name = quoted(name(text));
                let message =
                    format!("several targets must all be amounts, but {name} holds labels");
                return Err(text.y.header.invalid(message));
            }
            self.schema.targets = columns.iter().map(name).collect();
        }
        self.schema.labels = columns[0].labels.take();
        self.notes.extend(columns[0].note.take());
        match (&mut self.spool, &mut columns[..]) {
            (None, [only]) => self.y = std::mem::take(&mut only.y.cells),
            (spool, columns) => {
                let y = row_by_row(columns.iter().map(|target| target.y.column(0)).collect());
                match spool {
                    Some(spool) => spool.set_targets(y, columns.len())?,
                    None => self.y = y.collect(),
                }
            }
        }
        Ok(())
    }

    /// `values` are those of [`Offset::values`].
    pub(crate) fn set_offsets(&mut self, offset: Offset, values: Table) -> Result<()> {
        self.schema.offset = Some(offset);
        match &mut self.spool {
            Some(spool) => spool.set_offsets(values.column(0))?,
            None => self.offsets = Some(values.cells),
        }
        Ok(())
    }

    pub(crate) fn set_weights(&mut self, column: Table) -> Result<()> {
        let weights = column.into_weights()?;
        match &mut self.spool {
            Some(spool) => spool.set_weights(weights.column(0))?,
            None => self.weights = Some(weights.cells),
        }
        Ok(())
    }

    pub(crate) fn set_folds(&mut self, column: Table) -> Result<()> {
        self.folds = Some(column.into_folds());
        Ok(())
    }

    pub(crate) fn set_times(&mut self, column: Table, options: &TrainingOptions) -> Result<()> {
        self.times = Some(column.into_times(options.date_order)?);
        Ok(())
    }

    /// The rows on disk, if they are there. Any copy in memory is let go.
    pub(crate) fn take_spool(&mut self) -> Option<Spool> {
        let spool = self.spool.take()?;
        (self.x, self.y, self.weights, self.offsets) = (no_rows(), Vec::new(), None, None);
        Some(spool)
    }

    fn need_memory(&self, what_needs: &str) -> normsgd::Result<()> {
        let message = format!("{what_needs} the data in memory; raise ⟨memory⟩");
        if self.spool.is_none() { Ok(()) } else { Err(Message::new(message).into()) }
    }

    pub(crate) fn row_values(&self) -> RowValues<'_> {
        let (weights, offsets) = (self.weights.as_deref(), self.offsets.as_deref());
        RowValues { y: &self.y, width: self.schema.width(), weights, offsets }
    }

    /// The rows, targets, weights and offsets, borrowed for [`normsgd::linear::fit`].
    pub fn data(&self) -> normsgd::Result<Data<'_>> {
        self.need_memory("this needs")?;
        self.row_values().with(self.x.view())
    }
}

/// The first value of each column, then the second of each, and so on.
fn row_by_row(mut columns: Vec<impl Iterator<Item = f64>>) -> impl Iterator<Item = f64> {
    (0..columns.len()).cycle().map_while(move |k| columns[k].next())
}

fn no_rows() -> Matrix<'static> {
    Matrix::dense(0, 0, Vec::<f32>::new()).expect("no values fill no rows")
}

/// Consecutive rows of a file, with the columns of a known [`Schema`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Block {
    /// The rows.
    pub x: Matrix<'static>,
    /// The targets of each row in turn: NaN where there is none, and infinity for a label that the
    /// schema lacks.
    pub y: Vec<f64>,
    /// What is added to each row's score, if the schema has an offset and the data its column.
    pub offsets: Option<Vec<f64>>,
}

/// How a file's rows become a matrix and targets. A model keeps it, to read other files alike.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Schema {
    /// What the matrix's columns are.
    pub features: Features,
    /// The names of the classes 0, 1, …, when the labels are text.
    pub labels: Option<Vec<String>>,
    /// The names of the targets, when there are several.
    pub targets: Vec<String>,
    /// What is added to each row's score, if anything.
    pub offset: Option<Offset>,
}

impl Schema {
    /// A schema whose targets are numbers.
    pub fn new(features: Features) -> Self {
        Self { features, labels: None, targets: Vec::new(), offset: None }
    }

    /// The number of targets in a row.
    pub fn width(&self) -> usize {
        self.targets.len().max(1)
    }

    /// A class or a target as the user wrote it.
    pub fn label(&self, y: f64) -> String {
        let text = self.labels.as_ref().and_then(|labels| labels.get(y as usize));
        text.cloned().unwrap_or_else(|| y.to_string())
    }

    /// The class that `label` names.
    pub fn class(&self, label: &str) -> Option<f64> {
        match &self.labels {
            Some(labels) => {
                let reading = self.label_reading();
                let exact = labels.iter().position(|known| known == label);
                let loose =
                    || labels.iter().position(|known| reading.key(known) == reading.key(label));
                exact.or_else(loose).map(|k| k as f64)
            }
            None => label.parse().ok(),
        }
    }

    /// The targets of so many rows, as in [`Block::y`], from a table of one column for each.
    pub(crate) fn known_targets(&self, columns: Vec<Table>, rows: usize) -> Vec<f64> {
        let (labels, reading) = (self.labels.as_deref(), self.label_reading());
        let mut known =
            Vec::from_iter(columns.into_iter().map(|y| y.into_known_targets(labels, &reading)));
        match known.len() {
            count if count != self.width() => vec![f64::NAN; rows * self.width()],
            1 => known.remove(0),
            _ => row_by_row(known.into_iter().map(Vec::into_iter).collect()).collect(),
        }
    }

    /// The user's rules for reading the targets.
    pub(crate) fn label_reading(&self) -> Reading {
        let Features::Table(encoder) = &self.features else { return Reading::default() };
        let target = encoder.columns.iter().position(|column| column.kind == Kind::Target);
        encoder.reading.of_column(target.unwrap_or(usize::MAX))
    }
}

/// What the columns of a matrix are.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Features {
    /// The ids of a LIBSVM file.
    Ids(Ids),
    /// This many columns of an array, named by their positions from 0.
    Positions(usize),
    /// The encoded columns of a table.
    Table(Encoder),
}

impl Features {
    /// The number of columns.
    pub fn count(&self) -> usize {
        match self {
            Self::Ids(ids) => ids.of_columns.len(),
            Self::Positions(columns) => *columns,
            Self::Table(encoder) => encoder.features(),
        }
    }

    /// The name of a column.
    pub fn name(&self, column: usize) -> String {
        match self {
            Self::Ids(ids) => ids.of_columns[column].to_string(),
            Self::Positions(_) => column.to_string(),
            Self::Table(encoder) => encoder.feature_name(column),
        }
    }

    /// The encoder, if the columns come from a table.
    pub fn encoder(&self) -> Option<&Encoder> {
        if let Self::Table(encoder) = self { Some(encoder) } else { None }
    }

    /// Which columns to standardise. Unless `asked`, a table's numbers are.
    pub fn standardize(&self, asked: Option<bool>) -> Standardize {
        match (self, asked) {
            (Self::Table(encoder), None | Some(true)) => Standardize::Each(
                (0..encoder.features()).map(|feature| encoder.is_numeric(feature)).collect(),
            ),
            _ => asked.map_or(Standardize::Auto, Standardize::All),
        }
    }
}

/// The LIBSVM ids behind a matrix's columns.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ids {
    /// The id of each column, rising. A loaded model has only those that carry a weight.
    pub of_columns: Vec<u64>,
    /// The id of an array's first column: 0 if the training data used that id, and 1 otherwise.
    pub first: u64,
    /// The largest id in the training data.
    pub last: u64,
}

impl Ids {
    /// The ids of the training data, which rise.
    pub fn new(of_columns: Vec<u64>) -> Self {
        let first = u64::from(of_columns.first() != Some(&0));
        Self { first, last: of_columns.last().copied().unwrap_or(0), of_columns }
    }
}
