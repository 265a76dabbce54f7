//! Files from bytes, matrices as plain rows, and seeded damage.

use normsgd::linear::{Matrix, Values};
use normsgd::rand::RngExt;
use normsgd::{Rng, Silent};
use normsgd_io::{Dataset, Note, ReadOptions, Result, Schema};
use tempfile::NamedTempFile;

pub fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    file
}

pub fn read_with(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Dataset> {
    normsgd_io::read(file(bytes).path(), options, &Silent)
}

pub fn read(bytes: impl AsRef<[u8]>) -> Result<Dataset> {
    read_with(bytes, &ReadOptions::default())
}

pub fn names(dataset: &Dataset) -> Vec<String> {
    (0..dataset.schema.features.count())
        .map(|column| dataset.schema.features.name(column))
        .collect()
}

pub fn notes(dataset: &Dataset) -> String {
    dataset
        .notes
        .iter()
        .map(|(Note::Info(note) | Note::Warning(note))| format!("{note}\n"))
        .collect()
}

pub fn options(change: impl FnOnce(&mut ReadOptions)) -> ReadOptions {
    let mut options = ReadOptions::default();
    change(&mut options);
    options
}

/// The nonzeros of each row, read block by block.
pub fn streamed(
    bytes: impl AsRef<[u8]>,
    schema: &Schema,
    wanted: &[u32],
    options: &ReadOptions,
) -> Result<Vec<Vec<(usize, f64)>>> {
    let mut all = Vec::new();
    let finish = |rows: Vec<_>| {
        all.extend(rows);
        Ok(())
    };
    normsgd_io::read_blocks(
        file(bytes).path(),
        (schema, wanted),
        options,
        &Silent,
        |block| Ok(nonzeros(&block.x)),
        finish,
    )?;
    Ok(all)
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, parts: &[&str]) {
    let message =
        result.err().unwrap_or_else(|| panic!("accepted; expected {parts:?}")).to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

/// The nonzeros of each row, as pairs of column and value.
pub fn nonzeros(x: &Matrix) -> Vec<Vec<(usize, f64)>> {
    let value = |k: usize| match x.values() {
        Values::F32(values) => f64::from(values[k]),
        Values::F64(values) => values[k],
    };
    let row = |i: usize| -> Vec<_> {
        match x.pattern() {
            Some((starts, at)) => {
                (starts[i]..starts[i + 1]).map(|k| (at[k] as usize, value(k))).collect()
            }
            None => (0..x.columns()).map(|j| (j, value(i * x.columns() + j))).collect(),
        }
    };
    let sorted = |mut row: Vec<(usize, f64)>| {
        row.retain(|&(_, value)| value != 0.0);
        row.sort_by_key(|&(column, _)| column);
        row
    };
    (0..x.rows()).map(row).map(sorted).collect()
}

/// How many damaged inputs to try. `NORMSGD_FUZZ=1000` tries a thousand times as many.
pub fn rounds(usual: usize) -> usize {
    usual * std::env::var("NORMSGD_FUZZ").map_or(1, |factor| factor.parse().unwrap())
}

/// `bytes` after a few cuts, copies and changes.
pub fn damaged(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    const PIECES: &[&str] = &[
        "\n",
        "\r",
        " ",
        "\t",
        ":",
        "#",
        ",",
        ";",
        "\"",
        ".",
        "-",
        "e999",
        "nan",
        "0",
        "1",
        "9",
        "\0",
        "[",
        "]",
        "{",
        "}",
        "null",
        "é",
        "99999999999999999999",
        "2147483647",
        "18446744073709551615",
    ];
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.random_range(1..4) {
        let start = rng.random_range(0..=bytes.len());
        let span = start..bytes.len().min(start + rng.random_range(0..4usize).pow(2));
        let piece = match rng.random_range(0..10) {
            0 | 8 | 9 => span.clone().map(|_| rng.random()).collect(),
            1 => bytes[span.clone()].repeat(2),
            2 => Vec::new(),
            _ => PIECES[rng.random_range(0..PIECES.len())].into(),
        };
        bytes.splice(span, piece);
    }
    bytes
}
