//! One choice among the lasso's equal optima.
//!
//! Where columns depend on each other, as all the levels of a category do with the intercept, many
//! weights give the same scores and the same penalty. They form a polytope, and the simplex method
//! finds its vertex with the least weight on common and on early columns. That has a level at 0.

use crate::linear::loss::{Criterion, Loss};
use crate::linear::newton::Certified;
use crate::linear::problem::{Fidelity, Problem};
use crate::simd::{add_scaled, vectorized};
use crate::{Result, Status};

/// With more weights than this to examine, ties are left as the solver found them.
const MOST_WEIGHTS: usize = 1000;

/// A column depends on others if they explain all but this share of its mean square.
const DEPENDENT: f64 = 1e-11;

/// Relative differences below this are rounding.
const ROUNDING: f64 = 1e-7;

/// The optimum that the fixed rule chooses, if that is not `certified` itself.
pub(super) fn resolve(
    problem: &Problem,
    alpha: f64,
    tol: f64,
    certified: &Certified,
) -> Result<Option<Certified>> {
    let is_lasso = problem.penalty.l1_ratio == 1.0 && problem.penalty.groups.is_empty();
    let mut columns = if is_lasso { suspects(problem, alpha, certified) } else { return Ok(None) };
    if alpha == 0.0 || columns.len() * problem.outputs() > MOST_WEIGHTS {
        return Ok(None);
    }
    // A sample of the rows shows every dependence, and the certificate exposes any false one.
    let rarest =
        columns.iter().map(|&j| problem.column(j as usize).frequency()).fold(1.0, f64::min);
    let rows = problem.smooth.shape().rows as f64;
    let stride = (rows * rarest / 20.0).min(rows / (10 * columns.len() + 200) as f64) as usize;
    for stride in (stride > 1).then_some(stride).into_iter().chain([1]) {
        let Some(w) = vertex(problem, &certified.point.w, &mut columns, stride)? else { break };
        let resolved = Certified::new(problem, alpha, problem.evaluate(w)?).judged(tol);
        if resolved.status == Status::Converged {
            return Ok(Some(resolved));
        }
    }
    Ok(None)
}

/// The vertex by one row in `stride`, unless it has the zeros of `from`. Of the `columns`, those
/// that depend on no others are taken out.
fn vertex(
    problem: &Problem,
    from: &[f64],
    columns: &mut Vec<u32>,
    stride: usize,
) -> Result<Option<Vec<f64>>> {
    let mut w = from.to_vec();
    if problem.criterion.is_softmax() {
        centre_classes(problem, &mut w);
    }
    if columns.len() > 1 {
        let gram = gram(problem, columns, stride)?;
        let involved =
            Tableau::new(problem, &gram, &Vec::from_iter(0..columns.len()), 1).involved();
        let involved = Vec::from_iter(involved.into_iter().filter(|&place| place < columns.len()));
        let tableau = Tableau::new(problem, &gram, &involved, problem.outputs());
        *columns = involved.into_iter().map(|place| columns[place]).collect();
        let places = problem.narrow(&Vec::from_iter((0..w.len()).map(|i| i as f64)), columns);
        let entries: Vec<usize> = places.into_iter().map(|i| i as usize).collect();
        tableau.solve(problem, &entries, &mut w);
    }
    let mut pairs = w[..problem.weights()].iter().zip(from);
    Ok(pairs.any(|(new, old)| (*new == 0.0) != (*old == 0.0)).then_some(w))
}

/// The Gram matrix of these columns and a column of ones, from one row in `stride`.
fn gram(problem: &Problem, columns: &[u32], stride: usize) -> Result<Vec<f64>> {
    let squares = Criterion { loss: Loss::Squared, outputs: 1, parameter: 0.0 };
    let zeros = vec![0.0; problem.columns.len()];
    problem.smooth.gram(squares, &zeros, columns, 0.0, Fidelity { stride, precise: true })
}

