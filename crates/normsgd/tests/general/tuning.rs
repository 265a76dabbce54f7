//! Runs from noisy gradients alone, with no step given.

use crate::normal;
use crate::regression::{COLUMNS, ROWS, Regression};
use normsgd::penalty::{Bounds, L1, Simplex};
use normsgd::rand::{RngExt, SeedableRng};
use normsgd::*;
use std::ops::ControlFlow;

const START: [f64; COLUMNS] = [0.0; COLUMNS];

fn free() -> L1 {
    L1::new(0.0).unwrap()
}

fn with(steps: u64, seed: u64) -> Options {
    Options { steps, seed, ..Options::default() }
}

#[test]
fn it_settles_near_the_optimum_in_any_units() {
    let units = [(1.0, 1.0, 0.0), (1e-9, 1e7, 0.0), (1e8, 1e-6, 0.0), (1e-3, 1.0, 8.0)];
    for (seed, (unit, middle, decades)) in (0..).zip(units) {
        for batch in [1, 16] {
            let f = Regression::new(seed, 0.5).in_units(unit, middle, decades);
            let (mut noisy, mut calls) = (f.noisy(batch), 0);
            let counted = |x: &[f64], rng: &mut Rng, g: &mut [f64]| {
                calls += 1;
                noisy(x, rng, g);
            };
            let found = minimize(counted, f.l1(), &START, &with(10_000, seed)).unwrap();
            let (left, wrong) = f.score(&found.x);
            assert!(left < 3e-4 / batch as f64, "{left} at seed {seed}, batch {batch}");
            assert!(wrong.iter().all(|j| found.doubtful.contains(j)), "{wrong:?} {found:?}");
            assert_eq!(found.status, Status::Settled, "{found:?}");
            assert!(calls <= 10_000 && calls == found.steps + found.probes);
        }
    }
}

#[test]
fn the_other_methods_get_the_same_help_and_prox_sgd_still_flickers() {
    let f = Regression::new(0, 0.0).in_units(1e5, 1.0, 4.0);
    for method in Method::STOCHASTIC {
        let options = Options { method, ..Options::default() };
        let found = minimize(f.noisy(16), f.l1(), &START, &options).unwrap();
        let (left, wrong) = f.score(&found.x);
        let flickers = method == Method::ProxSgd;
        assert!(left < 2e-3 && (wrong.len() > 5) == flickers, "{method}: {left} {wrong:?}");
        assert_eq!(found.moving, flickers.then_some(Moving::Structure));
    }
}

#[test]
fn z_the_metric_and_lambda_give_x() {
    let f = Regression::new(0, 0.0).in_units(1.0, 1.0, 4.0);
    let found = minimize(f.noisy(16), f.l1(), &START, &with(2000, 0)).unwrap();
    let mut x = START;
    f.l1().prox_in(&found.metric.unwrap(), &found.z, found.prox_step, &mut x).unwrap();
    assert!(x.iter().zip(&found.x).all(|(a, b)| (a - b).abs() <= 1e-9 * b.abs()));
}

#[test]
fn the_residual_is_estimated_within_a_small_factor() {
    for seed in 0..5 {
        let (mut f, mut g) = (Regression::new(seed, 0.0), START);
        let found = minimize(f.noisy(8), free(), &START, &with(5000, seed)).unwrap();
        let rows = Vec::from_iter(0..ROWS as u32);
        f.gradient(&found.x, &rows, &mut Rng::seed_from_u64(0), &mut g).unwrap();
        let ratio = found.residual.unwrap() / g.iter().map(|g| g * g).sum::<f64>().sqrt();
        assert!((0.4..2.5).contains(&ratio), "{ratio}");
    }
}

#[test]
fn it_stops_by_itself_once_x_is_precise() {
    let gradient = |x: &[f64], rng: &mut Rng, g: &mut [f64]| {
        (0..x.len()).for_each(|j| g[j] = x[j] - 3.0 + normal(rng));
    };
    let options = Options { tol: 1e-4, ..with(u64::MAX, 0) };
    let found = minimize(gradient, L1::new(1.0).unwrap(), &[0.0; 10], &options).unwrap();
    assert!(found.status == Status::Settled && found.steps < 20_000, "{found:?}");
    assert!(found.x.iter().all(|x| (x - 2.0).abs() < 0.08), "{:?}", found.x);
}

