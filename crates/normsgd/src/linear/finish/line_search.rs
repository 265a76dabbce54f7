//! The length of a Newton step.

use crate::Result;
use crate::linear::problem::{Point, Problem};
use crate::simd::dot;

/// A step that the line search accepted.
pub(super) struct Step {
    pub point: Point,
    pub length: f64,
}

/// Backtracks until the objective falls by a fair share of what its slope promises. It gives up
/// early if the caller `may_retry` with a better direction.
pub(super) fn line_search(
    problem: &Problem,
    alpha: f64,
    from: &Point,
    direction: &[f64],
    objective: f64,
    may_retry: bool,
) -> Result<Option<Step>> {
    let along = |length: f64| {
        let entries = problem.penalty.all_entries(direction.len());
        entries
            .map(|(i, j)| {
                (from.w[i] + length * direction[i]).max(problem.penalty.terms(alpha, j).floor)
            })
            .collect::<Vec<f64>>()
    };
    let slope = dot(&from.sums.gradient, direction);
    let (promised, noise) =
        (slope + problem.penalty.change(alpha, &from.w, &along(1.0)), 1e-14 * objective);
    if promised.is_nan() || promised > 10.0 * noise || direction.iter().all(|&d| d == 0.0) {
        return Ok(None);
    }
    let attempt = |length: f64| -> Result<(f64, Step)> {
        let point = problem.evaluate(along(length))?;
        let mut rise = point.sums.totals.loss - from.sums.totals.loss;
        // A tiny change is lost in the loss's rounding, but the trapezoid rule still shows it.
        if rise.abs() < 1e-9 * objective && length <= 1.0 {
            rise = 0.5 * length * (slope + dot(&point.sums.gradient, direction));
        }
        Ok((rise + problem.penalty.change(alpha, &from.w, &point.w), Step { point, length }))
    };

    let mut length = 1.0;
    for _ in 0..if may_retry { 4 } else { 25 } {
        let (mut rise, mut step) = attempt(length)?;
        if rise <= 0.01 * length * promised + noise {
            // Near a saddle the objective falls in a straight line, and longer steps leave sooner.
            while !problem.criterion.loss.is_convex()
                && (1.0..1e3).contains(&step.length)
                && rise < 0.8 * step.length * promised - noise
            {
                match attempt(3.0 * step.length)? {
                    longer if longer.0 < rise => (rise, step) = longer,
                    _ => break,
                }
            }
            return Ok(Some(step));
        }
        let parabola = -0.5 * promised * length / (rise - length * promised);
        length *= if parabola.is_nan() { 0.1 } else { parabola.clamp(0.1, 0.5) };
    }
    Ok(None)
}
