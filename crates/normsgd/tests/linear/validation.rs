//! The default alpha, folds of other kinds, and scores on test rows.

use crate::*;

fn validated(table: &Table, loss: Loss, folds: Folds) -> Fit {
    solved(&table.data(false), &Settings { loss, folds, ..Settings::default() })
}

#[test]
fn auto_holds_out_only_what_the_choice_needs() {
    for (rows, events, folds) in [
        (19, 9, 0),
        (300, 4, 0),
        (300, 100, 10),
        (9000, 3000, 5),
        (60_000, 20_000, 1),
        (60_000, 2000, 3),
    ] {
        let mut table = Table::random(rows, 6, 1.0, Loss::Squared, 0, 1);
        let mut sorted = table.y.clone();
        sorted.sort_by(f64::total_cmp);
        table.y.iter_mut().for_each(|y| *y = f64::from(*y < sorted[events]));
        let Summary { alpha, alpha_max, folds: used, held_out, .. } =
            validated(&table, Loss::Logistic, Folds::Auto).summary;
        assert_eq!((used, held_out.is_some()), (folds, folds > 0), "{rows} rows, {events} events");
        assert_eq!(alpha == alpha_max / 100.0, folds == 0);
    }
}

#[test]
fn every_loss_gets_a_model_that_beats_the_constant() {
    for (&loss, l1_ratio) in
        <Loss as strum::VariantArray>::VARIANTS.iter().flat_map(|loss| [(loss, 1.0), (loss, 0.0)])
    {
        let data = Table::random(500, 40, 1.0, loss, 2, 1).data(false);
        let fit = solved(&data, &Settings { loss, l1_ratio, ..Settings::default() });
        let HeldOut { scores, baseline } = fit.summary.held_out.unwrap();
        assert!(
            scores.loss.unwrap() < 0.75 * baseline.loss.unwrap(),
            "{loss}, {l1_ratio}: {scores:?}"
        );
        assert!(
            fit.validation.len() < 70 && fit.validation[0].alpha > fit.summary.alpha,
            "{loss}, {l1_ratio}"
        );
    }
}

#[test]
fn forward_folds_see_a_change_that_random_ones_miss() {
    let mut table = Table::random(1000, 6, 1.0, Loss::Squared, 0, 1);
    // The rows are in no order of time, and ten share each.
    let times: Vec<f64> = (0..1000).map(|i| f64::from(i * 37 % 100)).collect();
    table.y.iter_mut().zip(&times).filter(|(_, time)| **time >= 50.0).for_each(|(y, _)| *y += 3.0);
    let later = |from: f64, to: f64| {
        (0..1000).filter(|&i| (from..to).contains(&times[i as usize])).collect()
    };
    let stretch = |start: f64| Split { train: later(0.0, start), test: later(start, start + 25.0) };
    let spelt_out = validated(
        &table,
        Loss::Squared,
        Folds::Splits { splits: vec![stretch(50.0), stretch(75.0)] },
    );
    let forward =
        validated(&table, Loss::Squared, Folds::Forward { times: times.clone(), count: 2 });
    assert_eq!((forward.summary, forward.summary.held_out_rows), (spelt_out.summary, 500));
    let rmse = |fit: &Fit| fit.summary.held_out.unwrap().scores.rmse.unwrap();
    assert!(rmse(&forward) > 1.4 * rmse(&validated(&table, Loss::Squared, Folds::Auto)));
}

#[test]
fn a_test_scores_rows_in_blocks() {
    let x = [-2.0, -1.0, 1.0, 2.0, 0.5];
    let mut test =
        solved(&Table::of(&[&x], &[3., 3., 7., 7., 7.]).data(false), &at(Loss::Logistic, 0.01))
            .test;
    test.add(&Table::of(&[&[-3.0, 3.0, 3.0]], &[3., 7., 3.]).data(false)).unwrap();
    test.add(&Table::of(&[&[4.0, -4.0]], &[7., 3.]).data(true)).unwrap();
    let HeldOut { scores, baseline } = test.scores();
    assert_eq!(test.rows(), 5);
    for (found, right) in [
        (scores.accuracy, 0.8),
        (scores.auc, 5.5 / 6.0),
        (baseline.auc, 0.5),
        (baseline.accuracy, 0.6),
        (baseline.loss, -(3.0 * 0.4_f64.ln() + 2.0 * 0.6_f64.ln()) / 5.0),
    ] {
        assert_close(found.unwrap(), right, 1e-12);
    }
    assert!(test.add(&Table::of(&[&[1.0]], &[5.0]).data(false)).is_err());
}
