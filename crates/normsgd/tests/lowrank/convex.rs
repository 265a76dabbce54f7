//! The convex problem, against dense linear algebra.

use crate::{Parts, corrupted, relative_error, separate};
use faer::MatRef;
use normsgd::lowrank::{Matrix, Settings, fit};
use normsgd::penalty::Nuclear;
use normsgd::rand::{RngExt, SeedableRng};
use normsgd::{Method, Monitor, Penalty, Rng, Status};

/// The objective at `parts`, and its relative duality gap, from full SVDs.
fn certify(seen: &[f64], rows: usize, parts: &Parts) -> (f64, f64) {
    let singular = |values: &[f64]| {
        MatRef::from_row_major_slice(values, rows, seen.len() / rows).singular_values().unwrap()
    };
    let observed = |value: f64| if value.is_nan() { 0.0 } else { value };
    let (Parts { found, low_rank, sparse }, entries) = (parts, 0..seen.len());
    let y = Vec::from_iter(entries.map(|i| observed(seen[i] - low_rank[i] - sparse[i])));
    assert!(y.iter().all(|y| y.abs() <= found.l1 * (1.0 + 1e-6)));
    let square: f64 = y.iter().map(|y| y * y).sum();
    let objective = square / 2.0
        + found.nuclear * singular(low_rank).iter().sum::<f64>()
        + found.l1 * sparse.iter().map(|s| s.abs()).sum::<f64>();
    let scale = (found.nuclear / singular(&y)[0]).min(1.0);
    let inner: f64 = y.iter().zip(seen).map(|(y, &m)| y * observed(m)).sum();
    (objective, 1.0 - (scale * inner - scale * scale * square / 2.0) / objective)
}

#[test]
fn the_reported_gap_is_the_true_one() {
    for (shape, rank, tol) in [((50, 400), 3, 1e-3), ((120, 90), 8, 1e-3), ((50, 400), 3, 1e-5)] {
        let (_, seen) = corrupted(shape, rank, 0.1, 0.3);
        let parts =
            separate(&seen, shape.0, &Settings { refit: false, tol, ..Settings::default() });
        let (objective, gap) = certify(&seen, shape.0, &parts);
        assert!((parts.found.objective / objective - 1.0).abs() < 1e-5);
        assert!(
            parts.found.gap <= tol && (gap - parts.found.gap).abs() < 0.1 * tol + 2e-6,
            "{gap}"
        );
    }
}

#[test]
fn on_random_problems_converged_means_optimal() {
    let mut converged = 0;
    for seed in 0..80 {
        let mut rng = Rng::seed_from_u64(seed);
        let (rows, columns) = (rng.random_range(1..60), rng.random_range(1..60));
        let mut pick = |values: [f64; 3]| values[rng.random_range(0..3)];
        let (errors, noise) = (pick([0.0, 0.02, 0.1]), pick([0.0, 0.01, 0.5]));
        let (offset, missing) = (pick([0.0, 0.0, 300.0]), pick([0.0, 0.05, 0.3]));
        let (rank, scale) = (rng.random_range(1..5), 10f64.powf(rng.random_range(-8.0..8.0)));
        let (_, mut seen) = corrupted((rows, columns), rank, errors, noise);
        for row in seen.chunks_mut(columns).filter(|_| seed % 3 == 0) {
            // A duplicate column, and a constant one.
            (row[columns / 2], row[0]) = (row[columns - 1], 5.0);
        }
        for (at, value) in seen.iter_mut().enumerate() {
            *value = if at > 0 && rng.random_bool(missing) {
                f64::NAN
            } else {
                scale * (*value + offset)
            };
        }
        let parts = separate(&seen, rows, &Settings { refit: false, ..Settings::default() });
        let (objective, gap) = certify(&seen, rows, &parts);
        if parts.found.status == Status::Converged {
            assert!(
                gap < 2e-3 && (parts.found.objective / objective - 1.0).abs() < 1e-3,
                "{seed}: {gap}"
            );
            converged += 1;
        }
        let refitted = separate(&seen, rows, &Settings::default());
        assert!(refitted.low_rank.iter().chain(&refitted.sparse).all(|v| v.is_finite()), "{seed}");
    }
    println!("{converged} converged");
    assert!(converged >= 68, "{converged}");
}

