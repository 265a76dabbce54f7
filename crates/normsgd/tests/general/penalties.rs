use crate::normal;
use normsgd::Rng;
use normsgd::method::{NormSgd, Rule};
use normsgd::penalty::*;
use normsgd::rand::{RngExt, SeedableRng};

const LEN: usize = 12;
const LABELS: [usize; LEN] = [7, 7, 0, 3, 3, 3, 3, 0, 9, 9, 9, 5];

fn all() -> Vec<(&'static str, Box<dyn Penalty + Send>)> {
    let ramp = |from: f64| (0..LEN).map(|j| from + j as f64 / 8.0).collect::<Vec<_>>();
    let blocks = Blocks::default()
        .then(6, Nuclear::new(2, 3, 0.5).unwrap())
        .then(3, L1::new(0.3).unwrap())
        .then(3, Simplex::new(1.0).unwrap());
    vec![
        ("l1", Box::new(L1::new(0.7).unwrap())),
        ("weighted l1", Box::new(L1::weighted(ramp(0.0)).unwrap())),
        ("elastic net", Box::new(ElasticNet::new(0.5, 2.0).unwrap())),
        ("group lasso", Box::new(GroupLasso::new(&LABELS, 0.8).unwrap())),
        ("sparse group lasso", Box::new(GroupLasso::sparse(&LABELS, 0.4, 0.3).unwrap())),
        ("box", Box::new(Bounds::each(ramp(-1.0), ramp(-0.5)).unwrap())),
        ("nonnegative", Box::new(Bounds::nonnegative())),
        ("simplex", Box::new(Simplex::new(2.0).unwrap())),
        ("l1 ball", Box::new(L1Ball::new(3.0).unwrap())),
        ("l2 ball", Box::new(L2Ball::new(2.0).unwrap())),
        ("nuclear", Box::new(Nuclear::new(3, 4, 1.2).unwrap())),
        ("blocks", Box::new(blocks)),
        ("total variation", Box::new(TotalVariation::new(0.6).unwrap())),
        ("sorted l1", Box::new(SortedL1::new(ramp(0.1).into_iter().rev().collect()).unwrap())),
        ("ridge", Box::new(ElasticNet::new(0.0, 1.5).unwrap())),
        ("box off 0", Box::new(Bounds::new(0.2, 1.0).unwrap())),
    ]
}

fn prox(penalty: &mut dyn Penalty, z: &[f64], lambda: f64) -> Vec<f64> {
    let mut x = vec![f64::NAN; z.len()];
    penalty.prox(z, lambda, &mut x).unwrap();
    x
}

/// v = (z − x)/λD is a subgradient at x if φ(y) ≥ φ(x) + ⟨v, y − x⟩ for all y, near and far.
fn check_optimality(name: &str, penalty: &mut dyn Penalty, rounds: usize) {
    let mut rng = Rng::seed_from_u64(1);
    penalty.check(LEN).unwrap();
    for round in 0..rounds {
        let scale = 10_f64.powf(rng.random_range(-1.5..1.5));
        let lambda = 10_f64.powf(rng.random_range(-1.0..1.0));
        let z: Vec<f64> = (0..LEN).map(|_| scale * normal(&mut rng)).collect();
        let (mut x, mut metric) = (prox(penalty, &z, lambda), vec![1.0; LEN]);
        if round % 2 == 1 {
            metric.fill_with(|| 10_f64.powf(rng.random_range(-2.0..2.0)));
            penalty.fit_metric(&mut metric);
            penalty.prox_in(&metric, &z, lambda, &mut x).unwrap();
        }
        let value = penalty.value(&x);
        assert!(value.is_finite(), "{name}: the prox is infeasible");
        let members = penalty.members(&x).into_iter().filter(|&magnitude| magnitude != 0.0);
        assert_eq!(members.count(), penalty.structure(&x).size, "{name}");
        let v: Vec<f64> = (0..LEN).map(|j| (z[j] - x[j]) / (lambda * metric[j])).collect();
        for probe in 0..120 {
            let reach = 10_f64.powi(-(probe % 4));
            let mut y = x.clone();
            match probe % 5 {
                0 => y[rng.random_range(0..LEN)] += reach * normal(&mut rng),
                // Along the structure, where a random move would only meet the penalty's kinks.
                1 | 2 => {
                    let near = z.iter().map(|z| z + reach * normal(&mut rng));
                    let near: Vec<f64> = near.collect();
                    penalty.prox_in(&metric, &near, lambda, &mut y).unwrap();
                }
                _ => y.iter_mut().for_each(|y| *y += reach * normal(&mut rng)),
            }
            if penalty.value(&y).is_infinite() {
                y = prox(penalty, &y, 1e-9);
            }
            let rise: f64 = (0..LEN).map(|j| v[j] * (y[j] - x[j])).sum();
            assert!(penalty.value(&y) >= value + rise - 1e-8 * (1.0 + value), "{name}");
        }
    }
}

