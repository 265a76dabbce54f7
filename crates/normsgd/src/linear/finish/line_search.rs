//! The length of a Newton step.

use crate::Result;
use crate::linear::problem::{Point, Problem};
use crate::simd::dot;

/// A step that the line search accepted.
pub(super) struct Step {
    pub point: Point,
    pub length: f64,
}

/// Backtracks until the objective falls by a fair share of what its slope promises.
pub(super) fn line_search(
    problem: &Problem,
    alpha: f64,
    from: &Point,
    direction: &[f64],
    objective: f64,
    may_retry: bool,
) -> Result<Option<Step>> {
    let along = |length: f64| {
        from.w.iter().zip(direction).map(|(w, d)| w + length * d).collect::<Vec<f64>>()
    };
    let slope = dot(&from.sums.gradient, direction);
    let promised = slope + problem.penalty.change(alpha, &from.w, &along(1.0));
    let noise = 1e-13 * objective;
    if promised.is_nan() || promised > noise || direction.iter().all(|&d| d == 0.0) {
        return Ok(None);
    }
    let mut length = 1.0;
    for _ in 0..if may_retry { 4 } else { 25 } {
        let point = problem.evaluate(along(length))?;
        // A tiny change is lost in the loss's rounding, but the trapezoid rule still shows it.
        let mut rise = point.sums.totals.loss - from.sums.totals.loss;
        if rise.abs() < 1e-9 * objective {
            rise = 0.5 * length * (slope + dot(&point.sums.gradient, direction));
        }
        rise += problem.penalty.change(alpha, &from.w, &point.w);
        if rise <= 0.01 * length * promised + 1e-3 * noise {
            return Ok(Some(Step { point, length }));
        }
        let parabola = -0.5 * promised * length / (rise - length * promised);
        length *= if parabola.is_nan() { 0.1 } else { parabola.clamp(0.1, 0.5) };
    }
    Ok(None)
}
