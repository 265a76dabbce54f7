//! A size in place of a weight.

use crate::regression::{COLUMNS, PLANTED, Regression};
use crate::{Quadratic, normal};
use normsgd::penalty::*;
use normsgd::rand::SeedableRng;
use normsgd::size::Feedback;
use normsgd::*;

fn sized(size: usize) -> Options {
    Options { size: Some(size), ..Options::default() }
}

#[test]
fn the_planted_columns_are_found_and_hardly_shrunk() {
    for (seed, nu) in [(0, 1.0), (1, 1e-9), (2, 1e9)] {
        let (f, l1) = (Regression::new(seed, 0.7), L1::new(nu).unwrap());
        let noisy = minimize(f.noisy(8), l1.clone(), &[0.0; COLUMNS], &sized(5)).unwrap();
        let exact = minimize(f, l1, &[0.0; COLUMNS], &sized(5)).unwrap();
        assert_eq!([noisy.status, exact.status], [Status::Settled, Status::Converged]);
        for found in [noisy, exact] {
            assert!((0..COLUMNS).filter(|&j| found.x[j] != 0.0).eq(PLANTED), "{found:?}");
            assert!(PLANTED.iter().all(|&j| (found.x[j] - 1.0).abs() < 0.08), "{found:?}");
        }
    }
}

#[test]
fn one_row_a_step_is_enough_and_a_nonconvex_f_does_not_collapse() {
    for seed in 0..5 {
        let (f, l1) = (Regression::new(seed, 0.0), L1::new(1.0).unwrap());
        let found = minimize(f.noisy(1), l1.clone(), &[0.0; COLUMNS], &sized(5)).unwrap();
        assert!(PLANTED.iter().all(|&j| (found.x[j] - 1.0).abs() < 0.08), "{found:?}");

        // Two entries have their wells at ±1, and 0 is stationary for all.
        let wells = |x: &[f64], rng: &mut Rng, g: &mut [f64]| {
            let depth = |j: usize| if j < 2 { 1.0 } else { -0.5 };
            (0..20).for_each(|j| g[j] = x[j] * (x[j] * x[j] - depth(j) + 0.3 * normal(rng)));
        };
        let found = minimize(wells, l1, &[0.9; 20], &Options { seed, ..sized(2) }).unwrap();
        assert!(found.x[..2].iter().all(|x| (x.abs() - 1.0).abs() < 0.05), "{found:?}");
    }
}

#[test]
fn any_size_is_met_exactly() {
    let (f, l1) = (Regression::new(0, 0.7), L1::new(1.0).unwrap());
    for size in [1, 3, 9, 20, COLUMNS] {
        let noisy = minimize(f.noisy(8), l1.clone(), &[0.0; COLUMNS], &sized(size)).unwrap();
        let exact = minimize(f.clone(), l1.clone(), &[0.0; COLUMNS], &sized(size)).unwrap();
        assert_eq!([noisy.structure.size, exact.structure.size], [size; 2]);
        assert_eq!(exact.status, Status::Converged);
        assert!(exact.residual.unwrap() < 1e-5);
    }
}

#[test]
fn groups_ranks_and_jumps_count_as_members() {
    let mut rng = Rng::seed_from_u64(0);
    let pieces = (0..48).map(|j| [0.0, 3.0, 0.0, -2.0][j / 12] * (1.0 + 0.05 * normal(&mut rng)));
    let f = Quadratic {
        target: pieces.map(|x| x + 0.05 * normal(&mut Rng::seed_from_u64(x.to_bits()))).collect(),
        noise: 0.5,
    };
    let cases: [(Box<dyn Penalty>, usize); 3] = [
        (Box::new(GroupLasso::new(&Vec::from_iter((0..48).map(|j| j / 6)), 1.0).unwrap()), 4),
        (Box::new(Nuclear::new(8, 6, 1.0).unwrap()), 1),
        (Box::new(TotalVariation::new(1.0).unwrap()), 3),
    ];
    for (penalty, size) in cases {
        let found = minimize(f.clone(), penalty, &[0.0; 48], &sized(size)).unwrap();
        assert_eq!((found.status, found.structure.size), (Status::Converged, size));
        assert!(found.x.iter().zip(&f.target).all(|(x, t)| (x - t).abs() < 0.6), "{found:?}");
    }
}

#[test]
fn a_size_that_cannot_be_had_is_refused() {
    let f = Quadratic { target: vec![1.0; 3], noise: 1.0 };
    let l1 = || L1::weighted(vec![0.0, 0.0, 1.0]).unwrap();
    let run = |options| minimize(f.clone(), l1(), &[0.0; 3], &options).unwrap_err().to_string();
    assert!(run(sized(1)).contains("between 2 and 3") && run(sized(4)).contains("between 2 and 3"));
    assert!(run(Options { step: Some(0.1), ..sized(2) }).contains("no step"));
    let found = minimize(f.clone(), Simplex::new(1.0).unwrap(), &[0.0; 3], &sized(2));
    assert!(found.unwrap_err().to_string().contains("whose weight changes"));
}

#[test]
fn feedback_leads_a_size_to_the_one_wanted() {
    let (mut feedback, mut weight) = (Feedback::new(1e-3, 1000, 50), 1e-3_f64);
    let size = |weight: f64| (100.0 / weight.sqrt()) as usize;
    (0..600).for_each(|update| weight = feedback.update(size(weight), f64::from(update) / 200.0));
    assert_eq!(size(weight), 50);
}
