//! Each route of the Newton solver runs where it should, and does no more work than it needs.

use crate::*;

fn work(shape: (usize, usize), density: f64, settings: Settings) -> Work {
    let table = Table::random(shape.0, shape.1, density, settings.loss, 2, 5);
    let work = solved(&table.data(density < 1.0), &settings).work;
    println!("{work:?}");
    work
}

fn with(loss: Loss, divisor: f64) -> Settings {
    Settings { loss, alpha: Alpha::MaxOver(divisor), ..usual() }
}

#[test]
fn least_squares_needs_one_gram_matrix_for_a_whole_path() {
    let work = work((500, 20), 1.0, Settings { path: true, ..with(Loss::Squared, 1e3) });
    assert_eq!((work.gram_matrices, work.hessian_products, work.copies), (1, 0, 0));
    assert!(work.passes <= 60);
}

#[test]
fn tall_data_gets_gram_matrices_from_samples_in_single_precision() {
    let work = work((100_000, 40), 1.0, with(Loss::Logistic, 1e4));
    assert!(work.sampled_gram_matrices > 0 && work.single_gram_matrices > 0);
    assert!(work.gram_matrices <= 6 && work.passes <= 9 && work.hessian_products == 0);
}

#[test]
fn wide_data_is_solved_on_copies_with_few_checks() {
    let work = work((200, 10_000), 1.0, with(Loss::Logistic, 10.0));
    assert!(work.copies > 0 && work.working_set_passes > work.passes);
    assert!(work.passes <= 3 && work.copies <= 3);
}

#[test]
fn a_large_sparse_support_gets_hessian_products() {
    let work = work((3000, 3000), 0.005, with(Loss::Logistic, 100.0));
    assert!(work.gram_matrices == 0 && (1..=650).contains(&work.hessian_products));
}

#[test]
fn a_path_on_dense_data_checks_several_alphas_in_each_pass() {
    let work = work((1500, 1000), 1.0, Settings { path: true, ..with(Loss::Logistic, 10.0) });
    assert!(work.batched_passes >= 5 && work.passes <= 15);
}

#[test]
fn a_fold_takes_fewer_passes_than_a_certified_path() {
    let alphas = Some(Vec::from_iter((0..20).map(|k| 0.05 * 0.8_f64.powi(k))));
    let passes = |settings| {
        let work = work((30_000, 20), 1.0, Settings { alphas: alphas.clone(), ..settings });
        work.passes + work.working_set_passes
    };
    let path = passes(Settings { path: true, ..at(Loss::Logistic, 0.05 * 0.8_f64.powi(19)) });
    let folds = passes(Settings { alpha: Alpha::Cv, ..usual() });
    assert!(folds / 5 <= path / 2);
}
