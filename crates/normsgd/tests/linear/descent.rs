//! The stochastic methods with no finish.

use crate::*;
use normsgd::penalty::{Blocks, ElasticNet, L1};
use normsgd::{Method, Monitor, Objective, Options, Sampling, Schedule, Silent, minimize};

/// The logistic loss of columns `(a − centre) × scale`, then a column of `scale`s last.
struct Plain<'a> {
    table: &'a Table,
    centres: Vec<f64>,
    scales: Vec<f64>,
}

impl Objective for Plain<'_> {
    fn gradient(
        &mut self,
        x: &[f64],
        batch: &[u32],
        _: &mut Rng,
        out: &mut [f64],
    ) -> normsgd::Result<()> {
        out.fill(0.0);
        for &i in batch {
            let row = self.table.rows[i as usize]
                .iter()
                .chain([&1.0])
                .zip(&self.centres)
                .zip(&self.scales);
            let row: Vec<f64> = row.map(|((a, centre), scale)| (a - centre) * scale).collect();
            let score: f64 = row.iter().zip(x).map(|(a, x)| a * x).sum();
            let slope =
                (1.0 / (1.0 + (-score).exp()) - self.table.y[i as usize]) / batch.len() as f64;
            out.iter_mut().zip(row).for_each(|(g, a)| *g += slope * a);
        }
        Ok(())
    }

    fn samples(&self) -> usize {
        self.table.y.len()
    }
}

/// The fused, scaled and implicitly centred kernel is the plain method in other variables.
#[test]
fn the_fast_path_takes_the_plain_steps() {
    let (rows, columns, alpha) = (120, 37, 0.004);
    let mut table = Table::random(rows, columns, 0.6, Loss::Logistic, 2, 1);
    // Balanced classes start the intercept at 0.
    for i in (0..rows).step_by(2) {
        let first_is_larger = f64::from(table.rows[i][0] > table.rows[i + 1][0]);
        (table.y[i], table.y[i + 1]) = (first_is_larger, 1.0 - first_is_larger);
    }
    let mean = |j: usize, term: fn(f64) -> f64| {
        table.rows.iter().map(|row| term(row[j])).sum::<f64>() / rows as f64
    };
    let share = |j| mean(j, f64::abs) / mean(j, |a| a * a).sqrt();
    let total = 1.0 + (0..columns).map(share).sum::<f64>();
    let metric = |j| share(j) / (mean(j, |a| a * a) - mean(j, |a| a).powi(2)) / total;

    for (method, plain, sparse) in [Method::NormSgd, Method::ProxSgd, Method::Rda]
        .into_iter()
        .flat_map(|m| [(m, true, false), (m, false, true), (m, false, false)])
    {
        let (centres, scales): (Vec<f64>, Vec<f64>) = match plain {
            true => (vec![0.0; columns + 1], vec![1.0; columns + 1]),
            false => (0..columns)
                .map(|j| (mean(j, |a| a), metric(j).sqrt()))
                .chain([(0.0, total.powf(-0.5))])
                .unzip(),
        };
        let (schedule, prox_step) =
            (Some(Schedule { a: if plain { 0.3 } else { 5.0 }, b: 4.0, p: 0.6 }), Some(9.0));
        for steps in [1, 2, 7, 36] {
            let epochs = Some(steps as f64 / 12.0);
            let settings = Settings {
                method: method.into(),
                plain,
                schedule,
                prox_step,
                epochs,
                batch: Some(10),
                l1_ratio: 0.7,
                ..at(Loss::Logistic, alpha)
            };
            let fast = fit(&table.data(sparse), &settings).unwrap().model;

            let net = |s: &f64| ElasticNet::new(0.7 * alpha * s, 0.3 * alpha * s * s).unwrap();
            let penalty = scales[..columns]
                .iter()
                .fold(Blocks::default(), |blocks, s| blocks.then(1, net(s)))
                .then(1, L1::new(0.0).unwrap());
            let sampling = if plain { Sampling::Replacement } else { Sampling::Reshuffled };
            let options = Options {
                method,
                schedule,
                prox_step,
                steps,
                batch: 10,
                sampling,
                ..Options::default()
            };
            let f = Plain { table: &table, centres: centres.clone(), scales: scales.clone() };
            let x = minimize(f, penalty, &vec![0.0; columns + 1], &options).unwrap().x;
            let mut w: Vec<f64> = x.iter().zip(&scales).map(|(x, s)| x * s).collect();
            w[columns] -= w.iter().zip(&centres).map(|(w, centre)| w * centre).sum::<f64>();
            assert!(steps < 7 || fast.nonzeros() > 0);
            for (fast, plain) in fast.dense_weights(columns).iter().chain(&fast.intercept).zip(w) {
                assert!(
                    (fast - plain).abs() < 1e-5,
                    "{method} after {steps} steps: {fast} {plain}"
                );
            }
        }
    }
}

