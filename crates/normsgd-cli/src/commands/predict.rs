//! `normsgd predict`

use crate::console::{self, Console};
use crate::outputs;
use crate::reading::{FileFlags, per_row};
use crate::summary::{counted, printable, rounded};
use anyhow::Result;
use normsgd::{Monitor, Silent};
use normsgd_io::{Error, Files, ReadOptions, SavedModel, Scores, write_atomically};
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A model file from `normsgd fit` or from Python
    model: PathBuf,
    /// The rows, with or without their targets: files, a folder, or - for standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Print each class's probability in place of the label
    #[arg(long)]
    proba: bool,
    /// Write the predictions here in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The LIBSVM id of an array's first column, if only one of the model and the data is an array
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u64).range(..=1))]
    first_id: Option<u64>,
    /// The column of the model's offsets or exposures [default: the one that it was fitted with]
    #[arg(long, alias = "exposure-column", value_name = "COLUMN", group = "offset")]
    offset_column: Option<String>,
    /// The same from a .npy vector, or text with one on each line
    #[arg(long, alias = "exposure-file", value_name = "FILE", group = "offset")]
    offset_file: Option<PathBuf>,
    /// Take each offset as 0, or each exposure as 1
    #[arg(long, group = "offset")]
    no_offset: bool,
    /// Threads to use [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    #[command(flatten)]
    file: FileFlags,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let files = Files::list(&arguments.data)?;
    let inputs = files.paths.iter().chain([&arguments.model]).chain(&arguments.file.labels);
    outputs::check(&arguments.output, inputs.chain(&arguments.offset_file))?;
    let saved = SavedModel::load(&arguments.model)?;
    let options = ReadOptions {
        first_id: arguments.first_id,
        offsets: per_row(&arguments.offset_column, &arguments.offset_file),
        without_offsets: arguments.no_offset,
        ..arguments.file.options(arguments.threads)
    };
    let predict = |out: &mut (dyn Write + Send), monitor: &dyn Monitor| {
        saved.predict_files(&files, &options, arguments.proba, monitor, |text| out.write_all(text))
    };
    let scores = if let Some(path) = &arguments.output {
        // Caught, Ctrl-C leaves no temporary file behind.
        console.catch_interrupts();
        let mut scores = Scores::default();
        let written = write_atomically(path, |out| match predict(out, console) {
            Ok(done) => {
                scores = done;
                Ok(())
            }
            Err(Error::Output(error)) => Err(error),
            Err(error) => Err(io::Error::other(error)),
        });
        match written {
            // The reader of `-o /dev/stdout` may have seen enough.
            Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::BrokenPipe => {
                return Err(cause.into());
            }
            written => written.map(|()| scores)?,
        }
    } else {
        // A bar would be mixed up with predictions on the same screen.
        let monitor: &dyn Monitor = if io::stdout().is_terminal() { &Silent } else { console };
        match predict(&mut console::stdout(), monitor) {
            Err(Error::Output(error)) => return Err(error.into()),
            scores => scores?,
        }
    };
    report(&scores, &saved, arguments.proba, console);
    Ok(())
}

fn report(scores: &Scores, saved: &SavedModel, probabilities: bool, console: &Console) {
    console.warn_of(&scores.notes);
    let classes = &saved.model.classes;
    if probabilities {
        let labels: Vec<String> =
            classes.iter().map(|&class| printable(&saved.schema.label(class))).collect();
        console.note(format_args!("columns: the probabilities of {}", labels.join(", ")));
    }
    if saved.schema.width() > 1 {
        console.note(format_args!("columns: {}", printable(&saved.schema.targets.join(", "))));
    }
    if scores.unknown > 0 {
        let rows = counted(scores.unknown as usize, "row");
        console.warn(format_args!("the label is none of the model's classes in {rows}"));
    }
    let rows = counted(scores.labelled as usize, "row");
    if scores.rows == 0 {
        console.warn("the data holds no rows");
    } else if scores.labelled > 0 && classes.is_empty() {
        let r_squared = scores.r_squared().map_or(String::new(), |r| format!(", R² {r:.4}"));
        console.note(format_args!("RMSE {}{r_squared} on {rows}", rounded(scores.rmse(), 5)));
    } else if scores.labelled > 0 {
        console.note(format_args!("accuracy {:.2}% on {rows}", 100.0 * scores.accuracy()));
    }
}
