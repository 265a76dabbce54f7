//! The LIBSVM reader, against rows that are known and against a plain parser.

use crate::support::{assert_refused, damaged, file, nonzeros, read, read_with, rounds, streamed};
use normsgd::linear::Values;
use normsgd::rand::{RngExt, SeedableRng};
use normsgd::{Monitor, Rng};
use normsgd_io::{Dataset, Error, ReadOptions, TextFormat};
use std::io::{Read, Write};

type Row = (f64, Vec<(u64, f64)>);

fn rows_of(dataset: &Dataset) -> Vec<Row> {
    let by_id = |(column, value)| (dataset.schema.features.name(column).parse().unwrap(), value);
    let rows = nonzeros(&dataset.x).into_iter().map(|row| row.into_iter().map(by_id).collect());
    dataset.y.iter().copied().zip(rows).collect()
}

/// The format, parsed in the most obvious way.
fn parse_plainly(text: &[u8]) -> Option<Vec<Row>> {
    let number = |text: &str| text.parse().ok().filter(|value: &f64| value.is_finite());
    let mut rows = Vec::new();
    for line in String::from_utf8_lossy(text).split(['\n', '\r']) {
        let words = line.split('#').next()?.split([' ', '\t']).filter(|word| !word.is_empty());
        let mut words = words.filter(|word| !word.starts_with("qid:"));
        let Some(label) = words.next() else { continue };
        let pair = |word: &str| {
            let (id, value) = word.split_once(':').filter(|_| !word.starts_with('+'))?;
            Some((id.parse().ok()?, number(value)?))
        };
        let mut pairs: Vec<(u64, f64)> = words.map(pair).collect::<Option<_>>()?;
        pairs.is_sorted_by(|a, b| a.0 < b.0).then_some(())?;
        pairs.retain(|&(_, value)| value != 0.0);
        rows.push((number(label)?, pairs));
    }
    Some(rows).filter(|rows| !rows.is_empty())
}

/// Rows that use each of `ids` with the given chance.
fn generate(rows: usize, ids: &[u64], chance: f64, value: fn(&mut Rng) -> f64) -> String {
    let rng = &mut Rng::seed_from_u64(1);
    let mut text = String::new();
    for _ in 0..rows {
        text += &rng.random_range(-1..3).to_string();
        for id in ids {
            if rng.random_bool(chance) {
                text += &format!(" {id}:{}", value(rng));
            }
        }
        text += ["\n", " \n", "\r\n", "\t# 1:2\n\n"][rng.random_range(0..4)];
    }
    text
}

#[test]
fn large_files_of_every_shape_are_read_exactly() {
    let narrow: Vec<u64> = (1..40).collect();
    let hashed: Vec<u64> = (0..64).map(|bit| (1 << bit) - 1).collect();
    let wide: Vec<u64> = (0..60_000).collect();
    let quarters = |rng: &mut Rng| f64::from(rng.random_range(-99..99)) / 4.0;
    let rarely_double = |rng: &mut Rng| if rng.random_bool(1e-5) { 0.1 } else { 1.0 };
    let any = |rng: &mut Rng| rng.random::<f64>() * 10f64.powi(rng.random_range(-9..9));
    for (text, dense, single) in [
        (generate(5_000, &narrow, 0.9, quarters), true, true),
        (generate(30_000, &narrow, 0.5, rarely_double), false, false),
        (generate(3_000, &hashed, 0.2, any), false, false),
        (generate(3, &wide, 0.999, quarters), true, true),
        (
            generate(3_000, &narrow, 1.0, quarters) + &generate(900, &hashed, 0.2, quarters),
            false,
            true,
        ),
        (generate(3_000, &narrow, 1.0, quarters) + "1 1000:1\n1\n", true, true),
        (generate(3_000, &narrow, 1.0, quarters) + &generate(1, &wide, 1.0, quarters), false, true),
    ] {
        for threads in [1, 5] {
            let options = ReadOptions { threads: Some(threads), ..ReadOptions::default() };
            let dataset = read_with(&text, &options).unwrap();
            assert!(Some(rows_of(&dataset)) == parse_plainly(text.as_bytes()));
            assert_eq!(dataset.x.pattern().is_none(), dense);
            assert_eq!(matches!(dataset.x.values(), Values::F32(_)), single);

            let all = Vec::from_iter(0..dataset.x.columns() as u32);
            assert!(
                streamed(&text, &dataset.schema, &all, &options).unwrap() == nonzeros(&dataset.x)
            );
        }
    }
}

