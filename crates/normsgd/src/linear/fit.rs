//! The entry point: choose alpha, solve, and report.

use super::checkpoint::{Checkpoints, Keeper};
use super::finish::Aim;
use super::loss::Criterion;
use super::partitions::{self, Partitions};
use super::prepare::Prepared;
use super::solve::Solutions;
use super::source::{Memory, Source};
use super::targets::{self, Targets};
use super::validation::{Split, cross_validate, splits};
use super::watch::Watch;
use super::{Alpha, Data, Fit, Matrix, Model, PathPoint, Settings, Summary};
use crate::error::{Result, ensure};
use crate::{Monitor, Progress, Silent, Status, parallel};
use std::sync::Arc;

/// Below this many stored values, starting threads costs more than they save.
const THREADED_FROM: usize = 1 << 17;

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
    Job { start, monitor, checkpoints: None }.fit(data, settings)
}

/// The surroundings of a fit.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// A model whose weights to start from.
    pub start: Option<&'a Model>,
    /// What watches the fit, and may interrupt it.
    pub monitor: &'a dyn Monitor,
    /// Where to save its state, and to resume from.
    pub checkpoints: Option<&'a dyn Checkpoints>,
}

impl Default for Job<'_> {
    fn default() -> Self {
        Self { start: None, monitor: &Silent, checkpoints: None }
    }
}

/// Runs `job` on threads if it has enough stored values for them.
pub(super) fn with_threads<R: Send>(
    stored: usize,
    threads: Option<usize>,
    job: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    parallel::with_threads_if(stored >= THREADED_FROM, threads, job)?
}

/// A source with what is known of its targets.
pub(super) struct Rows<'a> {
    pub source: Arc<dyn Source + 'a>,
    pub criterion: Criterion,
    pub targets: targets::Summary,
}

impl<'a> Rows<'a> {
    pub fn in_memory(x: Matrix<'a>, targets: Targets) -> Self {
        let summary = targets.summary();
        Self {
            source: Arc::new(Memory::new(x, targets.y, targets.weights)),
            criterion: targets.criterion,
            targets: summary,
        }
    }

    pub fn solutions(
        self,
        settings: &'a Settings,
        start: Option<&Model>,
        monitor: &dyn Monitor,
    ) -> Result<Solutions<'a>> {
        let prepared =
            Prepared::new(self.source, self.criterion, &self.targets.means(), settings, monitor)?;
        let start = start.map(|model| prepared.weights(model));
        Ok(Solutions::new(
            prepared,
            settings,
            self.targets.shares.into_iter().fold(1.0, f64::min),
            start,
        ))
    }
}

impl Job<'_> {
    /// Fits data in memory.
    pub fn fit(&self, data: &Data, settings: &Settings) -> Result<Fit> {
        settings.check()?;
        settings.check_columns(data.x.columns())?;
        let repeats = if settings.alpha.cross_validates() { 64 } else { 1 };
        with_threads(data.x.stored() * repeats, settings.threads, || {
            let targets = Targets::new(data, settings)?;
            let splits = if settings.alpha.cross_validates() {
                splits(&data.x, &targets, settings)?
            } else {
                Vec::new()
            };
            let hash = self.checkpoints.map_or(0, |_| data.fingerprint(0));
            self.run(Rows::in_memory(data.x.view(), targets), splits, data.x.rows(), hash, settings)
        })
    }

    /// Fits data in parts, to the same certified optimum.
    ///
    /// Folds are random and not stratified. An interruption takes effect between passes.
    pub fn fit_partitions(&self, parts: Arc<dyn Partitions>, settings: &Settings) -> Result<Fit> {
        settings.check()?;
        settings.check_columns(parts.layout().columns)?;
        parallel::with_threads(settings.threads, || {
            let (rows, all) = partitions::examine(&parts, settings)?;
            let splits = if settings.alpha.cross_validates() {
                partitions::folds(&all, rows.criterion, settings)?
            } else {
                Vec::new()
            };
            let hash = self.checkpoints.map_or(Ok(0), |_| all.fingerprint())?;
            self.run(rows, splits, parts.layout().rows, hash, settings)
        })?
    }

    /// `hash` identifies the data to a checkpoint.
    fn run<'a>(
        &self,
        rows: Rows<'a>,
        splits: Vec<Split<'a>>,
        row_count: usize,
        hash: u64,
        settings: &'a Settings,
    ) -> Result<Fit> {
        let (Self { start, monitor, checkpoints }, classes) = (*self, rows.targets.classes.clone());
        if let Some(start) = start {
            start.check()?;
            ensure!(
                start.classes == classes,
                "the model to start from has other classes than the data"
            );
        }
        let mut solutions = rows.solutions(settings, start, monitor)?;
        let Prepared { problem, reach, .. } = &solutions.prepared;
        let (alpha_max, features) = (problem.alpha_max(*reach), problem.columns.len());
        let mut watch = Watch::new(monitor, !settings.path, settings.trace);
        watch.keeper =
            checkpoints.map(|store| Keeper::new(store, problem, hash, settings)).transpose()?;

        let (alpha, validation) = match settings.alpha {
            Alpha::Value(alpha) => (alpha, Vec::new()),
            Alpha::Auto => (alpha_max / 100.0, Vec::new()),
            Alpha::Cv | Alpha::Cv1se => {
                let lowest = alpha_max * if settings.l1_ratio < 0.01 { 1e-7 } else { 1e-4 };
                cross_validate(splits, &grid(settings, alpha_max, lowest), settings, monitor)?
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

        let mut path = Vec::new();
        for (done, &alpha) in alphas.iter().enumerate() {
            if settings.path {
                monitor
                    .progress(Progress { stage: "path", done: done as f64 / alphas.len() as f64 });
            }
            let solution = solutions.at(
                Aim { alpha, later: &alphas[done + 1..], tol: settings.tol, is_rough: false },
                &mut watch,
            )?;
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
                rows: row_count,
                features,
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
        Ok(Fit { model, summary, trace: watch.trace.unwrap_or_default(), path, validation })
    }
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
