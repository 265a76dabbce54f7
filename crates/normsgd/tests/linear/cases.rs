//! Small problems with known solutions, each a trap for some solver.

use crate::*;
use Loss::{Logistic, Squared};

const AX: [f64; 4] = [-1.0, -1.0, 1.0, 1.0];
const AY: [f64; 4] = [1.0, 3.0, 5.0, 7.0];

fn a() -> Table {
    Table::of(&[&AX], &AY)
}

fn b() -> Table {
    Table::of(&[&[0., 0., 0., 0., 1., 1., 1., 1.]], &[0., 1., 0., 1., 1., 1., 1., 1.])
}

/// Checks the weights and then the intercept, in both layouts.
#[track_caller]
fn check(table: &Table, settings: &Settings, expected: &[f64]) {
    for sparse in [false, true] {
        let model = solved(&table.data(sparse), settings).model;
        let actual = model.dense_weights(table.rows[0].len()).into_iter().chain(model.intercept);
        for (actual, &expected) in actual.zip(expected) {
            assert_close(actual, expected, 1e-8);
        }
    }
}

#[test]
fn a_weight_that_stays_zero_for_long_is_still_found() {
    let table = Table::of(&[&[0., 0., 0., 2.]], &[0., 0., 0., 2.]);
    for seed in 0..20 {
        check(&table, &Settings { intercept: false, seed, ..at(Squared, 0.99) }, &[0.01, 0.0]);
    }
}

#[test]
fn units_do_not_matter() {
    for unit in [1e-60, 1e-9, 1.0, 1e9, 1e60] {
        check(
            &Table::of(&[&AX], &AY.map(|y| y * unit)),
            &at(Squared, 0.5 * unit),
            &[1.5 * unit, 4.0 * unit],
        );
        check(
            &Table::of(&[&AX.map(|x| x * unit)], &AY),
            &at(Squared, 0.5 * unit),
            &[1.5 / unit, 4.0],
        );
    }
    let mixed = Table::of(&[&AX.map(|x| x * 1e6), &[-1e-3, 1e-3, -1e-3, 1e-3]], &AY);
    check(&mixed, &at(Squared, 5e-4), &[2e-6, 500.0, 4.0]);
}

#[test]
fn offsets_do_not_matter() {
    for offset in [1e3, 1.7e9] {
        check(
            &Table::of(&[&AX.map(|x| x + offset)], &AY),
            &at(Squared, 0.5),
            &[1.5, 4.0 - 1.5 * offset],
        );
    }
    check(
        &Table::of(&[&[0., 0., 1., 1.]], &AY.map(|y| y + 100.0)),
        &at(Squared, 0.5),
        &[2.0, 103.0],
    );
}

#[test]
fn single_precision_converges() {
    let x = Matrix::dense(4, 1, AX.map(|x| x as f32).to_vec()).unwrap();
    assert_close(
        solved(&Data::new(x, &AY[..]).unwrap(), &at(Squared, 0.5)).model.weights[0],
        1.5,
        1e-12,
    );
}

#[test]
fn only_the_ratios_of_weights_matter() {
    for unit in [1.0, 1e-12] {
        let weights = Some([1e6, 1.0, 1.0, 1e6].map(|w| w * unit).to_vec());
        check(&Table { weights, ..a() }, &at(Squared, 0.5), &[2.499998, 4.0]);
    }
}

#[test]
fn alpha_max_is_where_the_model_empties() {
    let alpha_max =
        |intercept| solved(&b().data(true), &Settings { intercept, ..usual() }).summary.alpha_max;
    assert_close(alpha_max(true), 0.125, 1e-14);
    assert_close(alpha_max(false), 0.25, 1e-14);
    check(&b(), &at(Logistic, 0.125), &[0.0, 3_f64.ln()]);
    check(&b(), &at(Logistic, 1.0), &[0.0, 3_f64.ln()]);
    assert_close(solved(&b().data(true), &at(Logistic, 0.124)).model.weights[0], 0.021334, 1e-4);
}

