//! Model files: those of version 1 keep opening, and damaged ones do no harm.

use crate::support::{assert_refused, damaged, file, rounds};
use normsgd::rand::SeedableRng;
use normsgd::{Rng, Silent};
use normsgd_io::{ReadOptions, Result, SavedModel, export};

/// Each fixture with some rows and their predictions. A fixture is never edited.
const VERSION_1: &[(&str, &str, &str)] = &[
    (include_str!("fixtures/libsvm-v1.json"), "1 3:1\n1 1:9\n1 3:1 4294967297:2\n", "1\n-1\n-1\n"),
    (include_str!("fixtures/array-v1.json"), "1,2,3\n4,5,6\n", "-0.5\n2.5\n"),
    (include_str!("fixtures/array-v1.json"), "1:1 2:2 3:3\n", "-0.5\n"),
    (
        include_str!("fixtures/table-v1.json"),
        "job,age\nclerk,50\nSTUDENT.,20\nclerk,999\ncook,absent\n",
        "high\nmid\nlow\nlow\n",
    ),
];

fn predict(model: &SavedModel, rows: &str) -> Result<String> {
    let mut text = Vec::new();
    let write = |lines: &[u8]| std::io::Write::write_all(&mut text, lines);
    model.predict_file(file(rows).path(), &ReadOptions::default(), false, &Silent, write)?;
    Ok(String::from_utf8(text).unwrap())
}

#[test]
fn version_1_files_open_and_predict() {
    for (json, rows, predictions) in VERSION_1 {
        let model = SavedModel::load(file(json).path()).unwrap();
        assert_eq!(predict(&model, rows).unwrap(), *predictions);
        let value = |json: &[u8]| serde_json::from_slice::<serde_json::Value>(json).unwrap();
        assert_eq!(value(&model.to_json()), value(json.as_bytes()));
    }
}

#[test]
fn a_damaged_model_is_refused_by_name_or_is_safe_to_use() {
    let (rng, mut accepted) = (&mut Rng::seed_from_u64(0), 0);
    for (json, rows, _) in VERSION_1.iter().cycle().take(rounds(5_000)) {
        match SavedModel::from_json(&damaged(json.as_bytes(), rng), "m.json".as_ref()) {
            Err(error) => assert!(error.to_string().starts_with("m.json: ")),
            Ok(model) => {
                accepted += 1;
                export::write_weights(&mut Vec::new(), &model).unwrap();
                _ = predict(&model, rows);
                assert!(SavedModel::from_json(&model.to_json(), "m.json".as_ref()).is_ok());
            }
        }
    }
    assert!(accepted > 100);
}

#[test]
fn a_zero_based_file_is_not_silently_shifted_onto_an_array() {
    let model = SavedModel::from_json(VERSION_1[1].0.as_bytes(), "m.json".as_ref()).unwrap();
    assert_refused(predict(&model, "1 0:1 2:3\n"), &["line 1", "--first-id 0"]);
    assert_refused(predict(&model, "1,2\n3,4\n"), &["2 columns", "array of 3"]);
}
