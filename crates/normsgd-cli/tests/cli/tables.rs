//! Tables, from `fit` to `predict`.

use crate::scratch::{Scratch, assert_has, assert_weights};

/// y = 4 + 2a + b, with a and b uncorrelated and of variance 1.
const TWO: &str = "a,b,y\n-1,-1,1\n-1,1,3\n1,-1,5\n1,1,7\n";

#[test]
fn units_do_not_change_the_model() {
    let dir =
        Scratch::with(&[("grams.csv", "a,b,y\n-1000,-1,1\n-1000,1,3\n1000,-1,5\n1000,1,7\n")]);
    let fit = |flag: &str| dir.weights(&format!("grams.csv --loss squared --alpha .5 {flag}"));
    assert_weights(&fit(""), &[("a", 0.0015), ("b", 0.5), ("(intercept)", 4.0)]);
    let shown = dir.ok("show m.json").stdout;
    assert!(shown.find("1.5  a").unwrap() < shown.find("0.5  b").unwrap(), "{shown}");
    assert_weights(&fit("--no-standardize"), &[("a", 0.002), ("b", 0.5), ("(intercept)", 4.0)]);
}

#[test]
fn groups_and_penalty_weights_are_matched_by_name() {
    let dir = Scratch::with(&[
        ("d.csv", TWO),
        ("d.svm", "1 3:-1 9:-1\n3 3:-1 9:1\n5 3:1 9:-1\n7 3:1 9:1\n"),
        ("groups.csv", "feature,group\na,both\nB,both\n"),
        ("ids.csv", "3,1\n9,1\n5,1\n"),
        ("free.csv", "b;0\n"),
        ("typo.csv", "a,1\nc,1\n"),
    ]);
    let fit = |arguments: &str| dir.weights(&format!("{arguments} --loss squared --alpha 1"));
    // The group's norm of √5 shrinks by √2.
    let kept = 1.0 - 0.4f64.sqrt();
    assert_weights(
        &fit("d.csv --groups groups.csv"),
        &[("a", 2.0 * kept), ("b", kept), ("(intercept)", 4.0)],
    );
    assert_weights(
        &fit("d.svm --groups ids.csv"),
        &[("3", 2.0 * kept), ("9", kept), ("(intercept)", 4.0)],
    );
    assert_weights(
        &fit("d.csv --penalty-weights free.csv"),
        &[("a", 1.0), ("b", 1.0), ("(intercept)", 4.0)],
    );
    dir.fails("fit d.csv --groups typo.csv", &["typo.csv, line 2", "no feature \"c\""]);
}

#[test]
fn a_column_of_categories_can_enter_as_one() {
    let dir = Scratch::with(&[("d.csv", &format!("k,y\n{}", "p,0\nq,1\nr,9\n".repeat(2)))]);
    assert_eq!(dir.json("fit d.csv --loss squared --alpha .5")["nonzeros"], 1);
    assert_eq!(dir.json("fit d.csv --loss squared --alpha .5 --group-categories")["nonzeros"], 3);
}

#[test]
fn sample_weights_and_folds_come_from_columns_or_files() {
    let dir = Scratch::with(&[
        ("d.csv", "x,y,w,fold\n-1,1,3,a\n-1,3,1,b\n1,5,1,a\n1,7,3,b\n"),
        ("d.svm", "1 1:-1\n3 1:-1\n5 1:1\n7 1:1\n"),
        ("w.txt", "3\n1\n1\n3\n"),
        ("folds.txt", "0\n1\n0\n1\n"),
        ("bad.txt", "3\n1\n-1\n3\n"),
    ]);
    let fit = |arguments: &str| dir.weights(&format!("{arguments} --loss squared --alpha .5"));
    assert_weights(
        &fit("d.csv --weight-column w --drop fold"),
        &[("x", 2.0), ("(intercept)", 4.0)],
    );
    assert_weights(&fit("d.svm --weight-file w.txt"), &[("1", 2.0), ("(intercept)", 4.0)]);
    dir.fails("fit d.svm --weight-file bad.txt", &["bad.txt, line 3"]);
    // Each fold's line misses the other fold's targets by 2.
    for data in ["d.csv --fold-column fold --drop w", "d.svm --fold-file folds.txt"] {
        let fit = dir.json(&format!("fit {data} --loss squared --alpha cv --alphas 1e-9"));
        assert!((fit["validation"][0]["loss"].as_f64().unwrap() - 2.0).abs() < 1e-6, "{fit}");
    }
}

#[test]
fn predictions_are_the_original_labels() {
    let dir = Scratch::with(&[
        (
            "d.csv",
            "fruit,colour,mass\npear,green,5\napple,red,5\nplum,blue,1\npear,green,6\napple,red,6\nplum,blue,2\n",
        ),
        ("new.csv", "mass,colour\n5,red\n1,pink\n"),
        ("short.csv", "mass\n5\n"),
        ("labels.txt", "fruit\napple\npear\n"),
    ]);
    dir.ok("fit d.csv --target fruit --class-weight Plum=2 -o m.json");
    assert_eq!(dir.accuracy("m.json - <d.csv"), 100.0);
    let output = dir.ok("predict m.json new.csv");
    assert_eq!(output.stdout, "apple\nplum\n");
    assert_has(&output.stderr, "1 in \"colour\", such as \"pink\"");
    assert_eq!(dir.accuracy("m.json new.csv --labels labels.txt"), 50.0);
    dir.fails("predict m.json short.csv", &["missing: \"colour\""]);
    dir.fails("fit d.csv --target fruit --loss huber", &["needs numbers"]);
}

#[test]
fn names_and_labels_never_become_formulas() {
    let dir =
        Scratch::with(&[("d.csv", "=1+1,\"@b,\x1b\",y\n1,0,=A1\n0,1,-2+3\n2,0,=A1\n0,2,-2+3\n")]);
    assert!(!dir.ok("fit d.csv -o m.json --path path.csv").stdout.contains('\x1b'));
    let shown = dir.ok("show m.json --csv").stdout;
    assert!(shown.contains("\n'=1+1,") && shown.contains("\n\"'@b,\x1b\",-"), "{shown}");
    assert_has(&dir.read("path.csv"), ",'=1+1,\"'@b,\x1b\",");
    assert_eq!(dir.ok("predict m.json d.csv").stdout, "'=A1\n'-2+3\n".repeat(2));
}

#[test]
fn an_error_about_the_targets_names_their_column() {
    let dir = Scratch::with(&[("d.csv", "a,y,note\n1,0,new\n2,1,new\n")]);
    dir.fails("fit d.csv", &["target is \"note\"", "one class"]);
}

#[test]
fn public_tables_need_no_flags() {
    let Some(dir) =
        Scratch::with_public(&["csv/adult.data.gz", "csv/bank-additional.csv", "csv/telco.csv.xz"])
    else {
        return;
    };
    for (data, flags, rows, accuracy) in [
        ("adult.data.gz", "", "32,561 rows", 84.5),
        ("bank-additional.csv", "--target y", "4,119 rows", 91.0),
        ("telco.csv.xz", "", "7,043 rows", 80.0),
    ] {
        let summary = dir.ok(&format!("fit {data} {flags} -o m.json")).stdout;
        assert!(summary.contains(rows) && summary.contains("converged"), "{summary}");
        assert!(dir.accuracy(&format!("m.json {data}")) > accuracy);
    }
}
