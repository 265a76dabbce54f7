//! The line plots of a comparison.

use super::names::{clock_name, colour, method_name, structure_name, test_name};
use crate::page::Figure;
use crate::plot::{COLOURS, Plot, Rule, Scale, Series};
use crate::text::rounded;
use normsgd::compare::{Comparison, End, Results, Trace, Trial, quantiles};

/// A larger gap is drawn as this one, so that a run that nearly diverged does not flatten the rest.
const LARGEST_GAP: f64 = 1e3;

#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    Epochs,
    Seconds,
}

/// The traced runs.
pub fn progress(found: &Comparison, clock: Clock) -> Vec<Figure> {
    let x = &format!("{}s", if clock == Clock::Epochs { clock_name(found) } else { "second" });
    let plot = |title, y, optimum: Option<f64>, measure: &dyn Fn(&Trace, usize) -> Option<f64>| {
        let series = found.methods.iter().map(|results| over_time(results, clock, measure));
        let plot = Plot::new(title, (x, Scale::FromZero), y, series.collect());
        Plot { rule: optimum.map(|level| rule(found, level)), ..plot }.figure()
    };
    let (structure, size) = (structure_name(found), found.optimum.structure as f64);
    let mut figures = vec![
        plot("Relative objective gap", Scale::Log, None, &|trace, i| {
            Some(found.gap(trace.records[i].measures.objective?).min(LARGEST_GAP))
        }),
        plot(structure, structure_scale(found), Some(size), &|trace, i| {
            Some(trace.records[i].structure as f64)
        }),
    ];
    let residual = |trace: &Trace, i: usize| trace.records[i].measures.residual;
    if residual(&found.methods[0].traces[0], 0).is_some() {
        figures.insert(1, plot("Natural residual", Scale::Log, None, &residual));
    }
    if let optimum @ Some(_) = found.optimum.foreground {
        let share = |trace: &Trace, i: usize| trace.foreground.get(i).copied();
        figures.push(plot("Foreground share", Scale::FromZero, optimum, &share));
    }
    figures
}

fn over_time(
    results: &Results,
    clock: Clock,
    measure: &dyn Fn(&Trace, usize) -> Option<f64>,
) -> Series {
    let records = results.traces.iter().map(|trace| trace.records.len()).min().unwrap_or(0);
    let point = |i: usize| {
        let times = results.traces.iter().map(|trace| match clock {
            Clock::Epochs => trace.records[i].epoch,
            Clock::Seconds => trace.records[i].seconds,
        });
        let values = results.traces.iter().filter_map(|trace| measure(trace, i));
        (quantiles(times, [0.5])[0], quantiles(values, [0.0, 0.5, 1.0]))
    };
    let (name, colour) = (method_name(results).into(), colour(results));
    Series { name, colour, points: (0..records).map(point).collect() }
}

/// The end of every run.
pub fn by_step(found: &Comparison) -> Vec<Figure> {
    let plot = |title, y, optimum: Option<f64>, measure: &dyn Fn(&End) -> f64| {
        let series = |name, colour, trials: &[Trial]| {
            let points = trials.iter().map(|trial| (trial.step, trial.spread(measure))).collect();
            Series { name, colour, points }
        };
        let methods =
            found.methods.iter().map(|m| series(method_name(m).into(), colour(m), &m.trials));
        let varied =
            found.methods[0].prox_trials.iter().zip(COLOURS[found.methods.len()..].iter().cycle());
        let varied = varied.map(|((factor, trials), &colour)| {
            series(format!("Norm-SGD, λ × {}", rounded(*factor, 3)), colour, trials)
        });
        let plot =
            Plot::new(title, ("first step size", Scale::Log), y, methods.chain(varied).collect());
        Plot { rule: optimum.map(|level| rule(found, level)), dots: true, ..plot }.figure()
    };
    let End { structure, foreground, test, .. } = found.optimum;
    let mut figures = vec![
        plot("Relative objective gap", Scale::Log, None, &|end| {
            found.gap(end.objective).min(LARGEST_GAP)
        }),
        plot(structure_name(found), structure_scale(found), Some(structure as f64), &|end| {
            end.structure as f64
        }),
    ];
    if foreground.is_some() {
        let share = |end: &End| end.foreground.unwrap_or(f64::NAN);
        figures.push(plot("Foreground share", Scale::FromZero, foreground, &share));
    }
    if let Some(title) = test_name(found) {
        figures.push(plot(title, Scale::Linear, test, &|end| end.test.unwrap_or(f64::NAN)));
    }
    figures
}

fn rule(found: &Comparison, level: f64) -> Rule {
    Rule::AtY(if found.certified { "optimum" } else { "best found" }, level)
}

/// Logarithmic if the methods end at very different sizes.
fn structure_scale(found: &Comparison) -> Scale {
    let sizes =
        found.methods.iter().map(|results| results.best().median(|end| end.structure as f64));
    let optimum = found.optimum.structure as f64;
    if optimum > 0.0 && sizes.fold(0.0, f64::max) > 4.0 * optimum {
        Scale::Log
    } else {
        Scale::FromZero
    }
}
