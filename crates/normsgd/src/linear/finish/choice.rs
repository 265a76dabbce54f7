//! Which columns to work on, and what that will cost.

use crate::linear::certificate::Certificate;
use crate::linear::problem::{Outline, Problem};
use crate::linear::source::ROWS_PER_COLUMN;
use crate::linear::watch::knob;

/// The side of the largest stored Hessian, which takes 200 MB.
pub(super) const MAX_GRAM: usize = 5000;

pub(super) struct Choice {
    /// In rising order.
    pub columns: Vec<u32>,
    /// Whether it holds every column that should leave 0.
    pub complete: bool,
}

/// The columns in use, those that should be, and those whose reach is `near` × the threshold.
///
/// Far from the solution most columns pull hard, so only about as many are added as are in use.
pub(super) fn choose(
    outline: &Outline,
    alpha: f64,
    w: &[f64],
    certificate: &Certificate,
    near: f64,
) -> Choice {
    let (reach, threshold) = (&certificate.reach, alpha * outline.penalty.l1_ratio);
    let candidates = (0..reach.len()).filter(|&j| {
        (reach[j] >= near * threshold || outline.uses(w, j)) && outline.columns[j].spread > 0.0
    });
    let (mut columns, mut others): (Vec<usize>, Vec<usize>) =
        candidates.partition(|&j| outline.uses(w, j) || threshold == 0.0 || reach[j].is_infinite());
    let (room, mut complete) =
        (((columns.len() as f64 * knob("ROOM", 1.0)) as usize).max(64), true);
    if others.len() > room {
        others.select_nth_unstable_by(room, |&a, &b| reach[b].total_cmp(&reach[a]));
        // Ties stay together, since they may be one group.
        let last = reach[others[room]];
        others.retain(|&j| reach[j] >= last);
        complete = last <= threshold;
    }
    columns.append(&mut others);
    columns.sort_unstable();
    Choice { columns: columns.into_iter().map(|j| j as u32).collect(), complete }
}

/// Rough times in nanoseconds. They choose between equally exact routes, from the shape alone.
#[derive(Clone, Copy)]
pub(super) struct Costs {
    /// One evaluation or Hessian product on all the columns.
    pub pass: f64,
    /// The same on a copy of the chosen columns.
    pub chosen_pass: f64,
    /// Forming their Gram matrix.
    pub gram: f64,
    /// Solving one subproblem on it.
    pub solve: f64,
    len: usize,
}

impl Costs {
    pub fn of(problem: &Problem, columns: &[u32]) -> Self {
        let (shape, outputs) = (problem.source.shape(), problem.outputs() as f64);
        let (rows, stored, width) = (shape.rows as f64, shape.stored as f64, columns.len() as f64);
        let frequency: f64 = columns.iter().map(|&j| problem.columns[j as usize].frequency()).sum();
        let per_row = if shape.is_dense() { width } else { frequency.min(stored / rows) };
        let (per_value, per_pair) = if shape.is_dense() { (0.25, 0.012) } else { (1.0, 1.0) };
        let per_value = if outputs > 1.0 { 2.5 + 0.12 * outputs } else { per_value };
        let pass = |stored: f64| stored * per_value + rows * 8.0 * outputs;
        let block = rows * (8.0 + per_row * (0.6 + per_pair * per_row))
            + if shape.is_dense() { 0.0 } else { stored };
        let len = (columns.len() + 1) * problem.outputs();
        let entries = (len * len) as f64;
        let sampled = if shape.is_dense() {
            (ROWS_PER_COLUMN as f64 * (width + 1.0) / rows).min(1.0)
        } else {
            1.0
        };
        let gram = sampled * (pass(stored) / 2.0 + block * outputs * (outputs + 1.0) / 2.0)
            + 8.0 * entries;
        Self {
            pass: pass(stored),
            chosen_pass: pass(rows * per_row),
            gram,
            solve: 4.0 * entries,
            len,
        }
    }

    /// Whether to store the Hessian, when solving without it takes about this many products.
    pub fn favour_gram(&self, products: f64) -> bool {
        self.len <= MAX_GRAM
            && 2.0 * self.gram + 6.0 * self.solve < products * self.chosen_pass + 2e5
    }
}
