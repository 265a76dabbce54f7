use crate::normal;
use normsgd::Rng;
use normsgd::penalty::*;
use normsgd::rand::{RngExt, SeedableRng};

const LEN: usize = 12;
const LABELS: [usize; LEN] = [7, 7, 0, 3, 3, 3, 3, 0, 9, 9, 9, 5];

fn all() -> Vec<(&'static str, Box<dyn Penalty>)> {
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
    ]
}

fn prox(penalty: &mut dyn Penalty, z: &[f64], lambda: f64) -> Vec<f64> {
    let mut x = vec![f64::NAN; z.len()];
    penalty.prox(z, lambda, &mut x).unwrap();
    x
}

/// v = (z − x)/λ is a subgradient at x if φ(y) ≥ φ(x) + ⟨v, y − x⟩ for all y, near and far.
#[test]
fn each_prox_meets_its_optimality_condition() {
    let mut rng = Rng::seed_from_u64(1);
    for (name, mut penalty) in all() {
        penalty.check(LEN).unwrap();
        for _ in 0..40 {
            let scale = 10_f64.powf(rng.random_range(-1.5..1.5));
            let lambda = 10_f64.powf(rng.random_range(-1.0..1.0));
            let z: Vec<f64> = (0..LEN).map(|_| scale * normal(&mut rng)).collect();
            let x = prox(&mut penalty, &z, lambda);
            let value = penalty.value(&x);
            assert!(value.is_finite(), "{name}: the prox is infeasible");
            for probe in 0..120 {
                let reach = 10_f64.powi(-(probe % 4));
                let mut y = x.clone();
                if probe % 3 == 0 {
                    y[rng.random_range(0..LEN)] += reach * normal(&mut rng);
                } else {
                    y.iter_mut().for_each(|y| *y += reach * normal(&mut rng));
                }
                if penalty.value(&y).is_infinite() {
                    y = prox(&mut penalty, &y, 1e-9);
                }
                let rise: f64 = (0..LEN).map(|j| (z[j] - x[j]) / lambda * (y[j] - x[j])).sum();
                assert!(penalty.value(&y) >= value + rise - 1e-9 * (1.0 + value), "{name}");
            }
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
    let sized = ["weighted l1", "group lasso", "box", "nuclear", "blocks"];
    for (name, penalty) in all().iter().filter(|(name, _)| sized.contains(name)) {
        assert!(penalty.check(LEN + 1).is_err(), "{name}");
    }
}
