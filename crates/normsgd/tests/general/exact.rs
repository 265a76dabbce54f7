//! The exact finish, and what `converged` promises.

use crate::normal;
use crate::regression::{COLUMNS, ROWS, Regression};
use normsgd::penalty::*;
use normsgd::rand::SeedableRng;
use normsgd::*;

const START: [f64; COLUMNS] = [0.0; COLUMNS];

/// f from its exact gradient, with noise of this size on the other.
struct Given<G>(G, f64);

impl<G: FnMut(&[f64]) -> Vec<f64>> Objective for Given<G> {
    fn gradient(&mut self, x: &[f64], _: &[u32], rng: &mut Rng, out: &mut [f64]) -> Result<()> {
        out.iter_mut().zip(self.0(x)).for_each(|(out, g)| *out = g + self.1 * normal(rng));
        Ok(())
    }

    fn full_gradient(&mut self, x: &[f64]) -> Result<Option<Vec<f64>>> {
        Ok(Some(self.0(x)))
    }
}

fn whole(f: &Regression) -> impl FnMut(&[f64]) -> Vec<f64> + use<> {
    let (mut f, rows) = (f.clone(), Vec::from_iter(0..ROWS as u32));
    move |x| {
        let mut g = START.to_vec();
        f.gradient(x, &rows, &mut Rng::seed_from_u64(0), &mut g).unwrap();
        g
    }
}

#[test]
fn a_finite_sum_converges_to_the_optimum_in_any_units() {
    let units = [(1.0, 1.0, 0.0), (1e-12, 1e7, 0.0), (1e9, 1e-6, 0.0), (1e-3, 1.0, 10.0)];
    for (seed, (unit, middle, decades)) in (0..).zip(units) {
        for correlation in [0.0, 0.95] {
            let f = Regression::new(seed, correlation).in_units(unit, middle, decades);
            let found = minimize(f.clone(), f.l1(), &START, &Options::default()).unwrap();
            let (left, wrong) = f.score(&found.x);
            assert!(left < 1e-10 && wrong.is_empty(), "{left} {wrong:?} at seed {seed}");
            assert!(found.status == Status::Converged && found.steps < 150, "{found:?}");
            let again = minimize(f.clone(), f.l1(), &found.x, &Options::default()).unwrap();
            assert_eq!(again.status, Status::Converged);
        }
    }
}

#[test]
fn every_penalty_ends_at_a_fixed_point_of_its_prox() {
    let groups = Vec::from_iter((0..COLUMNS).map(|j| j / 4));
    let falling = (0..COLUMNS).map(|j| 0.3 - j as f64 / 200.0).collect();
    let blocks = Blocks::default()
        .then(30, Nuclear::new(5, 6, 0.3).unwrap())
        .then(10, Bounds::nonnegative());
    let all: [Box<dyn Penalty>; 9] = [
        Box::new(GroupLasso::sparse(&groups, 0.1, 0.02).unwrap()),
        Box::new(Sum::of(TotalVariation::new(0.1).unwrap(), L1::new(0.1).unwrap()).unwrap()),
        Box::new(SortedL1::new(falling).unwrap()),
        Box::new(Nuclear::new(5, 8, 0.3).unwrap()),
        Box::new(Simplex::new(2.0).unwrap()),
        Box::new(L1Ball::new(3.0).unwrap()),
        Box::new(L2Ball::new(1.0).unwrap()),
        Box::new(blocks),
        Box::new(L1::new(0.0).unwrap()),
    ];
    /// Lends a penalty to a run, with its prox and nothing else.
    struct Bare<'a>(&'a mut dyn Penalty);
    impl Penalty for Bare<'_> {
        fn value(&self, _: &[f64]) -> f64 {
            unreachable!("f has no value, so none is asked for")
        }
        fn prox(&mut self, z: &[f64], lambda: f64, x: &mut [f64]) -> Result<()> {
            self.0.prox(z, lambda, x)
        }
    }
    for (seed, mut penalty) in (0..).zip(all) {
        let f = Regression::new(seed, 0.8).in_units(1.0, 1.0, 2.0);
        let bare = minimize(f.clone(), Bare(&mut penalty), &START, &Options::default()).unwrap();
        let (g, mut next) = (whole(&f)(&bare.x), START);
        penalty
            .prox(&Vec::from_iter(bare.x.iter().zip(g).map(|(x, g)| x - g)), 1.0, &mut next)
            .unwrap();
        assert!(
            bare.x.iter().zip(next).all(|(x, next)| (x - next).abs() < 1e-5),
            "{seed}: {bare:?}"
        );

        let structure = penalty.structure(&next);
        let found = minimize(f, penalty, &START, &Options::default()).unwrap();
        assert_eq!([bare.status, found.status], [Status::Converged; 2], "{seed}");
        assert!(found.x.iter().zip(next).all(|(x, next)| (x - next).abs() < 1e-4), "{seed}");
        assert_eq!(found.structure, structure, "{seed}");
    }
}

