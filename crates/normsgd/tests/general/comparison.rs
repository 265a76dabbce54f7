//! The comparison of the three methods, against the public fits that it stands for.

use crate::regression::{self, Regression, Valued};
use normsgd::compare::{self, Comparison, Grid, Runs, quantiles};
use normsgd::linear::{self, Alpha, Data, Loss, Matrix, Settings};
use normsgd::rand::{RngExt, SeedableRng};
use normsgd::{Method, Rng, Silent};

const COLUMNS: usize = 120;
/// Most other columns are tiny, so screening drops them and renumbers the rest.
const PLANTED: [usize; 3] = [10, 50, 118];

fn data(loss: Loss) -> Data<'static> {
    let mut rng = Rng::seed_from_u64(0);
    let size = |j: usize| if j % 8 == 2 || PLANTED.contains(&j) { 1.0 } else { 1e-4 };
    let x: Vec<f64> =
        (0..500 * COLUMNS).map(|i| size(i % COLUMNS) * rng.random_range(-1.0..1.0)).collect();
    let target = |row: &[f64]| {
        let score = 3.0 * row[10] - 2.0 * row[50] + 1.5 * row[118] + rng.random_range(-1.0..1.0);
        if loss.classifies() { f64::from(score > 0.0) } else { score }
    };
    let y: Vec<f64> = x.chunks(COLUMNS).map(target).collect();
    Data::new(Matrix::dense(500, COLUMNS, x).unwrap(), y).unwrap()
}

fn compared(loss: Loss, threads: usize) -> (Settings, Comparison) {
    let (alpha, threads) = (Alpha::Value(0.03), Some(threads));
    let settings = Settings { loss, alpha, threads, seed: 7, ..Settings::default() };
    let (data, grid) = (data(loss), Grid { prox_factors: vec![4.0], ..Grid::default() });
    let found = compare::linear(&data, Some(&data), &settings, &grid, &Silent).unwrap();
    (settings, found)
}

#[test]
fn every_method_tries_the_same_steps_and_its_best_is_inside_them() {
    let (_, found) = compared(Loss::Logistic, 2);
    let steps = |m: usize| found.methods[m].trials.iter().map(|trial| trial.step.log10());
    for (m, results) in found.methods.iter().enumerate() {
        assert!(steps(m).len() >= 9 && steps(m).len() == steps(0).len());
        assert!(steps(m).zip(steps(0)).all(|(a, b)| (a - b).abs() < 1e-9));
        let (best, trials) = (results.best().step, &results.trials);
        assert!(trials[0].step < best && best < trials[trials.len() - 1].step);
        assert_eq!(results.prox_trials.len(), usize::from(results.method == Method::NormSgd));
    }
}

#[test]
fn a_trial_is_the_fit_that_a_user_would_get() {
    let (settings, found) = compared(Loss::Logistic, 1);
    let data = data(Loss::Logistic);
    for results in &found.methods {
        let (method, best) = (results.method.into(), results.best());
        let second = Settings { method, step: Some(best.step), seed: 8, ..settings.clone() };
        let (fit, end) = (linear::fit(&data, &second).unwrap(), best.ends[1].unwrap());
        assert!((fit.summary.objective - end.objective).abs() < 1e-7);
        assert_eq!(fit.summary.nonzeros, end.structure);
        assert_eq!(results.traces[1].records.last().unwrap().structure, end.structure);
        let predicted = fit.model.predict(data.x()).unwrap();
        let right = predicted.iter().zip(data.y()).filter(|(a, b)| a == b).count();
        assert_eq!(end.test, Some(right as f64 / 500.0));
        assert!(found.certified && end.objective > found.optimum.objective);
    }
}

#[test]
fn the_picture_follows_the_data_s_own_columns() {
    let (_, found) = compared(Loss::Logistic, 2);
    let picture = found.picture.unwrap();
    assert_eq!(picture.weights[..picture.kept], PLANTED.map(|column| (column, 0)));
    for (rows, results) in picture.nonzero.iter().zip(&found.methods) {
        for (at, record) in results.typical_trace().unwrap().records.iter().enumerate() {
            assert_eq!(rows.iter().filter(|row| row[at]).count(), record.structure);
        }
        // The picture shows the run that the verdict describes.
        let ends =
            |rows: &[Vec<bool>], on| rows.iter().filter(|row| row.last() == Some(&on)).count();
        let (kept, dropped) = rows.split_at(picture.kept);
        let end = results.best().typical_end().unwrap();
        assert_eq!(end.wrong, Some([ends(kept, false), ends(dropped, true)]));
        assert_eq!(end.structure as f64, results.best().median(|end| end.structure as f64));
    }
    assert!(picture.turnover[0] < 0.2 && picture.turnover[1] > 2.0, "{:?}", picture.turnover);
}

#[test]
fn a_step_that_diverges_gets_no_second_try() {
    let (settings, found) = compared(Loss::Squared, 2);
    let last = found.methods[0].trials.last().unwrap();
    assert!(last.diverged() && last.median(|end| end.objective).is_nan());
    // A fit recovers from the same step.
    let settings = Settings { method: linear::Solver::NormSgd, step: Some(last.step), ..settings };
    let fit = linear::fit(&data(Loss::Squared), &settings).unwrap();
    assert_eq!(fit.summary.status, normsgd::Status::EpochLimit);
}

#[test]
fn threads_change_no_result() {
    let ends = |threads| {
        let trials = compared(Loss::Tanh, threads).1.methods.into_iter().flat_map(|m| m.trials);
        trials.map(|trial| trial.ends).collect::<Vec<_>>()
    };
    assert_eq!(ends(1), ends(3));
}

#[test]
fn on_a_finite_sum_prox_svrg_converges_on_the_same_gradients_and_norm_sgd_identifies() {
    let f = Regression::new(0, 0.0).in_units(1e-4, 1.0, 3.0);
    let runs = Runs { steps: Some(3000), batch: 4, ..Runs::default() };
    let (start, grid) = ([0.0; regression::COLUMNS], Grid { decades: 2, ..Grid::default() });
    let found =
        compare::function(Valued(f.clone()), f.l1(), &start, &runs, &grid, &Silent).unwrap();
    assert_eq!(found.optimum.structure, f.optimum().iter().filter(|&&x| x != 0.0).count());
    let [norm, prox, _, svrg] = &found.methods[..] else { panic!("there are four methods") };
    for (results, identifies) in [(norm, true), (prox, false), (svrg, true)] {
        let trace = results.typical_trace().unwrap();
        assert_eq!(trace.records.last().unwrap().epoch, 30.0);
        assert_eq!(trace.settled_at().is_some(), identifies);
        assert_eq!(results.best().typical_end().unwrap().wrong == Some([0, 0]), identifies);
    }
    assert!(found.gap(svrg.best().objective()) < 1e-9 && found.gap(norm.best().objective()) < 1e-3);
}

#[test]
fn quantiles_interpolate() {
    assert_eq!(quantiles([4.0, 1.0, 2.0, 8.0], [0.0, 0.5, 1.0]), [1.0, 3.0, 8.0]);
    assert!(quantiles([], [0.5])[0].is_nan());
}
