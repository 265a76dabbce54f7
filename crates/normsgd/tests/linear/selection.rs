//! Paths, warm starts and cross-validation.

use crate::reference::Reference;
use crate::*;

#[test]
fn each_point_of_a_path_is_the_fit_at_its_alpha() {
    // The widest has several points checked in one pass.
    let cases =
        [(Loss::Logistic, 300, true), (Loss::Squared, 300, false), (Loss::Logistic, 3000, false)];
    for (loss, columns, sparse) in cases {
        let data =
            Table::random(400, columns, if sparse { 0.02 } else { 1.0 }, loss, 2, 1).data(sparse);
        let whole = solved(&data, &Settings { loss, path: true, path_length: 12, ..usual() });
        assert_eq!((whole.path.len(), whole.path[0].summary.nonzeros), (12, 0));
        assert_eq!(whole.path[11].model, whole.model);
        for point in &whole.path {
            assert_eq!(point.summary.status, Status::Converged);
            assert_close(
                point.summary.objective,
                solved(&data, &at(loss, point.summary.alpha)).summary.objective,
                1e-8,
            );
        }
    }
}

#[test]
fn a_warm_start_saves_steps() {
    let mut table = Table::random(2000, 80, 1.0, Loss::Logistic, 2, 2);
    table.rows.iter_mut().for_each(|row| row[0] += 1e6);
    let data = table.data(false);
    let cold = solved(&data, &usual());
    let warm = fit_with(&data, &usual(), Some(&cold.model), &normsgd::Silent).unwrap().summary;
    assert!(
        warm.status == Status::Converged && warm.epochs == 0.0 && warm.newton_steps <= 1,
        "{warm:?}"
    );
}

#[test]
fn scores_are_the_held_out_losses_of_separate_fits() {
    compare_scores(
        &Table::random(240, 30, 0.5, Loss::Logistic, 2, 3),
        true,
        vec![0.002, 0.1, 0.02],
    );
    let close = (0..10).map(|k| 0.15 * 0.8_f64.powi(k)).collect();
    compare_scores(&Table::random(240, 7000, 1.0, Loss::Logistic, 2, 3), false, close);
}

fn compare_scores(table: &Table, sparse: bool, mut given: Vec<f64>) {
    let (folds, alphas) = (Folds::Given((0..240).map(|i| i % 3).collect()), Some(given.clone()));
    let chosen =
        solved(&table.data(sparse), &Settings { alpha: Alpha::Cv, folds, alphas, ..usual() });
    given.sort_by(|a, b| b.total_cmp(a));
    assert_eq!(chosen.validation.iter().map(|score| score.alpha).collect::<Vec<_>>(), given);
    for score in &chosen.validation {
        let losses = (0..3).map(|fold| {
            let part = |held| table.select((0..240).filter(|i| (i % 3 == fold) == held));
            let settings = at(Loss::Logistic, score.alpha);
            Reference::new(&part(true), &settings, 0.0).of(&solved(
                &part(false).data(false),
                &settings,
            )
            .model)
        });
        assert_close(score.loss, losses.sum::<f64>() / 3.0, 1e-3);
    }
    let best = chosen.validation.iter().min_by(|a, b| a.loss.total_cmp(&b.loss)).unwrap();
    assert_eq!(chosen.summary.alpha, best.alpha);
}

#[test]
fn cross_validation_finds_the_planted_columns() {
    let data = Table::random(400, 100, 1.0, Loss::Squared, 0, 4).data(false);
    let [best, simplest] = [Alpha::Cv, Alpha::Cv1se].map(|alpha| {
        solved(&data, &Settings { loss: Loss::Squared, alpha, path: true, ..usual() })
    });
    assert!(
        simplest.summary.alpha > best.summary.alpha
            && simplest.summary.nonzeros < best.summary.nonzeros
    );
    assert!(
        simplest.model.features.starts_with(&[0, 1, 2, 3, 4]) && simplest.summary.nonzeros < 12
    );
    assert_eq!(best.path.len(), best.validation.len());
    assert!(best.validation.last().unwrap().alpha < best.summary.alpha);
}

#[test]
fn a_class_missing_from_a_fold_is_handled_or_named() {
    let data = Table::of(&[&[0., 1., 0., 2., 1., 3.]], &[0., 0., 0., 0., 0., 1.]).data(false);
    let with = |folds| fit(&data, &Settings { alpha: Alpha::Cv, folds, ..usual() });
    assert!(with(Folds::Count(3)).unwrap().validation.iter().all(|score| score.loss.is_finite()));
    assert!(
        with(Folds::Given(vec![0, 0, 1, 1, 2, 2])).unwrap_err().to_string().contains("class 1")
    );
}

#[test]
fn the_nonconvex_loss_avoids_the_constant_classifier() {
    let mut table = Table::random(3000, 20, 1.0, Loss::Squared, 0, 5);
    table.y.iter_mut().for_each(|y| *y = f64::from(*y > 6.5));
    let minority = table.y.iter().sum::<f64>() / 3000.0;
    let data = table.data(false);
    let model = solved(&data, &at(Loss::Tanh, 5e-4)).model;
    let wrong =
        model.predict(data.x()).unwrap().iter().zip(&table.y).filter(|(a, b)| a != b).count();
    assert!(minority < 0.1 && (wrong as f64) < 0.7 * minority * 3000.0);
    assert_eq!(fit(&data, &at(Loss::Tanh, 0.3)).unwrap().summary.status, Status::Constant);
}
