//! Claim 3: the structure of a nondegenerate limit is reached after finitely many steps, and kept.
//!
//! Each case minimises ½‖x − target‖² + φ(x), whose solution is the prox of the target.

use crate::markdown;
use crate::planted::noise;
use anyhow::{Context, Result};
use normsgd::compare::quantiles;
use normsgd::penalty::{Bounds, L1, Nuclear};
use normsgd::{Method, Options, Penalty, Rng, Schedule, minimize};
use normsgd_report::text::{grouped, name, percent};

const STEPS: u64 = 2000;
const SEEDS: u64 = 200;

pub fn run() -> Result<()> {
    let sparse = [3.0, -2.0, 2.0, 0.5, -0.5, 0.25, 0.0, 0.0, 0.0, 0.0];
    let mut degenerate = sparse;
    // The gradient of these zeros sits exactly at the threshold.
    degenerate[3..6].copy_from_slice(&[1.0, -1.0, 1.0]);
    let singular_values = [5.0, 0.0, 0.0, 0.0, 0.5, 0.0, 0.0, 0.0, 0.0];
    let outside = [2.0, -2.0, 1.5, -1.5, 0.5, -0.5, 0.0, 0.0];

    let mut rows = Vec::new();
    let support = case("Support", &sparse, L1::new(1.0)?, &mut rows)?;
    let rank = case("Rank", &singular_values, Nuclear::new(3, 3, 1.0)?, &mut rows)?;
    let active = case("Active bounds", &outside, Bounds::new(-1.0, 1.0)?, &mut rows)?;
    let degenerate = case("Degenerate support", &degenerate, L1::new(1.0)?, &mut rows)?;

    markdown::heading("3. Identification");
    markdown::table("Structure | Method | Last change: median | 90% | Latest | Settled", rows);
    let regular = [support, rank, active];
    markdown::verdicts([
        (
            "Norm-SGD settles in every nondegenerate run",
            regular.iter().all(|shares| shares[0] == 1.0),
        ),
        ("Prox-SGD settles in none", regular.iter().all(|shares| shares[1] == 0.0)),
        ("At a degenerate limit, Norm-SGD mostly fails to settle", degenerate[0] < 0.5),
    ]);
    Ok(())
}

/// Adds a row for each method, and returns the shares of their runs that settled: that had the
/// solution's structure throughout their second half.
fn case(
    label: &str,
    target: &[f64],
    mut penalty: impl Penalty + Clone,
    rows: &mut Vec<Vec<String>>,
) -> Result<Vec<f64>> {
    let start = vec![0.0; target.len()];
    let mut solution = start.clone();
    penalty.prox(target, 1.0, &mut solution)?;
    let gradient = |x: &[f64], rng: &mut Rng, g: &mut [f64]| {
        (0..x.len()).for_each(|j| g[j] = x[j] - target[j] + noise(rng));
    };
    let share = |(method, p)| {
        let (mut changes, mut settled) = (Vec::new(), 0.0);
        for seed in 0..SEEDS {
            let options = Options {
                method,
                schedule: Some(Schedule { a: 1.0, b: 0.0, p }),
                prox_step: Some(1.0),
                steps: STEPS,
                seed,
                trace_every: Some(STEPS),
                ..Options::default()
            };
            let found = minimize(gradient, penalty.clone(), &start, &options)?;
            let change = found.trace.last().context("no trace")?.last_change;
            settled +=
                f64::from(change <= STEPS / 2 && found.structure == penalty.structure(&solution));
            changes.push(change as f64);
        }
        let (steps, share) = (quantiles(changes, [0.5, 0.9, 1.0]), settled / SEEDS as f64);
        let mut row = vec![label.into(), name(method).into()];
        row.extend(steps.map(|step| grouped(step.round() as usize)));
        row.push(percent(share, 3));
        rows.push(row);
        Ok(share)
    };
    [(Method::NormSgd, 0.75), (Method::ProxSgd, 0.75), (Method::Rda, 0.5)]
        .into_iter()
        .map(share)
        .collect()
}
