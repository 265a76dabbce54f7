//! The defaults on matrices of many kinds.

use crate::{corrupted, relative_error, separate};
use normsgd::Silent;
use normsgd::lowrank::{Matrix, Settings, fit};

#[test]
fn low_rank_matrices_are_recovered_from_gross_errors() {
    // Shape, rank, share of errors, noise, and the error allowed.
    let cases = [
        ((200, 200), 10, 0.1, 0.0, 1e-3),
        ((200, 200), 25, 0.05, 0.0, 1e-3),
        ((60, 1500), 5, 0.1, 0.1, 0.03),
        ((1500, 60), 12, 0.05, 0.0, 1e-2),
        ((1000, 20), 2, 0.02, 0.05, 0.03),
    ];
    for (shape, rank, errors, noise, allowed) in cases {
        let (clean, seen) = corrupted(shape, rank, errors, noise);
        let parts = separate(&seen, shape.0, &Settings::default());
        let error = relative_error(&parts.low_rank, &clean);
        println!("{shape:?}: error {error:.1e} after {} steps", parts.found.steps);
        assert_eq!((parts.found.status.name(), parts.found.rank()), ("converged", rank));
        assert!(error < allowed, "{shape:?}: {error}");
    }
}

#[test]
fn small_exact_matrices_take_few_steps() {
    for (rows, rank) in (60..120).step_by(5).zip((1..4).cycle()) {
        let (_, seen) = corrupted((rows, 100), rank, 0.05, 0.0);
        let found = separate(&seen, rows, &Settings::default()).found;
        assert!(found.rank() == rank && found.steps < 100, "{rows}: {} steps", found.steps);
    }
}

#[test]
fn a_component_far_weaker_than_the_outliers_is_found() {
    let ((_, mut seen), (weak, _)) =
        (corrupted((200, 300), 3, 0.05, 0.0), corrupted((300, 200), 1, 0.0, 0.0));
    seen.iter_mut().enumerate().for_each(|(at, v)| *v += 0.01 * weak[at % 300 * 200 + at / 300]);
    let found = separate(&seen, 200, &Settings::default()).found;
    assert_eq!((found.status.name(), found.rank()), ("converged", 4));
}

#[test]
fn half_of_the_entries_may_be_missing() {
    let (clean, mut seen) = corrupted((150, 201), 4, 0.03, 0.0);
    let (_, coin) = corrupted((150, 201), 0, 0.5, 0.0);
    seen.iter_mut().zip(coin).filter(|(_, coin)| *coin == 0.0).for_each(|(v, _)| *v = f64::NAN);
    let parts = separate(&seen, 150, &Settings::default());
    assert_eq!(parts.found.rank(), 4);
    let error = relative_error(&parts.low_rank, &clean);
    assert!(error < 1e-3, "{error}");
}

#[test]
fn new_rows_get_the_weights_of_the_fit() {
    let (_, seen) = corrupted((80, 300), 4, 0.15, 0.01);
    let found = separate(&seen, 80, &Settings::default()).found;
    let weights = found.background.transform(Matrix::new(&seen[..], 80, 300).unwrap(), None);
    assert!(relative_error(&weights.unwrap(), &found.weights()) < 1e-3);
}

#[test]
fn a_tall_thin_matrix_and_its_transpose_agree() {
    let (_, seen) = corrupted((30, 300_000), 2, 0.01, 0.01);
    let matrix = Matrix::new(&seen[..], 30, 300_000).unwrap();
    let [wide, tall] =
        [matrix, matrix.transposed()].map(|m| fit(m, &Settings::default(), &Silent).unwrap());
    assert_eq!((wide.rank(), tall.rank(), tall.scores.len()), (2, 2, 600_000));
    assert!(relative_error(&wide.singular_values, &tall.singular_values) < 1e-3);
}

#[test]
fn the_thread_count_changes_no_bit() {
    let (_, seen) = corrupted((40, 5000), 3, 0.05, 0.1);
    for method in [None, Some(normsgd::Method::NormSgd)] {
        let epochs = method.map(|_| 2);
        let [one, two, seven] = [1, 2, 7].map(|threads| {
            separate(
                &seen,
                40,
                &Settings { method, epochs, threads: Some(threads), ..Settings::default() },
            )
            .found
        });
        assert!(one == two && one == seven);
    }
}

#[test]
fn degenerate_matrices_give_finite_answers() {
    for (rows, columns) in [(1, 1), (1, 9), (9, 1), (2, 2), (5, 40)] {
        let (_, noise) = corrupted((rows, columns), 0, 0.0, 1.0);
        for values in [vec![0.0; rows * columns], vec![3.0; rows * columns], noise] {
            let parts = separate(&values, rows, &Settings::default());
            assert_eq!(parts.found.status.name(), "converged", "{values:?}");
            assert!(parts.low_rank.iter().chain(&parts.sparse).all(|v| v.is_finite()));
            if values[0] == 3.0 {
                assert!(relative_error(&parts.low_rank, &values) < 1e-5, "{rows} × {columns}");
            }
        }
    }
}

#[test]
fn bad_input_is_named() {
    let message = |values: &[f64], settings: Settings| {
        let found = Matrix::new(values, 2, 2).and_then(|matrix| fit(matrix, &settings, &Silent));
        found.unwrap_err().to_string()
    };
    let default = Settings::default();
    assert!(message(&[1.0; 3], default).contains("2 × 2"));
    assert!(message(&[f64::NAN; 4], default).contains("missing"));
    assert!(message(&[1.0, 2.0, f64::INFINITY, 4.0], default).contains("infinity"));
    assert!(message(&[1.0; 4], Settings { l1: Some(-1.0), ..default }).contains("l1"));
    assert!(message(&[1.0; 4], Settings { step: Some(0.1), ..default }).contains("method"));
}