#[test]
fn damaged_text_is_refused_or_read_as_the_plain_parser_reads_it() {
    let text = b"+1 1:2.5 7:-1e3 12345678901:.25 # a:b\n\n-1\r\n2 0:1\t3:0.123456789012 \n0.5 2:7";
    let options = ReadOptions { format: Some(TextFormat::Libsvm), ..ReadOptions::default() };
    let (rng, mut accepted) = (&mut Rng::seed_from_u64(0), 0);
    for _ in 0..rounds(2_000) {
        let text = damaged(text, rng);
        let rows = read_with(&text, &options).ok().map(|dataset| rows_of(&dataset));
        assert_eq!(rows, parse_plainly(&text), "{:?}", String::from_utf8_lossy(&text));
        accepted += usize::from(rows.is_some());
    }
    assert!(accepted > 100);
}

#[test]
fn a_fault_is_named_with_its_line() {
    for (line, cause) in [
        ("1 2:1 2:3", "repeated"),
        ("1 2:1 1:3", "must rise"),
        ("1 2:", "no value"),
        ("1 2:1 3", "\"3\" is not of the form id:value"),
        ("1 2:nan", "not a finite number"),
        ("1 -2:1", "not a whole number"),
        ("1 18446744073709551616:1", "not a whole number"),
        ("2:1", "no label"),
        ("cat 2:1", "the label \"cat\""),
        ("1 2:1\0", "out of place"),
    ] {
        for end in ["\n", "\r\n", "\r"] {
            let good = format!("1 qid:4 1:1{end}").repeat(50_000);
            assert_refused(read(format!("{good}{line}{end}{good}x")), &["line 50001:", cause]);
        }
    }
    assert_refused(read(""), &["no rows"]);
}

#[test]
fn every_compression_and_byte_order_mark_gives_the_same_rows() {
    let text = "1 1:0.5 3:2\n-1 2:1\n".repeat(50);
    let all = |mut encoder: Box<dyn Read + '_>| {
        let mut bytes = Vec::new();
        encoder.read_to_end(&mut bytes).map(|_| bytes).unwrap()
    };
    let bytes = text.as_bytes();
    for packed in [
        all(Box::new(flate2::read::GzEncoder::new(bytes, Default::default()))),
        all(Box::new(bzip2::read::BzEncoder::new(bytes, Default::default()))),
        all(Box::new(liblzma::read::XzEncoder::new(bytes, 1))),
        zstd::encode_all(bytes, 1).unwrap(),
    ] {
        // Parallel compressors and `cat` both make files of several streams.
        let twice = rows_of(&read(packed.repeat(2)).unwrap());
        assert_eq!(Some(twice), parse_plainly(&bytes.repeat(2)));
        assert_refused(read(&packed[..packed.len() - 5]), &["cut short"]);
    }
    let marked = format!("\u{feff}{text}");
    for bytes in
        [marked.clone().into_bytes(), marked.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        assert_eq!(Some(rows_of(&read(bytes).unwrap())), parse_plainly(text.as_bytes()));
    }
}

#[test]
fn an_endless_line_is_refused() {
    let mut packed = zstd::Encoder::new(Vec::new(), 1).unwrap();
    packed.write_all(b"1 1:1\n1 1:1 ").unwrap();
    let spaces = vec![b' '; 1 << 20];
    (0..=normsgd_io::limits::LINE_BYTES >> 20).for_each(|_| packed.write_all(&spaces).unwrap());
    assert_refused(read(packed.finish().unwrap()), &["line 2:", "limit of 128 MiB"]);
}

#[test]
fn reading_stops_when_the_monitor_asks() {
    struct Stop;
    impl Monitor for Stop {
        fn interrupted(&self) -> bool {
            true
        }
    }
    let result = normsgd_io::read(file("1 1:1\n").path(), &ReadOptions::default(), &Stop);
    assert!(matches!(result, Err(Error::Interrupted)));
}