fn alone(method: Solver, loss: Loss) -> Settings {
    Settings { method, loss, ..usual() }
}

#[test]
fn norm_sgd_finds_the_support_and_prox_sgd_does_not() {
    let data = Table::random(4000, 600, 0.1, Loss::Logistic, 2, 2).data(true);
    let [exact, norm, prox] = [Solver::Auto, Solver::NormSgd, Solver::ProxSgd]
        .map(|method| fit(&data, &Settings { method, ..at(Loss::Logistic, 0.008) }).unwrap());
    assert_close(norm.summary.objective, exact.summary.objective, 2e-3);
    assert!(
        exact.model.features.iter().filter(|j| !norm.model.features.contains(j)).count()
            <= 1 + exact.summary.nonzeros / 10
    );
    assert!(
        norm.summary.nonzeros < 2 * exact.summary.nonzeros
            && prox.summary.nonzeros > 5 * exact.summary.nonzeros
    );
}

#[test]
fn default_steps_suit_every_loss_and_scale() {
    for &loss in <Loss as strum::VariantArray>::VARIANTS {
        let mut table = Table::random(2000, 30, 0.7, loss, 2, 4);
        table.rows.iter_mut().for_each(|row| (row[0], row[1]) = (row[0] * 1e3, row[1] + 500.0));
        let standardize = Standardize::All(true);
        let run = |method| {
            fit(
                &table.data(false),
                &Settings { standardize: standardize.clone(), ..alone(method, loss) },
            )
            .unwrap()
            .summary
            .objective
        };
        for method in [Solver::NormSgd, Solver::ProxSgd, Solver::Rda] {
            let (rough, exact) = (run(method), run(Solver::Auto));
            assert!(
                rough < exact * if method == Solver::Rda { 1.1 } else { 1.03 },
                "{method} {loss}: {rough} {exact}"
            );
        }
    }
}

#[test]
fn no_method_minds_an_offset_in_the_targets() {
    let table = Table::random(500, 20, 1.0, Loss::Squared, 0, 6);
    let offset = Table { y: table.y.iter().map(|y| y + 1e3).collect(), ..table.clone() };
    for method in [Solver::NormSgd, Solver::ProxSgd, Solver::Rda] {
        let [near, far] = [&table, &offset]
            .map(|table| fit(&table.data(false), &alone(method, Loss::Squared)).unwrap());
        assert_close(far.summary.objective, near.summary.objective, 1e-4);
    }
}

#[test]
fn a_diverging_run_recovers_unless_it_is_plain() {
    let data = Table::random(500, 20, 1.0, Loss::Squared, 0, 6).data(false);
    let wild = Settings { step: Some(1e6), ..alone(Solver::NormSgd, Loss::Squared) };
    let exact = solved(&data, &alone(Solver::Auto, Loss::Squared)).summary.objective;
    assert_close(fit(&data, &wild).unwrap().summary.objective, exact, 0.2);
    let plain = fit(&data, &Settings { plain: true, ..wild }).unwrap();
    assert_eq!(plain.summary.status, Status::Diverged);
    plain.model.check().unwrap();
}

#[test]
fn a_trace_follows_the_run_and_changes_nothing() {
    let data = Table::random(1000, 50, 0.3, Loss::Logistic, 2, 7).data(true);
    for method in [Solver::NormSgd, Solver::Auto] {
        let [quiet, traced] = [false, true]
            .map(|trace| fit(&data, &Settings { trace, ..alone(method, Loss::Logistic) }).unwrap());
        assert!(quiet.trace.is_empty() && quiet.model == traced.model);
        let last = traced.trace.last().unwrap();
        assert_close(last.measures.objective.unwrap(), traced.summary.objective, 1e-6);
        assert_eq!(last.structure, traced.summary.nonzeros);
        assert!(traced.trace.iter().all(
            |record| record.measures.residual <= record.measures.normal_map.map(|f| f * 1.001)
        ));
    }
}

#[test]
fn an_interrupted_fit_keeps_the_model_so_far() {
    struct After(std::sync::atomic::AtomicI64);
    impl Monitor for After {
        fn interrupted(&self) -> bool {
            self.0.fetch_sub(1, std::sync::atomic::Ordering::Relaxed) <= 0
        }
    }
    let data = Table::random(1000, 50, 0.3, Loss::Logistic, 2, 7).data(true);
    for (alpha, calls) in [(Alpha::Auto, 0), (Alpha::Auto, 40), (Alpha::Cv, 0), (Alpha::Cv, 300)] {
        let stopped =
            fit_with(&data, &Settings { alpha, ..usual() }, None, &After(calls.into())).unwrap();
        assert_eq!(stopped.summary.status, Status::Interrupted);
        assert!(stopped.model.check().is_ok() && (calls != 40 || stopped.summary.nonzeros > 0));
    }
}

