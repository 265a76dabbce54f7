//! NumPy, SciPy and Parquet files. fixtures/make.py shows what each one holds.

use crate::support::{assert_refused, damaged, file, nonzeros, read, read_with, rounds};
use normsgd::Rng;
use normsgd::rand::SeedableRng;
use normsgd_io::{PerRow, ReadOptions};
use std::path::{Path, PathBuf};

const MATRICES: [&str; 6] =
    ["rows.npy", "columns.npy", "dense.npz", "csr.npz", "csc.npz", "coo.npz"];

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/fixtures").join(name)
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(path(name)).unwrap()
}

fn with_labels(labels: &Path) -> ReadOptions {
    ReadOptions { labels: Some(labels.into()), ..ReadOptions::default() }
}

fn without_tags() -> ReadOptions {
    let mut options = ReadOptions::default();
    options.training.columns.drop = vec!["tags".into()];
    options
}

#[test]
fn every_layout_gives_the_same_matrix_whole_and_in_blocks() {
    let expected =
        [vec![(0, 1.0), (2, 2.0)], vec![], vec![(0, 3.0), (1, 4.0)], vec![(1, 5.0), (2, 6.0)]];
    let options = with_labels(&path("labels.npy"));
    for name in MATRICES {
        for bytes in [fixture(name), zstd::encode_all(&fixture(name)[..], 1).unwrap()] {
            let dataset = read_with(&bytes, &options).unwrap();
            assert_eq!(nonzeros(&dataset.x), expected, "{name}");
            assert_eq!(
                (&dataset.y[..], &*dataset.schema.label(1.0)),
                (&[0.0, 1.0, 0.0, 1.0][..], "sí")
            );
            let last = crate::support::streamed(bytes, &dataset.schema, &[2], &options).unwrap();
            assert_eq!(last, [vec![(0, 2.0)], vec![], vec![], vec![(0, 6.0)]], "{name}");
        }
    }
}

#[test]
fn an_archive_may_hold_the_targets_and_weights() {
    let mut options = ReadOptions::default();
    options.training.weights = Some(PerRow::Column("w".into()));
    let dataset = read_with(fixture("dense.npz"), &options).unwrap();
    assert_eq!(
        (dataset.y, dataset.weights),
        (vec![0.0, 1.0, 0.0, 1.0], Some(vec![1.0, 2.0, 3.0, 4.0]))
    );
    assert_refused(read(fixture("csr.npz")), &["--labels"]);
}

#[test]
fn a_file_of_labels_must_match_the_rows() {
    let read = |labels: &str| read_with(fixture("rows.npy"), &with_labels(file(labels).path()));
    for labels in ["3\n1\n2\n1", "y\r\n3\r\n1\r\n2\r\n1\r\n", ",0\n0,3\n1,1\n2,2\n3,1\n"] {
        assert_eq!(read(labels).unwrap().y, [3.0, 1.0, 2.0, 1.0], "{labels:?}");
    }
    assert_eq!(read("very good\nnot good\nnot good\nnot good").unwrap().y, [1.0, 0.0, 0.0, 0.0]);
    assert_refused(read("1\n2\n1\n2\n1\n"), &["5 values", "4 rows"]);
    assert_refused(read("1,5\n2,5\n3,5\n4,5\n"), &["line 1", "one label on each line"]);
}

#[test]
fn a_gap_in_an_array_is_located() {
    let mut bytes = fixture("rows.npy");
    let at = bytes.len() - 16;
    bytes[at..at + 8].copy_from_slice(&f64::NAN.to_le_bytes());
    assert_refused(read(&bytes), &["entry [3, 1]"]);
    assert_eq!(normsgd_io::read_matrix(file(&bytes).path()).unwrap().rows(), 4);
    assert_refused(read(&bytes[..at]), &["cut short"]);
}

#[test]
fn parquet_gives_what_its_csv_export_gives() {
    let csv = "size,count,price,colour,member,day,time,tags,y
        1.5,4000000000,1.25,red,true,2024-01-31,2024-02-29,[1],no
        ,2,-2.50,blue,false,1969-12-31,2024-02-29,[],yes
        3,3,,,false,2024-01-31,2024-02-29,[2 3],no
        -4.25,2,0.10,red,true,,2024-02-29,,yes";
    let mut options = without_tags();
    for categorical in [vec![], vec!["day".into(), "time".into()]] {
        options.training.columns.categorical = categorical;
        let [found, expected] =
            [fixture("table.parquet"), csv.into()].map(|bytes| read_with(bytes, &options).unwrap());
        assert_eq!((found.x, found.y, found.schema), (expected.x, expected.y, expected.schema));
    }
    // Threads read the columns at the same time.
    options.threads = Some(8);
    let first = read_with(fixture("table.parquet"), &options).unwrap().x;
    assert!((0..50).all(|_| read_with(fixture("table.parquet"), &options).unwrap().x == first));
    assert_refused(read(fixture("table.parquet")), &["\"tags\"", "--drop"]);
}

#[test]
fn damaged_binary_files_never_panic() {
    let (rng, arrays) = (&mut Rng::seed_from_u64(0), with_labels(&path("labels.npy")));
    let mut refused = 0;
    for _ in 0..rounds(200) {
        for name in MATRICES {
            refused += usize::from(read_with(damaged(&fixture(name), rng), &arrays).is_err());
        }
        refused += usize::from(
            read_with(damaged(&fixture("table.parquet"), rng), &without_tags()).is_err(),
        );
    }
    assert!(refused > 100);
}
