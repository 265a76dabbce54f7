//! Each loss's facts against its own formula. A new loss is tested by being registered.

use super::*;
use strum::VariantArray;

const SCORES: [f64; 9] = [-7.0, -1.3, -0.2, 0.0, 0.6, 0.7, 0.9, 2.2, 9.0];

fn criteria() -> impl Iterator<Item = (Criterion, [f64; 2])> {
    Loss::VARIANTS.iter().map(|&loss| {
        let targets = match loss.facts().domain {
            Domain::TwoClasses | Domain::Classes => [-1.0, 1.0],
            Domain::Real => [-0.5, 2.5],
            Domain::NonNegative => [0.0, 2.5],
            Domain::Positive => [0.3, 2.5],
        };
        (Criterion { loss, outputs: 1, parameter: 1.25 }, targets)
    })
}

/// The value, the slope, the curvature and its damped stand-in.
fn at(criterion: Criterion, u: f64, y: f64) -> [f64; 4] {
    let once = |want| {
        let mut score = [u];
        (criterion.apply(&mut score, &[y], &[1.0], want).loss, score[0])
    };
    let [plain, damped] = [0.0, 1.0].map(|damping| once(Want::Curvatures { damping }).1);
    let (value, slope) = once(Want::Slopes);
    [value, slope, plain, damped]
}

#[test]
fn slopes_and_curvatures_are_derivatives() {
    for (criterion, targets) in criteria() {
        for (y, u) in targets.into_iter().flat_map(|y| SCORES.map(|u| (y, u))) {
            let [below, [value, slope, curvature, damped], above] =
                [u - 1e-6, u, u + 1e-6].map(|u| at(criterion, u, y));
            let close =
                |rise: f64, rate: f64| (rise / 2e-6 - rate).abs() < 1e-7 * (1.0 + rate.abs());
            let place = format!("{} at {u}, {y}", criterion.loss);
            assert!(close(above[0] - below[0], slope), "{place}");
            assert!(close(above[1] - below[1], curvature), "{place}");
            assert!(value >= 0.0 && damped > 0.0 && damped >= curvature - 1e-15, "{place}");
            assert!(criterion.max_slope().is_none_or(|bound| slope.abs() <= bound), "{place}");
        }
    }
}

#[test]
fn convexity_is_as_declared() {
    for (criterion, targets) in criteria() {
        let curvatures = targets.map(|y| SCORES.map(|u| at(criterion, u, y)[2])).concat();
        let found = match curvatures.iter().all(|&h| h == curvatures[0]) {
            true => Convexity::Quadratic,
            false if curvatures.iter().all(|&h| h >= 0.0) => Convexity::Convex,
            false => Convexity::Nonconvex,
        };
        assert!(found == criterion.loss.facts().convexity, "{}", criterion.loss);
    }
}

#[test]
fn an_exact_constant_has_no_slope() {
    for (criterion, [low, high]) in criteria() {
        let constant = criterion.best_constant(&[0.8 * low + 0.2 * high])[0];
        let slope = 0.8 * at(criterion, constant, low)[1] + 0.2 * at(criterion, constant, high)[1];
        let is_exact = criterion.loss.facts().constant_is_exact;
        assert_eq!(slope.abs() < 1e-12, is_exact, "{}", criterion.loss);
    }
}

/// With d the slope at u, the gap is loss(u) + loss*(s d) − s d u.
#[test]
fn the_gap_share_bounds_the_fenchel_gap() {
    for (criterion, targets) in criteria().filter(|(criterion, _)| criterion.loss.is_convex()) {
        for (y, u) in targets.into_iter().flat_map(|y| SCORES.map(|u| (y, u))) {
            let [value, slope, ..] = at(criterion, u, y);
            for s in [0.0, 0.5, 0.95] {
                let scores = (-400..400).map(|k| f64::from(k) / 20.0);
                let gaps = scores.map(|v| value - at(criterion, v, y)[0] + s * slope * (v - u));
                let bound = criterion.gap_share(s, slope.abs()) * value;
                assert!(
                    gaps.fold(0.0, f64::max) <= bound * (1.0 + 1e-9) + 1e-12,
                    "{}",
                    criterion.loss
                );
            }
        }
    }
}
