//! `normsgd fit`

use crate::console::Console;
use crate::reading::{ColumnFlags, FileFlags};
use crate::settings::{ModelFlags, PathFlags, SolverFlags};
use crate::{outputs, summary};
use anyhow::{Context, Result, bail};
use normsgd::Status;
use normsgd::linear::{self, Fit, Settings};
use normsgd_io::{Note, ReadOptions, SavedModel, export, write_atomically};
use normsgd_report::fit_page;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

const WEIGHTS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// The training data (LIBSVM, CSV, Parquet, .npy or .npz; compressed or not), or - for standard input
    data: PathBuf,
    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Print one JSON object in place of the summary
    #[arg(long)]
    json: bool,
    /// Write the run, step by step
    #[arg(long, value_name = "FILE.csv")]
    trace: Option<PathBuf>,
    /// Write the models from alpha_max down to alpha, with any validation scores
    #[arg(long, value_name = "FILE.csv")]
    path: Option<PathBuf>,
    /// Write a page with the certificate, the run and the largest weights
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    paths: PathFlags,
    #[command(flatten)]
    solver: SolverFlags,
    #[command(flatten)]
    file: FileFlags,
}

/// Seconds spent.
struct Times {
    read: f64,
    solve: f64,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let mut settings = arguments.settings()?;
    let outputs = [&arguments.output, &arguments.trace, &arguments.path, &arguments.report];
    let Arguments { model, columns, file, .. } = &arguments;
    let inputs = [
        &model.groups,
        &model.penalty_weights,
        &columns.weight_file,
        &columns.fold_file,
        &file.labels,
    ];
    outputs::check(
        outputs.into_iter().flatten(),
        inputs.into_iter().flatten().chain([&arguments.data]),
    )?;
    let data_name = || arguments.data.display().to_string();

    let start = Instant::now();
    let options = ReadOptions { training: columns.options(), ..file.options(settings.threads) };
    let mut dataset = normsgd_io::read(&arguments.data, &options, console)?;
    model.adapt(&mut settings, &mut dataset)?;
    console.warn_of(&dataset.notes);
    let read = start.elapsed().as_secs_f64();

    console.catch_interrupts();
    let fit =
        linear::fit_with(&dataset.data()?, &settings, None, console).with_context(data_name)?;
    let times = Times { read, solve: start.elapsed().as_secs_f64() - read };
    console.clear();

    let saved = SavedModel::new(fit.model.clone(), fit.summary, dataset.schema, &settings)?;
    let kept = arguments.save(&fit, &saved)?;
    let printed = if arguments.json {
        print_json(&fit, &times)
    } else if console.is_quiet() || !succeeded(fit.summary.status) {
        Ok(())
    } else {
        print_summary(&fit, &saved, &dataset.notes, &times, kept.as_ref())
    };
    match (fit.summary.status, kept) {
        (Status::Interrupted, Some(kept)) => {
            bail!("interrupted; the model so far is in {}", kept.display())
        }
        (status, _) if !succeeded(status) => bail!("{status}"),
        // A method with no finish is expected to use all its epochs.
        (status, _) => summary::cautions(&fit.summary)
            .skip(usize::from(status == Status::EpochLimit && !settings.finishes()))
            .for_each(|caution| console.warn(caution)),
    }
    Ok(printed?)
}

fn succeeded(status: Status) -> bool {
    !matches!(status, Status::Interrupted | Status::Diverged | Status::Constant)
}

impl Arguments {
    fn settings(&self) -> Result<Settings> {
        let (trace, path) = (self.trace.is_some() || self.report.is_some(), self.path.is_some());
        let mut settings = Settings { trace, path, ..Settings::default() };
        self.model.apply(&mut settings);
        self.paths.apply(&mut settings);
        self.solver.apply(&mut settings);
        settings.check()?;
        Ok(settings)
    }

    /// Writes the files that the fit has earned, and returns where the model went.
    fn save(&self, fit: &Fit, saved: &SavedModel) -> Result<Option<PathBuf>> {
        let kept = match fit.summary.status {
            Status::Interrupted => {
                self.output.as_ref().map(|path| path.with_added_extension("partial"))
            }
            status if succeeded(status) => {
                if let Some(path) = &self.trace {
                    write_atomically(path, |out| export::write_trace(out, &fit.trace))?;
                }
                if let Some(path) = &self.path {
                    write_atomically(path, |out| export::write_path(out, fit, &saved.schema))?;
                }
                if let Some(path) = &self.report {
                    let page = fit_page(&outputs::title(&self.data), fit, &saved.schema);
                    write_atomically(path, |out| out.write_all(page.as_bytes()))?;
                }
                self.output.clone()
            }
            _ => None,
        };
        kept.iter().try_for_each(|path| saved.save(path))?;
        Ok(kept)
    }
}

fn print_json(fit: &Fit, times: &Times) -> io::Result<()> {
    let mut json = serde_json::json!(fit.summary);
    json["loss"] = serde_json::json!(fit.model.loss);
    json["seconds"] = serde_json::json!({"read": times.read, "solve": times.solve});
    if !fit.validation.is_empty() {
        json["validation"] = serde_json::json!(fit.validation);
    }
    writeln!(io::stdout(), "{json}")
}

fn print_summary(
    fit: &Fit,
    saved: &SavedModel,
    notes: &[Note],
    times: &Times,
    kept: Option<&PathBuf>,
) -> io::Result<()> {
    use summary::{counted, line, rounded};
    let out = &mut io::stdout().lock();
    summary::write_model(out, saved)?;
    if let Some(score) = fit.validation.iter().find(|score| score.alpha == fit.summary.alpha) {
        let (loss, error) = (rounded(score.loss, 4), rounded(score.standard_error, 2));
        let tried = counted(fit.validation.len(), "alpha");
        line(
            out,
            "Validation",
            format_args!("held-out loss {loss} ± {error} at this alpha, of {tried} tried"),
        )?;
    }
    let (epochs, steps) =
        (rounded(fit.summary.epochs, 3), counted(fit.summary.newton_steps, "Newton step"));
    let (read, solve) = (rounded(times.read, 2), rounded(times.solve, 2));
    line(
        out,
        "Time",
        format_args!("{read} s to read, {solve} s to solve ({epochs} epochs, {steps})"),
    )?;
    for note in notes {
        if let Note::Info(note) = note {
            line(out, "Note", note)?;
        }
    }
    match kept {
        Some(path) => line(out, "Saved", path.display())?,
        None => line(out, "Saved", "nowhere; give -o MODEL to keep the model")?,
    }
    summary::write_weights(out, saved, WEIGHTS_SHOWN)
}
