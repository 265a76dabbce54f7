//! The commands, one to a file. Each has its `Arguments` and a `run`.

mod compare;
mod completions;
mod demo;
mod fit;
mod predict;
mod separate;
mod show;

use crate::console::Console;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Fit a sparse linear model to a data file
    Fit(Box<fit::Arguments>),
    /// Apply a model to a data file, printing a line for each row
    Predict(Box<predict::Arguments>),
    /// Describe a model and list its weights
    Show(show::Arguments),
    /// Separate a video into background and moving objects
    Separate(Box<separate::Arguments>),
    /// Run Norm-SGD, Prox-SGD and RDA side by side, and write a page
    Compare(Box<compare::Arguments>),
    /// Run the methods on generated data
    Demo(demo::Arguments),
    /// Print a script that completes these commands in a shell
    Completions(completions::Arguments),
}

impl Command {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        match self {
            Self::Fit(arguments) => fit::run(*arguments, console),
            Self::Predict(arguments) => predict::run(*arguments, console),
            Self::Show(arguments) => show::run(arguments, console),
            Self::Separate(arguments) => separate::run(*arguments, console),
            Self::Compare(arguments) => compare::run(*arguments, console),
            Self::Demo(arguments) => demo::run(arguments, console),
            Self::Completions(arguments) => completions::run(arguments, console),
        }
    }
}
