//! The files that 0.1.0 saved, in ../shared/released, give what they gave then.

use crate::scratch::{Scratch, assert_has};
use serde_json::Value;

/// A folder with these samples, and what is expected of them.
fn samples(names: [&str; 2]) -> Option<(Scratch, Value)> {
    let paths =
        [names[0], names[1], "expected.json"].map(|name| format!("../released/0.1.0/{name}"));
    let scratch = Scratch::with_public(&paths.each_ref().map(String::as_str))?;
    let expected: Value = serde_json::from_str(&scratch.read("expected.json")).unwrap();
    Some((scratch, expected[names[0]].clone()))
}

#[test]
fn its_models_predict_the_same_probabilities() {
    for [model, data] in [["table.json", "table.csv"], ["rows.json", "rows.svm"]] {
        let Some((scratch, expected)) = samples([model, data]) else { return };
        let expected: Vec<Vec<f64>> = serde_json::from_value(expected).unwrap();
        let printed = scratch.ok(&format!("predict {model} {data} --proba")).stdout;
        let found: Vec<f64> =
            printed.split_terminator([',', '\n']).map(|cell| cell.parse().unwrap()).collect();
        assert_eq!(
            (printed.lines().count(), found.len()),
            (expected.len(), expected.concat().len())
        );
        for (found, expected) in found.into_iter().zip(expected.concat()) {
            assert!((found / expected - 1.0).abs() < 1e-9, "{model}: {found} is not {expected}");
        }
        assert_has(&scratch.ok(&format!("show {model}")).stdout, "converged");
    }
}

#[test]
fn its_checkpoint_resumes() {
    let Some((scratch, expected)) = samples(["rows.checkpoint", "rows.svm"]) else { return };
    let fit = "fit rows.svm --alpha 0.02 --method norm-sgd";
    let resumed =
        |epochs| scratch.json(&format!("{fit} --epochs {epochs} --checkpoint rows.checkpoint"));
    let saved = std::fs::read(scratch.path("rows.checkpoint")).unwrap();
    assert_eq!(resumed(1)["epochs"], 4.0);
    scratch.write("rows.checkpoint", saved);
    let (found, expected) =
        (resumed(200)["objective"].as_f64().unwrap(), expected.as_f64().unwrap());
    // The later steps may differ from those of 0.1.0.
    assert!((found / expected - 1.0).abs() < 1e-3, "{found} is not {expected}");
}

#[test]
fn its_background_gives_the_same_foreground() {
    let Some((scratch, expected)) = samples(["frames.background", "frames/0.png"]) else { return };
    let frames = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/released/0.1.0/frames");
    let mut command = scratch.command("separate -o out --background frames.background --json");
    let found: Value =
        serde_json::from_slice(&command.arg(frames).output().unwrap().stdout).unwrap();
    let (found, expected) = (found["foreground"].as_f64().unwrap(), expected.as_f64().unwrap());
    assert!((found / expected - 1.0).abs() < 0.01, "{found} is not {expected}");
}
