//! Claim 4: in sparse nonconvex classification, Norm-SGD is sparser, faster and more robust to the
//! step size than Prox-SGD.

use crate::markdown;
use anyhow::{Context, Result};
use normsgd::Silent;
use normsgd::compare::{self, Comparison, End, Grid, Results, Trace, Trial, quantiles};
use normsgd::linear::{Loss, Settings};
use normsgd_io::{ReadOptions, read, read_held_out};
use normsgd_report::comparison_page;
use normsgd_report::text::{grouped, name, percent, rounded};
use std::path::Path;

pub fn run(files: &[String], output: &Path) -> Result<()> {
    if files.is_empty() {
        markdown::heading("4. Classification");
        println!("Not run: it needs --data TRAIN[,TEST].\n");
    }
    for files in files {
        let (train, test) = files.split_once(',').map_or((&files[..], None), |(a, b)| (a, Some(b)));
        let (train, options) = (Path::new(train), ReadOptions::default());
        let dataset = read(train, &options, &Silent)?;
        let test =
            test.map(|path| read_held_out(path.as_ref(), &dataset.schema, &options, &Silent));
        let settings = Settings { loss: Loss::Tanh, ..Settings::default() };
        let grid = Grid { seeds: 5, prox_factors: vec![0.1, 10.0], ..Grid::default() };
        let found = compare::linear(
            &dataset.data()?,
            test.transpose()?.as_ref(),
            &settings,
            &grid,
            &Silent,
        );
        let found = found.with_context(|| train.display().to_string())?;

        let subject = train.file_name().unwrap_or_default().to_string_lossy();
        let page = comparison_page(&subject, &found, Some(&dataset.schema));
        std::fs::write(output.join(format!("{subject}.html")), page)?;
        markdown::heading(&format!("4. Classification: {subject}"));
        print(&found);
    }
    Ok(())
}

fn print(found: &Comparison) {
    let [norm, prox, rda] = [0, 1, 2].map(|m| &found.methods[m]);
    // A bar that Prox-SGD meets, so that the count measures the range of steps and not the best one.
    let bar = 2.0 * found.gap(prox.best().objective());
    let good = |trials: &[Trial]| trials.iter().filter(|t| found.gap(t.objective()) <= bar).count();
    let share = |trials: &[Trial]| format!("{} of {}", good(trials), trials.len());
    let size = |trial: &Trial| trial.median(|end| end.structure as f64);
    let cells = |label: String, size: f64, objective, test: f64| {
        let test = if test.is_nan() { String::new() } else { percent(test, 4) };
        vec![label, grouped(size.round() as usize), percent(found.gap(objective), 2), test]
    };
    let accuracy = |end: &End| end.test.unwrap_or(f64::NAN);
    let row = |label, trial: &Trial, rest: [String; 2]| {
        let cells = cells(label, size(trial), trial.objective(), trial.median(accuracy));
        [cells, vec![rounded(trial.step, 3)], rest.into()].concat()
    };

    let level = prox.best().objective();
    let methods = found.methods.iter().map(|results| {
        let epochs = Some(epochs_to(results, level)).filter(|epochs| epochs.is_finite());
        let epochs = epochs.map_or("never".into(), |epochs| rounded(epochs, 2));
        row(name(results.method).into(), results.best(), [epochs, share(&results.trials)])
    });
    let varied = norm.prox_trials.iter().filter_map(|(factor, trials)| {
        let best = trials.iter().min_by(|a, b| a.objective().total_cmp(&b.objective()))?;
        Some(row(format!("Norm-SGD, λ × {factor}"), best, [String::new(), share(trials)]))
    });
    let End { structure, objective, .. } = found.optimum;
    let mut best =
        cells("Best solution found".into(), structure as f64, objective, accuracy(&found.optimum));
    best.resize(7, String::new());
    markdown::table(
        &format!(
            "Method | Nonzeros | Gap | Test accuracy | First step | Epochs to Prox-SGD's objective | Steps with a gap under {}",
            percent(bar, 2)
        ),
        methods.chain(varied).chain([best]),
    );
    markdown::verdicts([
        ("Sparser than Prox-SGD", size(norm.best()) < size(prox.best())),
        ("Faster than Prox-SGD", epochs_to(norm, level) < epochs_to(prox, level).min(found.epochs)),
        ("Good at more step sizes than Prox-SGD", good(&norm.trials) > good(&prox.trials)),
        ("Sparser than RDA", size(norm.best()) < size(rda.best())),
        ("A lower objective than RDA", norm.best().objective() < rda.best().objective()),
    ]);
}

/// The median over the seeds of the first epoch at which the objective is at most `level`.
fn epochs_to(results: &Results, level: f64) -> f64 {
    // A trace and a run's end sum the same objective in different orders.
    let level = level * (1.0 + 1e-7);
    let first = |trace: &Trace| {
        let reached = trace
            .records
            .iter()
            .find(|record| record.measures.objective.is_some_and(|v| v <= level));
        reached.map_or(f64::INFINITY, |record| record.epoch)
    };
    quantiles(results.traces.iter().map(first), [0.5])[0]
}
