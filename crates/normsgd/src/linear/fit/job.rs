//! The entry point: choose alpha, solve, and report.

use super::checkpoint::{Checkpointer, Checkpoints};
use super::grid::{self, Grid};
use super::outcome::{Fit, PathPoint, Summary, Validation};
use super::plan::Plan;
use super::prepare::Prepared;
use super::solve::Solver;
use super::source::Store;
use super::test::Test;
use super::validation::{Choice, Validator};
use crate::error::{Result, ensure};
use crate::linear::data::Data;
use crate::linear::matrix::Design;
use crate::linear::model::Model;
use crate::linear::newton::PathStep;
use crate::linear::partitions::{Partitioned, Partitions};
use crate::linear::settings::Settings;
use crate::linear::watch::Watch;
use crate::{Monitor, Progress, Silent, Status, parallel};
use std::sync::Arc;

/// Below this many stored values, starting threads costs more than they save.
const THREADED_FROM: usize = 1 << 17;

/// Fits a sparse linear model.
pub fn fit(data: &Data<impl Design>, settings: &Settings) -> Result<Fit> {
    fit_with(data, settings, None, &Silent)
}

/// [`fit`], from the weights of an earlier model if one is given, and watched by `monitor`.
///
/// An interrupted fit returns the model so far, with [`Status::Interrupted`].
pub fn fit_with(
    data: &Data<impl Design>,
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
pub(crate) fn with_threads<R: Send>(
    stored: usize,
    threads: Option<usize>,
    job: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    parallel::with_threads_if(stored >= THREADED_FROM, threads, job)?
}

impl Job<'_> {
    /// Fits data in memory.
    pub fn fit(&self, data: &Data<impl Design>, settings: &Settings) -> Result<Fit> {
        settings.check()?;
        let repeats = if settings.validates() { 64 } else { 1 };
        with_threads(data.x.form().stored * repeats, settings.threads, || {
            self.run(&Store::Memory(&data.view()), settings)
        })
    }

    /// Fits data in parts, to the same certified optimum. An interruption takes effect between passes.
    pub fn fit_partitions(&self, parts: Arc<dyn Partitions>, settings: &Settings) -> Result<Fit> {
        settings.check()?;
        ensure!(parts.layout().rows > 0, "the data has no rows");
        parallel::with_threads(settings.threads, || {
            self.run(&Store::Parts(Partitioned::new(parts)), settings)
        })?
    }

    fn run(&self, store: &Store, settings: &Settings) -> Result<Fit> {
        let Self { start, monitor, checkpoints } = *self;
        let saved = checkpoints.map(|checkpoints| checkpoints.load()).transpose()?.flatten();
        let plan =
            Plan::new(store, settings, saved.as_ref().is_none_or(|saved| saved.may_validate()))?;
        if let Some(start) = start {
            start.check()?;
            let classes = &plan.all.weighting.classes;
            ensure!(
                start.classes == *classes,
                "the model to start from has other classes than the data"
            );
            ensure!(
                start.outputs() == plan.criterion.outputs,
                "the model to start from has other targets than the data"
            );
        }
        let checkpointer = checkpoints
            .map(|checkpoints| Checkpointer::new(checkpoints, saved, store, &plan, settings));
        let checkpointer = checkpointer.transpose()?;
        let checkpointer = checkpointer.as_ref();
        let (mut validation, solved) = checkpointer.map(Checkpointer::solved).unwrap_or_default();

        let prepared = Prepared::new(store.source(&plan.all, &Silent)?, &plan.all, &plan, monitor)?;
        let (shape, alpha_max) = (store.shape(), prepared.alpha_max());
        let mut summary = Summary {
            alpha: settings.alpha.without_validation(alpha_max),
            alpha_max,
            rows: shape.rows,
            standardize: plan.penalty.standardize.is_on(),
            ..Summary::uncertified(Status::Interrupted, 0, shape.columns)
        };
        let (baseline, mut choice) = (prepared.baseline.clone(), None);
        let mut watch = Watch::new(monitor, !settings.path, settings.trace);
        if !plan.folds.is_empty() {
            let validator = Validator { store, plan: &plan, settings, monitor, checkpointer };
            choice =
                validator.run(&Grid::new(&prepared, settings, plan.is_thrifty), &mut validation)?;
        }
        let mut path = if choice.is_none() && !plan.folds.is_empty() {
            // A fit on all the rows would keep the user waiting.
            let (alpha, model) = validation.best.take().unwrap_or((alpha_max, baseline.clone()));
            summary = Summary { alpha, nonzeros: model.nonzeros(), ..summary };
            vec![PathPoint { model, summary }]
        } else {
            summary.alpha = choice.as_ref().map_or(summary.alpha, |choice| choice.alpha);
            let start = solved.last().map(|point| &point.model).or(start);
            let (solver, alphas) =
                (Solver::new(prepared, plan.sgd, start), alphas(settings, &validation, &summary));
            follow(solver, &alphas, solved, summary, checkpointer, &mut watch)?
        };

        let chosen = path
            .iter()
            .position(|point| point.summary.alpha == summary.alpha)
            .unwrap_or(path.len() - 1);
        let PathPoint { model, mut summary } =
            if settings.path { path[chosen].clone() } else { path.remove(chosen) };
        summary.status = if monitor.interrupted() { Status::Interrupted } else { summary.status };
        if let Some(Choice { mut held_out, rows, .. }) = choice {
            // At alpha_max the folds still have a few weights, which this model lacks.
            if summary.nonzeros == 0 && settings.intercept {
                held_out.scores = held_out.baseline;
            }
            (summary.held_out, summary.held_out_rows, summary.folds) =
                (Some(held_out), rows, plan.folds.len());
        }
        Ok(Fit {
            test: Test::new(plan.criterion, plan.all.weighting.clone(), [model.clone(), baseline]),
            model,
            summary,
            trace: watch.trace.unwrap_or_default(),
            path,
            work: plan.counter.total(),
            validation: validation
                .trials
                .iter()
                .map(|trial| trial.score(settings.score_by))
                .collect(),
        })
    }
}

