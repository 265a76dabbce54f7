//! A row at either end that sums up the others, and would be a gross outlier among them.

use super::{Table, spelling, words};
use crate::text::quoted;
use crate::{Note, Result};
use std::ops::Range;

/// The rows that a row is compared with before all the others are added up.
const SAMPLE: usize = 16;

/// The most columns that are added up, evenly spaced from the last.
const COLUMNS: usize = 500;

/// The rows at the end that may be totals, since a mean or a count may follow those.
const FOOTER: usize = 3;

/// Totals may be sums of unrounded numbers, or be rounded themselves.
const ROUNDING: f64 = 2e-3;

/// Refuses a row of totals at either end of one file's `rows`. A row that only calls itself one
/// gets a warning.
pub(crate) fn check(table: &Table, rows: Range<usize>) -> Result<Option<Note>> {
    if rows.len() < 3 || !table.place(rows.start).0.counts_lines {
        return Ok(None);
    }
    let (first, mut note) = (rows.start, None);
    let footer = rows.clone().rev().take(FOOTER).map(|row| (row, first..row));
    let footer = footer.filter(|(row, above)| row + 1 == rows.end || above.len() > FOOTER);
    for (row, others) in footer.chain([(first, first + 1..rows.end)]) {
        let (cells, line) = (table.rows_at([row]), table.place(row).1);
        let label = label(table, &cells);
        if let Some(column) = summed_column(table, &cells, others, label.is_some()) {
            let message = format!(
                "holds the sum of the other rows, so this looks like a row of totals; leave it out \
                 with ⟨skip-lines {line}⟩, or move it among the others if it is data"
            );
            return Err(table.fault(row, column, message));
        }
        note = note.or(label.map(|label| {
            format!(
                "line {line} says {}, but is not the sum of the others, so it is taken as data; \
                 ⟨skip-lines {line}⟩ leaves it out",
                quoted(label)
            )
        }));
    }
    Ok(note.map(Note::warning))
}

/// A word such as `Total` that is the row's first value, and is in no other row.
fn label<'a>(table: &'a Table, cells: &[f64]) -> Option<&'a str> {
    let mut codes = cells.iter().map(|&cell| words::code(cell));
    let code = codes.find(|code| code.is_none_or(|code| !table.words.get(code).is_empty()))??;
    let (word, files) = (table.words.get(code), 1 + table.later_files.len());
    let key = spelling::name_key(word);
    let says_total = matches!(key.trim_end_matches(':'), "total" | "totals" | "grandtotal" | "sum");
    (says_total && table.words.counts[code] <= files).then_some(word)
}

/// One column's other rows.
#[derive(Clone, Copy, Default)]
struct Sum {
    sum: f64,
    sizes: f64,
    largest: f64,
    nonzeros: usize,
}

/// A column in which `cells` has the sum of the `others`, if chance is no good explanation.
fn summed_column(
    table: &Table,
    cells: &[f64],
    others: Range<usize>,
    labelled: bool,
) -> Option<usize> {
    let number = |cell: f64| match words::code(cell) {
        Some(code) => spelling::to_number(table.words.get(code), table.decimal),
        None => Some(cell),
    };
    // A column that is not read holds zeros.
    let step = cells.len().div_ceil(COLUMNS);
    let totals = cells.iter().enumerate().skip((cells.len() - 1) % step).step_by(step);
    let totals = totals.filter_map(|(j, &cell)| Some((j, number(cell)?)));
    let totals = Vec::from_iter(totals.filter(|&(_, total)| total != 0.0));
    let add_up = |rows: Vec<usize>, sums: &mut Vec<Sum>| {
        for row in table.rows_at(rows).chunks(table.width()) {
            for (&(j, _), sum) in totals.iter().zip(&mut *sums) {
                let value = number(row[j]).unwrap_or(0.0);
                (sum.sum, sum.sizes) = (sum.sum + value, sum.sizes + value.abs());
                sum.largest = sum.largest.max(value.abs());
                sum.nonzeros += usize::from(value != 0.0);
            }
        }
    };
    let mut sums = vec![Sum::default(); totals.len()];
    add_up(others.clone().step_by(others.len().div_ceil(SAMPLE)).collect(), &mut sums);
    let pairs = || totals.iter().map(|(_, total)| total.abs()).zip(&sums);
    let is_sum_or_more = |(total, sum): (f64, &Sum)| {
        sum.nonzeros > 1 && sum.sizes == sum.sum.abs() && total >= (1.0 - ROUNDING) * sum.sizes
    };
    // The sum of many numbers of either sign is usually larger than a few of them.
    let stands_out = pairs().filter(|(total, sum)| *total > sum.largest).count();
    if !(labelled || 2 * stands_out > totals.len() || pairs().any(is_sum_or_more)) {
        return None;
    }

    sums.fill(Sum::default());
    let step = (1 << 17) / table.width() + 1;
    for start in others.clone().step_by(step) {
        add_up((start..others.end.min(start + step)).collect(), &mut sums);
    }
    let matches = |((_, total), sum): &(&(usize, f64), &Sum)| {
        let is = |sum: f64| (total - sum).abs() <= ROUNDING * total.abs();
        // With subtotals among the rows, each amount is there twice.
        is(sum.sum)
            || (labelled && sum.nonzeros >= 6 && total.abs() > sum.largest && is(sum.sum / 2.0))
    };
    let matched = Vec::from_iter(totals.iter().zip(&sums).filter(matches));
    let stands_out = |least: usize| {
        matched.iter().any(|((_, total), sum)| sum.nonzeros >= least && total.abs() > sum.largest)
    };
    let is_unmistakable =
        matched.iter().any(|(_, sum)| sum.nonzeros >= 10 && sum.sum.abs() > 5.0 * sum.largest);
    let most_match = matched.len() > 1 && 2 * matched.len() > totals.len() && stands_out(3);
    let is_blank = |&cell: &f64| words::code(cell).is_some_and(|c| table.words.get(c).is_empty());
    let has_blanks = cells.iter().any(is_blank);
    let is_all = matched.len() == totals.len() && stands_out(if has_blanks { 3 } else { 5 });
    matched.first().filter(|_| labelled || most_match || is_all || is_unmistakable).map(|m| m.0.0)
}
