//! Reruns the experiments of docs/claims.md, and prints their tables as Markdown.

mod classification;
mod complexity;
mod identification;
mod markdown;
mod pictures;
mod planted;
mod stationarity;
mod variance;
mod video;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use std::path::PathBuf;

/// Reruns the experiments behind the Norm-SGD paper's claims.
#[derive(Parser)]
struct Arguments {
    /// The folder for pages and pictures
    output: PathBuf,
    /// Data with two classes, and its test data if it has any. Repeat it for each data set
    #[arg(long, value_name = "TRAIN[,TEST]")]
    data: Vec<String>,
    /// A video or a folder of images, to use beside the generated clip
    #[arg(long)]
    video: Vec<PathBuf>,
    /// Run only these parts
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Stationarity,
    Complexity,
    Identification,
    Variance,
    Classification,
    Video,
    Pictures,
}

fn main() -> Result<()> {
    let Arguments { output, data, video, only } = Arguments::parse();
    std::fs::create_dir_all(&output).with_context(|| output.display().to_string())?;
    for part in Part::value_variants().iter().filter(|part| only.is_empty() || only.contains(part))
    {
        match part {
            Part::Stationarity => stationarity::run()?,
            Part::Complexity => complexity::run()?,
            Part::Identification => identification::run()?,
            Part::Variance => variance::run(&output)?,
            Part::Classification => classification::run(&data, &output)?,
            Part::Video => video::run(&video, &output)?,
            Part::Pictures => pictures::run(&output)?,
        }
    }
    Ok(())
}
