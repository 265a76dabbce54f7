//! Several files as one data set, and data that does not fit in memory.

use crate::scratch::{Scratch, assert_has};
use std::fmt::Write;

/// A fixed stream of numbers from 0 to 1.
pub fn uniform() -> impl FnMut() -> f64 {
    let mut state = 1_u64;
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 11) as f64 / (1_u64 << 53) as f64
    }
}

/// LIBSVM lines sorted by label. Each id is `spacing` times a column, present with this `density`.
pub fn libsvm(rows: usize, columns: u64, density: f64, spacing: u64, ones: bool) -> Vec<String> {
    let mut next = uniform();
    let mut line = |_| {
        let (mut pairs, mut score) = (String::new(), 0.0);
        for j in 1..=columns {
            if next() < density {
                let value = if ones { 1.0 } else { (2000.0 * next()).round() / 1000.0 - 0.9 };
                score += value * [1.5, -1.5, 0.0, 0.0, 0.0, 0.0][j as usize % 6];
                write!(pairs, " {}:{value}", j * spacing).unwrap();
            }
        }
        format!("{}{pairs}\n", u8::from(score + 4.0 * next() > 2.0))
    };
    let mut lines: Vec<String> = (0..rows).map(&mut line).collect();
    lines.sort_by_key(|line| line.starts_with('1'));
    lines
}

const HEADER: &str = "id,amount,level,city,weight,y\n";

/// Rows sorted by label, whose rare category and text among numbers come only near the end.
fn table(rows: usize) -> Vec<String> {
    let mut next = uniform();
    let mut row = |i: usize| {
        let (amount, level, city) = (next(), (3.0 * next()) as u8, (30.0 * next()) as u8);
        let label = amount + f64::from(city % 3) / 4.0 + next() > 1.3;
        let late = label && 10 * i > 7 * rows;
        let amount =
            if late && i.is_multiple_of(7) { "NA".into() } else { format!("{:.2}", 1e4 * amount) };
        let level = if late && i.is_multiple_of(2) { "many".into() } else { level.to_string() };
        let city = if late && i.is_multiple_of(5) { "Rome".into() } else { format!("city {city}") };
        format!("{i},{amount},{level},{city},{},{}\n", 1 + i % 3, if label { "yes" } else { "no" })
    };
    let mut lines: Vec<String> = (0..rows).map(&mut row).collect();
    lines.sort_by_key(|line| line.ends_with("yes\n"));
    lines
}

/// Checks that two commands converge to the same named weights and objective.
#[track_caller]
fn assert_same(scratch: &Scratch, first: &str, second: &str) {
    let [(one, weights), (other, found)] = [first, second].map(|arguments| {
        let arguments = format!("{arguments} --tol 1e-10");
        (scratch.json(&format!("fit {arguments}")), scratch.weights(&arguments))
    });
    for field in ["status", "rows", "features", "nonzeros", "loss"] {
        assert_eq!(one[field], other[field], "{field} of {second}");
    }
    assert_eq!(one["status"], "converged");
    for field in ["objective", "alpha"] {
        let ratio = one[field].as_f64().unwrap() / other[field].as_f64().unwrap();
        assert!((ratio - 1.0).abs() < 1e-8, "{field} of {second}: {ratio}");
    }
    assert!(weights.len() > 3);
    for ((name, w), (other, v)) in weights.iter().zip(&found) {
        assert!(name == other && (w - v).abs() < 1e-3 * (0.1 + w.abs()), "{name} {w}, {other} {v}");
    }
}

#[track_caller]
fn assert_streams_alike(scratch: &Scratch, arguments: &str) {
    let streamed = format!("{arguments} --memory 1M");
    assert_has(&scratch.ok(&format!("fit {streamed}")).stdout, "streamed from disk");
    assert_same(scratch, arguments, &streamed);
}

