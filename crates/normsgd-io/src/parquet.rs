//! Parquet files, read a batch of rows at a time.

use crate::input::Input;
use crate::shared_file::SharedFile;
use crate::table::{Header, Series, Source, Table};
use crate::text::quoted;
use crate::{Error, Note, ReadOptions, Result};
use foldhash::HashMap;
use normsgd::{Monitor, Progress, parallel};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use std::hash::Hash;
use std::sync::Arc;

const BATCH_CELLS: usize = 1 << 19;

/// An opened Parquet file.
pub(crate) struct Parquet {
    file: SerializedFileReader<SharedFile>,
    header: Arc<Header>,
    threads: Option<usize>,
}

impl Parquet {
    pub fn open(input: Input, options: &ReadOptions) -> Result<Self> {
        let path = input.origin.path.clone();
        let file = SerializedFileReader::new(SharedFile::new(input.into_file()?))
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
        let (leaves, description) = (self.leaves(used)?, self.file.metadata().file_metadata());
        let (mut table, mut rows_read) = (Table::new(self.header()), 0);
        let damaged = |error: ParquetError| self.header.invalid(error);
        let read_groups = || {
            for group in 0..self.file.num_row_groups() {
                let group = self.file.get_row_group(group).map_err(damaged)?;
                let open = |leaf| {
                    Ok((group.get_column_reader(leaf)?, description.schema_descr().column(leaf)))
                };
                let readers = leaves.iter().map(|leaf| leaf.map(open).transpose());
                let mut readers: Vec<_> = readers.collect::<Result<_, _>>().map_err(damaged)?;
                let (rows, step) = (
                    group.metadata().num_rows().max(0) as usize,
                    (BATCH_CELLS / used.len().max(1)).max(64),
                );
                for rows in (0..rows).step_by(step).map(|start| step.min(rows - start)) {
                    let batches = parallel::map(&mut readers, |reader| match reader {
                        Some((reader, column)) => read_batch(reader, column, rows),
                        None => Ok(Batch::Numbers(vec![0.0; rows])),
                    });
                    let batches: Vec<Batch> =
                        batches.into_iter().collect::<Result<_, _>>().map_err(damaged)?;
                    table.set_columns(
                        &batches.iter().map(Batch::series).collect::<Vec<_>>(),
                        rows_read + 1,
                    )?;
                    rows_read += rows as u64;
                    let done = (rows_read as f64 / description.num_rows().max(1) as f64).min(1.0);
                    monitor.progress(Progress { stage: "reading", done });
                    if monitor.interrupted() {
                        return Err(Error::Interrupted);
                    }
                    let result = work(&mut table)?;
                    finish(&table, result, done)?;
                }
            }
            Ok(Vec::new())
        };
        parallel::with_threads(self.threads, read_groups)?
    }
}

/// Some rows of one column.
enum Batch {
    Numbers(Vec<f64>),
    Text(Vec<i64>, Vec<String>),
}

impl Batch {
    fn numbers<V>(values: Vec<Option<V>>, number: impl Fn(V) -> f64) -> Self {
        Self::Numbers(values.into_iter().map(|value| value.map_or(f64::NAN, &number)).collect())
    }

    fn text<V: Eq + Hash>(
        values: impl IntoIterator<Item = Option<V>>,
        spell: impl Fn(&V) -> String,
    ) -> Self {
        let (mut known, mut words) = (HashMap::default(), Vec::new());
        let mut code = |value| {
            *known.entry(value).or_insert_with_key(|value| {
                words.push(spell(value));
                words.len() as i64 - 1
            })
        };
        Self::Text(values.into_iter().map(|value| value.map_or(-1, &mut code)).collect(), words)
    }

    fn series(&self) -> Series<'_> {
        match self {
            Self::Numbers(values) => Series::Numbers(values),
            Self::Text(codes, words) => Series::Text { codes, words },
        }
    }
}

