//! The commands, one to a file. Each has its `Arguments` and a `run`.

mod completions;

use crate::console::Console;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a script that completes these commands in a shell
    Completions(completions::Arguments),
}

impl Command {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        match self {
            Self::Completions(arguments) => completions::run(arguments, console),
        }
    }
}
