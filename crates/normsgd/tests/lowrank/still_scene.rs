//! Twenty frames of 64 pixels: a still background, and one bright pixel in each frame.

use crate::{relative_error, separate, support};
use normsgd::lowrank::{Background, Matrix, Settings};

fn background(rows: usize) -> Vec<f64> {
    (0..rows * 64).map(|at| 0.2 + (at % 64) as f64 / 200.0).collect()
}

fn bright_pixels() -> Vec<usize> {
    (0..20).map(|t| 65 * t).collect()
}

fn frames() -> Vec<f64> {
    let mut frames = background(20);
    bright_pixels().into_iter().for_each(|at| frames[at] += 0.4);
    frames
}

#[test]
fn defaults_find_the_scene_at_any_scale() {
    for scale in [1.0, 255.0, 1e-60, 1e60] {
        let scaled = |values: Vec<f64>| values.iter().map(|v| v * scale).collect::<Vec<_>>();
        let parts = separate(&scaled(frames()), 20, &Settings::default());
        assert_eq!((parts.found.status.name(), parts.found.rank()), ("converged", 1));
        assert_eq!(support(&parts.sparse), bright_pixels());
        assert_eq!(parts.found.foreground, 1.0 / 64.0);
        assert!(relative_error(&parts.low_rank, &scaled(background(20))) < 1e-5);
        assert!((parts.sparse[0] / scale - 0.4).abs() < 1e-5);
    }
}

#[test]
fn the_convex_model_alone_has_the_same_structure() {
    let parts = separate(&frames(), 20, &Settings { refit: false, ..Settings::default() });
    assert_eq!((parts.found.rank(), support(&parts.sparse)), (1, bright_pixels()));
    assert!(parts.found.singular_values[0] < 13.2103 && parts.sparse[0] < 0.4);
}

#[test]
fn missing_entries_are_filled_in_and_never_foreground() {
    let mut frames = frames();
    bright_pixels().into_iter().for_each(|at| frames[at + 30] = f64::NAN);
    let parts = separate(&frames, 20, &Settings::default());
    assert_eq!((parts.found.rank(), support(&parts.sparse)), (1, bright_pixels()));
    assert!(relative_error(&parts.low_rank, &background(20)) < 1e-5);
}

#[test]
fn the_factors_are_an_svd() {
    let found = separate(&frames(), 20, &Settings::default()).found;
    assert!((found.singular_values[0] - 13.2103).abs() < 1e-4);
    assert!(found.scores.iter().all(|u| (u - 20f32.sqrt().recip()).abs() < 1e-5));
    assert!((found.background.components.iter().map(|v| v * v).sum::<f32>() - 1.0).abs() < 1e-5);
}

#[test]
fn a_saved_background_separates_a_new_frame() {
    let found = separate(&frames(), 20, &Settings::default()).found;
    let saved = serde_json::to_string(&found.background).unwrap();
    let loaded: Background = serde_json::from_str(&saved).unwrap();
    assert_eq!(loaded, found.background);

    let mut frame: Vec<f64> = background(1).iter().map(|v| 1.2 * v).collect();
    (frame[50], frame[7]) = (frame[50] + 0.4, f64::NAN);
    let frame = Matrix::new(&frame[..], 1, 64).unwrap();
    let (weights, mut sparse) = (loaded.transform(frame, None).unwrap(), [0.0; 64]);
    loaded.sparse(frame, &weights, &mut sparse).unwrap();
    assert!((weights[0] / found.weights()[0] - 1.2).abs() < 1e-4);
    assert_eq!(support(&sparse), [50]);
    assert!(loaded.transform(frame.transposed(), None).is_err());
}
