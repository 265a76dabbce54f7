//! The `normsgd` command line, as a function. It converts arguments, calls the libraries and prints.

mod commands;
mod console;
mod outputs;
mod reading;
mod resources;
mod settings;
mod signals;
mod summary;

use clap::Parser;
use normsgd_io::printable;
use std::ffi::OsString;
use std::io;

/// Sparse models and video separation by Norm-SGD, with no tuning.
#[derive(Parser)]
#[command(name = "normsgd", bin_name = "normsgd", version, arg_required_else_help = true)]
#[command(after_help = "To see it work: normsgd demo\nFor a command's flags: normsgd fit --help")]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    /// Print no progress and no summary
    #[arg(short, long, global = true)]
    quiet: bool,
}

/// Runs the command line on `args`, the first of which is the program's name.
///
/// It returns the exit code: 0 on success, 1 on failure, 2 for wrong usage and 130 after Ctrl-C.
/// It takes over the process's handling of Ctrl-C, SIGTERM and SIGHUP, unless they are ignored.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
    let arguments = match Arguments::try_parse_from(&args) {
        Ok(arguments) => arguments,
        Err(error) => {
            // clap quotes the arguments as they are, and a file name may hold escape codes.
            let shown = args.iter().map(|arg| printable(&arg.to_string_lossy()));
            let _ = Arguments::try_parse_from(shown).as_ref().err().unwrap_or(&error).print();
            return if error.use_stderr() { 2 } else { 0 };
        }
    };
    let console = console::Console::new(arguments.quiet);
    match arguments.command.run(&console) {
        Ok(()) => 0,
        Err(error) if is_closed_pipe(&error) => 0,
        Err(error) => console.fail(&error),
    }
}

/// A reader such as `head` has seen enough.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
