//! `normsgd demo`

mod sparse_model;
mod video;

use crate::console::Console;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The seed of the generated data
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Save the video's masks, background and foreground in this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn run(arguments: Arguments, console: &Console) -> anyhow::Result<()> {
    arguments.output.as_deref().map(crate::outputs::check_folder).transpose()?;
    sparse_model::run(arguments.seed, console)?;
    video::run(arguments.output.as_deref(), console)
}
