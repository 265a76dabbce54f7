//! `normsgd demo`

mod sparse_model;

use crate::console::Console;

#[derive(clap::Args)]
pub struct Arguments {
    /// The seed of the generated data
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub fn run(arguments: Arguments, console: &Console) -> anyhow::Result<()> {
    sparse_model::run(arguments.seed, console)
}
