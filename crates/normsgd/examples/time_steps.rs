//! Times a step of `minimize` beside a loop that is written for one method and one penalty.

use normsgd::penalty::{L1, soft_threshold};
use normsgd::rand::{RngExt, SeedableRng};
use normsgd::{Options, Rng, Schedule, minimize};
use std::time::Instant;

const SCHEDULE: Schedule = Schedule { a: 1.0, b: 30.0, p: 0.75 };

/// The nanoseconds a step in the best of five runs, and the last x.
fn time(steps: u64, run: impl Fn() -> Vec<f64>) -> (f64, Vec<f64>) {
    let runs = (0..5).map(|_| (Instant::now(), run(), Instant::now()));
    let (start, x, end) = runs.min_by_key(|(start, _, end)| *end - *start).expect("there are five");
    ((end - start).as_secs_f64() * 1e9 / steps as f64, x)
}

fn main() {
    println!("| Entries | `minimize` | Loop | Speed-up |\n| --- | --- | --- | --- |");
    for (len, steps) in [(10, 1_000_000), (1000, 50_000), (100_000, 500), (1_000_000, 50)] {
        let mut rng = Rng::seed_from_u64(0);
        let target: Vec<f64> = (0..len).map(|_| rng.random_range(-2.0..2.0)).collect();
        let gradient = |x: &[f64], g: &mut [f64]| {
            g.iter_mut().zip(x).zip(&target).for_each(|((g, x), target)| *g = x - target);
        };
        let (schedule, prox_step) = (Some(SCHEDULE), Some(1.0));
        let options = Options { schedule, prox_step, steps, ..Options::default() };
        let (ours, x) = time(steps, || {
            let f = |x: &[f64], _: &mut Rng, g: &mut [f64]| gradient(x, g);
            minimize(f, L1::new(1.0).unwrap(), &vec![0.0; len], &options).unwrap().x
        });
        let (theirs, expected) = time(steps, || {
            let [mut z, mut x, mut g] = [len; 3].map(|len| vec![0.0; len]);
            for step in (1..=steps).map(|k| SCHEDULE.at(k)) {
                gradient(&x, &mut g);
                for ((z, x), g) in z.iter_mut().zip(&mut x).zip(&g) {
                    *z -= step * (g + (*z - *x));
                    *x = soft_threshold(*z, 1.0);
                }
            }
            x
        });
        assert_eq!(x, expected);
        println!("| {len} | {ours:.0} ns | {theirs:.0} ns | {:.2}× |", theirs / ours);
    }
}
