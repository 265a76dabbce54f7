//! The default alpha, and how well the model is said to predict.

use crate::scratch::{Scratch, assert_has};
use serde_json::Value;

/// 40 days of 10 rows, on which y is 2x and a little noise, and 3 more from day `jump` on.
fn days(jump: usize) -> String {
    let row = |i: usize| {
        let (day, x, noise) = (i / 10, (i * 7 % 13) as f64, (i * 11 % 17) as f64 / 17.0);
        let y = 2.0 * x + noise + if day >= jump { 3.0 } else { 0.0 };
        format!("2024-{:02}-{:02},{x},{y}\n", 1 + day / 20, 1 + day % 20)
    };
    format!("day,x,y\n{}", String::from_iter((0..400).map(row)))
}

fn number(json: &Value, pointer: &str) -> f64 {
    json.pointer(pointer).and_then(Value::as_f64).unwrap_or_else(|| panic!("{pointer}: {json}"))
}

#[test]
fn the_scores_are_in_the_summary_the_json_the_model_and_show() {
    let scratch = Scratch::with(&[("d.csv", &days(40))]);
    let summary = scratch.ok("fit d.csv -o m.json").stdout;
    for text in [&summary, &scratch.ok("show m.json").stdout] {
        assert_has(text, "R² 0.999, on 400 rows in 10 folds");
        assert_has(text, "R² 0.000, for a constant model");
    }
    let saved: Value = serde_json::from_str(&scratch.read("m.json")).unwrap();
    assert_eq!(saved["fit"]["held_out"], scratch.json("fit d.csv")["held_out"]);

    let flags = summary.split_once("tried; ").unwrap().1.split_once(" repeats").unwrap().0;
    assert_eq!(scratch.weights(&format!("d.csv {flags}")), scratch.weights("d.csv"));
    assert!(scratch.json("fit d.csv --alpha max/100").get("held_out").is_none());
}

#[test]
fn test_rows_replace_the_held_out_ones() {
    let scratch =
        Scratch::with(&[("d.csv", &days(40)), ("t.csv", &days(0)), ("bad.csv", "day,x,y\n")]);
    let json = scratch.json("fit d.csv --test t.csv --alpha 0");
    assert!((number(&json, "/held_out/mae") - 3.0).abs() < 1e-9, "{json}");
    assert_has(&scratch.ok("fit d.csv --test t.csv").stdout, "on 400 test rows");
    scratch.fails("fit d.csv --test absent.csv", &["absent.csv"]);
    scratch.fails("fit d.csv --test t.csv -o t.csv", &["t.csv"]);
    scratch.fails("fit d.csv --test bad.csv -o m.json", &["bad.csv", "no rows"]);
    scratch.ok("show m.json");
}

#[test]
fn times_and_groups_make_the_folds() {
    let scratch = Scratch::with(&[("d.csv", &days(20))]);
    let forward = scratch.json("fit d.csv --time-column day --folds 2");
    assert_eq!([number(&forward, "/folds"), number(&forward, "/held_out_rows")], [2.0, 200.0]);
    // The first stretch is off by 3, and the second by 2.
    assert!((number(&forward, "/held_out/mae") - 2.5).abs() < 0.05, "{forward}");
    for (flags, folds) in [("--folds 5", 5.0), ("", 10.0), ("--alpha cv", 40.0)] {
        let json = scratch.json(&format!("fit d.csv --fold-column day {flags}"));
        assert_eq!([number(&json, "/folds"), number(&json, "/held_out_rows")], [folds, 400.0]);
    }
    scratch.fails("fit d.csv --score auc", &["no auc score"]);
    scratch.fails("fit d.csv --score r2 --alpha 1", &["--score"]);
}

#[test]
fn telco_needs_no_flags_and_gets_one_alpha_by_any_route() {
    let Some(scratch) = Scratch::with_public(&["csv/telco.csv.xz"]) else { return };
    for flags in ["", "--l1-ratio 0", "--score auc"] {
        let json = scratch.json(&format!("fit telco.csv.xz {flags}"));
        assert!((number(&json, "/held_out/auc") - 0.845).abs() < 0.003, "{flags}: {json}");
    }
    for flags in ["--alpha cv", "--fold-column PaymentMethod"] {
        let streamed = scratch.ok(&format!("fit telco.csv.xz {flags} --memory 14M")).stdout;
        assert_has(&streamed, "streamed from disk");
        let whole = scratch.ok(&format!("fit telco.csv.xz {flags}")).stdout;
        let model =
            |text: &str| text.lines().find(|line| line.starts_with("Model")).map(String::from);
        assert_eq!(model(&streamed), model(&whole));
    }
    let names = |flags: &str| {
        let weights = scratch.weights(&format!("telco.csv.xz --alpha max/100 {flags}"));
        weights.into_iter().map(|(name, _)| name).collect::<Vec<_>>()
    };
    assert_eq!(names("").iter().filter(|name| name.starts_with("PaperlessBilling")).count(), 1);
    assert_eq!([names("--seed 1"), names("--path p.csv")], [names(""), names("")]);
}

#[test]
fn ames_is_predicted_as_well_with_a_ridge_term() {
    let Some(scratch) = Scratch::with_public(&["csv/ames.csv.xz"]) else { return };
    for ratio in [1.0, 0.5, 0.0] {
        let json = scratch.json(&format!("fit ames.csv.xz --l1-ratio {ratio}"));
        assert!(number(&json, "/held_out/r2") > 0.8, "{ratio}: {json}");
    }
}
