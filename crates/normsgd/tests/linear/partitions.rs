//! Data in parts, and checkpoints.

use crate::*;
use normsgd::linear::partitions::*;
use normsgd::{Monitor, Result};
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

fn sent<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

/// Parts that see only what could have crossed a network.
#[derive(Clone)]
struct Remote {
    parts: Vec<(Matrix<'static>, Table)>,
    at_once: usize,
    rounds: Arc<AtomicUsize>,
}

impl Remote {
    /// Uneven parts, one of them empty.
    fn of(table: &Table, sparse: bool, at_once: usize) -> Arc<Self> {
        let cuts = [0, 1, 30, 30, 45, 80, 100].map(|percent| table.y.len() * percent / 100);
        let parts = cuts.windows(2).map(|cut| {
            let part = table.select(cut[0]..cut[1]);
            let empty = || Matrix::dense(0, table.rows[0].len(), Vec::<f64>::new()).unwrap();
            (if part.y.is_empty() { empty() } else { part.data(sparse).x().clone() }, part)
        });
        Arc::new(Self { parts: parts.collect(), at_once, rounds: Arc::default() })
    }
}

impl Partitions for Remote {
    fn layout(&self) -> Layout {
        let (rows, stored) =
            self.parts.iter().fold((0, 0), |sums, (x, _)| (sums.0 + x.rows(), sums.1 + x.stored()));
        let (partitions, columns) = (self.parts.len(), self.parts[0].0.columns());
        Layout {
            partitions,
            at_once: self.at_once,
            rows,
            columns,
            stored,
            round_seconds: 0.02,
            ..Layout::default()
        }
    }

    fn ask(&self, request: &Request, partitions: std::ops::Range<usize>) -> Result<Answer> {
        self.rounds.fetch_add(1, Relaxed);
        let (request, mut all) = (sent(request), Answer::default());
        for (index, (x, table)) in self
            .parts
            .iter()
            .enumerate()
            .filter(|(index, (x, _))| partitions.contains(index) && x.rows() > 0)
        {
            let data = table.with(x.view());
            let first: u64 = self.parts[..index].iter().map(|(x, _)| x.rows() as u64).sum();
            let data = data.numbered(Vec::from_iter(Some(first..first + x.rows() as u64)))?;
            all.merge(sent(&request.answer(index, &data)?));
        }
        Ok(all)
    }

