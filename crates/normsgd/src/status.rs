//! Why a run stopped.

use serde::{Deserialize, Serialize};
use std::fmt;

/// Why a run stopped. Its `Display` says what to try; `name` is the word used in files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// An optimality measure on all the data met the tolerance.
    Converged,
    /// The steps or epochs ran out.
    EpochLimit,
    /// The caller asked to stop.
    Interrupted,
    /// The iterate left the finite numbers.
    Diverged,
    /// No step lowered the objective any further, yet the tolerance was not met.
    Stalled,
    /// The classes are separable and nothing is penalised, so there is no minimiser.
    Separable,
    /// A nonconvex loss ended at a model that gives every row the same class.
    Constant,
    /// Noisy gradients show that the structure and the objective have stopped moving.
    Settled,
}

impl Status {
    /// The status as one word, such as `epoch-limit`.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Converged => "converged",
            Self::EpochLimit => "ran out of steps before the tolerance was met; try more epochs",
            Self::Settled => "settled: the objective and the structure have stopped moving",
            Self::Interrupted => "interrupted",
            Self::Diverged => "diverged; try a smaller step",
            Self::Stalled => "stopped improving before the tolerance was met; try a larger tol or alpha",
            Self::Separable => {
                "the classes are separable, so the weights could grow for ever; try an alpha above 0"
            }
            Self::Constant => {
                "the model gives every row the same class; try balanced class weights, \
                 a smaller alpha or the logistic loss"
            }
        })
    }
}
