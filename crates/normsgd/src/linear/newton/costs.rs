//! Rough times in nanoseconds, which choose between equally exact routes.
//!
//! They come from the shape alone. Measured times would make a result's last bits vary. The
//! coefficients here were fitted to the kernels on an AMD EPYC.

use super::constants::{MAX_GRAM, PACE, RARE_COLUMN_WORTH};
use crate::linear::matrix::{sparse_costs, tile_cost};
use crate::linear::problem::Problem;

/// One evaluation or Hessian product on rows like the problem's, with this many stored values.
fn pass_over(problem: &Problem, stored: f64, single: bool) -> f64 {
    let (shape, outputs) = (problem.smooth.shape(), problem.outputs() as f64);
    let per_value = match (outputs > 1.0, shape.is_dense()) {
        (true, true) => 0.4 + 0.08 * outputs,
        (true, false) => 2.5 + 0.12 * outputs,
        (false, true) if single => 0.16,
        (false, true) => 0.32,
        (false, false) => 1.0,
    };
    stored * per_value + shape.rows as f64 * 7.0 * outputs + 2e9 * shape.round_seconds
}

/// One evaluation with its certificate.
pub(super) fn pass(problem: &Problem) -> f64 {
    let shape = problem.smooth.shape();
    pass_over(problem, shape.stored as f64, shape.single) + 8.0 * problem.len() as f64 + 2e3
}

/// A direction that took so many Hessian products, with the pass for their diagonal.
pub(super) fn by_products(problem: &Problem, products: f64) -> f64 {
    (products + 1.5) * pass(problem)
}

/// A factorisation for the `used` of `len` weights, counted in sweeps of coordinate descent. Those
/// slow down as the matrix outgrows the cache.
pub(super) fn factorisation_in_sweeps(used: usize, len: usize) -> f64 {
    4.0 + (used * used) as f64 / len as f64 / (10.0 + len as f64 / 100.0)
}

/// The costs of working on some of a problem's columns.
#[derive(Clone, Copy)]
pub(super) struct Costs {
    /// A pass over a copy of them.
    pub pass: f64,
    /// What one more column adds to that.
    pub column: f64,
    /// Solving one subproblem on their Gram matrix. Dense columns need a factorisation more often.
    pub solve: f64,
    /// Forming that matrix: the part that grows with the rows, and the rest. None if it does not fit.
    gram: Option<[f64; 2]>,
    /// The rows per weight, and those of a weight in the rarest column.
    rows: [f64; 2],
}

/// What is left to do, as far as one Hessian could serve.
#[derive(Clone, Copy)]
pub(super) struct Forecast {
    pub digits: f64,
    /// The digits that each step gains on a Hessian that is formed now from all the rows.
    pub pace: f64,
    /// Whether the solution is so far that rare columns do not matter yet.
    pub is_far: bool,
    /// The Hessian products that gain a digit.
    pub products: f64,
    /// What a sampled row is worth, where 1 would mean that all rows have the same curvature.
    pub row_worth: f64,
}

/// A Gram matrix from one row in `stride`.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub stride: usize,
    pub forming: f64,
    /// With the steps on it.
    pub total: f64,
}

impl Costs {
    pub fn of(problem: &Problem, columns: &[u32]) -> Self {
        let (shape, outputs) = (problem.smooth.shape(), problem.outputs() as f64);
        let (rows, stored) = (shape.rows as f64, shape.stored as f64);
        let len = (columns.len() + 1) * problem.outputs();
        let frequencies = columns.iter().map(|&j| problem.columns[j as usize].frequency());
        let (frequency, rarest) =
            frequencies.fold((0.0, 1.0), |(sum, least), f| (sum + f, f.min(least)));
        let per_row =
            if shape.is_dense() { columns.len() as f64 } else { frequency.min(stored / rows) };
        let block = match shape.is_dense() {
            true => rows * tile_cost(per_row),
            false => {
                let [by_pairs, by_tiles] = sparse_costs(per_row, columns.len() as f64);
                stored + rows * by_pairs.min(by_tiles)
            }
        };
        let entries = (len * len) as f64;
        let by_rows = pass(problem) / 2.0 + block * outputs * (outputs + 1.0) / 2.0;
        let squares =
            8.0 * entries * (1.0 + shape.partitions as f64 / 4.0) + 2e9 * shape.round_seconds;
        // Forming it takes up to three more squares of its size.
        let fits = len <= MAX_GRAM && shape.memory.is_none_or(|bytes| 32 * len * len <= bytes);
        let [bare, pass] = [0.0, per_row].map(|per_row| pass_over(problem, rows * per_row, true));
        Self {
            pass: pass + 8.0 * len as f64 + 2e3,
            column: (pass - bare) / columns.len().max(1) as f64 + 8.0 * outputs,
            solve: entries * (6.0 + len as f64 / if shape.is_dense() { 100.0 } else { 500.0 }),
            gram: fits.then_some([by_rows, squares]),
            rows: [rows / len as f64, rows * rarest / outputs],
        }
    }

    /// The quickest way with a stored Hessian, when a pass costs `pass`.
    pub fn by_gram(&self, forecast: Forecast, pass: f64, may_sample: bool) -> Option<Plan> {
        let ([by_rows, squares], [per_weight, of_rarest]) = (self.gram?, self.rows);
        // Sampling one row in s gives a relative error of about √(s / effective rows per weight).
        let effective = forecast.row_worth
            * if forecast.is_far {
                per_weight
            } else {
                per_weight.min(of_rarest * RARE_COLUMN_WORTH)
            };
        // A dear subproblem is only solved roughly.
        let best =
            if self.solve < pass { forecast.pace } else { forecast.pace.min(PACE.of_dear_solves) };
        let plan = |stride: usize| {
            let pace = (0.5 * (effective / (stride - 1) as f64).log10()).min(best);
            let forming = by_rows / stride as f64 + squares;
            let steps = (forecast.digits / pace).max(1.0);
            (pace >= PACE.least).then_some(Plan {
                stride,
                forming,
                total: forming + steps * (self.solve + pass),
            })
        };
        let strides = std::iter::successors(Some(1_usize), |&stride| {
            may_sample.then_some(stride + stride.div_ceil(2))
        });
        strides.map_while(plan).min_by(|a, b| a.total.total_cmp(&b.total))
    }

    /// The same, if that is quicker than Hessian products.
    pub fn plan(&self, forecast: Forecast, pass: f64, may_sample: bool) -> Option<Plan> {
        let by_products = forecast.digits * (forecast.products + 2.0) * pass;
        self.by_gram(forecast, pass, may_sample).filter(|plan| plan.total < by_products + 1e5)
    }
}