#[test]
fn on_sampled_frames_only_norm_sgd_keeps_the_rank() {
    // A scene whose light changes, with noise and a sparse foreground.
    let (_, mut seen) = corrupted((96, 500), 0, 0.03, 1.0);
    for (at, value) in seen.iter_mut().enumerate() {
        let (t, j) = ((at / 500) as f64, (at % 500) as f64);
        *value += 120.0 + 60.0 * (j / 7.0).sin() + 6.0 * (t / 9.0).sin() * (j / 50.0).cos();
    }
    let best =
        separate(&seen, 96, &Settings { tol: 1e-5, refit: false, ..Settings::default() }).found;
    let [norm, prox, rda] = [Method::NormSgd, Method::ProxSgd, Method::Rda].map(|method| {
        let (nuclear, l1) = (Some(best.nuclear), Some(best.l1));
        let (method, epochs, trace_every) = (Some(method), Some(40), Some(60));
        let settings = Settings { method, epochs, trace_every, nuclear, l1, ..Settings::default() };
        let found = separate(&seen, 96, &settings).found;
        println!(
            "{method:?}: rank {}, {} of {}, gap {}",
            found.rank(),
            found.objective,
            best.objective,
            found.gap
        );
        assert!(found.objective >= best.objective * (1.0 - 1e-5));
        assert!(found.gap >= 1.0 - best.objective / found.objective - 1e-5);
        found
    });
    assert_eq!((best.rank(), norm.rank()), (2, 2));
    assert!(prox.rank() >= 6 && norm.objective < 1.01 * best.objective);
    assert!(rda.epochs == 40.0 && rda.objective < 1.1 * best.objective);

    let (first, last) = (norm.trace[0], norm.trace[norm.trace.len() - 1]);
    let measures = last.record.measures;
    assert_eq!((measures.objective, last.foreground), (Some(norm.objective), norm.foreground));
    assert!(measures.residual.unwrap() < 0.2 * first.record.measures.residual.unwrap());
    assert!(measures.residual <= measures.normal_map && measures.merit > measures.objective);
}

#[test]
fn a_step_that_is_too_large_is_reported() {
    let (_, seen) = corrupted((32, 50), 2, 0.05, 0.1);
    let settings =
        Settings { method: Some(Method::ProxSgd), step: Some(1e3), ..Settings::default() };
    assert_eq!(separate(&seen, 32, &settings).found.status, Status::Diverged);
}

#[test]
fn an_interrupted_fit_returns_what_it_has() {
    struct Stop;
    impl Monitor for Stop {
        fn interrupted(&self) -> bool {
            true
        }
    }
    let (_, seen) = corrupted((32, 50), 2, 0.05, 0.1);
    let found = fit(Matrix::new(&seen[..], 32, 50).unwrap(), &Settings::default(), &Stop).unwrap();
    assert_eq!((found.status, found.steps), (Status::Interrupted, 1));
}

#[test]
fn a_warm_nuclear_prox_equals_a_cold_one() {
    let (rows, columns) = (120, 150);
    let new = || Nuclear::new(rows, columns, 10.0).unwrap();
    let (mut warm, (_, mut z)) = (new(), corrupted((rows, columns), 3, 0.0, 0.1));
    let (mut x, mut expected) = (z.clone(), z.clone());
    for step in 0..8 {
        // Each step adds a new direction, and every other one lifts it over the threshold.
        z[step * 17 * (columns + 1)] += if step % 2 == 0 { 2.0 } else { 30.0 };
        warm.prox(&z, 1.0, &mut x).unwrap();
        new().prox(&z, 1.0, &mut expected).unwrap();
        assert!(relative_error(&x, &expected) < 1e-9);
        assert_eq!(warm.structure(&x).size, 3 + step.div_ceil(2));
        assert!((warm.value(&x) / new().value(&x) - 1.0).abs() < 1e-9);
        assert_eq!(warm.value(&z), new().value(&z));
    }
}
