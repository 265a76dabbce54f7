//! One column of a row group, with its values spelled as a CSV export would spell them.

use super::dictionary::Dictionary;
use super::types::{Clock, Leaf, word};
use crate::table::{Series, Use, calendar};
use foldhash::HashMap;
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType};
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
    leaf: Leaf,
    wanted: Use,
    rows_read: usize,
    /// Text is read as codes for as long as it is stored so, and then by `reader`.
    dictionary: Option<Dictionary>,
    reader: Option<ColumnReader>,
    levels: Vec<i16>,
}

impl<'a> Column<'a> {
    pub fn new(group: &'a dyn RowGroupReader, leaf: Leaf, wanted: Use) -> Result<Self> {
        let dictionary = Dictionary::open(group, leaf.position)?;
        Ok(Self { group, leaf, wanted, rows_read: 0, dictionary, reader: None, levels: Vec::new() })
    }

    pub fn next(&mut self, rows: usize) -> Result<Batch> {
        let mut next = Next { skip: 0, rows, levels: &mut self.levels };
        let coded = self.dictionary.as_mut().and_then(|Dictionary { codes, words }| {
            let codes = next.of(codes).ok()?.into_iter().map(i64::from);
            Some(Batch::Text(codes.collect(), words.clone()))
        });
        let mut batch = if let Some(batch) = coded {
            batch
        } else {
            let reader = match &mut self.reader {
                Some(reader) => reader,
                None => {
                    (self.dictionary, next.skip) = (None, self.rows_read);
                    self.reader.insert(self.group.get_column_reader(self.leaf.position)?)
                }
            };
            let column = self.group.metadata().column(self.leaf.position).column_descr();
            Decoder { column, clock: self.leaf.clock, wanted: self.wanted }.decode(reader, next)?
        };
        self.rows_read += rows;
        batch.spread(&self.levels);
        Ok(batch)
    }
}

/// The rows to read next, and where to say which of them have a value.
struct Next<'a> {
    skip: usize,
    rows: usize,
    levels: &'a mut Vec<i16>,
}

impl Next<'_> {
    fn of<T: DataType>(&mut self, reader: &mut ColumnReaderImpl<T>) -> Result<Vec<T::T>> {
        let mut values = Vec::with_capacity(self.rows);
        self.levels.clear();
        reader.skip_records(self.skip)?;
        let (rows, ..) = reader.read_records(self.rows, Some(self.levels), None, &mut values)?;
        let too_few = || ParquetError::EOF("a column has too few rows".into());
        (rows == self.rows).then_some(values).ok_or_else(too_few)
    }
}

/// How a column's stored values become numbers or text.
struct Decoder<'a> {
    column: &'a ColumnDescriptor,
    clock: Option<Clock>,
    wanted: Use,
}

impl Decoder<'_> {
    fn decode(&self, reader: &mut ColumnReader, mut next: Next) -> Result<Batch> {
        use ColumnReader::*;
        let unsigned =
            matches!(self.column.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
        Ok(match reader {
            BoolColumnReader(reader) => Batch::text(next.of(reader)?, bool::to_string),
            FloatColumnReader(reader) if self.wanted == Use::Written => {
                let spell = |&bits: &u32| match f32::from_bits(bits) {
                    value if value.is_nan() => String::new(),
                    value => (value + 0.0).to_string(),
                };
                Batch::text(next.of(reader)?.into_iter().map(f32::to_bits), spell)
            }
            FloatColumnReader(reader) => Batch::numbers(next.of(reader)?, f64::from),
            DoubleColumnReader(reader) => Batch::Numbers(next.of(reader)?),
            Int32ColumnReader(reader) => {
                let widen = |&n: &i32| if unsigned { (n as u32).into() } else { n.into() };
                self.integers(next.of(reader)?.iter().map(widen))
            }
            Int64ColumnReader(reader) => {
                let widen = |&n: &i64| if unsigned { (n as u64).into() } else { n.into() };
                self.integers(next.of(reader)?.iter().map(widen))
            }
            Int96ColumnReader(reader) => {
                self.integers(next.of(reader)?.iter().map(|time| time.to_micros().into()))
            }
            ByteArrayColumnReader(reader) => self.bytes(next.of(reader)?.iter().map(|v| v.data())),
            FixedLenByteArrayColumnReader(reader) => {
                self.bytes(next.of(reader)?.iter().map(|v| v.data()))
            }
        })
    }

    fn integers(&self, values: impl Iterator<Item = i128> + Clone) -> Batch {
        match self.clock {
            Some(Clock::Dates { per_day }) if self.wanted == Use::Values => {
                Batch::numbers(values, |time| time as i64 as f64 / (per_day as f64 / calendar::DAY))
            }
            Some(Clock::Dates { per_day }) => {
                let days = values.map(|time| (time as i64).div_euclid(per_day));
                Batch::text(days, |&days| calendar::spell_date(days))
            }
            Some(Clock::Seconds { ticks }) if self.wanted == Use::Written => {
                Batch::text(values, |&time| calendar::spell_clock(time as f64 / ticks))
            }
            Some(Clock::Seconds { ticks }) => {
                Batch::numbers(values, |time| time as i64 as f64 / ticks)
            }
            None if self.is_decimal() => Batch::numbers(values, |digits| self.decimal(digits)),
            None if values.clone().any(|value| value.abs() >= 10i128.pow(15)) => {
                Batch::text(values, i128::to_string)
            }
            None => Batch::numbers(values, |value| value as i64 as f64),
        }
    }

    fn bytes<'a>(&self, values: impl Iterator<Item = &'a [u8]>) -> Batch {
        if self.is_decimal() {
            Batch::numbers(values, |bytes| {
                let digits = BigInt::from_signed_bytes_be(bytes);
                i128::try_from(&digits).map_or_else(|_| self.parse(digits), |d| self.decimal(d))
            })
        } else if self.column.logical_type_ref() == Some(&LogicalType::Float16) {
            Batch::numbers(values, |bytes| {
                bytes.try_into().map_or(f64::NAN, |bytes| half::f16::from_le_bytes(bytes).into())
            })
        } else {
            Batch::text(values, |bytes| word(bytes))
        }
    }

    fn is_decimal(&self) -> bool {
        self.column.converted_type() == ConvertedType::DECIMAL
    }

    /// The number with these digits, correctly rounded.
    fn decimal(&self, digits: i128) -> f64 {
        let scale = self.column.type_scale();
        // Both operands are then exact.
        let is_small = digits.unsigned_abs() < 1 << 53 && (0..=22).contains(&scale);
        if is_small { digits as i64 as f64 / 10f64.powi(scale) } else { self.parse(digits) }
    }

    fn parse(&self, digits: impl std::fmt::Display) -> f64 {
        format!("{digits}e{}", -i64::from(self.column.type_scale())).parse().unwrap_or(f64::NAN)
    }
}