#[test]
fn a_run_that_is_still_on_its_way_says_so() {
    // A narrow valley along the diagonal, which no scaling of the entries widens.
    let gradient = |x: &[f64], rng: &mut Rng, g: &mut [f64]| {
        let (across, along) = (x[0] - x[1], 1e-6 * (x[0] + x[1] - 2e3));
        g.copy_from_slice(&[along + across, along - across].map(|g| g + 1e-3 * normal(rng)));
    };
    let found = minimize(gradient, free(), &[5.0, 0.0], &with(3000, 0)).unwrap();
    assert_eq!((found.status, found.moving), (Status::EpochLimit, Some(Moving::Objective)));
    assert!(found.message().contains("still falling"));
}

#[test]
fn noise_that_cannot_be_replayed_costs_little() {
    let (f, mut own) = (Regression::new(0, 0.5).in_units(1e4, 1e-3, 3.0), Rng::seed_from_u64(9));
    let mut noisy = f.noisy(16);
    let gradient = |x: &[f64], _: &mut Rng, g: &mut [f64]| noisy(x, &mut own, g);
    let (left, wrong) = f.score(&minimize(gradient, f.l1(), &START, &with(10_000, 0)).unwrap().x);
    assert!(left < 1e-4 && wrong.len() <= 1, "{left} {wrong:?}");
}

#[test]
fn it_recovers_where_the_curvature_jumps_or_the_gradient_is_lost() {
    // Nearly flat around the start, with a wall just beyond the minimiser at 30.
    let wall = |x: f64| (x - 30.0).exp() - 1.0 + 1e-4 * (x - 30.0);
    let hole = |x: f64| if x > 31.0 { f64::NAN } else { (x - 30.0).tanh() + 1e-4 * (x - 30.0) };
    for slope in [wall, hole] {
        let gradient =
            |x: &[f64], rng: &mut Rng, g: &mut [f64]| g[0] = slope(x[0]) + 0.1 * normal(rng);
        let found = minimize(gradient, free(), &[0.0], &Options::default()).unwrap();
        assert!((found.x[0] - 30.0).abs() < 0.02, "{found:?}");
    }
}

#[test]
fn bounded_gradients_do_not_carry_x_away() {
    // Uncentred columns in unequal units, with a saturated logistic loss.
    const LEN: usize = 12;
    let scales: [f64; LEN] = std::array::from_fn(|j| 10_f64.powf(j as f64 / 2.0 - 2.0));
    for seed in 0..3 {
        let gradient = |x: &[f64], rng: &mut Rng, g: &mut [f64]| {
            g.fill(0.0);
            for _ in 0..16 {
                let row = scales.map(|scale| scale * (1.0 + normal(rng)));
                let score: f64 = row.iter().zip(x).map(|(a, x)| a * x).sum();
                let best: f64 = row.iter().zip(scales).map(|(a, scale)| 0.2 * a / scale).sum();
                let mean = |u: f64| (u / 2.0).tanh();
                let error = mean(score) - mean(best) + 0.3 * normal(rng);
                g.iter_mut().zip(row).for_each(|(g, a)| *g += error * a / 16.0);
            }
        };
        let found = minimize(gradient, free(), &[1.0; LEN], &with(10_000, seed)).unwrap();
        let is_near = found.x.iter().zip(scales).all(|(x, scale)| (x * scale - 0.2).abs() < 0.2);
        assert!(is_near, "{found:?}");
    }
}

#[test]
fn a_gradient_that_is_never_finite_ends_as_diverged() {
    let gradient = |_: &[f64], _: &mut Rng, g: &mut [f64]| g.fill(f64::NAN);
    let found = minimize(gradient, free(), &[1.0; 3], &Options::default()).unwrap();
    assert!(found.status == Status::Diverged && found.message().contains("finite"), "{found:?}");
}

#[test]
fn f_may_be_linear_or_have_kinks() {
    let linear = |_: &[f64], rng: &mut Rng, g: &mut [f64]| {
        (0..4).for_each(|j| g[j] = 1e-5 * (j as f64 + 3.0 * normal(rng)));
    };
    let found = minimize(linear, Simplex::new(1.0).unwrap(), &[0.25; 4], &Options::default());
    assert_eq!(found.unwrap().x, [1.0, 0.0, 0.0, 0.0]);

    // The median of a normal distribution around 700.
    let kinked = |x: &[f64], rng: &mut Rng, g: &mut [f64]| {
        g[0] = (x[0] - 700.0 - 10.0 * normal(rng)).signum()
    };
    let found = minimize(kinked, free(), &[0.0], &Options::default()).unwrap();
    assert!((found.x[0] - 700.0).abs() < 1.0, "{found:?}");
}