#[test]
fn it_follows_a_curved_valley_and_leaves_a_saddle() {
    let rosenbrock = |x: &[f64]| {
        let rise = x[1] - x[0] * x[0];
        vec![-400.0 * x[0] * rise - 2.0 * (1.0 - x[0]), 200.0 * rise]
    };
    for start in [[-1.2, 1.0], [30.0, -200.0]] {
        let found =
            minimize(Given(rosenbrock, 0.1), L1::new(0.0).unwrap(), &start, &Options::default())
                .unwrap();
        assert!(
            found.status == Status::Converged && found.x.iter().all(|x| (x - 1.0).abs() < 1e-5),
            "{found:?}"
        );
    }
    let saddle = |x: &[f64]| vec![x[0] * (x[0] * x[0] - 1.0), x[1]];
    let found =
        minimize(Given(saddle, 0.0), L1::new(0.0).unwrap(), &[1e-5, 1.0], &Options::default())
            .unwrap();
    assert!(found.status == Status::Converged && (found.x[0] - 1.0).abs() < 1e-5, "{found:?}");
}

#[test]
fn converged_is_never_said_of_a_point_that_is_not() {
    // Small gradients, short steps and unequal scales each used to pass for convergence.
    for (unit, decades, step) in
        [(1e-9, 0.0, 1.0), (1.0, 0.0, 1e-30), (1.0, 16.0, 1e-16), (1.0, 0.0, 0.3)]
    {
        let f = Regression::new(0, 0.0).in_units(unit, 1.0, decades);
        let options =
            Options { schedule: Some(Schedule::constant(step)), steps: 1000, ..Options::default() };
        let found = minimize(Given(whole(&f), 0.0), f.l1(), &[1e-3; COLUMNS], &options).unwrap();
        let is_optimal = f.score(&found.x).0 < 1e-9;
        assert_eq!(
            (found.status == Status::Converged, is_optimal),
            (step == 0.3, step == 0.3),
            "{step}"
        );
    }

    // The start's own residual is no yardstick if it is far away, nor is x's size if that is an offset.
    let quartic = |x: &[f64]| vec![x[0].powi(3) + x[0] - 2.0];
    let offset = |x: &[f64]| vec![(x[0] - 1e7 - 1.0).tanh()];
    let runs = [
        (minimize(Given(quartic, 0.1), L1::new(0.0).unwrap(), &[1e5], &Options::default()), 1.0),
        (
            minimize(Given(offset, 0.1), L1::new(0.0).unwrap(), &[1e7], &Options::default()),
            1e7 + 1.0,
        ),
    ];
    for (found, best) in runs.map(|(found, best)| (found.unwrap(), best)) {
        assert!(found.status == Status::Converged && (found.x[0] - best).abs() < 1e-5, "{found:?}");
    }

    let unbounded = Given(|_: &[f64]| vec![-2.0], 0.1);
    let found = minimize(unbounded, L1::new(1.0).unwrap(), &[0.0], &Options::default()).unwrap();
    assert!(!matches!(found.status, Status::Converged | Status::Settled), "{found:?}");
}