#[test]
fn each_prox_meets_its_optimality_condition() {
    all().into_iter().for_each(|(name, mut penalty)| check_optimality(name, &mut penalty, 60));
}

#[test]
fn every_sum_that_is_accepted_has_an_exact_prox() {
    let (count, mut accepted) = (all().len(), Vec::new());
    let pairs = (0..count).flat_map(|i| (0..i).map(move |j| vec![j, i]));
    let triples =
        pairs.clone().flat_map(|pair| (0..pair[0]).map(move |k| [&[k], &pair[..]].concat()));
    for chosen in pairs.chain(triples) {
        let terms = all().into_iter().enumerate().filter(|(i, _)| chosen.contains(i));
        let (names, terms): (Vec<_>, Vec<_>) = terms.map(|(_, term)| term).unzip();
        if let Ok(mut sum) = Sum::new(terms) {
            check_optimality(&names.join(" + "), &mut sum, 12);
            accepted.push(names.join(" + "));
        }
    }
    for name in [
        "l1 + total variation",
        "l1 + l2 ball",
        "l1 + group lasso",
        "weighted l1 + box",
        "elastic net + box off 0",
        "group lasso + nonnegative",
        "nuclear + ridge",
        "simplex + total variation",
        "l1 + nonnegative + total variation",
    ] {
        assert!(accepted.iter().any(|sum| sum == name), "{name}");
    }
}

#[test]
fn unequal_ridge_terms_do_not_commute_with_a_ball() {
    let ridge = |weight| ElasticNet::new(0.0, weight).unwrap();
    let blocks = Blocks::default().then(6, ridge(0.1)).then(6, ridge(9.0));
    assert!(Sum::<f64>::of(blocks, L2Ball::new(1.0).unwrap()).is_err());
}

#[test]
fn a_fused_step_is_the_plain_one() {
    fn case(mut penalty: impl Penalty) {
        let mut rng = Rng::seed_from_u64(2);
        for (len, has_metric) in [(LEN, false), (LEN, true), (100, false), (100, true)] {
            let [z, x, gradient] =
                [(); 3].map(|()| Vec::from_iter((0..len).map(|_| normal(&mut rng))));
            let metric: Vec<f64> =
                (0..len).map(|j| if has_metric { 0.5 + j as f64 } else { 1.0 }).collect();
            let rule = NormSgd { step: 0.3, prox_step: 0.5 };
            let next =
                Vec::from_iter((0..len).map(|j| rule.advance(z[j], x[j], metric[j] * gradient[j])));
            let mut expected = x.clone();
            penalty.prox_in(&metric, &next, 1.0, &mut expected).unwrap();
            let (mut z, mut x, metric) = (z, x, has_metric.then_some(&metric[..]));
            penalty
                .step(rule, 2.0, Step { metric, gradient: &gradient, z: &mut z, x: &mut x })
                .unwrap();
            assert!(
                z == next && x.iter().zip(expected).all(|(x, e)| (x - e).abs() <= 1e-15 * e.abs())
            );
        }
    }
    case(L1::new(0.4).unwrap());
    case(ElasticNet::new(0.4, 1.0).unwrap());
    case(Bounds::new(-0.5, 0.2).unwrap());
    case(L2Ball::new(1.0).unwrap());
}

/// φ plus the concave term is Σ θ ln(1 + m/θ) over the members' magnitudes m, times their weight.
#[test]
fn the_concave_term_makes_the_log_penalty() {
    let (mut rng, knee) = (Rng::seed_from_u64(3), 0.4);
    let groups = GroupLasso::new(&Vec::from_iter((0..LEN).map(|j| j % 3)), 0.5).unwrap();
    let cases: [(Box<dyn Penalty>, f64); 4] = [
        (Box::new(L1::new(0.5).unwrap()), 0.5),
        (Box::new(groups), 2.0),
        (Box::new(Nuclear::new(3, 4, 0.5).unwrap()), 0.5),
        (Box::new(TotalVariation::new(0.5).unwrap()), 0.5),
    ];
    for (penalty, nu) in cases {
        let concave = |x: &[f64]| {
            let logs = penalty.members(x).into_iter().map(|m| nu * knee * (m / knee).ln_1p());
            logs.sum::<f64>() - penalty.value(x)
        };
        let (x, mut gradient) = (Vec::from_iter((0..LEN).map(|_| normal(&mut rng))), [0.0; LEN]);
        penalty.add_concave(&x, 3.0, knee, &mut gradient);
        for j in 0..LEN {
            let mut y = x.clone();
            y[j] += 1e-7;
            assert!((3.0 * (concave(&y) - concave(&x)) / 1e-7 - gradient[j]).abs() < 1e-4);
        }
    }
}