/// The columns at their threshold that hold only 0 and 1, or that seem to be copies of another.
fn suspects(problem: &Problem, alpha: f64, Certified { certificate, .. }: &Certified) -> Vec<u32> {
    let is_tight = |&j: &usize| {
        certificate.dual_scores[j] >= 0.99 * alpha
            && problem.penalty.is_plain(j)
            && problem.column(j).spread > 0.0
    };
    let correlation = |j: usize| (problem.column(j).slope / problem.column(j).spread).abs();
    let mut tight: Vec<usize> = (0..problem.columns.len()).filter(is_tight).collect();
    tight.sort_by(|&a, &b| correlation(a).total_cmp(&correlation(b)));
    let copies = tight.chunk_by(|&a, &b| correlation(b) <= correlation(a) * (1.0 + 1e-9));
    let is_indicator =
        |j: usize| (problem.column(j).frequency() - problem.column(j).size).abs() < 1e-9;
    let suspects =
        copies.flat_map(|run| run.iter().filter(move |&&j| run.len() > 1 || is_indicator(j)));
    let mut columns: Vec<u32> = suspects.map(|&j| j as u32).collect();
    columns.sort_unstable();
    columns
}

/// Softmax ignores a shift of a column's weights, and with an even number of classes so may L1.
fn centre_classes(problem: &Problem, w: &mut [f64]) {
    let (outputs, weights) = (problem.outputs(), problem.weights());
    for (j, w) in w[..weights].chunks_exact_mut(outputs).enumerate() {
        if w.iter().any(|&w| w < 0.0) {
            let mut sorted = w.to_vec();
            let median = *sorted.select_nth_unstable_by((outputs - 1) / 2, f64::total_cmp).1;
            w.iter_mut().filter(|_| problem.penalty.is_plain(j)).for_each(|w| *w -= median);
        }
    }
}

/// How the dependent weights' columns are made of the others. A weight goes by its place among
/// those of some columns, after which come the intercepts.
struct Tableau {
    basis: Vec<usize>,
    /// Each other weight, with its coefficient on each of the basis.
    dependent: Vec<(usize, Vec<f64>)>,
}

impl Tableau {
    /// By Cholesky's elimination of these `columns` of a [`gram`], and its last.
    fn new(problem: &Problem, gram: &[f64], columns: &[usize], outputs: usize) -> Self {
        let side = gram.len().isqrt();
        // Softmax sees only how the scores differ from their mean.
        let common =
            if outputs > 1 && problem.criterion.is_softmax() { 1.0 / outputs as f64 } else { 0.0 };
        let entry = |a: usize, b: usize| {
            let [j, k] = [a, b].map(|place| *columns.get(place / outputs).unwrap_or(&(side - 1)));
            let product =
                if j == k { gram[j * side + j] } else { gram[j * side + k] + gram[k * side + j] };
            product * (f64::from(a % outputs == b % outputs) - common)
        };
        let (mut tableau, mut factor) =
            (Self { basis: Vec::new(), dependent: Vec::new() }, Vec::<Vec<f64>>::new());
        let weights = columns.len() * outputs;
        for column in (weights..weights + outputs).filter(|_| problem.intercept).chain(0..weights) {
            let mut row = Vec::with_capacity(factor.len() + 1);
            vectorized(
                #[inline(always)]
                || {
                    for (earlier, &other) in factor.iter().zip(&tableau.basis) {
                        row.push(
                            (entry(column, other) - crate::simd::dot(&row, earlier))
                                / earlier[row.len()],
                        );
                    }
                },
            );
            let rest = entry(column, column) - crate::simd::dot(&row, &row);
            if rest > DEPENDENT * entry(column, column) {
                row.push(rest.sqrt());
                factor.push(row);
                tableau.basis.push(column);
                continue;
            }
            for (m, earlier) in factor.iter().enumerate().rev() {
                let is_rounding = row[m].powi(2) <= ROUNDING.powi(2) * entry(column, column);
                let coefficient = if is_rounding { 0.0 } else { row[m] / earlier[m] };
                add_scaled(&mut row[..m], -coefficient, earlier);
                row[m] = coefficient;
            }
            tableau.dependent.push((column, row));
        }
        tableau.dependent.iter_mut().for_each(|(_, row)| row.resize(factor.len(), 0.0));
        tableau
    }

