//! The settings of a run.

use crate::error::{ensure, nonnegative, positive};
use crate::{Method, Result, Sampling, Schedule};
use serde::{Deserialize, Serialize};

/// The settings of [`minimize`](super::minimize).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The method.
    pub method: Method,
    /// The step sizes. With them the method runs as the paper has it: nothing is tuned, averaged
    /// or finished.
    pub schedule: Option<Schedule>,
    /// The first step size of a decaying schedule, in place of `schedule`.
    pub step: Option<f64>,
    /// Norm-SGD's λ. By default it grows with the run, or is four times a given first step.
    pub prox_step: Option<f64>,
    /// The most steps to take. The gradients that measure f count too, for up to half of them.
    pub steps: u64,
    /// Samples per step, if f is a finite sum.
    pub batch: usize,
    /// How batches are drawn.
    pub sampling: Sampling,
    /// The relative error that counts as converged. From noisy gradients alone, the run stops once
    /// the squared relative error of x is this small.
    pub tol: f64,
    /// The members that the structure is to have. The penalty's weight is then found, and large
    /// members are shrunk less.
    pub size: Option<usize>,
    /// The seed of all randomness.
    pub seed: u64,
    /// Record the measures every so many steps.
    pub trace_every: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            method: Method::Auto,
            schedule: None,
            step: None,
            prox_step: None,
            steps: 10_000,
            batch: 32,
            sampling: Sampling::default(),
            tol: 1e-6,
            size: None,
            seed: 0,
            trace_every: None,
        }
    }
}

impl Options {
    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.step.is_none() || self.schedule.is_none(),
            "give a step or a schedule, not both"
        );
        self.step.map(|step| positive("step", step)).transpose()?;
        self.prox_step.map(|lambda| positive("prox_step", lambda)).transpose()?;
        nonnegative("tol", self.tol)?;
        ensure!(self.batch > 0, "batch must be at least 1");
        ensure!(self.size != Some(0), "size must be at least 1");
        let is_tuned = self.given_schedule().is_none() && self.prox_step.is_none();
        ensure!(
            self.size.is_none() || is_tuned && self.method.rule() == Method::NormSgd,
            "size needs the method auto or norm-sgd, and no step, schedule or prox_step"
        );
        Ok(())
    }

    pub(super) fn given_schedule(&self) -> Option<Schedule> {
        let power = if self.method == Method::Rda { 0.5 } else { 0.75 };
        self.schedule.or(self.step.map(|step| Schedule::starting_at(step, 30.0, power)))
    }

    /// Refuses `next` as the options that resume a run with these.
    pub(super) fn check_same(&self, next: &Self) -> Result<()> {
        let usual = Self::default();
        macro_rules! same {
            ($($name:ident),*) => {$(
                ensure!(
                    next.$name == self.$name || next.$name == usual.$name,
                    "a resumed run keeps its {}; to change that, start a new run from its x",
                    stringify!($name)
                );
            )*};
        }
        same!(method, schedule, step, prox_step, batch, sampling, size, seed);
        Ok(())
    }
}
