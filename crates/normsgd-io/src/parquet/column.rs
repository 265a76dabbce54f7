//! One column of a row group, with its values spelled as a CSV export would spell them.

use super::dictionary::Dictionary;
use crate::table::Series;
use foldhash::HashMap;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::ColumnDescriptor;
use std::hash::Hash;
use std::sync::Arc;

/// Some rows of one column.
pub(super) enum Batch {
    Numbers(Vec<f64>),
    Text(Vec<i64>, Arc<[String]>),
}

impl Batch {
    fn numbers<V>(values: impl IntoIterator<Item = V>, number: impl Fn(V) -> f64) -> Self {
        Self::Numbers(values.into_iter().map(number).collect())
    }

    fn text<V: Eq + Hash>(
        values: impl IntoIterator<Item = V>,
        spell: impl Fn(&V) -> String,
    ) -> Self {
        let (mut known, mut words) = (HashMap::default(), Vec::new());
        let code = |value| {
            *known.entry(value).or_insert_with_key(|value| {
                words.push(spell(value));
                words.len() as i64 - 1
            })
        };
        Self::Text(values.into_iter().map(code).collect(), words.into())
    }

    /// Puts a missing value wherever the level is 0.
    fn spread(&mut self, levels: &[i16]) {
        fn spread<T: Copy>(values: &mut Vec<T>, levels: &[i16], missing: T) {
            if values.len() < levels.len() {
                let mut given = values.iter().copied();
                let next = |&level: &i16| if level > 0 { given.next() } else { None };
                *values = levels.iter().map(next).map(|value| value.unwrap_or(missing)).collect();
            }
        }
        match self {
            Self::Numbers(values) => spread(values, levels, f64::NAN),
            Self::Text(codes, _) => spread(codes, levels, -1),
        }
    }

    pub fn series(&self) -> Series<'_> {
        match self {
            Self::Numbers(values) => Series::Numbers(values),
            Self::Text(codes, words) => Series::Text { codes, words },
        }
    }
}

/// A column whose first rows have been read.
pub(super) struct Column<'a> {
    group: &'a dyn RowGroupReader,
    leaf: usize,
    rows_read: usize,
    /// Text is read as codes for as long as it is stored so, and then by `reader`.
    dictionary: Option<Dictionary>,
    reader: Option<ColumnReader>,
    levels: Vec<i16>,
}

impl<'a> Column<'a> {
    pub fn new(group: &'a dyn RowGroupReader, leaf: usize) -> Result<Self> {
        let dictionary = Dictionary::open(group, leaf)?;
        Ok(Self { group, leaf, rows_read: 0, dictionary, reader: None, levels: Vec::new() })
    }

    pub fn next(&mut self, rows: usize) -> Result<Batch> {
        let mut wanted = Wanted { skip: 0, rows, levels: &mut self.levels };
        let coded = self.dictionary.as_mut().and_then(|Dictionary { codes, words }| {
            let codes = wanted.of(codes).ok()?.into_iter().map(i64::from);
            Some(Batch::Text(codes.collect(), words.clone()))
        });
        let mut batch = if let Some(batch) = coded {
            batch
        } else {
            let reader = match &mut self.reader {
                Some(reader) => reader,
                None => {
                    (self.dictionary, wanted.skip) = (None, self.rows_read);
                    self.reader.insert(self.group.get_column_reader(self.leaf)?)
                }
            };
            decode(reader, self.group.metadata().column(self.leaf).column_descr(), wanted)?
        };
        self.rows_read += rows;
        batch.spread(&self.levels);
        Ok(batch)
    }
}

/// The rows to read next, and where to say which of them have a value.
struct Wanted<'a> {
    skip: usize,
    rows: usize,
    levels: &'a mut Vec<i16>,
}

impl Wanted<'_> {
    fn of<T: DataType>(&mut self, reader: &mut ColumnReaderImpl<T>) -> Result<Vec<T::T>> {
        let mut values = Vec::with_capacity(self.rows);
        self.levels.clear();
        reader.skip_records(self.skip)?;
        let (rows, ..) = reader.read_records(self.rows, Some(self.levels), None, &mut values)?;
        let too_few = || ParquetError::EOF("a column has too few rows".into());
        (rows == self.rows).then_some(values).ok_or_else(too_few)
    }
}

fn decode(
    reader: &mut ColumnReader,
    column: &ColumnDescriptor,
    mut wanted: Wanted,
) -> Result<Batch> {
    use ColumnReader::*;
    let unsigned =
        matches!(column.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
    Ok(match reader {
        BoolColumnReader(reader) => Batch::text(wanted.of(reader)?, bool::to_string),
        FloatColumnReader(reader) => Batch::numbers(wanted.of(reader)?, f64::from),
        DoubleColumnReader(reader) => Batch::Numbers(wanted.of(reader)?),
        Int32ColumnReader(reader) => {
            let widen = |&n: &i32| if unsigned { (n as u32).into() } else { n.into() };
            integers(wanted.of(reader)?.iter().map(widen), column)
        }
        Int64ColumnReader(reader) => {
            let widen = |&n: &i64| if unsigned { (n as u64).into() } else { n.into() };
            integers(wanted.of(reader)?.iter().map(widen), column)
        }
        Int96ColumnReader(reader) => {
            let seconds = wanted.of(reader)?.into_iter().map(|time| time.to_seconds());
            Batch::text(seconds.map(|seconds| seconds.div_euclid(86_400).into()), date)
        }
        ByteArrayColumnReader(reader) => bytes(wanted.of(reader)?.iter().map(|v| v.data()), column),
        FixedLenByteArrayColumnReader(reader) => {
            bytes(wanted.of(reader)?.iter().map(|v| v.data()), column)
        }
    })
}

fn integers(values: impl Iterator<Item = i128> + Clone, column: &ColumnDescriptor) -> Batch {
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
        Batch::text(values.map(|time| time.div_euclid(per_day)), date)
    } else if column.converted_type() == ConvertedType::DECIMAL {
        let scale = 10f64.powi(column.type_scale());
        Batch::numbers(values, |digits| digits as f64 / scale)
    } else if values.clone().any(|value| value.abs() >= 10i128.pow(15)) {
        Batch::text(values, i128::to_string)
    } else {
        Batch::numbers(values, |value| value as i64 as f64)
    }
}

fn bytes<'a>(values: impl Iterator<Item = &'a [u8]> + Clone, column: &ColumnDescriptor) -> Batch {
    if column.converted_type() == ConvertedType::DECIMAL {
        let sign = |bytes: &[u8]| -i128::from(bytes.first().is_some_and(|&byte| byte >= 0x80));
        let big_endian = |bytes: &[u8]| {
            bytes.iter().fold(sign(bytes), |value, &byte| value << 8 | i128::from(byte))
        };
        integers(values.map(big_endian), column)
    } else if column.logical_type_ref() == Some(&LogicalType::Float16) {
        Batch::numbers(values, |bytes| {
            bytes.try_into().map_or(f64::NAN, |bytes| half::f16::from_le_bytes(bytes).into())
        })
    } else {
        Batch::text(values, |bytes| word(bytes))
    }
}

pub(super) fn word(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), String::from)
}

fn date(days_since_1970: &i128) -> String {
    const JULIAN_1970: i128 = 2_440_588;
    let date = (days_since_1970 + JULIAN_1970)
        .try_into()
        .ok()
        .and_then(|day| time::Date::from_julian_day(day).ok());
    date.map_or(String::new(), |date| date.to_string())
}
