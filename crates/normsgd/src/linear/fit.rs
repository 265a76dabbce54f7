//! The entry point: choose alpha, solve, and report.

use super::prepare::Prepared;
use super::solve::Solutions;
use super::source::Memory;
use super::targets::Targets;
use super::validation::cross_validate;
use super::watch::{Watch, note};
use super::{Alpha, Data, Fit, Matrix, Model, PathPoint, Settings, Summary};
use crate::error::{Result, ensure};
use crate::{Monitor, Progress, Silent, Status, parallel};
use std::sync::Arc;

/// Below this many stored values, starting threads costs more than they save.
const THREADED_FROM: usize = 1 << 16;

/// Fits a sparse linear model.
pub fn fit(data: &Data, settings: &Settings) -> Result<Fit> {
    fit_with(data, settings, None, &Silent)
}

/// [`fit`], from the weights of an earlier model if one is given, and watched by `monitor`.
///
/// An interrupted fit returns the model so far, with [`Status::Interrupted`].
pub fn fit_with(
    data: &Data,
    settings: &Settings,
    start: Option<&Model>,
    monitor: &dyn Monitor,
) -> Result<Fit> {
    note(|| "start".into());
    settings.check()?;
    settings.check_columns(data.x.columns())?;
    let repeats = if settings.alpha.cross_validates() { 64 } else { 1 };
    with_threads(data.x.stored() * repeats, settings.threads, || {
        run(data, settings, start, monitor)
    })
}

/// Runs `job` on threads if it has enough stored values for them.
pub(super) fn with_threads<R: Send>(
    stored: usize,
    threads: Option<usize>,
    job: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    if stored < THREADED_FROM { job() } else { parallel::with_threads(threads, job)? }
}

/// Prepares rows in memory for solving.
pub(super) fn solutions<'a>(
    x: Matrix<'a>,
    targets: Targets,
    settings: &'a Settings,
    start: Option<&Model>,
    monitor: &dyn Monitor,
) -> Result<Solutions<'a>> {
    let means = targets.means();
    let source = Arc::new(Memory::new(x, targets.y, targets.weights));
    let prepared = Prepared::new(source, targets.criterion, &means, settings, monitor)?;
    let start = start.map(|model| prepared.weights(model));
    Ok(Solutions::new(prepared, settings, (1.0 - means[0].abs()) / 2.0, start))
}

fn run(
    data: &Data,
    settings: &Settings,
    start: Option<&Model>,
    monitor: &dyn Monitor,
) -> Result<Fit> {
    let targets = Targets::new(data, settings)?;
    let classes = targets.classes.clone();
    if let Some(start) = start {
        start.check()?;
        ensure!(
            start.classes == classes,
            "the model to start from has other classes than the data"
        );
    }
    let for_folds = settings.alpha.cross_validates().then(|| targets.clone());
    let mut solutions = solutions(data.x.view(), targets, settings, start, monitor)?;
    let alpha_max = solutions.prepared.problem.alpha_max(solutions.prepared.reach);

    let mut validation = Vec::new();
    let alpha = match (settings.alpha, for_folds) {
        (Alpha::Value(alpha), _) => alpha,
        (_, None) => alpha_max / 100.0,
        (_, Some(targets)) => {
            let depth = if settings.l1_ratio < 0.01 { 1e-7 } else { 1e-4 };
            let chosen;
            (chosen, validation) = cross_validate(
                &data.x,
                &targets,
                &grid(settings, alpha_max, depth * alpha_max),
                settings,
                monitor,
            )?;
            chosen
        }
    };
    let mut alphas = match (settings.path, validation.is_empty()) {
        (false, _) => Vec::new(),
        (true, true) => grid(settings, alpha_max, alpha),
        (true, false) => validation.iter().map(|score| score.alpha).collect(),
    };
    if !alphas.contains(&alpha) {
        alphas.insert(alphas.partition_point(|&other| other > alpha), alpha);
    }

    let mut watch = Watch::new(monitor, !settings.path, settings.trace);
    let mut path = Vec::new();
    for (done, &alpha) in alphas.iter().enumerate() {
        if settings.path {
            monitor.progress(Progress { stage: "path", done: done as f64 / alphas.len() as f64 });
        }
        let solution = solutions.at(alpha, alphas[alphas.len() - 1], settings.tol, &mut watch)?;
        let (model, certificate) =
            (solutions.prepared.model(&solution.weights, &classes), solution.certificate);
        let summary = Summary {
            status: if monitor.interrupted() { Status::Interrupted } else { solution.status },
            objective: certificate.objective,
            alpha,
            alpha_max,
            residual: certificate.residual,
            gap: certificate.gap,
            nonzeros: model.nonzeros(),
            epochs: watch.epochs,
            newton_steps: watch.newton_steps,
            rows: data.x.rows(),
            features: data.x.columns(),
        };
        path.push(PathPoint { model, summary });
        if summary.status == Status::Interrupted {
            break;
        }
    }
    let chosen =
        path.iter().position(|point| point.summary.alpha == alpha).unwrap_or(path.len() - 1);
    let PathPoint { model, summary } =
        if settings.path { path[chosen].clone() } else { path.remove(chosen) };
    note(|| "end".into());
    Ok(Fit { model, summary, trace: watch.trace.unwrap_or_default(), path, validation })
}

/// The given alphas or else a geometric sequence, from the largest down.
fn grid(settings: &Settings, highest: f64, lowest: f64) -> Vec<f64> {
    let mut alphas = settings.alphas.clone().unwrap_or_else(|| {
        let (steps, depth) = (
            settings.path_length - 1,
            if lowest > 0.0 { (lowest / highest).min(1.0) } else { 1e-4 },
        );
        let above = (0..steps).map(|step| highest * depth.powf(step as f64 / steps as f64));
        above.chain([lowest]).collect()
    });
    alphas.sort_by(|a, b| b.total_cmp(a));
    alphas.dedup();
    alphas
}