/// The alphas to solve for on all the rows, from the largest down.
fn alphas(settings: &Settings, validation: &Validation, summary: &Summary) -> Vec<f64> {
    let mut alphas = match (settings.path, settings.alpha.cross_validates()) {
        (false, _) => Vec::new(),
        (true, false) => grid::path(settings, summary.alpha_max, summary.alpha),
        (true, true) => validation.trials.iter().map(|trial| trial.alpha).collect(),
    };
    alphas.push(summary.alpha);
    grid::falling(alphas)
}

/// Extends a `path` to all the `alphas`. The fit's own `summary` has what its points share.
fn follow(
    mut solver: Solver,
    alphas: &[f64],
    mut path: Vec<PathPoint>,
    summary: Summary,
    checkpointer: Option<&Checkpointer>,
    watch: &mut Watch,
) -> Result<Vec<PathPoint>> {
    for (done, &alpha) in alphas.iter().enumerate().skip(path.len()) {
        if alphas.len() > 1 {
            watch
                .monitor
                .progress(Progress { stage: "path", done: done as f64 / alphas.len() as f64 });
        }
        let path_step = PathStep {
            alpha,
            later: &alphas[done + 1..],
            tol: solver.options.tol,
            is_rough: false,
        };
        solver.resolves_ties = alpha == summary.alpha;
        let solution = solver.at(path_step, checkpointer, watch)?;
        let (model, certificate) = (solver.prepared.model(&solution.weights), solution.certificate);
        let is_interrupted = watch.monitor.interrupted();
        let summary = Summary {
            status: if is_interrupted { Status::Interrupted } else { solution.status },
            objective: certificate.objective,
            alpha,
            residual: certificate.residual,
            gap: certificate.gap,
            nonzeros: model.nonzeros(),
            epochs: watch.epochs,
            newton_steps: watch.newton_steps,
            ..summary
        };
        path.push(PathPoint { model, summary });
        if let Some(checkpointer) = checkpointer.filter(|_| alphas.len() > 1) {
            checkpointer.followed(is_interrupted, &path[..done + usize::from(!is_interrupted)])?;
        }
        if is_interrupted {
            break;
        }
    }
    Ok(path)
}
