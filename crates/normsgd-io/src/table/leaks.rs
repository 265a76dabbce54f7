//! Columns that give the target away, found in a sample of the rows.
//!
//! Such a column is usually filled in after the outcome, so a model that uses it scores well and is
//! of no use.

use super::header::listing;
use super::{Encoder, Kind, Table, Targets, spelling, words};
use crate::Note;
use crate::text::quoted;
use foldhash::HashMap;

/// The sample has at most so many rows and cells, and says nothing with fewer rows than the least.
const ROWS: usize = 2_000;
const CELLS: usize = 100_000;
const LEAST_ROWS: usize = 50;

/// A column may tell fewer rows than this from the others by chance.
const LEAST_SIDE: usize = 20;

/// The most columns in a sum that is the target, and the share of its variance that rounding leaves.
const TERMS: usize = 6;
const ROUNDING: f64 = 1e-6;

/// A note that names them, for a table whose columns have been judged.
pub(crate) fn find(table: &Table, encoder: &Encoder, targets: &Targets) -> Option<Note> {
    let (rows, y) = sample(&targets.y, ROWS.min(CELLS / table.width()));
    if rows.len() < LEAST_ROWS {
        return None;
    }
    // From here on the rows are in the order of their targets.
    let (cells, mut order) = (table.rows_at(rows), Vec::from_iter(0..y.len()));
    order.sort_by(|&a, &b| y[a].total_cmp(&y[b]));
    let y = Vec::from_iter(order.iter().map(|&i| y[i]));
    let (lowest, levels) = (y.partition_point(|&v| v == y[0]), y.chunk_by(|a, b| a == b).count());
    let most_common = y.chunk_by(|a, b| a == b).map(<[f64]>::len).max()?;
    if y.len() - most_common < LEAST_SIDE {
        return None;
    }
    let is_amount = targets.labels.is_none() && levels > 2;
    let has_sides = (levels == 2 || (is_amount && y[0] == 0.0)) && lowest >= LEAST_SIDE;
    let is_blank = |cell: &f64| match words::code(*cell) {
        Some(code) => spelling::is_missing_number(table.words.get(code)),
        None => *cell == 0.0,
    };

    let (mut leaks, mut amounts) = (Vec::new(), Vec::new());
    for j in (0..table.width()).filter(|&j| !encoder.features_of(j).is_empty()) {
        let x = Vec::from_iter(order.iter().map(|&i| cells[i * table.width() + j]));
        let is_number = matches!(encoder.columns[j].kind, Kind::Number { .. })
            && !x.iter().any(|cell| cell.is_nan());
        let blank_is_side = || {
            let first = is_blank(&x[0]);
            x.iter().enumerate().all(|(i, cell)| (is_blank(cell) == first) == (i < lowest))
        };
        if (has_sides && blank_is_side()) || (is_number && keeps_order(&x, &y)) || decides(&x, &y) {
            leaks.push(j);
        } else if is_number && is_amount {
            amounts.push((j, centred(x)));
        }
    }
    leaks.extend(terms(&centred(y), amounts));
    leaks.sort_unstable();
    let names = listing(leaks.iter().map(|&j| quoted(&table.header.names[j])));
    (!leaks.is_empty()).then(|| {
        Note::info(format!(
            "these columns give the target away: {names}; ⟨drop⟩ any that are known only afterwards"
        ))
    })
}

/// Some rows and their targets: up to half with the lowest target, so that a rare class shows.
fn sample(targets: &Table, most: usize) -> (Vec<usize>, Vec<f64>) {
    let lowest = targets.column(0).fold((f64::INFINITY, 0), |(low, count), y| {
        if y < low { (y, 1) } else { (low, count + usize::from(y == low)) }
    });
    let steps = [targets.rows() - lowest.1, lowest.1].map(|rows| rows.div_ceil((most / 2).max(1)));
    let mut waits = [0, 0];
    let is_taken = |&(_, y): &(usize, f64)| {
        let side = usize::from(y == lowest.0);
        let wait = waits[side];
        waits[side] = if wait == 0 { steps[side] - 1 } else { wait - 1 };
        wait == 0
    };
    targets.column(0).enumerate().filter(is_taken).unzip()
}

/// Whether x is larger wherever the rising y is, or smaller.
fn keeps_order(x: &[f64], y: &[f64]) -> bool {
    [1.0, -1.0].into_iter().any(|sign| {
        let (mut below, mut largest) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
        (0..x.len()).all(|i| {
            if i > 0 && y[i] > y[i - 1] {
                below = largest;
            }
            largest = largest.max(sign * x[i]);
            sign * x[i] > below
        })
    })
}

/// Whether x has few values, and each always comes with the same y.
fn decides(x: &[f64], y: &[f64]) -> bool {
    let mut seen = HashMap::default();
    x.iter().zip(y).all(|(cell, y)| {
        *seen.entry(cell.to_bits()).or_insert(y) == y && 10 * seen.len() <= x.len()
    })
}

fn centred(mut values: Vec<f64>) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    values
}

/// A few of the columns of which y is a weighted sum, none of them spare.
fn terms(y: &[f64], mut columns: Vec<(usize, Vec<f64>)>) -> Vec<usize> {
    let mut chosen = forward_selection(y, columns.clone()).unwrap_or_default();
    columns.retain(|(j, _)| chosen.contains(j));
    for spare in chosen.clone() {
        let others = columns.iter().filter(|(j, _)| *j != spare && chosen.contains(j));
        if let Some(fewer) = forward_selection(y, others.cloned().collect()) {
            chosen = fewer;
        }
    }
    chosen
}

/// Takes the column that most lowers the residual, until none is left. A step may gain little,
/// since a near copy of the target hides each of its terms until the last.
fn forward_selection(y: &[f64], mut columns: Vec<(usize, Vec<f64>)>) -> Option<Vec<usize>> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (mut residual, mut chosen, variance) = (y.to_vec(), Vec::new(), dot(y, y));
    while chosen.len() < TERMS {
        let gains = columns.iter().map(|(_, x)| dot(x, &residual).powi(2) / dot(x, x));
        let gains = gains.enumerate().filter(|(_, gain)| gain.is_finite());
        let (best, _) = gains.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let (j, x) = columns.swap_remove(best);
        chosen.push(j);
        let norm = dot(&x, &x);
        for other in columns.iter_mut().map(|(_, other)| other).chain([&mut residual]) {
            let share = dot(other, &x) / norm;
            other.iter_mut().zip(&x).for_each(|(value, x)| *value -= share * x);
        }
        if dot(&residual, &residual) <= ROUNDING * variance {
            return Some(chosen);
        }
    }
    None
}