#[test]
fn alpha_is_per_row_and_labels_have_an_order() {
    let (expected, mut table) = ([4.2_f64.ln(), (5.0_f64 / 3.0).ln()], b());
    check(&table, &at(Logistic, 0.0625), &expected);
    table.rows.extend(b().rows);
    table.y.extend(b().y);
    table.rows.reverse();
    table.y.reverse();
    check(&table, &at(Logistic, 0.0625), &expected);
}

#[test]
fn separable_classes_give_finite_weights_and_say_so() {
    let table = Table::of(&[&[-1.0, 1.0]], &[0.0, 1.0]);
    check(&table, &at(Logistic, 0.01), &[99_f64.ln()]);
    let unpenalised = fit(&table.data(false), &at(Logistic, 0.0)).unwrap();
    assert_eq!(unpenalised.summary.status, Status::Separable);
    assert!((1.0..1e3).contains(&unpenalised.model.weights[0]));
}

#[test]
fn no_l1_term_is_needed() {
    check(&a(), &at(Squared, 0.0), &[2.0, 4.0]);
    check(&a(), &Settings { l1_ratio: 0.0, ..at(Squared, 1.0) }, &[1.0, 4.0]);
    assert_eq!(solved(&a().data(false), &at(Squared, 0.0)).summary.gap, None);
}

#[test]
fn constant_columns_and_targets_explain_nothing() {
    let table = Table::of(&[&[0.1; 4], &AX, &[0.0; 4]], &AY);
    check(&table, &at(Squared, 0.0), &[0.0, 2.0, 0.0, 4.0]);
    let auto = Settings { loss: Squared, ..usual() };
    check(&Table::of(&[&AX], &[0.1; 4]), &auto, &[0.0, 0.1]);
    check(&Table::of(&[&AX], &[0.0; 4]), &auto, &[0.0, 0.0]);
    check(&Table::of(&[], &AY), &auto, &[4.0]);
    check(&Table::of(&[&[2.0]], &[5.0]), &auto, &[0.0, 5.0]);
}

#[test]
fn threads_change_no_bit() {
    for (sparse, loss, classes) in [(false, Logistic, 2), (true, Logistic, 3), (true, Squared, 0)] {
        let data =
            Table::random(3000, 400, if sparse { 0.1 } else { 1.0 }, loss, classes, 3).data(sparse);
        for (method, batch) in [(Solver::Auto, None), (Solver::NormSgd, Some(1000))] {
            let [one, two, seven] = [1, 2, 7].map(|threads| {
                let fit = fit(
                    &data,
                    &Settings { loss, method, batch, threads: Some(threads), ..usual() },
                )
                .unwrap();
                (fit.model, fit.summary)
            });
            assert!(one == two && one == seven, "{loss} {method}");
        }
    }
}

#[test]
fn a_huge_support_needs_no_huge_matrix() {
    // Each column has two rows of its own, so each weight is its own small lasso.
    let columns = 50_000;
    let indices: Vec<u32> = (0..2 * columns as u32).map(|i| i / 2).collect();
    let y: Vec<f64> = indices.iter().map(|&j| 2.0 + f64::from(j % 7)).collect();
    let x = Matrix::sparse(
        columns,
        (0..=2 * columns).collect::<Vec<_>>(),
        indices,
        vec![1.0; 2 * columns],
    );
    let settings = Settings { intercept: false, ..at(Squared, 1.0 / columns as f64) };
    let model = solved(&Data::new(x.unwrap(), y).unwrap(), &settings).model;
    assert_eq!(model.nonzeros(), columns);
    model.weights.iter().enumerate().for_each(|(j, &w)| assert_close(w, (1 + j % 7) as f64, 1e-5));
}

