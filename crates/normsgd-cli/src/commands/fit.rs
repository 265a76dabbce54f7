//! `normsgd fit`

use crate::console::Console;
use crate::reading::{ColumnFlags, FileFlags, side_files};
use crate::resources::ResourceFlags;
use crate::settings::{ModelFlags, PathFlags, SolverFlags};
use crate::{outputs, summary};
use anyhow::{Context, Result, bail};
use normsgd::Status;
use normsgd::linear::{Checkpoints, Fit, Job, Settings};
use normsgd_io::{
    Files, Note, ReadOptions, SavedModel, Schema, check_writable, export, score_on_file,
    write_atomically,
};
use normsgd_report::fit_page;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

const WEIGHTS_SHOWN: usize = 10;

const EXAMPLES: &str = "\
Examples:
  normsgd fit train.svm.gz -o model.json
  normsgd fit customers.csv --target churned -o model.json
  normsgd fit X.npy --labels y.npy --loss squared -o model.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The training data (LIBSVM, CSV, Excel, Parquet, .npy or .npz; compressed or not): files, a folder,
    /// or - for standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Score the model on these rows, and not on those that validation held out
    #[arg(long, value_name = "DATA")]
    test: Option<PathBuf>,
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
    resources: ResourceFlags,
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
    let (files, checkpoint) = (Files::list(&arguments.data)?, &arguments.resources.checkpoint);
    let outputs =
        [checkpoint, &arguments.output, &arguments.trace, &arguments.path, &arguments.report];
    let Arguments { model, columns, file, .. } = &arguments;

    let tested = arguments.test.as_ref().map(|test| Files::list(&[test])).transpose()?;
    let data = files.paths.iter().chain(tested.iter().flat_map(|files| &files.paths));
    outputs::check(outputs.into_iter().flatten(), side_files(model, columns, file).chain(data))?;
    let (memory, checkpoints) = arguments.resources.open(&files, console)?;

    let start = Instant::now();
    let options =
        columns.training(ReadOptions { memory: Some(memory), ..file.options(settings.threads) });
    let mut dataset = normsgd_io::read_files(&files, &options, console)?;
    model.adapt(&mut settings, &mut dataset)?;
    arguments.paths.adapt(&mut settings);
    let parts = dataset.partitions(memory, &settings);
    let parts = parts.with_context(|| arguments.describe(&dataset.schema))?;
    console.warn_of(&dataset.notes);
    let read = start.elapsed().as_secs_f64();

    console.catch_interrupts();
    let checkpoints = checkpoints.as_ref().map(|file| file as &dyn Checkpoints);
    let job = Job { monitor: console, checkpoints, ..Job::default() };
    let fit = match parts {
        Some(parts) => job.fit_partitions(parts, &settings),
        None => job.fit(&dataset.data()?, &settings),
    };
    let mut fit = match fit {
        // The cache and the checkpoint name themselves.
        Err(error @ normsgd::Error::External(_)) => return Err(error.into()),
        fit => fit.with_context(|| arguments.describe(&dataset.schema))?,
    };
    let times = Times { read, solve: start.elapsed().as_secs_f64() - read };
    // A fault in the test rows must not cost the model, so it is reported after the saving.
    let test = arguments.test.as_ref().filter(|_| succeeded(fit.summary.status));
    let tested = test.map(|test| score_on_file(&mut fit, test, &dataset.schema, &options, console));
    console.clear();

    let saved = SavedModel::new(fit.model.clone(), fit.summary, dataset.schema, &settings)?;
    let kept = arguments.save(&fit, &saved)?;
    console.warn_of(&tested.transpose()?.unwrap_or_default());
    let printed = if arguments.json {
        print_json(&fit, &times)
    } else if console.is_quiet() || !succeeded(fit.summary.status) {
        Ok(())
    } else {
        print_summary(&fit, &saved, &dataset.notes, &times, kept.as_ref())
    };
    match (fit.summary.status, kept) {
        (Status::Interrupted, kept) => {
            let kept = kept.map(|path| format!("; the model so far is in {}", path.display()));
            let state = checkpoint.as_ref().filter(|path| path.exists());
            let state =
                state.map(|path| format!("; the same command resumes from {}", path.display()));
            bail!("interrupted{}{}", kept.unwrap_or_default(), state.unwrap_or_default())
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
        self.solver.apply(&mut settings);
        self.paths.apply(&mut settings)?;
        settings.check()?;
        Ok(settings)
    }

    /// What to call the data in an error. The last column may not be the target that was meant.
    fn describe(&self, schema: &Schema) -> String {
        let more = if self.data.len() > 1 { " and the other data" } else { "" };
        let target = schema.features.encoder().and_then(|encoder| encoder.target());
        let target = target.filter(|_| schema.width() == 1);
        let target = target.map_or(String::new(), |name| format!(", whose target is {name:?}"));
        format!("{}{more}{target}", self.data[0].display())
    }

    /// Writes the files that the fit has earned, and returns where the model went.
    fn save(&self, fit: &Fit, saved: &SavedModel) -> Result<Option<PathBuf>> {
        let kept = match fit.summary.status {
            Status::Interrupted => {
                let file =
                    self.output.as_ref().filter(|path| matches!(check_writable(path), Ok(Some(_))));
                file.map(|path| path.with_added_extension("partial"))
            }
            status if succeeded(status) => {
                if let Some(path) = &self.trace {
                    write_atomically(path, |out| export::write_trace(out, &fit.trace))?;
                }
                if let Some(path) = &self.path {
                    write_atomically(path, |out| export::write_path(out, fit, &saved.schema))?;
                }
                if let Some(path) = &self.report {
                    let page = fit_page(&outputs::title(&self.data[0]), fit, &saved.schema);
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
    let out = &mut crate::console::stdout();
    summary::write_model(out, saved)?;
    if !fit.validation.is_empty() {
        let (tried, alpha) = (counted(fit.validation.len(), "alpha"), fit.summary.alpha);
        let scale = if fit.summary.standardize { "--standardize" } else { "--no-standardize" };
        line(
            out,
            "Validation",
            format_args!("{tried} tried; --alpha {alpha} {scale} repeats this fit"),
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
