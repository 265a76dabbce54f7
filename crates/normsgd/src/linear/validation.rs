//! Cross-validation of alpha.

use super::finish::Aim;
use super::fit::Rows;
use super::problem::Outline;
use super::source::Source;
use super::targets::Targets;
use super::watch::Watch;
use super::{Alpha, Folds, Matrix, Model, Score, Settings};
use crate::error::{Error, Result, ensure};
use crate::{Monitor, Progress, Rng, parallel};
use rand::{SeedableRng, seq::SliceRandom};
use std::{collections::BTreeSet, sync::Arc};

/// A fold's fit only has to rank the alphas.
const FOLD_TOL: f64 = 1e-5;

/// The default grid is left once this many alphas in a row have failed to lower the loss.
const PATIENCE: usize = 5;

/// One fold.
pub(super) struct Split<'a> {
    pub training: Rows<'a>,
    pub held_out: Arc<dyn Source + 'a>,
    /// The weight of the held-out rows.
    pub share: f64,
}

/// The folds of rows in memory. They share the matrix, and differ in their weights.
pub(super) fn splits<'a>(
    x: &'a Matrix,
    targets: &Targets,
    settings: &Settings,
) -> Result<Vec<Split<'a>>> {
    let labels = match &settings.folds {
        Folds::Count(count) => stratified(targets, *count, settings.seed),
        Folds::Given(labels) => labels.clone(),
    };
    ensure!(
        labels.len() == x.rows(),
        "there are {} fold labels for {} rows",
        labels.len(),
        x.rows()
    );
    let held_out = (0..x.rows()).filter(|&i| labels[i] >= 0 && targets.weight(i) > 0.0);
    let names: BTreeSet<i64> = held_out.map(|i| labels[i]).collect();
    ensure!(
        names.len() <= Settings::MAX_COUNT,
        "there may be at most {} folds",
        Settings::MAX_COUNT
    );

    let splits = names.into_iter().map(|name| {
        let part =
            |held: bool| targets.clone().reweighted(|i| f64::from((labels[i] == name) == held));
        let training = part(false).and_then(|training| {
            training.summary().check_solvable(settings.loss).map(|()| training)
        });
        let training =
            training.map_err(|error| Error::Invalid(format!("without fold {name}, {error}")))?;
        let share: f64 =
            (0..x.rows()).filter(|&i| labels[i] == name).map(|i| targets.weight(i)).sum();
        Ok(Split {
            training: Rows::in_memory(x.view(), training),
            held_out: Rows::in_memory(x.view(), part(true)?).source,
            share,
        })
    });
    splits.collect()
}

/// Maps the folds in parallel if they are in memory. Parts are limited in what they hold at once.
fn each<I: Send, R: Send>(
    in_memory: bool,
    folds: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if in_memory {
        parallel::map(folds, work).into_iter().collect()
    } else {
        folds.into_iter().map(work).collect()
    }
}

/// Scores `alphas`, from the largest down, and chooses one.
pub(super) fn cross_validate<'a>(
    splits: Vec<Split<'a>>,
    alphas: &[f64],
    settings: &'a Settings,
    monitor: &dyn Monitor,
) -> Result<(f64, Vec<Score>)> {
    ensure!(!splits.is_empty(), "cross-validation has no rows to hold out");
    let in_memory = splits[0].held_out.shape().partitions == 0;
    let mut folds = each(in_memory, splits, |Split { training, held_out, share }| {
        Ok((training.solutions(settings, None, monitor)?, held_out, share))
    })?;

    let (mut scores, mut best) = (Vec::<Score>::new(), 0);
    let mut last_gain = (0, f64::INFINITY);
    for (index, &alpha) in alphas.iter().enumerate() {
        monitor.progress(Progress {
            stage: "cross-validating",
            done: index as f64 / alphas.len() as f64,
        });
        let losses = each(in_memory, &mut folds, |(solutions, held, share)| {
            let (tol, watch) = (settings.tol.max(FOLD_TOL), &mut Watch::new(monitor, false, false));
            let weights = solutions
                .at(Aim { alpha, later: &alphas[index + 1..], tol, is_rough: true }, watch)?
                .weights;
            let model = solutions.prepared.model(&weights, &[]);
            Ok((held_out_loss(&**held, &solutions.prepared.problem, &model)?, *share))
        })?;
        let score = score(alpha, &losses);
        scores.push(score);
        if score.loss < scores[best].loss {
            best = index;
        }
        // While the model is nearly empty the loss may stand still, and that ends nothing.
        if score.loss < last_gain.1 - 1e-3 * score.standard_error || alpha > alphas[0] / 10.0 {
            last_gain = (index, score.loss.min(last_gain.1));
        }
        if monitor.interrupted()
            || (settings.alphas.is_none()
                && settings.l1_ratio >= 0.01
                && index >= last_gain.0 + PATIENCE)
        {
            break;
        }
    }
    let allowed = scores[best].loss
        + if settings.alpha == Alpha::Cv1se { scores[best].standard_error } else { 0.0 };
    Ok((scores.iter().find(|score| score.loss <= allowed).unwrap_or(&scores[best]).alpha, scores))
}

fn held_out_loss(rows: &dyn Source, problem: &Outline, model: &Model) -> Result<f64> {
    let intercepts = &model.intercept[..problem.len() - problem.weights()];
    let w = [&model.weights[..], intercepts].concat();
    rows.loss(problem.criterion, &problem.widen(&w, &model.features))
}

/// From each fold's held-out loss and weight.
fn score(alpha: f64, losses: &[(f64, f64)]) -> Score {
    let total: f64 = losses.iter().map(|(_, share)| share).sum();
    let mean = |term: &dyn Fn(f64) -> f64| {
        losses.iter().map(|&(loss, share)| term(loss) * share / total).sum::<f64>()
    };
    let loss = mean(&|loss| loss);
    let variance = mean(&|fold| (fold - loss).powi(2)) / (losses.len() - 1).max(1) as f64;
    Score { alpha, loss, standard_error: variance.sqrt() }
}

/// Sorts the rows by target, ties at random, and deals each run of `count` to the folds at random.
fn stratified(targets: &Targets, count: usize, seed: u64) -> Vec<i64> {
    let (y, mut rng) = (&targets.y, Rng::seed_from_u64(seed));
    let mut rows: Vec<usize> = (0..y.len()).filter(|&i| targets.weight(i) > 0.0).collect();
    rows.shuffle(&mut rng);
    rows.sort_by(|&a, &b| y[a].total_cmp(&y[b]));
    let (mut labels, mut folds) = (vec![-1; y.len()], (0..count as i64).collect::<Vec<_>>());
    if targets.classes.is_empty() {
        for run in rows.chunks(count) {
            folds.shuffle(&mut rng);
            run.iter().zip(&folds).for_each(|(&i, &fold)| labels[i] = fold);
        }
    } else {
        // A class's only row is never held out, since no model could be fitted without it.
        let dealt = rows.chunk_by(|&a, &b| y[a] == y[b]).filter(|class| class.len() > 1).flatten();
        dealt.zip(folds.iter().cycle()).for_each(|(&i, &fold)| labels[i] = fold);
    }
    labels
}
