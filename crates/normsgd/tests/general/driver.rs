use crate::Quadratic;
use normsgd::penalty::{L1, soft_threshold};
use normsgd::*;
use std::ops::ControlFlow;

fn l1() -> L1 {
    L1::new(1.0).unwrap()
}

fn quadratic(noise: f64) -> Quadratic {
    Quadratic { target: vec![3.0, 0.5, -2.0], noise }
}

#[test]
fn each_method_follows_its_formula() {
    let (gamma, lambda) = (2.0, 1.5);
    let slope = |x: f64, k: usize| x - 3.0 + (k as f64).sin();
    for method in Method::STOCHASTIC {
        let (mut z, mut x, mut sum) = (0.0, 0.0, 0.0);
        let expected: Vec<f64> = (1..=50)
            .map(|k| {
                let (g, root) = (slope(x, k), (k as f64).sqrt());
                let (alpha, t) = (1.0 / (gamma * root), root / gamma);
                z -= alpha * (g + (z - x) / lambda);
                sum += g;
                x = match method {
                    Method::NormSgd => soft_threshold(z, lambda),
                    Method::ProxSgd => soft_threshold(x - alpha * g, alpha),
                    _ => soft_threshold(-t * sum / k as f64, t),
                };
                x
            })
            .collect();

        let mut k = 0;
        let gradient = |x: &[f64], _: &mut Rng, g: &mut [f64]| {
            k += 1;
            g[0] = slope(x[0], k);
        };
        let schedule = Some("0.5, 0, 0.5".parse().unwrap());
        let options =
            Options { method, schedule, prox_step: Some(lambda), steps: 50, ..Options::default() };
        let solution = minimize_with(gradient, l1(), &[0.0], &options, |x, step| {
            assert!((x[0] - expected[step as usize - 1]).abs() < 1e-12, "{method} at {step}");
            ControlFlow::Continue(())
        });
        assert_eq!(solution.unwrap().steps, 50);
    }
}

#[test]
fn the_status_says_why() {
    let run = |noise, step, stop_at| {
        let options = Options { schedule: Some(Schedule::constant(step)), ..Options::default() };
        let callback = |_: &[f64], step| {
            if step == stop_at { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        minimize_with(quadratic(noise), l1(), &[0.0; 3], &options, callback).unwrap()
    };
    assert_eq!(run(0.0, 0.5, 0).status, Status::Converged);
    assert_eq!(run(1.0, 0.5, 0).status, Status::EpochLimit);
    assert_eq!(run(1.0, 9.0, 0).status, Status::Diverged);
    let stopped = run(1.0, 0.5, 7);
    assert_eq!((stopped.status, stopped.steps), (Status::Interrupted, 7));
}

#[test]
fn a_trace_holds_the_defined_measures_and_changes_nothing() {
    let schedule = Some(Schedule::starting_at(0.2, 10.0, 0.75));
    let quiet = Options { schedule, prox_step: Some(1.0), steps: 995, ..Options::default() };
    let traced = Options { trace_every: Some(10), ..quiet };
    let [quiet, traced] =
        [quiet, traced].map(|options| minimize(quadratic(0.5), l1(), &[0.0; 3], &options).unwrap());
    assert!(quiet.trace.is_empty());
    assert_eq!(quiet.z, traced.z);
    assert_eq!(traced.trace.last().unwrap().step, 995);

    // At z = x = 0: F = −target, the prox of −∇f is (2, 0, −1), and L = 1.
    let first = traced.trace[0].measures;
    assert_eq!(first.objective, Some(13.25 / 2.0));
    assert_eq!(first.normal_map, Some(13.25_f64.sqrt()));
    assert_eq!(first.residual, Some(5_f64.sqrt()));
    assert!((first.merit.unwrap() - 13.25 * (0.5 + 0.125)).abs() < 1e-9);
    assert!(
        traced
            .trace
            .iter()
            .all(|r| r.measures.residual.unwrap() <= r.measures.normal_map.unwrap() + 1e-12)
    );
}

#[test]
fn reshuffling_visits_each_sample_once_an_epoch() {
    struct Batches<'a>(&'a mut Vec<u32>);
    impl Objective for Batches<'_> {
        fn gradient(&mut self, _: &[f64], batch: &[u32], _: &mut Rng, _: &mut [f64]) -> Result<()> {
            self.0.extend(batch);
            Ok(())
        }
        fn samples(&self) -> usize {
            50
        }
    }
    let seen = |sampling| {
        let (mut seen, schedule) = (Vec::new(), Some(Schedule::constant(1.0)));
        let options = Options { sampling, schedule, batch: 8, steps: 14, ..Options::default() };
        minimize(Batches(&mut seen), l1(), &[0.0], &options).unwrap();
        seen
    };
    let is_permutation = |epoch: &[u32]| (0..50).all(|sample| epoch.contains(&sample));
    let reshuffled = seen(Sampling::Reshuffled);
    assert!(reshuffled.len() == 100 && reshuffled.chunks(50).all(is_permutation));
    assert_ne!(reshuffled[..50], reshuffled[50..]);
    let drawn = seen(Sampling::Replacement);
    assert!(drawn.len() == 14 * 8 && !is_permutation(&drawn[..50]));
}

#[test]
fn bad_options_are_refused() {
    let refused = |options| minimize(quadratic(0.0), l1(), &[0.0; 3], &options).is_err();
    assert!(refused(Options { batch: 0, ..Options::default() }));
    assert!(refused(Options { prox_step: Some(0.0), ..Options::default() }));
    assert!(refused(Options {
        schedule: Some(Schedule::constant(f64::NAN)),
        ..Options::default()
    }));
    assert!("1,2".parse::<Schedule>().is_err());
}