/// Reads values as a CSV export would spell them, so that both give the same model.
fn read_batch(
    reader: &mut ColumnReader,
    column: &ColumnDescriptor,
    rows: usize,
) -> Result<Batch, ParquetError> {
    fn map<A, B>(values: Vec<Option<A>>, convert: impl Fn(A) -> B) -> Vec<Option<B>> {
        values.into_iter().map(|value| value.map(&convert)).collect()
    }
    let (unsigned, wide) = (
        column.converted_type() == ConvertedType::UINT_32,
        column.converted_type() == ConvertedType::UINT_64,
    );
    Ok(match reader {
        ColumnReader::BoolColumnReader(reader) => {
            Batch::text(values(reader, rows)?, bool::to_string)
        }
        ColumnReader::FloatColumnReader(reader) => Batch::numbers(values(reader, rows)?, f64::from),
        ColumnReader::DoubleColumnReader(reader) => {
            Batch::numbers(values(reader, rows)?, f64::from)
        }
        ColumnReader::Int32ColumnReader(reader) => integers(
            map(values(reader, rows)?, |n| if unsigned { (n as u32).into() } else { n.into() }),
            column,
        ),
        ColumnReader::Int64ColumnReader(reader) => integers(
            map(values(reader, rows)?, |n| if wide { (n as u64).into() } else { n.into() }),
            column,
        ),
        ColumnReader::Int96ColumnReader(reader) => Batch::text(
            map(values(reader, rows)?, |time| time.to_seconds().div_euclid(86_400).into()),
            date,
        ),
        ColumnReader::ByteArrayColumnReader(reader) => bytes(
            values(reader, rows)?
                .iter()
                .map(|value| value.as_ref().map(|value| value.data()))
                .collect(),
            column,
        ),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => bytes(
            values(reader, rows)?
                .iter()
                .map(|value| value.as_ref().map(|value| value.data()))
                .collect(),
            column,
        ),
    })
}

fn values<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    rows: usize,
) -> Result<Vec<Option<T::T>>, ParquetError> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    if reader.read_records(rows, Some(&mut levels), None, &mut values)?.0 != rows {
        return Err(ParquetError::EOF("a column has too few rows".into()));
    }
    if values.len() == rows {
        return Ok(values.into_iter().map(Some).collect());
    }
    let mut values = values.into_iter();
    Ok(levels.into_iter().map(|level| if level > 0 { values.next() } else { None }).collect())
}

fn integers(values: Vec<Option<i128>>, column: &ColumnDescriptor) -> Batch {
    let per_day: Option<i128> = match (column.logical_type_ref(), column.converted_type()) {
        (_, ConvertedType::DATE) => Some(1),
        (_, ConvertedType::TIMESTAMP_MILLIS) => Some(86_400_000),
        (_, ConvertedType::TIMESTAMP_MICROS) => Some(86_400_000_000),
        (Some(LogicalType::Timestamp(time)), _) => Some(match time.unit {
            TimeUnit::MILLIS => 86_400_000,
            TimeUnit::MICROS => 86_400_000_000,
            TimeUnit::NANOS => 86_400_000_000_000,
        }),
        _ => None,
    };
    if let Some(per_day) = per_day {
        Batch::text(values.into_iter().map(|time| Some(time?.div_euclid(per_day))), date)
    } else if column.converted_type() == ConvertedType::DECIMAL {
        let scale = 10f64.powi(column.type_scale());
        Batch::numbers(values, |digits| digits as f64 / scale)
    } else if values.iter().flatten().any(|value| value.abs() >= 10i128.pow(15)) {
        Batch::text(values, i128::to_string)
    } else {
        Batch::numbers(values, |value| value as i64 as f64)
    }
}

fn bytes(values: Vec<Option<&[u8]>>, column: &ColumnDescriptor) -> Batch {
    if column.converted_type() == ConvertedType::DECIMAL {
        let sign = |bytes: &[u8]| -i128::from(bytes.first().is_some_and(|&byte| byte >= 0x80));
        let big_endian = |bytes: &[u8]| {
            bytes.iter().fold(sign(bytes), |value, &byte| value << 8 | i128::from(byte))
        };
        integers(values.into_iter().map(|value| value.map(big_endian)).collect(), column)
    } else if column.logical_type_ref() == Some(&LogicalType::Float16) {
        Batch::numbers(values, |bytes| {
            bytes.try_into().map_or(f64::NAN, |bytes| half::f16::from_le_bytes(bytes).into())
        })
    } else {
        Batch::text(values, |bytes| {
            str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), String::from)
        })
    }
}

fn date(days_since_1970: &i128) -> String {
    const JULIAN_1970: i128 = 2_440_588;
    let date = (days_since_1970 + JULIAN_1970)
        .try_into()
        .ok()
        .and_then(|day| time::Date::from_julian_day(day).ok());
    date.map_or(String::new(), |date| date.to_string())
}
