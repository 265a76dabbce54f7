//! `normsgd completions`

use crate::console::Console;
use clap::CommandFactory;
use std::io::{self, Write};

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(arguments: Arguments, _console: &Console) -> anyhow::Result<()> {
    // The generator panics when it cannot write, so it writes to memory.
    let mut script = Vec::new();
    let mut command = crate::Arguments::command();
    clap_complete::generate(arguments.shell, &mut command, "normsgd", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