#[test]
fn proxes_and_structures_worked_by_hand() {
    fn case(mut penalty: impl Penalty, z: &[f64], expected: &[f64], size: usize) {
        let x = prox(&mut penalty, z, 2.0);
        assert!(x.iter().zip(expected).all(|(x, e)| (x - e).abs() < 1e-12), "{x:?} {expected:?}");
        assert_eq!(penalty.structure(&x).size, size, "{x:?}");
    }
    case(L1::weighted(vec![1.0, 1.0, 0.0]).unwrap(), &[3.0, -1.0, 0.1], &[1.0, 0.0, 0.1], 2);
    case(ElasticNet::new(1.0, 0.5).unwrap(), &[-4.0, 1.0], &[-1.0, 0.0], 1);
    let group = GroupLasso::new(&[0, 0, 1], 0.5_f64.sqrt()).unwrap();
    case(group, &[3.0, 4.0, 1.0], &[1.8, 2.4, 0.0], 1);
    let sparse = GroupLasso::sparse(&[0; 4], 0.25, 0.5).unwrap();
    case(sparse, &[4.0, -5.0, 1.0, 0.0], &[2.4, -3.2, 0.0, 0.0], 2);
    case(Bounds::new(0.0, 1.0).unwrap(), &[-1.0, 0.5, 2.0], &[0.0, 0.5, 1.0], 2);
    case(Simplex::new(1.0).unwrap(), &[1.0, 0.5, -1.0], &[0.75, 0.25, 0.0], 2);
    case(Simplex::new(1.0).unwrap(), &[1e20, 0.0], &[1.0, 0.0], 1);
    case(L1Ball::new(1.0).unwrap(), &[-1.0, 0.5, 0.1], &[-0.75, 0.25, 0.0], 2);
    case(L2Ball::new(1.0).unwrap(), &[3.0, 4.0], &[0.6, 0.8], 1);
    case(L2Ball::new(1.0).unwrap(), &[0.3, 0.4], &[0.3, 0.4], 0);
    case(TotalVariation::new(0.5).unwrap(), &[0.0, 0.5, 4.0, 4.0], &[0.75, 0.75, 3.5, 3.5], 1);
    case(TotalVariation::new(1e30).unwrap(), &[0.0, 1.0, 5.0], &[2.0; 3], 0);
    case(SortedL1::new(vec![1.0, 0.5, 0.25]).unwrap(), &[-3.0, 0.4, 3.5], &[-1.75, 0.0, 1.75], 2);
    // Singular values 3 and 1.
    case(Nuclear::new(2, 2, 1.0).unwrap(), &[2.0, 1.0, 1.0, 2.0], &[0.5; 4], 1);
}

#[test]
fn structures_of_equal_size_differ() {
    let only = |i| Structure::of(&[(); 200], |j, ()| j == i);
    assert!((0..200).all(|i| only(i).size == 1 && (0..i).all(|j| only(i) != only(j))));
    let unit = Bounds::new(0.0, 1.0).unwrap();
    assert_ne!(unit.structure(&[0.0]), unit.structure(&[1.0]));
}

#[test]
fn a_diverged_point_causes_no_panic() {
    for (name, mut penalty) in all() {
        for bad in [f64::NAN, f64::INFINITY] {
            let x = prox(&mut penalty, &[bad; LEN], 1.0);
            assert!(penalty.structure(&x).size <= LEN, "{name}");
        }
    }
}

#[test]
fn bad_parameters_are_refused() {
    assert!(L1::new(-1.0).is_err() && L1::weighted(vec![f64::NAN]).is_err());
    assert!(Bounds::new(1.0, 0.0).is_err() && Simplex::new(0.0).is_err());
    assert!(Nuclear::new(0, 3, 1.0).is_err() && Nuclear::new(usize::MAX, 3, 1.0).is_err());
    assert!(SortedL1::new(vec![1.0, 2.0]).is_err() && TotalVariation::new(-1.0).is_err());
    let sized = ["sorted l1", "weighted l1", "group lasso", "box", "nuclear", "blocks"];
    for (name, penalty) in all().iter().filter(|(name, _)| sized.contains(name)) {
        assert!(penalty.check(LEN + 1).is_err(), "{name}");
    }
}
