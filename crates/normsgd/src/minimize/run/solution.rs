//! Where a run ended, and what is known of that point.

use super::state::Run;
use crate::minimize::verdict::Moving;
use crate::{Record, Schedule, Status, Structure};
use serde::{Deserialize, Serialize};

/// Where [`minimize`](crate::minimize) ended. It can be saved with serde, and resumed later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Solution<T = f64> {
    /// The best estimate: the last iterate, or with [`Method::Auto`](crate::Method::Auto) and
    /// noisy gradients alone, the prox of the latest iterates' mean.
    pub x: Vec<T>,
    /// The point of which `x` is the prox.
    pub z: Vec<T>,
    /// Why the run stopped.
    pub status: Status,
    /// What was still moving when the steps ran out, if the run was tuned.
    pub moving: Option<Moving>,
    /// Steps taken, those of the exact finish included.
    pub steps: u64,
    /// Noisy gradients that were spent on measuring f, beside those of the steps.
    pub probes: u64,
    /// The structure of `x`.
    pub structure: Structure,
    /// The places, among the penalty's [`members`](crate::Penalty::members), of those that the noise
    /// could still add or remove.
    pub doubtful: Vec<usize>,
    /// The natural residual at λ = 1: exact if f's exact gradient was used, else an estimate.
    pub residual: Option<f64>,
    /// The step sizes in force at the end.
    pub schedule: Schedule,
    /// The λ in force at the end: x is the prox of z by this multiple of the penalty.
    pub prox_step: f64,
    /// The factor on each entry's step and λ, unless all are 1.
    pub metric: Option<Vec<f64>>,
    /// The factor on the penalty that [`Options::size`](crate::Options::size) found, or else 1.
    pub weight: f64,
    /// The log penalty's θ, if a size was given.
    pub knee: Option<f64>,
    /// The records that [`Options::trace_every`](crate::Options::trace_every) asked for.
    pub trace: Vec<Record>,
    pub(super) run: Run<T>,
}

impl<T: crate::Real> Solution<T> {
    /// The status in words, with what to try.
    pub fn message(&self) -> String {
        let mut message = match (self.status, self.moving) {
            (Status::EpochLimit, moving) => {
                let what = match moving {
                    Some(Moving::Objective) => "while the objective was still falling",
                    Some(Moving::Structure) => "while the structure was still changing",
                    Some(Moving::Noise) => "while the noise was still moving x",
                    None => "before the tolerance was met",
                };
                format!("ran out of steps {what}; try more steps, or resume this run")
            }
            (Status::Diverged, _) if self.run.is_tuned() => {
                "diverged at every step size; check that the gradient is finite, and that the \
                 objective is bounded below"
                    .into()
            }
            (Status::Stalled, _) => {
                "stopped improving before the tolerance was met; check that f is smooth, has a \
                 minimiser and is not flat at the start, and that its exact gradient and the prox \
                 are right, or try a larger tol"
                    .into()
            }
            (status, _) => status.to_string(),
        };
        if let (Status::Settled, count @ 1..) = (self.status, self.doubtful.len()) {
            message += &format!(", with {count} of its members in doubt");
        }
        if let Some(wanted) = self.run.wanted_size().filter(|&size| size != self.structure.size) {
            message += &format!("; the size is {}, not {wanted}", self.structure.size);
        }
        let is_stationary = matches!(self.status, Status::Converged | Status::Settled);
        if is_stationary && !self.x.is_empty() && self.x.iter().all(|x| x.is_zero()) {
            message += "; every entry of x is zero: the penalty may be too strong or, if f is \
                        nonconvex, another start may do better";
        } else if is_stationary && self.run.began_at(&self.x) {
            message += "; x is the start itself: if f is nonconvex, another start may do better";
        }
        message
    }
}
