//! Which columns to work on.

use crate::linear::problem::Outline;

#[derive(Clone, Copy)]
pub(super) struct Margin {
    /// The share of the threshold that a column's reach must come to.
    pub near: f64,
    /// The most columns to add per column in use, since far from the solution most pull hard.
    pub growth: f64,
}

/// The columns in use, those that should be, and those within a margin of that, in rising order.
pub(super) fn choose(
    outline: &Outline,
    alpha: f64,
    w: &[f64],
    reach: &[f64],
    Margin { near, growth }: Margin,
) -> Vec<u32> {
    let threshold = alpha * outline.penalty.l1_ratio;
    let candidates = (0..reach.len()).filter(|&j| {
        (reach[j] >= near * threshold || outline.uses(w, j)) && outline.columns[j].spread > 0.0
    });
    let (mut columns, mut others): (Vec<usize>, Vec<usize>) =
        candidates.partition(|&j| outline.uses(w, j) || threshold == 0.0 || reach[j].is_infinite());
    let room = ((columns.len() as f64 * growth) as usize).max(64);
    if others.len() > room {
        others.select_nth_unstable_by(room, |&a, &b| reach[b].total_cmp(&reach[a]));
        // Ties stay together, since they may be one group.
        let last = reach[others[room]];
        others.retain(|&j| reach[j] >= last);
    }
    columns.append(&mut others);
    columns.sort_unstable();
    columns.into_iter().map(|j| j as u32).collect()
}
