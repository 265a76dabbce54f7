//! `normsgd show`

use crate::console::{self, Console};
use crate::summary;
use normsgd_io::{SavedModel, export};
use std::io::{BufWriter, Write};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A model file from `normsgd fit` or from Python
    model: PathBuf,
    /// Print feature,weight for every nonzero weight, and then (intercept)
    #[arg(long)]
    csv: bool,
    /// How many of the largest weights to list
    #[arg(long, value_name = "N", default_value_t = 30, conflicts_with = "csv")]
    top: usize,
}

pub fn run(arguments: Arguments, _console: &Console) -> anyhow::Result<()> {
    let saved = SavedModel::load(&arguments.model)?;
    let out = &mut BufWriter::new(console::stdout());
    if arguments.csv {
        export::write_weights(out, &saved)?;
    } else {
        summary::write_model(out, &saved)?;
        if !saved.settings.is_empty() {
            let settings = serde_json::to_string(&saved.settings)?;
            summary::line(out, "Settings", summary::printable(&settings))?;
        }
        summary::cautions(&saved.summary)
            .try_for_each(|caution| summary::line(out, "Note", caution))?;
        summary::write_weights(out, &saved, arguments.top)?;
    }
    Ok(out.flush()?)
}
