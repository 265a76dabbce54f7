//! Scoring one alpha after another on held-out rows.

use super::checkpoint::Checkpointer;
use super::choice::{Rule, has_signal_left};
use super::grid::Grid;
use super::outcome::{Trial, Validation};
use super::plan::Plan;
use super::prepare::Prepared;
use super::solve::Solver;
use super::source::{Source, Store};
use crate::linear::alpha::Alpha;
use crate::linear::data::{Sample, Statistics};
use crate::linear::model::Model;
use crate::linear::newton::PathStep;
use crate::linear::scores::{HeldOut, Metric, ScoreSums, Scores};
use crate::linear::settings::Settings;
use crate::linear::watch::Watch;
use crate::{Monitor, Progress, Result, parallel};

/// A fold's fit only has to rank the alphas.
const FOLD_TOL: f64 = 1e-5;

/// Up to this many stored values, a fold is certified. That takes milliseconds, and neighbouring
/// alphas are then ranked alike by every route, however little they differ.
const CERTIFIED_UP_TO: usize = 500_000;

struct Fold<'a> {
    solver: Solver<'a>,
    held_out: Source<'a>,
    /// The weight of the held-out rows.
    weight: f64,
}

impl Fold<'_> {
    fn score(&self, model: &Model, ranked: bool) -> Result<ScoreSums> {
        let problem = &self.solver.prepared.problem;
        let w = [model.dense_weights(problem.columns.len()), model.intercept.clone()].concat();
        self.held_out.score(problem.criterion, &w, ranked)
    }
}

/// What a validation found.
pub(super) struct Choice {
    pub alpha: f64,
    pub held_out: HeldOut,
    /// The number of rows that were held out.
    pub rows: usize,
}

pub(super) struct Validator<'a> {
    pub store: &'a Store<'a>,
    pub plan: &'a Plan<'a>,
    pub settings: &'a Settings,
    pub monitor: &'a dyn Monitor,
    pub checkpointer: Option<&'a Checkpointer<'a>>,
}

impl<'a> Validator<'a> {
    /// Goes on down the `grid` from where `state` stands, and chooses. It gives no choice if it is
    /// interrupted.
    pub fn run(&self, grid: &Grid, state: &mut Validation) -> Result<Option<Choice>> {
        let mut held_out = Statistics::default();
        self.plan.folds.iter().for_each(|[_, test]| held_out.merge(test.statistics.clone()));
        let rule = |state: &Validation| Rule {
            alpha: self.settings.alpha,
            is_thrifty: self.plan.is_thrifty,
            metric: self.settings.score_by,
            loss: self.settings.loss,
            baseline: state.baseline.loss.unwrap_or(f64::INFINITY),
            // Folds may hold a row out more than once.
            rows: held_out.effective_rows().min(self.plan.all.statistics.effective_rows()),
            columns: self.store.shape().columns,
        };
        if !state.is_complete {
            let searched = self.search(grid, state, &rule);
            let is_interrupted = self.monitor.interrupted();
            searched.or_else(|error| if is_interrupted { Ok(()) } else { Err(error) })?;
            self.checkpointer.map(|saver| saver.validated(true, state)).transpose()?;
            if is_interrupted {
                return Ok(None);
            }
        }
        let chosen =
            state.trials[rule(state).choose(&state.trials, self.settings.alphas.is_none())];
        let scores = HeldOut { scores: chosen.scores, baseline: state.baseline };
        Ok(Some(Choice { alpha: chosen.alpha, held_out: scores, rows: held_out.rows }))
    }

