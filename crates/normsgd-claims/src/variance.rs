//! Claim 3, on finite sums: Norm-SGD identifies the structure without variance reduction.

use crate::{markdown, planted};
use anyhow::Result;
use normsgd::compare::{self, Grid, Results, Runs, quantiles};
use normsgd::penalty::L1;
use normsgd::rand::SeedableRng;
use normsgd::simd::{add_scaled, dot};
use normsgd::{Objective, Rng, Silent};
use normsgd_report::text::{counted, grouped, percent, rounded};
use normsgd_report::{comparison_page, method_name};
use std::path::Path;

const COLUMNS: usize = 50;
const SEEDS: u32 = 9;

/// The mean logistic loss of rows that have been multiplied by their labels.
struct Logistic(Vec<[f64; COLUMNS]>);

impl Logistic {
    fn new(rows: usize) -> Self {
        let mut rng = Rng::seed_from_u64(0);
        let row = |_| {
            let row = [(); COLUMNS].map(|()| planted::noise(&mut rng));
            let sign = 2.0 * planted::label(&row, 5, &mut rng) - 1.0;
            row.map(|value| sign * value)
        };
        Self((0..rows).map(row).collect())
    }
}

impl Objective for Logistic {
    fn gradient(
        &mut self,
        x: &[f64],
        batch: &[u32],
        _: &mut Rng,
        out: &mut [f64],
    ) -> normsgd::Result<()> {
        out.fill(0.0);
        for row in batch.iter().map(|&i| &self.0[i as usize]) {
            add_scaled(out, -1.0 / (batch.len() as f64 * (1.0 + dot(row, x).exp())), row);
        }
        Ok(())
    }

    fn samples(&self) -> usize {
        self.0.len()
    }

    fn value(&mut self, x: &[f64]) -> normsgd::Result<Option<f64>> {
        let loss = |margin: f64| (-margin).max(0.0) + (-margin.abs()).exp().ln_1p();
        Ok(Some(self.0.iter().map(|row| loss(dot(row, x))).sum::<f64>() / self.0.len() as f64))
    }
}

pub fn run(output: &Path) -> Result<()> {
    markdown::heading("3. Identification without variance reduction");
    let (mut rows, mut settled) = (Vec::new(), Vec::new());
    for (samples, epochs) in [(2000, 30), (50_000, 3)] {
        let steps = Some((epochs * samples / planted::BATCH) as u64);
        let runs = Runs { steps, batch: planted::BATCH, plain: true, ..Runs::default() };
        let (f, grid) = (Logistic::new(samples), Grid { seeds: SEEDS, ..Grid::default() });
        let found = compare::function(f, L1::new(0.04)?, &[0.0; COLUMNS], &runs, &grid, &Silent)?;
        let subject = format!("{}, {}", counted(samples, "row"), counted(epochs, "epoch"));
        std::fs::write(
            output.join(format!("variance-{samples}.html")),
            comparison_page(&subject, &found, None),
        )?;

        let times = Vec::from_iter(found.methods.iter().map(identified_at));
        for (results, times) in found.methods.iter().zip(&times) {
            let [median] = quantiles(times.iter().copied(), [0.5]);
            rows.push(vec![
                subject.clone(),
                method_name(results).into(),
                grouped(results.best().median(|end| end.structure as f64) as usize),
                format!("{} of {SEEDS}", times.len()),
                if times.is_empty() { String::new() } else { rounded(median, 2) },
                percent(found.gap(results.best().objective()), 2),
            ]);
        }
        settled.push(times);
    }
    markdown::table("Run | Method | Nonzeros | Settled on the solution's | By epoch | Gap", rows);
    let all = |m: usize, count: u32| settled.iter().all(|times| times[m].len() == count as usize);
    let median = |times: &[f64]| quantiles(times.iter().copied(), [0.5])[0];
    markdown::verdicts([
        ("Norm-SGD settles on the solution's support in every run", all(0, SEEDS)),
        ("Prox-SGD does in none", all(1, 0)),
        ("Prox-SVRG does in every run", all(3, SEEDS)),
        (
            "Norm-SGD gets there on fewer gradients than Prox-SVRG",
            settled
                .iter()
                .all(|times| times[3].is_empty() || median(&times[0]) < median(&times[3])),
        ),
    ]);
    Ok(())
}

/// For each seed that settled on the solution's support, the epoch by which it had.
fn identified_at(results: &Results) -> Vec<f64> {
    let runs = results.best().ends.iter().zip(&results.traces);
    let right = runs.filter(|(end, _)| end.is_some_and(|end| end.wrong == Some([0, 0])));
    right.filter_map(|(_, trace)| trace.settled_at()).collect()
}
