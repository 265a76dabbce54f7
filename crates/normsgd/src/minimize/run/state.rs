//! What a run keeps, so that it can be resumed.

use crate::driver::Driver;
use crate::minimize::check::Check;
use crate::minimize::finish::Finish;
use crate::minimize::options::Options;
use crate::minimize::oracle::Weighting;
use crate::minimize::sizing::Sizing;
use crate::minimize::tuner::Tuner;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Serialize, Deserialize)]
pub struct Run<T> {
    pub(super) format: u32,
    /// Their `steps` is the budget of the whole run, over all its parts.
    pub(super) options: Options,
    pub(super) driver: Driver,
    pub(super) check: Option<Check>,
    pub(super) tuned: Option<Tuned>,
    /// z and x where the steps stopped, if the solution is another point.
    pub(super) iterate: Option<[Vec<T>; 2]>,
    pub(super) weighting: Weighting,
    pub(super) probes: u64,
    /// Whether the budget is what ended the run.
    pub(super) ran_out: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tuned {
    pub(super) start: Vec<f64>,
    pub(super) tuner: Tuner,
    pub(super) sizing: Option<Sizing>,
    pub(super) finish: Option<Finish>,
    /// Whether the stage that has just ended is still to be judged.
    pub(super) is_due: bool,
}

impl<T> fmt::Debug for Run<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Run").field("options", &self.options).finish_non_exhaustive()
    }
}