#[test]
fn single_precision_converges_and_a_coarser_gradient_stalls() {
    let f = Regression::new(0, 0.5);
    let found = minimize(f.clone(), f.l1(), &[0_f32; COLUMNS], &Options::default()).unwrap();
    let (left, wrong) = f.score(&Vec::from_iter(found.x.iter().map(|x| x.f64())));
    assert!(
        found.status == Status::Converged && left < 1e-9 && wrong.is_empty(),
        "{left} {found:?}"
    );

    let (mut exact, mut rng) = (whole(&f), Rng::seed_from_u64(0));
    let rough = |x: &[f64]| exact(x).iter().map(|g| g + 1e-4 * normal(&mut rng)).collect();
    let found = minimize(Given(rough, 0.1), f.l1(), &START, &Options::default()).unwrap();
    assert!(found.status == Status::Stalled && f.score(&found.x).0 < 1e-6, "{found:?}");
}

#[test]
fn a_plateau_or_a_valley_does_not_pass_for_a_minimum() {
    let run = |gradient: &dyn Fn(&[f64]) -> Vec<f64>, noise, start: &[f64], method| {
        let options = Options { method, steps: 3000, ..Options::default() };
        minimize(Given(gradient, noise), L1::new(0.0).unwrap(), start, &options).unwrap()
    };
    let well = |c: f64| move |x: &[f64]| vec![2.0 * (x[0] - c) * (-(x[0] - c).powi(2)).exp()];
    let valley = |x: &[f64]| {
        [1.0, -1.0].map(|sign| sign * (x[0] - x[1]) + 1e-9 * (x[0] + x[1] - 2e3)).into()
    };
    let wall = |x: &[f64]| x.iter().map(|x| (x - 1.0).exp_m1()).collect();
    let fading = |x: &[f64]| vec![-(-x[0]).exp()];
    // The gradient, the start, each entry of the minimiser, and whether it must be found.
    type Case<'a> = (&'a dyn Fn(&[f64]) -> Vec<f64>, &'a [f64], f64, bool);
    let cases: [Case; 8] = [
        (&well(3.0), &[0.0], 3.0, true),
        (&well(6.0), &[0.0], 6.0, false),
        (&well(20.0), &[0.0], 20.0, false),
        (&well(50.0), &[0.0], 50.0, false),
        (&valley, &[5.0, 0.0], 1e3, true),
        (&wall, &[-400.0], 1.0, true),
        (&wall, &[50.0, 2.0, -3.0], 1.0, false),
        (&fading, &[0.0], f64::NAN, false),
    ];
    for (case, (gradient, start, best, is_within_reach)) in cases.into_iter().enumerate() {
        for (noise, method) in [(0.0, Method::Auto), (1e-3, Method::Auto), (0.0, Method::NormSgd)] {
            let found = run(gradient, noise, start, method);
            let is_right = found.x.iter().all(|x| (x / best - 1.0).abs() < 1e-4);
            let has_converged = found.status == Status::Converged;
            assert!(is_right || !has_converged, "{case} {noise} {found:?}");
            assert!(
                has_converged || !is_within_reach || method != Method::Auto,
                "{case} {noise} {found:?}"
            );
        }
    }
}

#[test]
fn values_bring_a_run_back_from_outside_the_domain_of_f() {
    /// Σ x − c ln x, whose gradient is finite at negative x too.
    struct Barrier([f64; 2]);
    impl Objective for Barrier {
        fn gradient(&mut self, x: &[f64], _: &[u32], rng: &mut Rng, out: &mut [f64]) -> Result<()> {
            (0..2).for_each(|j| out[j] = 1.0 - self.0[j] / x[j] + 0.1 * normal(rng));
            Ok(())
        }
        fn value(&mut self, x: &[f64]) -> Result<Option<f64>> {
            Ok(Some((0..2).map(|j| x[j] - self.0[j] * x[j].ln()).sum()))
        }
        fn full_gradient(&mut self, x: &[f64]) -> Result<Option<Vec<f64>>> {
            Ok(Some((0..2).map(|j| 1.0 - self.0[j] / x[j]).collect()))
        }
    }
    let best = [1e-3, 5.0];
    let found =
        minimize(Barrier(best), L1::new(0.0).unwrap(), &[10.0, 0.01], &Options::default()).unwrap();
    let is_right = found.x.iter().zip(best).all(|(x, best)| (x / best - 1.0).abs() < 1e-4);
    assert!(found.status == Status::Converged && is_right, "{found:?}");
}
