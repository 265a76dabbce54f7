//! Cross-validation of alpha.

use super::fit::solutions;
use super::source::Memory;
use super::targets::Targets;
use super::watch::Watch;
use super::{Alpha, Folds, Matrix, Score, Settings};
use crate::error::{Error, Result, ensure};
use crate::{Monitor, Progress, Rng, parallel};
use rand::{SeedableRng, seq::SliceRandom};
use std::collections::BTreeSet;

/// A fold's fit only ranks alphas. At this gap its objective is still right to about eight digits.
const FOLD_TOL: f64 = 1e-3;

/// The default grid is left once this many alphas in a row have failed to lower the loss.
const PATIENCE: usize = 5;

/// Scores `alphas`, from the largest down, and chooses one.
pub(super) fn cross_validate(
    x: &Matrix,
    targets: &Targets,
    alphas: &[f64],
    settings: &Settings,
    monitor: &dyn Monitor,
) -> Result<(f64, Vec<Score>)> {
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
        (1..=Settings::MAX_COUNT).contains(&names.len()),
        "cross-validation needs between 1 and {} folds with rows to hold out",
        Settings::MAX_COUNT
    );

    let splits = names.into_iter().map(|name| {
        let part =
            |held: bool| targets.clone().reweighted(|i| f64::from((labels[i] == name) == held));
        let training =
            part(false).and_then(|training| training.check_solvable().map(|()| training));
        let training =
            training.map_err(|error| Error::Invalid(format!("without fold {name}, {error}")))?;
        let share: f64 =
            (0..x.rows()).filter(|&i| labels[i] == name).map(|i| targets.weight(i)).sum();
        Ok((training, part(true)?, share))
    });
    let folds = parallel::map(splits.collect::<Result<Vec<_>>>()?, |(training, held, share)| {
        Ok((
            solutions(x.view(), training, settings, None, monitor)?,
            Memory::new(x.view(), held.y, held.weights),
            share,
        ))
    });
    let mut folds = folds.into_iter().collect::<Result<Vec<_>>>()?;

    let (mut scores, mut best) = (Vec::<Score>::new(), 0);
    let mut last_gain = (0, f64::INFINITY);
    for (index, &alpha) in alphas.iter().enumerate() {
        monitor.progress(Progress {
            stage: "cross-validating",
            done: index as f64 / alphas.len() as f64,
        });
        let losses = parallel::map(&mut folds, |(solutions, held, share)| {
            let (tol, watch) = (settings.tol.max(FOLD_TOL), &mut Watch::new(monitor, false, false));
            let weights = solutions.at(alpha, alphas[alphas.len() - 1], tol, watch)?.weights;
            let model = solutions.prepared.model(&weights, &targets.classes);
            let mut w = model.dense_weights(x.columns());
            w.extend(model.intercept);
            Ok((held.loss(targets.criterion, &w), *share))
        });
        let score = score(alpha, &losses.into_iter().collect::<Result<Vec<_>>>()?);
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
