//! Norm-SGD reaches the solution's structure and keeps it. Prox-SGD keeps leaving it.

use crate::Quadratic;
use normsgd::penalty::{Bounds, L1, Nuclear};
use normsgd::{Method, Options, Penalty, Schedule, minimize};

const STEPS: u64 = 2000;

fn compare(target: &[f64], penalty: impl Penalty + Clone, size: usize) {
    for seed in 0..10 {
        let trace = |method| {
            let schedule = Some(Schedule { a: 1.0, b: 0.0, p: 0.75 });
            let (prox_step, trace_every) = (Some(1.0), Some(10));
            let options = Options {
                method,
                schedule,
                prox_step,
                trace_every,
                seed,
                steps: STEPS,
                tol: 0.0,
                ..Options::default()
            };
            let mut f = Quadratic { target: target.to_vec(), noise: 1.0 };
            // Noisy gradients alone, so that reaching the solution does not end the run.
            let gradient = |x: &[f64], rng: &mut _, g: &mut [f64]| {
                normsgd::Objective::gradient(&mut f, x, &[], rng, g).unwrap();
            };
            minimize(gradient, penalty.clone(), &vec![0.0; target.len()], &options).unwrap().trace
        };
        let last = *trace(Method::NormSgd).last().unwrap();
        assert_eq!((last.step, last.structure), (STEPS, size));
        assert!(last.last_change < STEPS / 4, "Norm-SGD changed at step {}", last.last_change);

        let late = trace(Method::ProxSgd).split_off(100);
        let wrong = late.iter().filter(|record| record.structure != size).count();
        assert!(wrong > late.len() / 5, "Prox-SGD was off the structure only {wrong} times");
    }
}

#[test]
fn a_zero() {
    compare(&[0.5], L1::new(1.0).unwrap(), 0);
}

#[test]
fn an_active_constraint() {
    compare(&[-0.5, 3.0], Bounds::nonnegative(), 1);
}

#[test]
fn a_rank() {
    compare(&[5.0, 0.0, 0.0, 0.0, 0.4, 0.0, 0.0, 0.0, 0.2], Nuclear::new(3, 3, 1.0).unwrap(), 1);
}