#[test]
fn bad_input_is_refused_by_name() {
    let refusal = |table: &Table, settings: Settings| {
        fit(&table.data(false), &settings).unwrap_err().to_string()
    };
    assert!(refusal(&Table::of(&[&AX], &[1.0; 4]), usual()).contains("one class"));
    assert!(
        refusal(&Table::of(&[&[1.0, f64::NAN, 0.0, 2.0]], &AY), at(Squared, 0.1)).contains("NaN")
    );
    assert!(
        refusal(&Table { weights: Some(vec![0.0; 4]), ..a() }, at(Squared, 0.1))
            .contains("weight is zero")
    );
    assert!(refusal(&a(), at(Loss::Tanh, 0.1)).contains("two classes"));
    assert!(refusal(&Table::of(&[&AX], &AX), at(Loss::Poisson, 0.1)).contains("0 or more"));
    assert!(
        refusal(&a(), Settings { groups: Some(vec![0, 1]), ..at(Squared, 0.1) })
            .contains("groups has 2")
    );
    assert!(refusal(&a(), at(Squared, -1.0)).contains("alpha"));
    assert!(Matrix::sparse(2, vec![0, 1], vec![2], vec![1.0]).is_err());
    assert!(Matrix::sparse(2, vec![0, 2, 1], vec![0], vec![1.0]).is_err());
}

#[test]
fn tweedie_ends_at_poisson_and_gamma() {
    let data = Table::random(200, 10, 1.0, Loss::Gamma, 0, 1).data(false);
    for (power, loss) in [(1.0, Loss::Poisson), (2.0, Loss::Gamma)] {
        let tweedie = solved(&data, &Settings { power, ..at(Loss::Tweedie, 0.01) }).summary;
        assert_close(tweedie.objective, solved(&data, &at(loss, 0.01)).summary.objective, 1e-10);
    }
    let zeros = Table::of(&[&[0.0, 1.0]], &[0.0, 1.0]).data(false);
    for settings in [at(Loss::Gamma, 0.1), Settings { power: 2.0, ..at(Loss::Tweedie, 0.1) }] {
        assert!(fit(&zeros, &settings).unwrap_err().to_string().contains("above 0"));
    }
}

/// With one column of variance 1, the weights are the slopes (3, 4), shortened by alpha.
#[test]
fn several_targets_shrink_together() {
    let mut table = Table::of(&[&[-1.0, 1.0]], &[-2.0, 4.0]);
    table.others = vec![vec![6.0, 14.0]];
    let Fit { model, summary, .. } = solved(&table.data(false), &at(Loss::Squared, 1.0));
    assert_close(summary.alpha_max, 5.0, 1e-12);
    let predicted = model.predict(table.data(false).x()).unwrap();
    assert_eq!(predicted.len(), 4);
    predicted
        .into_iter()
        .zip([-1.4, 6.8, 3.4, 13.2])
        .for_each(|(found, right)| assert_close(found, right, 1e-9));
    assert!(fit(&table.data(false), &usual()).unwrap_err().to_string().contains("several targets"));
}

/// On orthogonal columns, each weight is its own lasso solution, brought within its bounds.
#[test]
fn bounds_clamp_orthogonal_weights() {
    let table = Table::of(
        &[&[1., 1., -1., -1.], &[1., -1., 1., -1.], &[1., -1., -1., 1.], &[2.0; 4]],
        &[5., -1., 1., -5.],
    );
    let far = f64::INFINITY;
    let bounds = Some((vec![-far, -0.1, 0.5, 1.0], vec![far, 0.7, 2.0, 3.0]));
    for (alpha, expected) in
        [(0.5, [1.5, 0.7, 0.5, 1.0]), (2.6, [0.0, 0.4, 0.5, 1.0]), (9.0, [0.0, 0.0, 0.5, 1.0])]
    {
        let Fit { model, summary, .. } = solved(
            &table.data(false),
            &Settings { bounds: bounds.clone(), ..at(Loss::Squared, alpha) },
        );
        model
            .dense_weights(4)
            .into_iter()
            .zip(expected)
            .for_each(|(found, right)| assert_close(found, right, 1e-12));
        assert_close(model.intercept[0], -2.0, 1e-12);
        assert_close(summary.alpha_max, 3.0, 1e-12);
    }
    let grouped = Settings { bounds, groups: Some(vec![0, 0, 1, 2]), ..at(Loss::Squared, 0.5) };
    assert!(
        fit(&table.data(false), &grouped).unwrap_err().to_string().contains("only be bounded by 0")
    );
}
