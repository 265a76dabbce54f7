//! The `normsgd` command.

fn main() -> std::process::ExitCode {
    normsgd_cli::run(std::env::args_os()).into()
}
