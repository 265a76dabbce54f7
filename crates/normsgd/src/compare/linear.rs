//! The comparison on a linear model.

use super::picture::{Picture, Supports};
use super::search::{Found, Job, Muted, Run, Search};
use super::{Comparison, End, Grid, Place, Problem, Trace, count_wrong};
use crate::error::ensure;
use crate::linear::{
    Alpha, Data, Fit, Model, Probe, Settings, Solver, Standardize, fit_with, probe,
};
use crate::{Monitor, Result, Status};
use std::sync::Mutex;

/// The exact fit's tolerance: well below any gap that a stochastic method reaches.
const EXACT: f64 = 1e-9;

/// Compares the methods on the model of `settings`, and scores each run on `test` if given.
///
/// The settings' `step`, if any, is the middle of the grid. Their `method` and `tol` are not used.
pub fn linear(
    data: &Data,
    test: Option<&Data>,
    settings: &Settings,
    grid: &Grid,
    monitor: &dyn Monitor,
) -> Result<Comparison> {
    grid.check()?;
    ensure!(settings.schedule.is_none(), "a comparison chooses the steps, so it takes no schedule");
    let epochs = settings.epochs.unwrap_or(Settings::EPOCHS);
    ensure!(epochs >= 1.0, "a comparison needs at least 1 epoch");
    let alpha = if settings.alpha == Alpha::Auto { Alpha::UNVALIDATED } else { settings.alpha };
    let model = Settings { alpha, trace: false, path: false, ..settings.clone() };
    let mut exact = Settings { method: Solver::Auto, plain: false, tol: EXACT, ..model.clone() };
    (exact.step, exact.prox_step, exact.epochs, exact.batch) = (None, None, None, None);
    let mut optimum = fit_with(data, &exact, None, monitor)?;
    let alpha = optimum.summary.alpha;
    // A validated fit may have standardised by itself.
    let standardize = match model.standardize {
        Standardize::Auto => Standardize::All(optimum.summary.standardize),
        given => given,
    };
    let model = Settings { alpha: Alpha::Value(alpha), tol: 0.0, standardize, ..model };
    model.check()?;

    let end = |model: &Model, objective| {
        let test = test.map(|test| score(model, test)).transpose()?;
        Ok::<_, crate::Error>(End { test, ..End::new(objective, model.nonzeros()) })
    };
    let lowest = Mutex::new((optimum.summary.objective, None));
    let run = |Job { method, step, prox_step, seed, traced, threads, .. }| {
        let (prox_step, seed) = (prox_step.or(model.prox_step), model.seed.wrapping_add(seed));
        let (method, trace) = (method.into(), traced);
        let settings = Settings { method, step, prox_step, seed, trace, threads, ..model.clone() };
        let Probe { model, objective, status, driver, columns } =
            probe(data, &settings, alpha, &Muted(monitor))?;
        let finite = status != Status::Diverged && objective.is_finite();
        let run = Run {
            plan: *driver.plan(),
            end: finite.then(|| end(&model, objective)).transpose()?,
            members: support(&model).map(|(place, _)| place).collect(),
            trace: Trace { records: driver.trace().to_vec(), foreground: Vec::new() },
            kept: traced.then(|| Supports::new(driver.supports(), columns, model.outputs())),
        };
        if let Some(mut lowest) = lowest.lock().ok().filter(|lowest| objective < lowest.0) {
            *lowest = (objective, Some(model));
        }
        Ok(run)
    };
    let search = Search {
        run: &run,
        grid,
        centre: settings.step,
        threads: settings.threads,
        reduces_variance: false,
        monitor,
    };
    let Found { mut methods, batch, kept } = search.all()?;

    // On a nonconvex loss a run may have found a deeper valley than the exact fit did.
    if let Ok((_, Some(start))) = lowest.into_inner() {
        (exact.alpha, exact.standardize) = (model.alpha, model.standardize.clone());
        optimum = fit_with(data, &exact, Some(&start), monitor)?;
    }
    let Fit { model, summary, .. } = optimum;
    ensure!(summary.status != Status::Interrupted, "interrupted");
    let mut support: Vec<_> = support(&model).collect();
    support.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let support: Vec<Place> = support.into_iter().map(|(place, _)| place).collect();
    count_wrong(&mut methods, &support);
    Ok(Comparison {
        problem: Problem::Linear { loss: settings.loss, summary, plain: settings.plain },
        optimum: End { wrong: Some([0, 0]), ..end(&model, summary.objective)? },
        certified: summary.gap.is_some_and(|gap| gap <= 1e-6 * summary.objective),
        epochs,
        batch,
        methods,
        picture: grid.trace.then(|| Picture::new(&support, &kept)),
    })
}

/// The weights that are not 0, with their places.
fn support(model: &Model) -> impl Iterator<Item = (Place, f64)> {
    let outputs = model.outputs() as u32;
    let places = model.features.iter().flat_map(move |&j| (0..outputs).map(move |k| (j, k)));
    places.zip(model.weights.iter().copied()).filter(|(_, weight)| *weight != 0.0)
}

/// Accuracy, or the root mean squared error.
fn score(model: &Model, test: &Data) -> Result<f64> {
    let predicted =
        model.apply_with_offsets(crate::linear::Output::Predictions, test.x(), test.offsets())?;
    let mean = |term: fn(f64, f64) -> f64| {
        predicted.iter().zip(test.y()).map(|(&p, &y)| term(p, y)).sum::<f64>()
            / predicted.len() as f64
    };
    Ok(match model.loss.classifies() {
        true => mean(|p, y| f64::from(p == y)),
        false => mean(|p, y| (p - y).powi(2)).sqrt(),
    })
}
