//! The flags of `fit`, each checked against a known solution.

use crate::scratch::{B, Scratch, assert_has, assert_weights};

/// x = (-1,-1,1,1) and y = (1,3,5,7).
const A: &str = "1 1:-1\n3 1:-1\n5 1:1\n7 1:1\n";

#[test]
fn flags_that_would_do_nothing_are_refused() {
    let dir = Scratch::with(&[("a", A)]);
    dir.fails("fit a --alpha 1 --alphas 1,2", &["--alphas needs"]);
    dir.fails("fit a --path-length 9", &["--path-length needs"]);
    dir.fails("fit a --alpha max/10 --folds 3 --path p.csv", &["--folds and --score need"]);
}

#[test]
fn model_flags_reach_the_solver() {
    let dir = Scratch::with(&[
        ("a", A),
        ("flipped", "7 1:-1\n1 1:1\n"),
        ("wide", &A.replace("1\n", "10\n")),
    ]);
    let fit = |arguments: &str| dir.weights(&format!("{arguments} --loss squared"));
    assert_weights(&fit("a --alpha .5"), &[("1", 1.5), ("(intercept)", 4.0)]);
    assert_weights(&fit("a --alpha 1 --l1-ratio 0"), &[("1", 1.0), ("(intercept)", 4.0)]);
    assert_weights(&fit("a --alpha .5 --no-intercept"), &[("1", 1.5), ("(intercept)", 0.0)]);
    assert_weights(&fit("wide --alpha .5"), &[("1", 0.195), ("(intercept)", 4.0)]);
    assert_weights(&fit("wide --alpha .5 --standardize"), &[("1", 0.15), ("(intercept)", 4.0)]);
    assert_weights(&fit("flipped --alpha .5 --positive"), &[("(intercept)", 4.0)]);
}

#[test]
fn class_weights_move_the_intercept() {
    let dir = Scratch::with(&[("b", B)]);
    assert_weights(&dir.weights("b --alpha 1 --class-weight balanced"), &[("(intercept)", 0.0)]);
    assert_weights(&dir.weights("b --alpha 1 --class-weight 1=2"), &[("(intercept)", 6f64.ln())]);
    dir.fails("fit b --class-weight heavy", &["--class-weight takes"]);
}

#[test]
fn an_empty_model_comes_with_alpha_max() {
    let dir = Scratch::with(&[("b", B)]);
    assert_has(
        &dir.ok("fit b --alpha 1").stderr,
        "empty at alpha 1; weights enter below alpha_max = 0.125",
    );
}

#[test]
fn json_is_the_only_output() {
    let fit = Scratch::with(&[("b", B)]).json("fit b");
    assert_eq!(
        (&fit["status"], &fit["nonzeros"], &fit["rows"]),
        (&"converged".into(), &1.into(), &8.into())
    );
    for key in [
        "objective",
        "alpha",
        "alpha_max",
        "residual",
        "gap",
        "epochs",
        "features",
        "seconds/read",
        "seconds/solve",
    ] {
        assert!(fit.pointer(&format!("/{key}")).is_some_and(|value| value.is_number()), "{key}");
    }
}

#[test]
fn the_path_and_the_trace_are_written() {
    let dir = Scratch::with(&[("b", &B.repeat(5))]);
    dir.ok("fit b --alpha cv --alphas 1,0.0625 --path path.csv");
    let path = dir.read("path.csv");
    let lines: Vec<Vec<&str>> = path.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(lines[0][5..], ["cv_loss", "cv_standard_error", "1", "(intercept)"]);
    let number = |line: usize, column: usize| lines[line][column].parse::<f64>().unwrap();
    assert!(number(1, 7) == 0.0 && (number(2, 7) - 4.2f64.ln()).abs() < 1e-4, "{path}");
    assert!(number(2, 5) < number(1, 5), "{path}");

    dir.ok("fit b --method norm-sgd --epochs 3 --trace trace.csv");
    assert!(
        dir.read("trace.csv").lines().last().unwrap().split(',').nth(1).unwrap().starts_with('3')
    );
}

#[test]
fn wrong_settings_are_refused_before_reading() {
    let dir = Scratch::with(&[]);
    dir.fails("fit absent --alpha -1", &["alpha must be"]);
    dir.fails("fit absent --alpha cv --method rda", &["cross-validation"]);
    dir.fails("fit absent --threads 0", &["threads must be"]);
    dir.fails("fit absent --loss hinge", &["squared-hinge"]);
    dir.fails("fit absent", &["absent: "]);
}
