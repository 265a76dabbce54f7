//! `normsgd completions`

use crate::console::Console;
use clap::{Arg, CommandFactory, ValueHint};
use std::io::{self, Write};

#[derive(clap::Args)]
#[command(after_help = "For bash, add to ~/.bashrc:\n  source <(normsgd completions bash)")]
pub struct Arguments {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(arguments: Arguments, _console: &Console) -> anyhow::Result<()> {
    // The generator panics when it cannot write, so it writes to memory.
    let mut script = Vec::new();
    let mut command =
        crate::Arguments::command().mut_subcommands(|command| command.mut_args(no_files));
    clap_complete::generate(arguments.shell, &mut command, "normsgd", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// A shell offers file names for any value that is not said to be something else.
fn no_files(argument: Arg) -> Arg {
    match argument.get_action().takes_values() && argument.get_value_hint() == ValueHint::Unknown {
        true => argument.value_hint(ValueHint::Other),
        false => argument,
    }
}
