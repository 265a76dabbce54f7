//! The tables of a comparison.

use super::names::{method_name, structure_name, test_name};
use crate::table::{Cell, Table};
use normsgd::compare::{Comparison, End, Results, Trial};

/// A measure of where a run ended: its heading, its value and how to show that.
type Column<'a> = (&'static str, Box<dyn Fn(&End) -> f64 + 'a>, fn(f64) -> Cell);

/// The columns that describe the structure.
fn counts(found: &Comparison) -> Vec<Column<'_>> {
    let wrong =
        |k: usize| Box::new(move |end: &End| end.wrong.map_or(f64::NAN, |wrong| wrong[k] as f64));
    let mut columns: Vec<Column> =
        vec![(structure_name(found), Box::new(|end| end.structure as f64), Cell::count)];
    if found.optimum.wrong.is_some() {
        columns.push(("Missed", wrong(0), Cell::count));
        columns.push(("Extra", wrong(1), Cell::count));
    }
    columns
}

fn columns(found: &Comparison) -> Vec<Column<'_>> {
    let mut columns = counts(found);
    columns.push(("Gap", Box::new(|end| found.gap(end.objective)), |gap| Cell::share(gap, 2)));
    if found.optimum.foreground.is_some() {
        let share = |end: &End| end.foreground.unwrap_or(f64::NAN);
        columns.push(("Foreground", Box::new(share), |share| Cell::share(share, 3)));
    }
    if let Some(heading) = test_name(found) {
        let score = |end: &End| end.test.unwrap_or(f64::NAN);
        columns.push((heading, Box::new(score), |score| Cell::number(score, 4)));
    }
    columns.push(("Objective", Box::new(|end| end.objective), |value| Cell::number(value, 7)));
    columns
}

/// A line for one trial of each method. Those at the `best` step size have it, their time, and
/// the optimum below them.
pub fn ends(found: &Comparison, trial: fn(&Results) -> &Trial, best: bool) -> Table {
    let (columns, counts) = (columns(found), counts(found).len());
    let row = |name: &str, value: &dyn Fn(usize, &Column) -> f64, extras: [f64; 2]| {
        let values = columns.iter().enumerate().map(|(i, column)| column.2(value(i, column)));
        let extras = extras.into_iter().filter(|_| best).map(|value| Cell::number(value, 3));
        [Cell::text(name)].into_iter().chain(values).chain(extras).collect()
    };
    let methods = found.methods.iter().map(|results| {
        let trial = trial(results);
        let name =
            method_name(results).to_owned() + if trial.diverged() { " (diverged)" } else { "" };
        let value = |i, column: &Column| match i < counts {
            true => trial.typical_end().map_or(f64::NAN, |end| column.1(&end)),
            false => trial.median(&column.1),
        };
        row(&name, &value, [trial.step, results.seconds()])
    });
    let target = if found.certified { "Optimum" } else { "Best found" };
    let optimum = best.then(|| row(target, &|_, column| column.1(&found.optimum), [f64::NAN; 2]));
    let headings = ["Method"].into_iter().chain(columns.iter().map(|column| column.0));
    let extras = ["First step", "Seconds"].into_iter().filter(|_| best);
    Table::new(headings.chain(extras), methods.chain(optimum))
}

/// A line for each run of the grid. One that diverged has no measures.
pub fn runs(found: &Comparison) -> Table {
    let (columns, mut rows) = (columns(found), Vec::new());
    for results in &found.methods {
        let varied = results.prox_trials.iter().flat_map(|(_, trials)| trials);
        for trial in results.trials.iter().chain(varied) {
            let has_lambda = results.method == normsgd::Method::NormSgd;
            let lambda = if has_lambda { trial.prox_step } else { f64::NAN };
            for (repeat, end) in (1..).zip(&trial.ends) {
                let mut row =
                    vec![Cell::text(method_name(results)), Cell::text(repeat.to_string())];
                row.extend([trial.step, lambda].map(|value| Cell::number(value, 3)));
                row.extend(
                    columns.iter().map(|column| column.2(end.as_ref().map_or(f64::NAN, &column.1))),
                );
                rows.push(row);
            }
        }
    }
    let headings = ["Method", "Repeat", "First step", "Prox step"];
    Table::new(headings.into_iter().chain(columns.iter().map(|column| column.0)), rows)
}