#[test]
fn streamed_libsvm_gives_the_model_of_the_whole() {
    let scratch = Scratch::with(&[]);
    for (density, spacing, ones) in
        [(0.2, 1, true), (0.2, 1 << 33, false), (0.9, 3000, false), (1.0, 1, false)]
    {
        scratch.write("d.svm", libsvm(3000, 40, density, spacing, ones).concat());
        assert!(!scratch.ok("fit d.svm").stdout.contains("streamed"));
        assert_streams_alike(&scratch, "d.svm");
    }
    assert_streams_alike(&scratch, "- <d.svm --loss huber --standardize");
    let lines =
        |line: fn(usize) -> usize| (0..3000).map(|i| format!("{}\n", line(i))).collect::<String>();
    scratch.write("y.txt", lines(|i| i / 1000));
    scratch.write("w.txt", lines(|i| i % 4));
    let [whole, streamed] = ["", "--memory 1M"].map(|memory| {
        let fit = scratch.json(&format!("fit d.svm --labels y.txt --weight-file w.txt {memory}"));
        fit["objective"].as_f64().unwrap()
    });
    assert!((streamed / whole - 1.0).abs() < 1e-6);
    assert_eq!(
        scratch.json("fit d.svm --alpha cv --path-length 5 --memory 1M")["status"],
        "converged"
    );
}

#[test]
fn a_streamed_table_gets_the_features_of_the_whole() {
    let mut lines = table(6000);
    let scratch = Scratch::with(&[("t.csv", &(HEADER.to_string() + &lines.concat()))]);
    assert_streams_alike(&scratch, "t.csv --weight-column weight");
    for name in ["amount (missing)", "level=many", "city=Rome"] {
        assert_has(&scratch.ok("show m.json --csv").stdout, name);
    }
    assert_streams_alike(
        &scratch,
        "t.csv --target amount --drop-unlabelled --loss squared --l1-ratio 0.5 --missing level=0",
    );

    lines[1500] = "1,oops,1,Rome,1,no\n".into();
    scratch.write("t.csv", HEADER.to_string() + &lines.concat());
    scratch.fails("fit t.csv --memory 1M", &["t.csv, line 1502", "oops"]);
}

#[test]
fn a_streamed_array_gives_the_model_of_the_whole() {
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (4000, 8), }\n";
    let mut bytes =
        [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    let (mut next, mut labels) = (uniform(), String::new());
    for _ in 0..4000 {
        let row: [f32; 8] = std::array::from_fn(|_| next() as f32);
        bytes.extend(row.iter().flat_map(|value| value.to_le_bytes()));
        writeln!(labels, "{}", u8::from(row[0] + row[3] - row[5] > next() as f32)).unwrap();
    }
    let scratch = Scratch::with(&[("y.txt", &labels)]);
    scratch.write("x.npy", bytes);
    assert_streams_alike(&scratch, "x.npy --labels y.txt");
}

#[test]
fn the_streamed_model_does_not_depend_on_threads_or_on_how_the_text_is_split() {
    let lines = libsvm(9000, 60, 0.2, 1, false);
    let scratch = Scratch::with(&[("d.svm", &lines.concat())]);
    std::fs::create_dir(scratch.path("parts")).unwrap();
    for (k, part) in lines.chunks(800).enumerate() {
        scratch.write(&format!("parts/{k}.svm"), part.concat());
    }
    scratch.write("parts/_SUCCESS", "done");
    for memory in ["1M", "1G"] {
        let model = |arguments: &str| {
            scratch.ok(&format!("fit {arguments} --memory {memory} -o m.json"));
            scratch.read("m.json")
        };
        let expected = model("d.svm --threads 1");
        assert!(
            ["d.svm --threads 7", "- <d.svm", "parts"]
                .iter()
                .all(|&other| model(other) == expected)
        );
    }
    scratch.write("parts/1.svm.bak", "1 1:1\n");
    assert_has(&scratch.ok("fit parts").stderr, "1.svm.bak");
    scratch.write("parts/3.svm", "1 1:1\n1 2:x\n");
    scratch.fails("fit parts --memory 1M", &["3.svm, line 2"]);
    scratch.fails("fit parts -o parts/4.svm", &["already an input"]);
    scratch.fails("fit parts/1.svm parts", &["1.svm", "given twice"]);
}

