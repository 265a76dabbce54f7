//! What a Parquet file says about its columns beyond their values.

use crate::table::Declared;
use base64::Engine;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::ColumnDescriptor;
use polars_arrow_format::ipc::{self, planus::ReadAsRoot};

fn metadata<'a>(file: &'a FileMetaData, key: &str) -> Option<&'a str> {
    file.key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref()
}

/// A function that says whether a name is that of the index of the frame that was saved.
pub(super) fn is_index(file: &FileMetaData) -> impl Fn(&str) -> bool + use<> {
    let pandas = metadata(file, "pandas").and_then(|json| serde_json::from_str(json).ok());
    let pandas: serde_json::Value = pandas.unwrap_or_default();
    move |name| {
        let named = pandas["index_columns"].as_array();
        named.is_some_and(|named| named.iter().any(|index| index == name))
            || name == "__null_dask_index__"
            || name.starts_with("__index_level_")
    }
}

/// For each of the schema's fields, what only Arrow has a type for: durations and categories.
pub(super) fn from_arrow(file: &FileMetaData) -> Option<Vec<Declared>> {
    let bytes = base64::prelude::BASE64_STANDARD.decode(metadata(file, "ARROW:schema")?).ok()?;
    // A message starts with a marker and its length.
    let message = ipc::MessageRef::read_as_root(bytes.strip_prefix(&[0xff; 4])?.get(4..)?).ok()?;
    let ipc::MessageHeaderRef::Schema(schema) = message.header().ok()?? else { return None };
    let declared = |field: ipc::FieldRef| {
        Some(match (field.dictionary().ok()?, field.type_().ok()??) {
            (Some(_), _) => Declared::Categories,
            (None, ipc::TypeRef::Duration(duration)) => Declared::Seconds {
                ticks: Some(match duration.unit().ok()? {
                    ipc::TimeUnit::Second => 1.0,
                    ipc::TimeUnit::Millisecond => 1e3,
                    ipc::TimeUnit::Microsecond => 1e6,
                    ipc::TimeUnit::Nanosecond => 1e9,
                }),
            },
            _ => Declared::Nothing,
        })
    };
    let fields = schema.fields().ok()??.iter();
    let types =
        Vec::from_iter(fields.map(|f| f.ok().and_then(declared).unwrap_or(Declared::Nothing)));
    (types.len() == file.schema().get_fields().len()).then_some(types)
}

/// A stored column, by its position among those.
#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub position: usize,
    pub clock: Option<Clock>,
}

/// A column of whole numbers that count time.
#[derive(Clone, Copy)]
pub(super) enum Clock {
    /// From 1970, with so many ticks in a day.
    Dates { per_day: i64 },
    /// From midnight or from nothing, with so many ticks in a second.
    Seconds { ticks: f64 },
}

impl Clock {
    pub fn of(column: &ColumnDescriptor, arrow: Declared) -> Option<Self> {
        let per_second = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000,
            TimeUnit::MICROS => 1_000_000,
            TimeUnit::NANOS => 1_000_000_000,
        };
        let dates = |unit| Self::Dates { per_day: 86_400 * per_second(unit) };
        let times = |unit| Self::Seconds { ticks: per_second(unit) as f64 };
        Some(match (column.logical_type_ref(), column.converted_type(), arrow) {
            (Some(LogicalType::Timestamp(time)), ..) => dates(&time.unit),
            (Some(LogicalType::Time(time)), ..) => times(&time.unit),
            (_, ConvertedType::DATE, _) => Self::Dates { per_day: 1 },
            (_, ConvertedType::TIMESTAMP_MILLIS, _) => dates(&TimeUnit::MILLIS),
            (_, ConvertedType::TIMESTAMP_MICROS, _) => dates(&TimeUnit::MICROS),
            (_, ConvertedType::TIME_MILLIS, _) => times(&TimeUnit::MILLIS),
            (_, ConvertedType::TIME_MICROS, _) => times(&TimeUnit::MICROS),
            (.., Declared::Seconds { ticks: Some(ticks) }) => Self::Seconds { ticks },
            _ if column.physical_type() == Physical::INT96 => dates(&TimeUnit::MICROS),
            _ => return None,
        })
    }

    pub fn declared(self) -> Declared {
        match self {
            Self::Dates { .. } => Declared::Dates,
            Self::Seconds { ticks } => Declared::Seconds { ticks: Some(ticks) },
        }
    }
}

/// Bytes as text, with escapes if they are not UTF-8.
pub(super) fn word(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), String::from)
}
