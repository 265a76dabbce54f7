//! Compressed files as tools write them, and files whose checksums show damage.

use crate::support::{assert_refused, file, nonzeros, read, read_with, streamed};
use normsgd_io::ReadOptions;
use std::io::{Read, Write};

const ROWS: &[u8] = b"1 1:1 3:2\n0 2:5\n";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    all(flate2::read::GzEncoder::new(bytes, flate2::Compression::fast()))
}

fn bzip2(bytes: &[u8]) -> Vec<u8> {
    all(bzip2::read::BzEncoder::new(bytes, bzip2::Compression::fast()))
}

fn xz(bytes: &[u8]) -> Vec<u8> {
    all(liblzma::read::XzEncoder::new(bytes, 0))
}

/// With a checksum, as the zstd command writes it.
fn zstd(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn with_a_bit_flipped_in_each_byte(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..bytes.len()).map(|at| {
        let mut flipped = bytes.to_vec();
        flipped[at] ^= 1 << (at % 8);
        flipped
    })
}

#[test]
fn streams_may_follow_one_another_and_be_padded_with_zeros() {
    let expected = read(ROWS.repeat(2)).unwrap();
    for compress in [gzip, bzip2, xz, zstd] {
        for zeros in [0, 1, 511, 300_000] {
            let padded = [compress(ROWS), vec![0; zeros]].concat();
            let found = read([&padded[..], &compress(b""), &padded].concat()).unwrap();
            assert_eq!((&found.x, &found.y), (&expected.x, &expected.y));
            assert_refused(
                read([&padded[..], b"other data, or a damaged stream"].concat()),
                &["damaged"],
            );
        }
        let whole = compress(ROWS);
        (6..whole.len()).for_each(|len| assert_refused(read(&whole[..len]), &["cut short"]));
    }
}

#[test]
fn the_longest_window_of_zstd_is_read() {
    // The byte after a frame's flags holds its window, as `zstd --long=31` sets it for a pipe.
    let mut frame = zstd(ROWS);
    assert_eq!(frame[4] & 0x20, 0, "the frame has no window");
    frame[5] = (31 - 10) << 3;
    assert_eq!(read(frame).unwrap().y, [1.0, 0.0]);
}

#[test]
fn a_flipped_bit_never_changes_an_array() {
    let labels = file("0\n1\n0\n1\n");
    let options = ReadOptions { labels: Some(labels.path().into()), ..ReadOptions::default() };
    let npy = include_bytes!("fixtures/rows.npy");
    let mut inputs = vec![
        (include_bytes!("fixtures/dense.npz").to_vec(), ReadOptions::default()),
        (include_bytes!("fixtures/square.npz").to_vec(), options.clone()),
    ];
    inputs.extend([gzip, bzip2, xz, zstd].map(|compress| (compress(npy), options.clone())));
    for (bytes, options) in inputs {
        let good = read_with(&bytes, &options).unwrap();
        let wanted = Vec::from_iter(0..good.x.columns() as u32);
        for flipped in with_a_bit_flipped_in_each_byte(&bytes) {
            if let Ok(found) = read_with(&flipped, &options) {
                assert_eq!((&found.x, &found.y), (&good.x, &good.y));
            }
            if let Ok(found) = streamed(&flipped, &good.schema, &wanted, &options) {
                assert_eq!(found, nonzeros(&good.x));
            }
        }
    }
}

#[test]
fn a_wrong_checksum_is_called_damage() {
    let spoil = |mut bytes: Vec<u8>, from_end: usize| {
        let at = bytes.len() - from_end;
        bytes[at] ^= 1;
        bytes
    };
    let matrix = include_bytes!("fixtures/rows.npy");
    assert_refused(read(spoil(gzip(matrix), 8)), &["damaged"]);
    let labels = file(spoil(gzip(include_bytes!("fixtures/labels.npy")), 8));
    let options = ReadOptions { labels: Some(labels.path().into()), ..ReadOptions::default() };
    assert_refused(read_with(matrix, &options), &["damaged"]);

    let parquet = include_bytes!("fixtures/checksums.parquet");
    assert_eq!(read(parquet).unwrap().rows(), 4);
    assert_refused(read(spoil(gzip(parquet), 8)), &["damaged"]);
    for value in [&4.25f64.to_le_bytes()[..], b"green"] {
        let at = memchr::memmem::find(parquet, value).unwrap();
        assert_refused(read(spoil(parquet.to_vec(), parquet.len() - at)), &["damaged"]);
    }
}
