//! Claim 1: on a nonconvex problem ‖F‖ and the merit fall, and the iterates settle.

use crate::{markdown, planted};
use anyhow::{Context, Result};
use normsgd::compare::quantiles;
use normsgd::linear::{Data, fit};
use normsgd::{Measures, Method, Schedule};
use normsgd_report::text::{grouped, rounded};

const SEEDS: u64 = 10;
const STEPS: [usize; 5] = [10, 100, 1000, 10_000, 100_000];
const SCHEDULE: Schedule = Schedule { a: 1.0, b: 10.0, p: 0.75 };

pub fn run() -> Result<()> {
    let data = planted::nonconvex()?;
    let runs = (0..SEEDS).map(|seed| follow(&data, seed)).collect::<Result<Vec<_>>>()?;
    let median = |row: usize, k: usize| quantiles(runs.iter().map(|run| run[row][k]), [0.5])[0];
    let column = |k| (0..STEPS.len()).map(move |row| median(row, k));

    markdown::heading("1. Stationarity");
    let rows = STEPS.iter().enumerate().map(|(row, &steps)| {
        let values =
            [2, 6, 2, 3].into_iter().enumerate().map(|(k, digits)| rounded(median(row, k), digits));
        [grouped(steps)].into_iter().chain(values).collect()
    });
    markdown::table("Steps | ‖F‖ | Merit | Distance moved since the row above | Nonzeros", rows);
    let falls = |a: &f64, b: &f64| a > b;
    markdown::verdicts([
        ("‖F‖ falls from row to row", column(0).is_sorted_by(falls)),
        ("So does the merit", column(1).is_sorted_by(falls)),
        ("From step 1,000 on, so does the distance moved", column(2).skip(2).is_sorted_by(falls)),
    ]);
    Ok(())
}

/// At each of `STEPS`: ‖F‖, the merit, the distance from the point before, and the nonzeros.
fn follow(data: &Data, seed: u64) -> Result<Vec<[f64; 4]>> {
    let mut before = vec![0.0; data.x().columns() + 1];
    // With the same seed and schedule, a shorter run is the start of a longer one.
    let at = |&steps: &usize| {
        let found = fit(data, &planted::plain(Method::NormSgd, SCHEDULE, steps, seed))?;
        let Measures { normal_map, merit, .. } = found.trace.last().context("no trace")?.measures;
        let x = [found.model.dense_weights(data.x().columns()), found.model.intercept].concat();
        let moved = x.iter().zip(&before).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
        before = x;
        let (normal_map, merit) = normal_map.zip(merit).context("no normal map")?;
        Ok([normal_map, merit, moved, found.summary.nonzeros as f64])
    };
    STEPS.iter().map(at).collect()
}
