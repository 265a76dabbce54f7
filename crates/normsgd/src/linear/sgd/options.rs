//! The settings of a stochastic method.

use crate::{Method, Schedule};
use serde::{Deserialize, Serialize};

/// The default number of epochs of a method that Newton steps do not follow.
pub(crate) const EPOCHS: f64 = 10.0;

/// Before Newton steps: at most this many epochs, and at least this many.
pub(crate) const SETTLING_EPOCHS: (f64, f64) = (3.0, 0.1);

/// The fields are those of the public settings.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Options {
    pub method: Method,
    /// Whether Newton steps follow.
    pub finishes: bool,
    pub plain: bool,
    pub schedule: Option<Schedule>,
    pub step: Option<f64>,
    pub prox_step: Option<f64>,
    pub epochs: Option<f64>,
    pub batch: Option<usize>,
    pub tol: f64,
    pub seed: u64,
    pub trace: bool,
}

impl Options {
    pub fn most_epochs(&self) -> f64 {
        self.epochs.unwrap_or(if self.finishes { SETTLING_EPOCHS.0 } else { EPOCHS })
    }
}