#[test]
fn a_stream_keeps_a_sparse_support_and_admits_a_late_column() {
    for size in [1, 40, 400] {
        let mut table = Table::random(16_000, 60, 1.0, Loss::Squared, 0, 8);
        table.rows[..6000].iter_mut().for_each(|row| row[59] = 0.0);
        table.y.iter_mut().zip(&table.rows).for_each(|(y, row)| *y += 2.0 * row[59]);
        let mut online = Online::new(&at(Loss::Squared, 0.1), Vec::new(), None).unwrap();
        let mut supports = Vec::new();
        for (rows, y) in table.rows.chunks(size).zip(table.y.chunks(size)) {
            online
                .update(
                    &Table { rows: rows.to_vec(), y: y.to_vec(), ..Table::default() }.data(true),
                    &Silent,
                )
                .unwrap();
            supports.push(online.model().features.clone());
        }
        assert!(
            supports[supports.len() * 9 / 10..]
                .iter()
                .all(|support| *support == [0, 1, 2, 3, 4, 59]),
            "{size}: {:?}",
            online.model()
        );
        assert_close(online.model().weights[5], 1.9, 0.1);
    }
}

/// Sparse batches touch only their own columns, and dense ones all of them.
#[test]
fn a_wide_stream_learns_the_same_from_sparse_and_dense_batches() {
    let table = Table::random(12_000, 800, 0.02, Loss::Squared, 0, 10);
    let settings = at(Loss::Squared, 0.004);
    let reference = crate::reference::Reference::new(&table, &settings, 0.004);
    let best = solved(&table.data(true), &settings).summary;
    for sparse in [true, false] {
        let mut online = Online::new(&settings, Vec::new(), None).unwrap();
        for (rows, y) in table.rows.chunks(20).zip(table.y.chunks(20)) {
            let batch = Table { rows: rows.to_vec(), y: y.to_vec(), ..Table::default() };
            online.update(&batch.data(sparse), &Silent).unwrap();
        }
        let model = online.model();
        assert_close(reference.of(model), best.objective, 0.02);
        assert_eq!(model.features, [0, 1, 2, 3, 4]);
    }
}

#[test]
fn a_few_large_batches_of_hashed_features_are_enough() {
    let table = Table::random(1500, 30, 0.3, Loss::Logistic, 2, 11);
    let hashed = |rows: std::ops::Range<usize>| {
        let part = Table {
            rows: table.rows[rows.clone()].to_vec(),
            y: table.y[rows].to_vec(),
            ..Table::default()
        };
        let data = part.data(true);
        let ((starts, indices), values) = (data.x().pattern().unwrap(), data.x().values().clone());
        Data::new(
            Matrix::sparse(1 << 17, starts.to_vec(), indices.to_vec(), values).unwrap(),
            part.y,
        )
        .unwrap()
    };
    let mut online = Online::new(&usual(), vec![0.0, 1.0], None).unwrap();
    for first in [0, 500, 1000] {
        online.update(&hashed(first..first + 500), &Silent).unwrap();
    }
    let settings = at(Loss::Logistic, online.alpha());
    let reached =
        crate::reference::Reference::new(&table, &settings, online.alpha()).of(online.model());
    assert_close(reached, solved(&table.data(true), &settings).summary.objective, 0.1);
}

#[test]
fn a_stream_may_start_with_one_class_and_survives_saving() {
    let table = Table::random(6000, 20, 1.0, Loss::Logistic, 3, 9);
    let batch = |rows: std::ops::Range<usize>| {
        Table {
            rows: table.rows[rows.clone()].to_vec(),
            y: table.y[rows].to_vec(),
            ..Table::default()
        }
        .data(false)
    };
    let mut online = Online::new(&usual(), vec![0.0, 1.0, 2.0], None).unwrap();
    online.update(&batch(0..1), &Silent).unwrap();
    let mut copy = online.clone();
    for first in (0..6000).step_by(200) {
        copy = serde_json::from_str(&serde_json::to_string(&copy).unwrap()).unwrap();
        for model in [&mut online, &mut copy] {
            model.update(&batch(first..first + 200), &Silent).unwrap();
        }
    }
    assert_eq!(online.model(), copy.model());
    let exact = solved(&table.data(false), &usual());
    assert_close(online.alpha(), exact.summary.alpha, 0.05);
    let settings = usual();
    assert_close(
        crate::reference::Reference::new(&table, &settings, exact.summary.alpha).of(online.model()),
        exact.summary.objective,
        0.05,
    );
}
