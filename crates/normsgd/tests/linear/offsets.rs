//! Offsets and exposures.

use crate::*;

/// Rates of 2 and 6 a year, over very different years.
fn claims() -> Table {
    let years = [0.5, 3.0, 40.0, 0.5, 10.0, 1.5];
    let mut table = Table::of(&[&[0., 0., 0., 1., 1., 1.]], &[2., 5., 80., 1., 62., 9.]);
    table.offsets = Some(years.map(f64::ln).to_vec());
    table
}

#[test]
fn an_exposure_turns_counts_into_rates() {
    let data = claims().data(false);
    let model = solved(&data, &at(Loss::Poisson, 0.0)).model;
    assert_close(model.intercept[0].exp(), 2.0, 1e-10);
    assert_close(model.weights[0].exp(), 3.0, 1e-10);
    let counts =
        model.apply_with_offsets(Output::Predictions, data.x(), claims().offsets.as_deref());
    assert_close(counts.unwrap()[2], 80.0, 1e-10);
}

#[test]
fn alpha_max_allows_for_the_offsets() {
    let data = claims().data(false);
    let Fit { model, summary, .. } = solved(&data, &at(Loss::Poisson, 1e3));
    let rate = 159.0 / 55.5;
    assert_close(model.intercept[0].exp(), rate, 1e-10);
    assert_close(summary.alpha_max, (72.0 - 12.0 * rate) / 6.0, 1e-10);
    assert_eq!(solved(&data, &at(Loss::Poisson, 0.999 * summary.alpha_max)).summary.nonzeros, 1);
}

#[test]
fn an_offset_on_an_amount_is_taken_from_the_target() {
    for loss in [Loss::Squared, Loss::Huber] {
        let plain = Table::random(300, 20, 1.0, loss, 0, 1);
        let offsets: Vec<f64> = (0..300).map(|i| f64::from(i % 11) * 100.0).collect();
        let y = plain.y.iter().zip(&offsets).map(|(y, offset)| y + offset).collect();
        let moved = Table { y, offsets: Some(offsets), ..plain.clone() };
        let settings = Settings {
            loss,
            folds: Folds::Given((0..300).map(|i| i % 4).collect()),
            ..Settings::default()
        };
        let [plain, moved] =
            [plain, moved].map(|table| solved(&table.data(false), &settings).summary);
        assert_close(moved.objective, plain.objective, 1e-9);
        let [plain, moved] = [plain, moved].map(|summary| summary.held_out.unwrap());
        assert_close(moved.scores.rmse.unwrap(), plain.scores.rmse.unwrap(), 1e-5);
        assert_close(moved.baseline.rmse.unwrap(), plain.baseline.rmse.unwrap(), 1e-9);
    }
}

#[test]
fn softmax_refuses_an_offset() {
    let error = fit(&claims().data(false), &usual()).unwrap_err();
    assert!(error.to_string().contains("at most two classes"), "{error}");
}
