//! Which columns to work on.

use super::constants::{FEW, LEAST_GROWTH, Margin, SURPLUS};
use crate::linear::problem::Problem;

/// The most columns that a solution needs. Under the L1 penalty alone, that is one per row and
/// output; with more, the Hessian is singular.
pub(super) fn most_columns(problem: &Problem) -> usize {
    let is_lasso = problem.penalty.l1_ratio == 1.0 && problem.penalty.groups.is_empty();
    if is_lasso { problem.smooth.shape().rows * problem.outputs() } else { usize::MAX }
}

/// The columns in use, those that should be, and those within a margin of that, in rising order.
pub(super) fn choose(
    problem: &Problem,
    alpha: f64,
    w: &[f64],
    dual_scores: &[f64],
    Margin { near, growth }: Margin,
) -> Vec<u32> {
    let threshold = if problem.len() <= FEW { 0.0 } else { alpha * problem.penalty.l1_ratio };
    let candidates = (0..dual_scores.len()).filter(|&j| {
        (dual_scores[j] >= near * threshold && problem.columns[j].spread > 0.0)
            || problem.uses(w, j)
    });
    let (mut columns, mut others): (Vec<usize>, Vec<usize>) = candidates
        .partition(|&j| problem.uses(w, j) || threshold == 0.0 || dual_scores[j].is_infinite());
    let vacant =
        most_columns(problem).saturating_add(columns.len() / SURPLUS).saturating_sub(columns.len());
    let room = ((columns.len() as f64 * growth) as usize).min(vacant).max(LEAST_GROWTH);
    if others.len() > room {
        others.select_nth_unstable_by(room, |&a, &b| dual_scores[b].total_cmp(&dual_scores[a]));
        // Ties stay together, since they may be one group.
        let last = dual_scores[others[room]];
        others.retain(|&j| dual_scores[j] >= last);
    }
    columns.append(&mut others);
    columns.sort_unstable();
    columns.into_iter().map(|j| j as u32).collect()
}