    fn transform(&self, transform: &Transform) -> Result<Arc<dyn Partitions>> {
        self.rounds.fetch_add(1, Relaxed);
        let parts = self.parts.iter().map(|(x, table)| (sent(transform).apply(x), table.clone()));
        Ok(Arc::new(Self { parts: parts.collect(), ..self.clone() }))
    }
}

#[test]
fn parts_sorted_by_label_give_the_model_of_the_whole() {
    for (seed, &loss) in (0..).zip(
        <Loss as strum::VariantArray>::VARIANTS
            .iter()
            .filter(|&&loss| loss != Loss::Tanh)
            .chain([&Loss::Logistic]),
    ) {
        let mut table = Table::random(1200, 60, 0.3, loss, if seed == 7 { 4 } else { 2 }, seed);
        let mut rows: Vec<_> = table.y.iter().copied().zip(table.rows).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        (table.y, table.rows) = rows.into_iter().unzip();
        table
            .rows
            .iter_mut()
            .for_each(|row| (row[1], row[9]) = (row[1] + 1e7 * (seed % 2) as f64, 4.0));
        table.weights = (seed % 3 == 1).then(|| (0..1200).map(|i| f64::from(i % 4)).collect());
        table.others = Vec::from_iter(
            (seed == 4).then(|| table.rows.iter().map(|row| row[7].exp()).collect()),
        );
        table.offsets =
            (seed % 2 == 0).then(|| (0..1200).map(|i| f64::from(i % 7) / 5.0).collect());
        let settings = Settings {
            loss,
            class_weight: (seed == 0).then_some(ClassWeight::Balanced),
            ..usual()
        };
        let whole = solved(&table.data(true), &settings).summary;
        for (sparse, at_once) in [(true, 1), (false, 6)] {
            let remote = Remote::of(&table, sparse, at_once);
            let parts = Job::default().fit_partitions(remote.clone(), &settings).unwrap().summary;
            assert_eq!((parts.status, parts.rows), (Status::Converged, 1200), "{loss}");
            assert_close(parts.alpha, whole.alpha, 1e-8);
            assert_close(parts.objective, whole.objective, 1e-8);
            assert!(
                at_once == 1 || remote.rounds.load(Relaxed) <= 45,
                "{loss}: {:?} rounds",
                remote.rounds
            );
        }
    }
}

#[test]
fn averaging_z_keeps_the_model_sparse() {
    let table = Table::random(6000, 200, 0.2, Loss::Logistic, 2, 2);
    let exact = solved(&table.data(true), &at(Loss::Logistic, 0.01)).summary;
    for at_once in [1, 6] {
        let settings =
            Settings { method: Solver::NormSgd, trace: true, ..at(Loss::Logistic, 0.01) };
        let Fit { summary, trace, .. } =
            Job::default().fit_partitions(Remote::of(&table, true, at_once), &settings).unwrap();
        assert_close(summary.objective, exact.objective, 1e-2);
        assert_close(trace.last().unwrap().epoch, 10.0, 1e-9);
        assert!(summary.nonzeros <= exact.nonzeros + 3, "{summary:?}");
    }
}

#[test]
fn parts_get_the_folds_and_scores_of_the_whole() {
    let groups = Folds::Groups { groups: (0..600).map(|i| i / 7).collect(), count: 3 };
    let cases = [
        (Loss::Squared, 600, 0, Folds::Count(3)),
        (Loss::Poisson, 600, 0, groups),
        (Loss::Logistic, 600, 5, Folds::Auto),
        // Only the smaller class is stratified.
        (Loss::Logistic, 9000, 2, Folds::Auto),
    ];
    for (loss, rows, classes, folds) in cases {
        let (table, settings) = (
            Table::random(rows, 12, 1.0, loss, classes, 3),
            Settings { loss, folds, ..Settings::default() },
        );
        let whole = solved(&table.data(false), &settings);
        let parts = Job::default().fit_partitions(Remote::of(&table, false, 6), &settings).unwrap();
        assert_eq!(whole.validation.len(), parts.validation.len(), "{loss}");
        for (whole, parts) in whole.validation.iter().zip(&parts.validation) {
            assert_close(parts.loss, whole.loss, 3e-4);
        }
        assert_close(parts.summary.alpha, whole.summary.alpha, 1e-9);
        let [whole, parts] = [whole, parts].map(|fit| fit.summary.held_out.unwrap());
        assert_close(parts.baseline.loss.unwrap(), whole.baseline.loss.unwrap(), 1e-12);
        assert_close(parts.scores.auc.unwrap_or(1.0), whole.scores.auc.unwrap_or(1.0), 1e-4);
    }
}

#[test]
fn an_interrupted_validation_takes_no_more_passes() {
    let table = Table::random(3000, 200, 0.2, Loss::Logistic, 2, 2);
    struct After(Arc<AtomicUsize>, usize);
    impl Monitor for After {
        fn interrupted(&self) -> bool {
            self.0.load(Relaxed) >= self.1
        }
    }
    for rounds in [20, 45, 150] {
        let remote = Remote::of(&table, true, 1);
        let job = Job { monitor: &After(remote.rounds.clone(), rounds), ..Job::default() };
        let fit = job.fit_partitions(remote.clone(), &Settings::default()).unwrap();
        assert_eq!(
            (fit.summary.status, remote.rounds.load(Relaxed)),
            (Status::Interrupted, rounds)
        );
        assert_eq!(fit.model.features.is_empty(), fit.validation.len() < 2);
    }
}

/// Keeps a checkpoint as text, and interrupts after some calls.
struct Store {
    saved: Mutex<Option<String>>,
    calls_left: AtomicI64,
}

impl Store {
    fn new(calls: i64) -> Self {
        Self { saved: Mutex::default(), calls_left: calls.into() }
    }

    fn job(&self) -> Job<'_> {
        Job { monitor: self, checkpoints: Some(self), ..Job::default() }
    }
}

impl Monitor for Store {
    fn interrupted(&self) -> bool {
        self.calls_left.fetch_sub(1, Relaxed) <= 0
    }
}

impl Checkpoints for Store {
    fn load(&self) -> Result<Option<Checkpoint>> {
        Ok(self.saved.lock().unwrap().as_ref().map(|text| serde_json::from_str(text).unwrap()))
    }

