//! From settings and data to a fitted model: paths, validation and checkpoints.

mod checkpoint;
mod choice;
mod footprint;
mod grid;
mod job;
mod outcome;
mod plan;
mod prepare;
mod probe;
mod screening;
mod solve;
mod source;
mod test;
mod ties;
mod validation;

pub use checkpoint::{Checkpoint, Checkpoints};
pub use footprint::Footprint;
pub(super) use job::with_threads;
pub use job::{Job, fit, fit_with};
pub use outcome::{Fit, PathPoint, Score, Summary};
pub(crate) use probe::{Probe, probe};
pub use test::Test;
