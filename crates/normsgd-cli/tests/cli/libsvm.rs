//! LIBSVM files, from `fit` to `predict`.

use crate::scratch::{B, Scratch, assert_has, assert_weights};

#[test]
fn an_id_means_the_same_feature_in_every_file() {
    let dir = Scratch::with(&[("train", "-1 0:1\n1 1:1\n"), ("test", "1 1:1\n")]);
    dir.ok("fit train --alpha .01 -o m.json");
    assert_eq!(dir.ok("predict m.json test").stdout, "1\n");
}

#[test]
fn absent_ids_are_zero_and_unseen_ids_are_ignored() {
    let dir = Scratch::with(&[
        ("train", "1 1:1 3:1\n-1 2:1\n1 1:2\n"),
        ("test", "1 1:1\n1 1:1 9:5\n1:1\n"),
    ]);
    dir.ok("fit train -o m.json");
    let output = dir.ok("predict m.json test --proba");
    let lines: Vec<&str> = output.stdout.lines().collect();
    assert_eq!(lines, [lines[0]; 3]);
    assert_has(&output.stderr, "accuracy 100.00% on 2 rows");
}

#[test]
fn hashed_ids_stay_distinct_and_cost_nothing() {
    let dir = Scratch::with(&[("d", "-1 1:1\n1 4294967297:1\n1 18446744073709551615:1\n")]);
    assert_eq!(dir.json("fit d --no-intercept -o m.json")["features"], 3);
    assert_eq!(dir.ok("predict m.json d").stdout, "-1\n1\n1\n");
    assert_has(&dir.ok("show m.json --csv").stdout, "\n18446744073709551615,");
    assert!(dir.read("m.json").len() < 1000);
}

#[test]
fn comments_blank_lines_and_bare_labels_are_read() {
    for end in ["\n", "\r\n", "\r"] {
        let dir = Scratch::with(&[("d", &["+1 1:2 # a:b", "", "-1", ""].join(end))]);
        assert_eq!(dir.json("fit d -o m.json")["rows"], 2);
        assert_eq!(dir.ok("predict m.json d").stdout, "1\n-1\n");
    }
}

#[test]
fn a_positive_weight_favours_the_larger_label_in_any_row_order() {
    let reversed: Vec<&str> = B.lines().rev().collect();
    let dir = Scratch::with(&[("b", B), ("reversed", &reversed.join("\n")), ("one", "0 1:1")]);
    for data in ["b", "reversed", "- <b"] {
        let weights = dir.weights(&format!("{data} --alpha .0625"));
        assert_weights(&weights, &[("1", 4.2f64.ln()), ("(intercept)", (5.0f64 / 3.0).ln())]);
        let line = dir.ok("predict m.json one --proba").stdout;
        let second: f64 = line.trim().split(',').nth(1).unwrap().parse().unwrap();
        assert!((second - 0.875).abs() < 1e-4, "{line}");
    }
}

#[test]
fn many_distinct_targets_are_never_silently_classes() {
    let rows = |label: fn(usize) -> f64| {
        (0..90).map(|i| format!("{} 1:{i}\n", label(i))).collect::<String>()
    };
    let (amounts, codes) = (rows(|i| (i * i) as f64), rows(|i| (i / 3) as f64));
    let dir = Scratch::with(&[("amounts", &amounts), ("codes", &codes)]);
    assert_has(&dir.ok("fit amounts -o m.json").stderr, "this is a regression");
    assert_has(&dir.ok("predict m.json amounts").stderr, "R² 0.9");
    dir.fails("fit codes", &["30 whole numbers", "--loss logistic", "--loss squared"]);
    assert_eq!(dir.json("fit codes --loss squared")["status"], "converged");
}

#[test]
fn public_files_give_good_models() {
    for (train, test, rows, accuracy) in [
        ("a9a.bz2", "a9a.t.gz", 32_561, 84.5),
        ("dna.scale.bz2", "dna.scale.t", 2_000, 94.0),
        ("rcv1_small.xz", "rcv1_small.t.bz2", 1_000, 83.0),
        ("w8a.xz", "w8a.xz", 49_749, 98.0),
        ("mushrooms.gz", "mushrooms.gz", 8_124, 99.5),
        ("heart_scale", "heart_scale", 270, 84.0),
    ] {
        let names = [train, test].map(|name| format!("libsvm/{name}"));
        let Some(dir) = Scratch::with_public(&[&names[0], &names[1]]) else { return };
        let fit = dir.json(&format!("fit {train} -o m.json"));
        assert_eq!((&fit["rows"], &fit["status"]), (&rows.into(), &"converged".into()), "{train}");
        let reached = dir.accuracy(&format!("m.json {test}"));
        assert!(reached > accuracy, "{train}: {reached}");
    }
    for (name, rows) in [("abalone", 4_177), ("housing_scale", 506), ("cpusmall_scale.xz", 8_192)] {
        let Some(dir) = Scratch::with_public(&[&format!("libsvm/{name}")]) else { return };
        let fit = dir.json(&format!("fit {name}"));
        assert_eq!((&fit["rows"], &fit["loss"]), (&rows.into(), &"squared".into()), "{name}");
    }
}

#[test]
fn public_invalid_files_are_refused_with_their_line() {
    for (name, line, cause) in [
        ("svmlight_invalid.txt", "line 1", "\"python\""),
        ("svmlight_invalid_order.txt", "line 1", "must rise"),
        ("svmlight_multilabel.txt", "line 2", "several labels"),
    ] {
        let Some(dir) = Scratch::with_public(&[&format!("svmlight/{name}")]) else { return };
        dir.fails(&format!("fit {name}"), &[name, line, cause]);
    }
}
