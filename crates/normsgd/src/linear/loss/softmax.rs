//! ln Σₖ e^(uₖ) − u_y, for the class numbered y.

use super::math::exp;
use super::totals::{Totals, Want};
use crate::simd::vectorized;

/// Replaces each row of scores with e^(score − the row's largest).
fn exponentiate(scores: &mut [f64], classes: usize, mut shifted: impl FnMut(usize, &[f64])) {
    for (i, row) in scores.chunks_exact_mut(classes).enumerate() {
        let largest = row.iter().fold(f64::NEG_INFINITY, |a, &b| super::math::max(a, b));
        row.iter_mut().for_each(|score| *score -= largest);
        shifted(i, row);
    }
    vectorized(
        #[inline(always)]
        || {
            for score in scores {
                *score = exp(*score);
            }
        },
    );
}

/// Replaces each row of scores with its probabilities.
pub fn softmax(scores: &mut [f64], classes: usize) {
    exponentiate(scores, classes, |_, _| ());
    for row in scores.chunks_exact_mut(classes) {
        let sum: f64 = row.iter().sum();
        row.iter_mut().for_each(|e| *e /= sum);
    }
}

/// The curvature of a row is left as c = weight × probabilities: its Hessian is diag(c) − ccᵀ/Σc.
pub(super) fn apply(
    scores: &mut [f64],
    classes: usize,
    y: &[f64],
    weights: &[f64],
    want: Want,
) -> Totals {
    let mut totals = Totals::default();
    exponentiate(scores, classes, |i, row| totals.loss -= weights[i] * row[y[i] as usize]);
    for ((row, &y), &weight) in scores.chunks_exact_mut(classes).zip(y).zip(weights) {
        // Summed apart from the right class, the others keep their digits when they are tiny.
        let right = std::mem::take(&mut row[y as usize]);
        let others: f64 = row.iter().sum();
        let (scale, wrong) = (weight / (right + others), others / (right + others));
        totals.loss += weight * (right - 1.0 + others).ln_1p();
        totals.slope_squares += weight * wrong * wrong;
        totals.largest_slope = totals.largest_slope.max(wrong);
        row.iter_mut().for_each(|e| *e *= scale);
        row[y as usize] = match want {
            Want::Slopes => -weight * wrong,
            Want::Curvatures { damping } => scale * right + 0.1 * damping * weight * wrong,
        };
    }
    totals
}
