//! Parquet files, read a batch of rows at a time.

mod column;
mod dictionary;
mod shared_file;

use crate::input::Input;
use crate::table::{Header, Source, Table};
use crate::text::quoted;
use crate::{Error, Note, ReadOptions, Result};
use column::{Batch, Column};
use normsgd::{Monitor, Progress, parallel};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use shared_file::SharedFile;
use std::sync::Arc;

const BATCH_CELLS: usize = 1 << 18;

/// An opened Parquet file.
pub(crate) struct Parquet {
    file: SerializedFileReader<SharedFile>,
    header: Arc<Header>,
    threads: Option<usize>,
}

impl Parquet {
    pub fn open(input: Input, options: &ReadOptions) -> Result<Self> {
        let path = input.origin.path.clone();
        let file = SerializedFileReader::new(SharedFile(input.into_file()?.into()))
            .map_err(|error| Error::invalid(&path, error))?;
        let fields = file.metadata().file_metadata().schema().get_fields();
        let header = Header::new(
            &path,
            fields.iter().map(|field| field.name().trim().into()).collect(),
            false,
        )?;
        Ok(Self { file, header: Arc::new(header), threads: options.threads })
    }

    /// The stored column behind each used one.
    fn leaves(&self, used: &[bool]) -> Result<Vec<Option<usize>>> {
        let (schema, mut leaves) =
            (self.file.metadata().file_metadata().schema_descr(), vec![None; used.len()]);
        for (leaf, stored) in schema.columns().iter().enumerate() {
            let column = schema.get_column_root_idx(leaf);
            if used[column] && (stored.max_rep_level() > 0 || stored.path().parts().len() > 1) {
                let name = quoted(&self.header.names[column]);
                return Err(self.header.invalid(format!(
                    "column {name} holds lists or records; flatten it, or leave it out with --drop"
                )));
            }
            leaves[column] = used[column].then_some(leaf);
        }
        Ok(leaves)
    }
}

impl Source for Parquet {
    fn header(&self) -> Arc<Header> {
        self.header.clone()
    }

    fn stream<T>(
        self,
        used: &[bool],
        monitor: &dyn Monitor,
        work: impl Fn(&mut Table) -> Result<T> + Sync,
        mut finish: impl FnMut(&Table, T, f64) -> Result<()> + Send,
    ) -> Result<Vec<Note>> {
        let (leaves, all_rows) =
            (self.leaves(used)?, self.file.metadata().file_metadata().num_rows());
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
        let step = (BATCH_CELLS / used.len().max(1)).max(64);
        parallel::with_threads(self.threads, || {
            let mut decoded = None;
            for group in 0..self.file.num_row_groups() {
                let group = self.file.get_row_group(group).map_err(damaged)?;
                let open =
                    |leaf: &Option<usize>| leaf.map(|leaf| Column::new(&*group, leaf)).transpose();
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
