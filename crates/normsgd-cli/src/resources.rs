//! The flags for fits that are large or long.

use crate::console::Console;
use anyhow::Result;
use normsgd_io::{CheckpointFile, Files};
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
#[command(next_help_heading = "Large data")]
pub struct ResourceFlags {
    /// Stream the rows from disk if the fit would need more than this, such as 200M or 4G
    /// [default: a safe share of what is free]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<usize>,
    /// Save the fit's state here as it runs, and resume from it if it exists
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// The time between checkpoints [default: a second at first, and a minute in a long run]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "checkpoint")]
    checkpoint_every: Option<Duration>,
}

impl ResourceFlags {
    /// The memory limit and the checkpoint file. A resumed fit keeps the limit that it began with.
    pub fn open(
        &self,
        files: &Files,
        console: &Console,
    ) -> Result<(usize, Option<CheckpointFile>)> {
        let mut file = self.checkpoint.as_deref().map(CheckpointFile::open).transpose()?;
        let earlier = file.as_ref().and_then(|file| file.memory);
        let memory = self.memory.or(earlier).or_else(|| normsgd_io::default_memory(files));
        if let Some((file, path)) = file.as_mut().zip(self.checkpoint.as_ref()) {
            (file.memory, file.interval) = (memory, self.checkpoint_every);
            if file.resumes() {
                console.note(format_args!("resuming from {}", path.display()));
            }
        }
        Ok((memory.unwrap_or(usize::MAX), file))
    }
}

fn size(text: &str) -> Result<usize, &'static str> {
    let bytes = parse_size::parse_size(text).ok().and_then(|bytes| bytes.try_into().ok());
    // A small bare number is a forgotten unit.
    bytes.filter(|&bytes| bytes >= 100_000).ok_or("give a size such as 200M, 1.5G or 4GiB")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("give a number of seconds, 0 or more")
}
