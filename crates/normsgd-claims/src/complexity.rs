//! Claim 2: with K steps of size 1/√K, min E‖F‖² falls as 1/√K, at Prox-SGD's cost for a step.

use crate::{markdown, planted};
use anyhow::{Context, Result};
use normsgd::compare::quantiles;
use normsgd::linear::{Data, fit};
use normsgd::{Measures, Method, Record, Schedule};
use normsgd_report::text::{grouped, name, rounded};

const SEEDS: u64 = 20;
const STEPS: [usize; 4] = [400, 1600, 6400, 25_600];
/// What sampling error may add to a measured power of K.
const SLACK: f64 = 0.1;
const METHODS: [Method; 3] = [Method::NormSgd, Method::ProxSgd, Method::Rda];

pub fn run() -> Result<()> {
    let (data, mut columns) = (planted::nonconvex()?, [const { Vec::new() }; 3]);
    for steps in STEPS {
        let (norm, prox) =
            (traces(&data, Method::NormSgd, steps)?, traces(&data, Method::ProxSgd, steps)?);
        columns[0].push(least_mean_square(&norm, |measures| measures.normal_map));
        columns[1].push(least_mean_square(&norm, |measures| measures.residual));
        columns[2].push(least_mean_square(&prox, |measures| measures.residual));
    }
    let powers = columns.each_ref().map(|values| power(&STEPS.map(|steps| steps as f64), values));

    markdown::heading("2. Complexity");
    let row = |label: String, values: [f64; 3]| {
        [label].into_iter().chain(values.map(|v| rounded(v, 2))).collect()
    };
    let rows = (0..STEPS.len())
        .map(|i| row(grouped(STEPS[i]), columns.each_ref().map(|column| column[i])));
    markdown::table(
        "K | Norm-SGD, min E‖F‖² | Norm-SGD, min E residual² | Prox-SGD, min E residual²",
        rows.chain([row("Power of K".into(), powers)]),
    );
    let costs = step_costs()?;
    let rows = METHODS
        .iter()
        .zip(costs)
        .map(|(&method, cost)| vec![name(method).into(), rounded(1e6 * cost, 3)]);
    markdown::table("Method | Microseconds a step", rows);
    markdown::verdicts([
        ("min E‖F‖² falls at least as K to the −0.5, within 0.1", powers[0] <= SLACK - 0.5),
        ("It falls as fast as Prox-SGD's residual², within 0.1", powers[0] <= powers[2] + SLACK),
        ("Norm-SGD's own residual² does", powers[1] <= powers[2] + SLACK),
        ("A step costs at most 1.2 times Prox-SGD's", costs[0] <= 1.2 * costs[1]),
    ]);
    Ok(())
}

fn traces(data: &Data, method: Method, steps: usize) -> Result<Vec<Vec<Record>>> {
    let schedule = Schedule::constant((steps as f64).sqrt().recip());
    (0..SEEDS)
        .map(|seed| Ok(fit(data, &planted::plain(method, schedule, steps, seed))?.trace))
        .collect()
}

/// The least, over the records, of the mean square over the seeds.
fn least_mean_square(traces: &[Vec<Record>], measure: fn(&Measures) -> Option<f64>) -> f64 {
    let mean = |i: usize| {
        let squares = traces.iter().map(|trace| Some(measure(&trace[i].measures)?.powi(2)));
        Some(squares.sum::<Option<f64>>()? / traces.len() as f64)
    };
    (0..traces[0].len()).filter_map(mean).fold(f64::NAN, f64::min)
}

/// The least-squares p in y = c xᵖ.
fn power(x: &[f64], y: &[f64]) -> f64 {
    let mean = x.iter().map(|x| x.ln()).sum::<f64>() / x.len() as f64;
    let against =
        |values: &[f64]| x.iter().zip(values).map(|(x, v)| (x.ln() - mean) * v.ln()).sum::<f64>();
    against(y) / against(x)
}

/// Each method's median seconds for a step on 2,000 features. The methods take turns.
fn step_costs() -> Result<[f64; 3]> {
    const TIMED_STEPS: usize = 2000;
    let (data, mut costs) = (planted::data(planted::ROWS, 2000, 5)?, [const { Vec::new() }; 3]);
    for seed in 0..5 {
        for (method, costs) in METHODS.into_iter().zip(&mut costs) {
            let settings = planted::plain(method, Schedule::constant(0.01), TIMED_STEPS, seed);
            let last = *fit(&data, &settings)?.trace.last().context("no trace")?;
            costs.push(last.seconds / last.step as f64);
        }
    }
    Ok(costs.map(|costs| quantiles(costs, [0.5])[0]))
}

#[test]
fn a_power_law_gives_its_power() {
    let x = [2.0, 10.0, 300.0];
    assert!((power(&x, &x.map(|x: f64| 7.0 * x.powf(-0.6))) + 0.6).abs() < 1e-12);
}
