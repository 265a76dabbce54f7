//! Parquet files, read a batch of rows at a time.

mod column;
mod dictionary;
mod shared_file;
mod types;

use crate::input::Input;
use crate::table::spelling::name_key;
use crate::table::{Declared, Expected, Header, Source, Table, Use};
use crate::text::quoted;
use crate::{Error, Note, ReadOptions, Result};
use column::{Batch, Column};
use normsgd::{Monitor, Progress, parallel};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use shared_file::SharedFile;
use std::sync::Arc;
use types::{Clock, Leaf};

const BATCH_CELLS: usize = 1 << 18;

/// An opened Parquet file.
pub(crate) struct Parquet {
    file: SerializedFileReader<SharedFile>,
    header: Arc<Header>,
    /// The stored column behind each of the header's, unless that holds lists or records.
    leaves: Vec<Option<Leaf>>,
    threads: Option<usize>,
}

impl Parquet {
    /// A frame's index is none of its columns, unless it is `expected`.
    pub fn open(input: Input, options: &ReadOptions, expected: &Expected) -> Result<Self> {
        let path = input.origin.path.clone();
        let file = SerializedFileReader::new(SharedFile(input.into_file()?.into()))
            .map_err(|error| Error::invalid(&path, error))?;
        let about = file.metadata().file_metadata();
        let (schema, fields) = (about.schema_descr(), about.schema().get_fields());
        let mut types = types::from_arrow(about).unwrap_or(vec![Declared::Nothing; fields.len()]);
        let mut leaves = vec![None; fields.len()];
        for (position, stored) in schema.columns().iter().enumerate() {
            let field = schema.get_column_root_idx(position);
            if stored.max_rep_level() == 0 && stored.path().parts().len() == 1 {
                let clock = Clock::of(stored, types[field]);
                types[field] = clock.map_or(types[field], Clock::declared);
                leaves[field] = Some(Leaf { position, clock });
            }
        }
        let is_index = types::is_index(about);
        let is_expected =
            |name| expected.names.iter().any(|known| name_key(known) == name_key(name));
        let is_shown = |&j: &usize| !is_index(fields[j].name()) || is_expected(fields[j].name());
        let shown = Vec::from_iter((0..fields.len()).filter(is_shown));
        let names = shown.iter().map(|&j| fields[j].name().trim().into()).collect();
        let (types, leaves) = shown.iter().map(|&j| (types[j], leaves[j])).unzip();
        let header = Arc::new(Header { types, ..Header::new(&path, names, false)? });
        Ok(Self { file, header, leaves, threads: options.threads })
    }

    /// The stored column behind each one that is read, and what is wanted of it.
    fn wanted(&self, uses: &[Use]) -> Result<Vec<Option<(Leaf, Use)>>> {
        let leaf = |(column, &wanted): (usize, &Use)| match self.leaves[column] {
            _ if wanted == Use::Skip => Ok(None),
            Some(leaf) => Ok(Some((leaf, wanted))),
            None => Err(self.header.invalid(format!(
                "column {} holds lists or records; flatten it, or leave it out with ⟨drop⟩",
                quoted(&self.header.names[column])
            ))),
        };
        uses.iter().enumerate().map(leaf).collect()
    }
}

impl Source for Parquet {
    fn header(&self) -> Arc<Header> {
        self.header.clone()
    }

    fn stream<T>(
        self,
        uses: &[Use],
        monitor: &dyn Monitor,
        work: impl Fn(&mut Table) -> Result<T> + Sync,
        mut finish: impl FnMut(&Table, T, f64) -> Result<()> + Send,
    ) -> Result<Vec<Note>> {
        let (leaves, all_rows) =
            (self.wanted(uses)?, self.file.metadata().file_metadata().num_rows());
        let (mut table, mut rows_read) = (Table::new(self.header()), 0);
        let mut deliver = |batches: Option<Vec<Batch>>| {
            let Some(batches) = batches else { return Ok(()) };
            table.set_columns(&Vec::from_iter(batches.iter().map(Batch::series)), rows_read + 1)?;
            rows_read += table.rows() as u64;
            let done = (rows_read as f64 / all_rows.max(1) as f64).min(1.0);
            monitor.progress(Progress { stage: "reading", done });
            if monitor.interrupted() {
                return Err(Error::Interrupted);
            }
            let result = work(&mut table)?;
            finish(&table, result, done)
        };
        let damaged = |error: ParquetError| {
            self.header.invalid(format!("it is damaged, or cannot be read: {error}"))
        };
        let step = (BATCH_CELLS / uses.len().max(1)).max(64);
        parallel::with_threads(self.threads, || {
            let mut decoded = None;
            for group in 0..self.file.num_row_groups() {
                let group = self.file.get_row_group(group).map_err(damaged)?;
                let open = |leaf: &Option<_>| {
                    leaf.map(|(leaf, wanted)| Column::new(&*group, leaf, wanted)).transpose()
                };
                let columns: Result<Vec<_>, _> = parallel::map(&leaves, open).into_iter().collect();
                let (mut columns, rows) =
                    (columns.map_err(damaged)?, group.metadata().num_rows().max(0) as usize);
                for rows in (0..rows).step_by(step).map(|start| step.min(rows - start)) {
                    let decode = |column: &mut Option<Column>| match column {
                        Some(column) => column.next(rows),
                        None => Ok(Batch::Numbers(vec![0.0; rows])),
                    };
                    let (delivered, next) = rayon::join(
                        || deliver(decoded.take()),
                        || parallel::map(&mut columns, decode),
                    );
                    delivered?;
                    decoded = Some(next.into_iter().collect::<Result<_, _>>().map_err(damaged)?);
                }
            }
            deliver(decoded).map(|()| Vec::new())
        })?
    }
}