#[test]
fn the_columns_of_several_tables_are_matched_by_name() {
    let lines = table(3000);
    let reversed = |line: &str| line.trim_end().rsplit(',').collect::<Vec<_>>().join(";") + "\n";
    let second: String = [HEADER]
        .into_iter()
        .chain(lines[1000..2800].iter().map(|line| &**line))
        .map(reversed)
        .collect();
    let scratch = Scratch::with(&[
        ("t.csv", &(HEADER.to_string() + &lines.concat())),
        ("a.csv", &(HEADER.to_string() + &lines[..1000].concat())),
        ("b.csv", &second),
        ("c.csv", &lines[2800..].concat()),
        ("other.csv", "id,amount,level,town,weight,y\n1,2,1,Rome,1,no\n"),
        ("bad.csv", &format!("{HEADER}1,2,1,Rome,1,no\n2,oops,1,Rome,1,no\n")),
        ("d.svm", "1 1:1\n"),
    ]);
    assert_same(&scratch, "t.csv", "a.csv b.csv c.csv");
    assert_same(&scratch, "t.csv", "a.csv b.csv c.csv --memory 1M");
    scratch.fails("fit a.csv other.csv", &["other.csv", "city", "a.csv"]);
    scratch.fails("fit a.csv bad.csv b.csv --memory 1M", &["bad.csv, line 3", "oops"]);
    scratch.fails("fit a.csv d.svm", &["d.svm", "LIBSVM"]);
}

#[test]
fn what_cannot_stream_is_refused() {
    let scratch = Scratch::with(&[("d.svm", &libsvm(3000, 40, 0.2, 1, true).concat())]);
    scratch.fails("fit d.svm --memory 1M --method rda", &["rda needs the data in memory"]);
    scratch.fails("fit d.svm --memory 200", &["such as 200M"]);
    assert_has(&scratch.ok("fit d.svm --memory 1M").stderr, "over its limit");
}

#[cfg(unix)]
#[test]
fn a_cache_that_cannot_be_written_is_an_error_and_leaves_nothing() {
    let scratch = Scratch::with(&[
        ("d.svm", &libsvm(3000, 40, 0.5, 1, false).concat()),
        ("t.csv", &(HEADER.to_string() + &table(6000).concat())),
        ("m.json", "the last model"),
    ]);
    std::fs::create_dir(scratch.path("cache")).unwrap();
    for data in ["d.svm", "t.csv"] {
        for blocks in [1, 100, 200] {
            let setup = format!("export TMPDIR=cache; trap '' XFSZ; ulimit -f {blocks}");
            let output = scratch.after(&setup, &format!("fit {data} --memory 1M -o m.json"));
            assert_eq!(output.code, Some(1), "{}", output.stderr);
            assert_has(&output.stderr, "set TMPDIR");
        }
    }
    assert_eq!(scratch.read("m.json"), "the last model");
    assert_eq!(std::fs::read_dir(scratch.path("cache")).unwrap().count(), 0);
}

/// The rows alone would take more than the system lets the process have.
#[cfg(target_os = "linux")]
#[test]
fn by_default_a_fit_keeps_within_the_limit_of_its_process() {
    let text = libsvm(4000, 200, 0.2, 1, true).concat().repeat(50);
    let scratch = Scratch::with(&[("d.svm", &text)]);
    let output =
        scratch.after("ulimit -d 50000", "fit d.svm --threads 2 --method norm-sgd --epochs 1");
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    assert_has(&output.stdout, "streamed from disk");
}