    fn search(
        &self,
        grid: &Grid,
        state: &mut Validation,
        rule: &dyn Fn(&Validation) -> Rule,
    ) -> Result<()> {
        let starts = (0..).map(|fold| state.models.get(fold));
        let mut folds = self.each(self.plan.folds.iter().zip(starts), |(samples, start)| {
            self.fold(samples, start)
        })?;
        let constants =
            self.each(&folds, |fold| fold.score(&fold.solver.prepared.baseline, true))?;
        let class_factors = &self.plan.all.weighting.class_factors;
        state.baseline = pooled(&folds, constants).baseline(self.settings.loss, class_factors);
        let rule = rule(state);
        // The AUC takes a sort, so only the chosen alpha gets one, if the choice can only move down.
        let defers_auc = self.plan.all.weighting.classes.len() == 2
            && rule.metric != Metric::Auc
            && rule.alpha != Alpha::Cv1se;

        while !state.is_complete {
            let index = state.trials.len();
            let (alpha, later) = (grid.alphas[index], &grid.alphas[index + 1..]);
            // The end is not known, so the bar slows down as it goes.
            let done = index as f64 / grid.alphas.len().min(index + 12) as f64;
            self.monitor.progress(Progress { stage: "validating", done });
            let is_rough = self.store.shape().stored > CERTIFIED_UP_TO;
            let path_step =
                PathStep { alpha, later, tol: self.settings.tol.max(FOLD_TOL), is_rough };
            let solved = self.each(&mut folds, |fold| {
                let solution =
                    fold.solver.at(path_step, None, &mut Watch::new(self.monitor, false, false))?;
                let model = fold.solver.prepared.model(&solution.weights);
                Ok((fold.score(&model, !defers_auc)?, model))
            })?;
            if self.monitor.interrupted() {
                break;
            }
            let (sums, models): (_, Vec<Model>) = solved.into_iter().unzip();
            let trial = self.trial(alpha, &folds, sums);
            let mut trials = [&state.trials[..], &[trial]].concat();
            let may_end = alpha <= grid.required && rule.has_levelled_off(&trials);
            let is_last = later.is_empty()
                || (grid.required >= 0.0 && rule.is_perfect(&trial))
                || (may_end && !self.may_still_gain(&folds[0], &models[0], &trial)?);
            if rule.best(&trials) == index {
                state.best = models.first().map(|model| (alpha, model.clone()));
            }
            let open = rule.choose(&trials, self.settings.alphas.is_none())..=rule.best(&trials);
            state.candidates.extend(defers_auc.then(|| (index, models.clone())));
            state.candidates.retain(|(index, _)| open.contains(index));
            if let Some((chosen, models)) = state.candidates.first().filter(|_| is_last) {
                let sums =
                    self.each(folds.iter().zip(models), |(fold, model)| fold.score(model, true))?;
                trials[*chosen] = self.trial(trials[*chosen].alpha, &folds, sums);
            }
            (state.trials, state.models, state.is_complete) = (trials, models, is_last);
            self.checkpointer.map(|saver| saver.validated(false, state)).transpose()?;
        }
        Ok(())
    }

    fn fold(&self, [train, test]: &[Sample; 2], start: Option<&Model>) -> Result<Fold<'a>> {
        let prepared =
            Prepared::new(self.store.source(train, self.monitor)?, train, self.plan, self.monitor)?;
        Ok(Fold {
            solver: Solver::new(prepared, self.plan.sgd, start),
            held_out: self.store.source(test, self.monitor)?,
            weight: test.statistics.weight / self.plan.all.statistics.weight,
        })
    }

    /// Maps the folds, in parallel if they are in memory. Parts are limited in what they hold at once.
    fn each<I: Send, R: Send>(
        &self,
        folds: impl IntoIterator<Item = I>,
        work: impl Fn(I) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        match self.store {
            Store::Memory(_) => parallel::map(folds, work).into_iter().collect(),
            Store::Parts(_) => folds.into_iter().map(work).collect(),
        }
    }

    fn trial(&self, alpha: f64, folds: &[Fold], sums: Vec<ScoreSums>) -> Trial {
        let scores = |sums: &ScoreSums| {
            sums.scores(self.settings.loss, &self.plan.all.weighting.class_factors)
        };
        let each: Vec<(Scores, f64)> =
            sums.iter().zip(folds).map(|(sums, fold)| (scores(sums), fold.weight)).collect();
        Trial {
            alpha,
            scores: scores(&pooled(folds, sums)),
            loss_error: standard_error(&each, Metric::Loss),
            score_error: standard_error(&each, self.settings.score_by),
        }
    }

    /// Whether smaller alphas may gain although the latest have not.
    fn may_still_gain(&self, fold: &Fold, model: &Model, trial: &Trial) -> Result<bool> {
        let prepared = &fold.solver.prepared;
        let (problem, weights) = (&prepared.problem, prepared.weights(model));
        let point = problem.evaluate(problem.widen(&weights.w, &weights.columns))?;
        let interpolates = point.sums.totals.loss < 1e-3 * trial.loss();
        let rows = self.plan.folds[0][0].statistics.effective_rows();
        Ok(!interpolates && has_signal_left(problem, &point, rows))
    }
}

fn pooled(folds: &[Fold], sums: Vec<ScoreSums>) -> ScoreSums {
    let mut all = ScoreSums::default();
    folds.iter().zip(sums).for_each(|(fold, sums)| all.merge(sums, fold.weight));
    all
}

/// From each fold's scores and weight. With one fold it is 0.
fn standard_error(folds: &[(Scores, f64)], metric: Metric) -> f64 {
    let known = folds.iter().filter_map(|(scores, weight)| Some((scores.get(metric)?, *weight)));
    let (values, weights): (Vec<f64>, Vec<f64>) = known.unzip();
    let variance = crate::linear::data::Spread::of(&values, Some(&weights)).variance;
    (variance / (values.len().max(2) - 1) as f64).sqrt()
}
