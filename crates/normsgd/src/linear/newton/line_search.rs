//! The length of a Newton step.

use super::certified::Certified;
use super::constants::{
    ARMIJO, LINE_SEARCH_TRIES, OBJECTIVE_NOISE, SADDLE, SHORTENING, STEP_FACTOR, TINY_CHANGE,
};
use crate::Result;
use crate::linear::problem::{Point, Problem};
use crate::simd::dot;

/// A step that the line search accepted.
pub(super) struct Step {
    pub point: Point,
    /// The same point of the whole problem, if it was evaluated there.
    pub whole: Option<Point>,
    pub length: f64,
}

/// w + length × direction, within the constraints.
pub(super) fn moved(problem: &Problem, w: &[f64], direction: &[f64], length: f64) -> Vec<f64> {
    let entries = problem.penalty.all_entries(w.len());
    let entry = |(i, j): (usize, usize)| {
        let (next, [lower, upper]) = (w[i] + length * direction[i], problem.penalty.bounds(j));
        // A step to a bound must end on it, despite rounding.
        let hair = 4.0 * f64::EPSILON * w[i].abs().max(next.abs());
        if next <= lower + hair {
            lower
        } else if next >= upper - hair {
            upper
        } else {
            next
        }
    };
    entries.map(entry).collect()
}

/// The objective's change over a whole step, if the loss kept its slope.
pub(super) fn predicted_change(
    problem: &Problem,
    alpha: f64,
    from: &Point,
    direction: &[f64],
) -> f64 {
    let to = moved(problem, &from.w, direction, 1.0);
    dot(&from.sums.gradient, direction) + problem.penalty.change(alpha, &from.w, &to)
}

/// Backtracks until the objective falls by a fair share of what its slope promises. It gives up
/// early if the caller `may_retry` with a better direction.
pub(super) fn line_search(
    problem: &Problem,
    alpha: f64,
    Certified { point: from, certificate, .. }: &Certified,
    direction: &[f64],
    may_retry: bool,
    evaluate: impl Fn(Vec<f64>) -> Result<(Point, Option<Point>)>,
) -> Result<Option<Step>> {
    let (slope, objective) = (dot(&from.sums.gradient, direction), certificate.objective);
    let (promised, noise) =
        (predicted_change(problem, alpha, from, direction), OBJECTIVE_NOISE * objective);
    if promised.is_nan() || promised > 10.0 * noise || direction.iter().all(|&d| d == 0.0) {
        return Ok(None);
    }
    let attempt = |length: f64| -> Result<(f64, Step)> {
        let (point, whole) = evaluate(moved(problem, &from.w, direction, length))?;
        let mut rise = point.sums.totals.loss - from.sums.totals.loss;
        // A tiny change is lost in the rounding of the loss or the data, but the trapezoid rule still shows it.
        if rise.abs() < TINY_CHANGE * objective && length <= 1.0 {
            rise = 0.5 * length * (slope + dot(&point.sums.gradient, direction));
        }
        Ok((rise + problem.penalty.change(alpha, &from.w, &point.w), Step { point, whole, length }))
    };

    let mut length = 1.0;
    for _ in 0..LINE_SEARCH_TRIES[usize::from(may_retry)] {
        let (mut rise, mut step) = attempt(length)?;
        if rise <= ARMIJO * length * promised + noise {
            // Near a saddle the objective falls in a straight line, and longer steps leave sooner.
            while !problem.criterion.loss.is_convex()
                && (1.0..SADDLE.1).contains(&step.length)
                && rise < SADDLE.0 * step.length * promised - noise
            {
                match attempt(STEP_FACTOR * step.length)? {
                    longer if longer.0 < rise => (rise, step) = longer,
                    _ => break,
                }
            }
            return Ok(Some(step));
        }
        let parabola = -0.5 * promised * length / (rise - length * promised);
        length *= parabola.max(SHORTENING.0).min(SHORTENING.1);
    }
    Ok(None)
}
