//! Which columns to work on, and what that will cost.

use crate::linear::problem::{Outline, Problem};

/// The side of the largest stored Hessian, which takes 200 MB.
const MAX_GRAM: usize = 5000;

/// The fewest rows per column in a sample for a Gram matrix.
const ROWS_PER_COLUMN: f64 = 100.0;

#[derive(Clone, Copy)]
pub(super) struct Margin {
    /// The share of the threshold that a column's reach must come to.
    pub near: f64,
    /// The most columns to add per column in use, since far from the solution most pull hard.
    pub growth: f64,
}

pub(super) struct Choice {
    /// In rising order.
    pub columns: Vec<u32>,
    /// Whether it holds every column that should leave 0.
    pub complete: bool,
}

/// The columns in use, those that should be, and those within a margin of that.
pub(super) fn choose(
    outline: &Outline,
    alpha: f64,
    w: &[f64],
    reach: &[f64],
    Margin { near, growth }: Margin,
) -> Choice {
    let threshold = alpha * outline.penalty.l1_ratio;
    let candidates = (0..reach.len()).filter(|&j| {
        (reach[j] >= near * threshold || outline.uses(w, j)) && outline.columns[j].spread > 0.0
    });
    let (mut columns, mut others): (Vec<usize>, Vec<usize>) =
        candidates.partition(|&j| outline.uses(w, j) || threshold == 0.0 || reach[j].is_infinite());
    let (room, mut complete) = (((columns.len() as f64 * growth) as usize).max(64), true);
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
    /// The Gram matrix may take one row in this many: far from the solution, and close to it.
    pub strides: [usize; 2],
    /// The Hessian products that a solve usually takes. Dense columns are often correlated.
    usual_products: f64,
    /// Whether there is room to store the Hessian.
    fits: bool,
}

/// Nanoseconds for one thread to evaluate or multiply rows like the problem's.
fn pass(problem: &Problem, stored: f64, single: bool) -> f64 {
    let (shape, outputs) = (problem.source.shape(), problem.outputs() as f64);
    let per_value = match (outputs > 1.0, shape.is_dense()) {
        (true, _) => 2.5 + 0.12 * outputs,
        (false, true) => {
            if single {
                0.16
            } else {
                0.32
            }
        }
        (false, false) => 1.0,
    };
    stored * per_value + shape.rows as f64 * 7.0 * outputs + 2e9 * shape.round_seconds
}

impl Costs {
    pub fn of(problem: &Problem, columns: &[u32]) -> Self {
        let (shape, outputs) = (problem.source.shape(), problem.outputs() as f64);
        let (rows, stored, len) =
            (shape.rows as f64, shape.stored as f64, (columns.len() + 1) * problem.outputs());
        let frequency: f64 = columns.iter().map(|&j| problem.columns[j as usize].frequency()).sum();
        let per_row =
            if shape.is_dense() { columns.len() as f64 } else { frequency.min(stored / rows) };
        let block = match shape.is_dense() {
            true => rows * (20.0 + per_row * (1.0 + 0.007 * per_row)),
            false => stored + rows * per_row * (4.0 + 0.8 * per_row),
        };
        let (all, entries) = (pass(problem, stored, shape.single), (len * len) as f64);
        let by_rows = all / 2.0 + block * outputs * (outputs + 1.0) / 2.0;

        // Close to the solution a sample needs many rows of the rarest column too, and is worth as
        // much time as a pass or two.
        let rarest =
            columns.iter().map(|&j| problem.columns[j as usize].frequency()).fold(1.0, f64::min);
        let far = rows / (ROWS_PER_COLUMN * (columns.len() + 1) as f64);
        let close = far.min(rows * rarest / 1000.0).min(by_rows / all / 1.5);
        let strides = [far, close].map(|stride| (stride as usize).max(1));
        // Forming it takes up to three more squares of its size.
        let fits = len <= MAX_GRAM && shape.memory.is_none_or(|bytes| 32 * len * len <= bytes);
        let squares =
            8.0 * entries * (1.0 + shape.partitions as f64 / 4.0) + 2e9 * shape.round_seconds;
        let (gram, usual_products) =
            (by_rows / strides[1] as f64 + squares, if shape.is_dense() { 400.0 } else { 100.0 });
        Self {
            pass: all,
            chosen_pass: pass(problem, rows * per_row, true),
            gram,
            solve: 4.0 * entries,
            strides,
            usual_products,
            fits,
        }
    }

    /// Whether to store the Hessian, given the products taken so far without it.
    pub fn favour_gram(&self, products: f64) -> bool {
        self.fits
            && 2.0 * self.gram + 6.0 * self.solve
                < products.max(self.usual_products) * self.chosen_pass + 2e5
    }
}