    fn is_due(&self) -> bool {
        false
    }

    fn save(&self, checkpoint: &Checkpoint) -> Result<()> {
        *self.saved.lock().unwrap() = Some(serde_json::to_string(checkpoint).unwrap());
        Ok(())
    }
}

#[test]
fn a_resumed_run_gives_the_same_bits() {
    let table = Table::random(500, 30, 0.5, Loss::Logistic, 2, 4);
    for (method, in_parts) in [Solver::Auto, Solver::NormSgd, Solver::ProxSgd, Solver::Rda]
        .map(|method| (method, false))
        .into_iter()
        .chain([(Solver::Auto, true), (Solver::NormSgd, true)])
    {
        let settings = Settings { method, ..usual() };
        let run = |job: Job, settings: &Settings| match in_parts {
            true => job.fit_partitions(Remote::of(&table, true, 1), settings).unwrap(),
            false => job.fit(&table.data(true), settings).unwrap(),
        };
        let unbroken = run(Job::default(), &settings);
        for calls in [0, 1, 2, 3, 7, 11, 50, 130, 190, 1000] {
            let store = Store::new(calls);
            run(store.job(), &settings);
            store.calls_left.store(i64::MAX, Relaxed);
            let resumed = run(store.job(), &settings);
            assert!(
                (&resumed.model, resumed.summary) == (&unbroken.model, unbroken.summary),
                "{method} after {calls}"
            );
        }
        if method != Solver::Auto {
            let store = Store::new(i64::MAX);
            run(store.job(), &Settings { epochs: Some(4.0), ..settings.clone() });
            // Too few calls are left to start again from the first epoch.
            store.calls_left.store(if in_parts { 45 } else { 450 }, Relaxed);
            assert_eq!(run(store.job(), &settings).model, unbroken.model, "{method}");
        }
    }
}

#[test]
fn a_validation_and_a_path_resume_from_the_last_alpha_solved() {
    let data = Table::random(500, 30, 0.5, Loss::Logistic, 2, 4).data(true);
    for alpha in [Alpha::Cv, Alpha::UNVALIDATED] {
        let settings = Settings { alpha, path: true, path_length: 20, threads: Some(1), ..usual() };
        let whole = Store::new(i64::MAX);
        let unbroken = whole.job().fit(&data, &settings).unwrap();
        let all_calls = i64::MAX - whole.calls_left.load(Relaxed);
        for share in [0.3, 0.6, 0.95] {
            let store = Store::new((share * all_calls as f64) as i64);
            assert_eq!(
                store.job().fit(&data, &settings).unwrap().summary.status,
                Status::Interrupted
            );
            // Too few calls are left to start again.
            store.calls_left.store(((1.25 - share) * all_calls as f64) as i64, Relaxed);
            let resumed = store.job().fit(&data, &settings).unwrap();
            assert_eq!(
                (resumed.summary.status, resumed.summary.alpha),
                (Status::Converged, unbroken.summary.alpha)
            );
            assert_eq!(
                (resumed.validation.len(), resumed.path.len()),
                (unbroken.validation.len(), unbroken.path.len())
            );
            for (resumed, unbroken) in resumed.path.iter().zip(&unbroken.path) {
                assert_close(resumed.summary.objective, unbroken.summary.objective, 1e-9);
            }
        }
    }
}

#[test]
fn a_foreign_checkpoint_is_refused_with_the_reason() {
    let (table, store) = (Table::random(100, 5, 1.0, Loss::Logistic, 2, 4), Store::new(i64::MAX));
    store.job().fit(&table.data(false), &usual()).unwrap();
    let refusal = |table: &Table, settings| {
        store.job().fit(&table.data(false), &settings).unwrap_err().to_string()
    };
    assert!(refusal(&table, Settings { seed: 1, ..usual() }).ends_with("of seed"));
    assert!(refusal(&table, at(Loss::Logistic, 0.1)).ends_with("of alpha"));
    let (mut edited, mut swapped) = (table.clone(), table.clone());
    edited.rows[70][3] = edited.rows[70][3].next_up();
    swapped.rows.swap(10, 11);
    for other in [edited, swapped] {
        assert!(refusal(&other, usual()).contains("other data"));
    }
    assert!(
        refusal(&Table::random(90, 5, 1.0, Loss::Logistic, 2, 4), usual()).contains("100 rows")
    );
}