    /// The places that take part in a dependence, in rising order.
    fn involved(&self) -> Vec<usize> {
        let is_used = |&m: &usize| self.dependent.iter().any(|(_, row)| row[m] != 0.0);
        let used = (0..self.basis.len()).filter(is_used).map(|m| self.basis[m]);
        let mut places: Vec<usize> =
            used.chain(self.dependent.iter().map(|(place, _)| *place)).collect();
        places.sort_unstable();
        places
    }

    /// Moves `w` to the vertex. `entries` has each place's entry of `w`.
    fn solve(mut self, problem: &Problem, entries: &[usize], w: &mut [f64]) {
        let (entry, column) =
            (|place: usize| entries[place], |place: usize| entries[place] / problem.outputs());
        let is_weight = |place: usize| entries[place] < problem.weights();
        // The penalty comes first. Among its ties, a common column is the better base level.
        let costs = |place: usize| {
            let (j, order) = (column(place), (place as f64 + 2.0).sqrt().recip());
            let l1 = problem.penalty.terms(1.0, j).l1;
            [l1, l1 * (problem.column(j).frequency() + 1e-4 * order)]
        };
        let mut values: Vec<f64> = self.basis.iter().map(|&place| w[entry(place)]).collect();
        let effect = |place: usize, value: f64| value.abs() * problem.column(column(place)).spread;
        let largest =
            (0..entries.len()).map(|place| effect(place, w[entry(place)])).fold(0.0, f64::max);
        for (place, row) in &self.dependent {
            add_scaled(&mut values, std::mem::take(&mut w[entry(*place)]), row);
        }
        let mut signs: Vec<f64> = values.iter().map(|value| value.signum()).collect();
        for _ in 0..20 * self.dependent.len() {
            let prices: Vec<[f64; 2]> = self
                .basis
                .iter()
                .zip(&signs)
                .map(|(&place, sign)| costs(place).map(|cost| sign * cost))
                .collect();
            let lowers = |&(d, sign): &(usize, f64)| {
                let (place, row) = &self.dependent[d];
                let saved = |k: usize| {
                    sign * row.iter().zip(&prices).map(|(t, price)| t * price[k]).sum::<f64>()
                };
                let [first, second] = [0, 1].map(|k| saved(k) / costs(*place)[k] - 1.0);
                first > ROUNDING || (first > -ROUNDING && second > ROUNDING)
            };
            // Bland's rule, which cannot cycle: the first column that gains, for the first that blocks.
            let moves = (0..self.dependent.len()).flat_map(|d| [(d, 1.0), (d, -1.0)]);
            let Some((d, sign)) = moves.filter(lowers).min_by_key(|&(d, _)| self.dependent[d].0)
            else {
                break;
            };
            let row = &self.dependent[d].1;
            let blocks =
                |&m: &usize| is_weight(self.basis[m]) && signs[m] * sign * row[m] > ROUNDING;
            let room = |m: usize| (values[m] / row[m]).abs();
            let by_room = |&a: &usize, &b: &usize| {
                room(a).total_cmp(&room(b)).then(self.basis[a].cmp(&self.basis[b]))
            };
            let Some(m) = (0..row.len()).filter(blocks).min_by(by_room) else { break };
            let step = sign * room(m);
            add_scaled(&mut values, -step, row);
            (values[m], signs[m]) = (step, sign);
            self.pivot(d, m);
        }
        self.dependent.iter().for_each(|(place, _)| w[entry(*place)] = 0.0);
        for (&place, value) in self.basis.iter().zip(values) {
            let is_rounding = effect(place, value) < 1e-12 * largest;
            w[entry(place)] = if is_rounding { 0.0 } else { value };
        }
    }

    /// Exchanges dependent weight `d` with member `m` of the basis.
    fn pivot(&mut self, d: usize, m: usize) {
        let (entering, mut row) = std::mem::take(&mut self.dependent[d]);
        let pivot = std::mem::replace(&mut row[m], -1.0);
        row.iter_mut().for_each(|t| *t /= -pivot);
        for (_, other) in self.dependent.iter_mut().filter(|(_, other)| !other.is_empty()) {
            let share = std::mem::take(&mut other[m]);
            add_scaled(other, share, &row);
        }
        self.dependent[d] = (std::mem::replace(&mut self.basis[m], entering), row);
    }
}