#[test]
fn f_is_never_asked_for_a_point_outside_the_constraints() {
    let gradient = |x: &[f64], rng: &mut Rng, g: &mut [f64]| {
        assert!(x.iter().all(|x| (0.01..=5.0).contains(x)), "{x:?}");
        (0..2).for_each(|j| g[j] = 1.0 - [2.0, 9.0][j] * rng.random_range(0.5..1.5) / x[j]);
    };
    let found =
        minimize(gradient, Bounds::new(0.01, 5.0).unwrap(), &[-3.0; 2], &Options::default());
    let x = found.unwrap().x;
    assert!((x[0] - 2.0).abs() < 0.05 && x[1] == 5.0, "{x:?}");
}

#[test]
fn a_gradient_with_no_noise_is_finished_and_one_with_rare_noise_is_not_taken_for_exact() {
    let f = Regression::new(0, 0.99);
    let (mut whole, rows) = (f.clone(), Vec::from_iter(0..ROWS as u32));
    let gradient =
        |x: &[f64], rng: &mut Rng, g: &mut [f64]| whole.gradient(x, &rows, rng, g).unwrap();
    let found = minimize(gradient, f.l1(), &START, &Options::default()).unwrap();
    assert!(found.status == Status::Settled && found.steps < 300 && f.score(&found.x).0 < 1e-9);

    let rare = |x: &[f64], rng: &mut Rng, g: &mut [f64]| {
        g[0] = x[0] - 1.0 - 25.0 * f64::from(rng.random_bool(0.04))
    };
    for seed in 0..10 {
        let found = minimize(rare, free(), &[0.0], &with(10_000, seed)).unwrap();
        assert!((found.x[0] - 2.0).abs() < 0.3, "{found:?}");
    }
}

#[test]
fn a_stationary_point_of_zeros_gets_a_word() {
    let saddle =
        |x: &[f64], rng: &mut Rng, g: &mut [f64]| g[0] = (x[0] * x[0] - 1.0 + normal(rng)) * x[0];
    let message =
        |start| minimize(saddle, free(), &[start], &Options::default()).unwrap().message();
    assert!(message(0.0).contains("every entry of x is zero") && !message(1e-6).contains("zero"));
}

#[test]
fn a_resumed_run_takes_the_same_steps_as_one_that_never_stopped() {
    let f = Regression::new(0, 0.5).in_units(1.0, 1.0, 3.0);
    let all = [
        Options::default(),
        Options { method: Method::Rda, ..Options::default() },
        Options { size: Some(4), ..Options::default() },
        Options { step: Some(1e-5), trace_every: Some(70), ..Options::default() },
    ];
    for options in all {
        let [first, second, whole] = [1203, 1797, 3000].map(|steps| Options { steps, ..options });
        let expected = minimize(f.noisy(4), f.l1(), &START, &whole).unwrap();
        let saved = serde_json::to_string(&minimize(f.noisy(4), f.l1(), &START, &first).unwrap());
        let stopped: Solution = serde_json::from_str(&saved.unwrap()).unwrap();
        let found = resume(f.noisy(4), f.l1(), &stopped, &second).unwrap();
        assert_eq!(
            (&found.x, found.steps, found.status),
            (&expected.x, expected.steps, expected.status)
        );
        assert_eq!(found.trace.len(), expected.trace.len());
        assert!(resume(f.noisy(4), f.l1(), &stopped, &with(10, 7)).is_err());
    }

    // A finite sum, stopped at each step up to the end of its finish.
    let expected = minimize(f.clone(), f.l1(), &START, &Options::default()).unwrap();
    for at in 1..expected.steps {
        let stop = |_: &[f64], step| {
            if step == at { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let stopped = minimize_with(f.clone(), f.l1(), &START, &Options::default(), stop).unwrap();
        assert_eq!(resume(f.clone(), f.l1(), &stopped, &Options::default()).unwrap().x, expected.x);
    }
}
