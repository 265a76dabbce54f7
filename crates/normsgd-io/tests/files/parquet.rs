//! Parquet files of many pages and row groups, against their CSV export.

use crate::support::{nonzeros, read, read_with, streamed};
use normsgd::linear::{Job, Settings};
use normsgd_io::ReadOptions;
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

const ROWS: usize = 200_000;
const GROUP_ROWS: usize = 150_000;

fn amount(i: usize) -> Option<f64> {
    (!i.is_multiple_of(13)).then_some((i * 7 % 100) as f64 / 10.0)
}

/// Late in the first group so many towns appear that the writer gives up on its dictionary.
fn town(i: usize) -> Option<String> {
    let towns = if (120_000..GROUP_ROWS).contains(&i) { 500 } else { 5 };
    (!i.is_multiple_of(11)).then(|| format!("town {}", i % towns))
}

fn label(i: usize) -> &'static str {
    if amount(i).unwrap_or(9.0) + (i % 5 + i % 7) as f64 > 10.0 { "yes" } else { "no" }
}

fn write<T: DataType>(
    group: &mut SerializedRowGroupWriter<&mut Vec<u8>>,
    cells: impl Iterator<Item = Option<T::T>> + Clone,
) {
    let levels: Vec<i16> = cells.clone().map(|cell| cell.is_some().into()).collect();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(&Vec::from_iter(cells.flatten()), Some(&levels), None).unwrap();
    column.close().unwrap();
}

fn parquet(compression: Compression) -> Vec<u8> {
    let schema = "message m { optional double amount; optional binary town; optional binary y; }";
    let properties = WriterProperties::builder()
        .set_compression(compression)
        .set_dictionary_page_size_limit(1000);
    let (schema, mut bytes) = (parse_message_type(schema).unwrap(), Vec::new());
    let mut file =
        SerializedFileWriter::new(&mut bytes, schema.into(), properties.build().into()).unwrap();
    for rows in [0..GROUP_ROWS, GROUP_ROWS..ROWS] {
        let mut group = file.next_row_group().unwrap();
        write::<DoubleType>(&mut group, rows.clone().map(amount));
        write::<ByteArrayType>(&mut group, rows.clone().map(|i| Some(ByteArray::from(&*town(i)?))));
        write::<ByteArrayType>(&mut group, rows.map(|i| Some(label(i).into())));
        group.close().unwrap();
    }
    file.close().unwrap();
    bytes
}

fn csv() -> String {
    let line = |i| {
        let amount = amount(i).map_or(String::new(), |amount| amount.to_string());
        format!("{amount},{},{}\n", town(i).unwrap_or_default(), label(i))
    };
    "amount,town,y\n".to_string() + &(0..ROWS).map(line).collect::<String>()
}

#[test]
fn every_compression_gives_the_rows_of_the_csv() {
    use Compression::*;
    let expected = read(csv()).unwrap();
    for compression in [
        SNAPPY,
        LZ4_RAW,
        GZIP(Default::default()),
        ZSTD(Default::default()),
        BROTLI(Default::default()),
    ] {
        let found = read(parquet(compression)).unwrap();
        assert!(found.x == expected.x && found.y == expected.y && found.schema == expected.schema);
    }
    let all = Vec::from_iter(0..expected.x.columns() as u32);
    let blocks = streamed(parquet(SNAPPY), &expected.schema, &all, &ReadOptions::default());
    assert!(blocks.unwrap() == nonzeros(&expected.x));
}

#[test]
fn a_streamed_file_gives_the_model_of_the_whole() {
    let (memory, settings) = (16_000_000, Settings { tol: 1e-10, ..Settings::default() });
    let whole = Job::default().fit(&read(csv()).unwrap().data().unwrap(), &settings).unwrap();
    let options = ReadOptions { memory: Some(memory), ..ReadOptions::default() };
    let mut dataset = read_with(parquet(Compression::SNAPPY), &options).unwrap();
    assert_eq!((dataset.x.rows(), dataset.rows()), (0, ROWS));
    let parts = dataset.partitions(memory, &settings).unwrap().unwrap();
    let found = Job::default().fit_partitions(parts, &settings).unwrap();
    assert!((found.summary.objective / whole.summary.objective - 1.0).abs() < 1e-8);
    assert_eq!(found.summary.features, whole.summary.features);
}
