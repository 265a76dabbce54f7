//! The settings of robust PCA.

use crate::error::{ensure, nonnegative, positive};
use crate::{Method, Result, Sampling, Schedule};
use serde::{Deserialize, Serialize};

/// The settings of [`fit`](super::fit). The defaults need no tuning.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// ν₁, the weight of ‖L‖_*. By default it follows the data's scale and noise.
    pub nuclear: Option<f64>,
    /// ν₂, the weight of ‖S‖₁. By default it follows the noise.
    pub l1: Option<f64>,
    /// Whether the default method ends by refitting L without shrinkage, with the foreground left out.
    pub refit: bool,
    /// A method to run on sampled frames, with no refit. The default is Norm-SGD on all frames.
    pub method: Option<Method>,
    /// Stop at this relative duality gap.
    pub tol: f64,
    /// The most passes over the frames: by default 1,000, or 10 on sampled frames.
    pub epochs: Option<u64>,
    /// Sampled frames per step.
    pub batch: usize,
    /// How frames are sampled.
    pub sampling: Sampling,
    /// The first step size on sampled frames. By default it is half of `batch` over the frame count.
    pub step: Option<f64>,
    /// All step sizes on sampled frames, in place of `step` and its decay.
    pub schedule: Option<Schedule>,
    /// Norm-SGD's λ on sampled frames: by default 2.
    pub prox_step: Option<f64>,
    /// The seed of the sampling.
    pub seed: u64,
    /// The number of threads: by default one per core. It never changes the result.
    pub threads: Option<usize>,
    /// Record the measures every so many steps.
    pub trace_every: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            nuclear: None,
            l1: None,
            refit: true,
            method: None,
            tol: 1e-3,
            epochs: None,
            batch: 8,
            sampling: Sampling::default(),
            step: None,
            schedule: None,
            prox_step: None,
            seed: 0,
            threads: None,
            trace_every: None,
        }
    }
}

impl Settings {
    /// Refuses settings that cannot be used, and names the first.
    pub fn check(&self) -> Result<()> {
        let Self { nuclear, l1, step, prox_step, .. } = *self;
        for (name, value) in
            [("nuclear", nuclear), ("l1", l1), ("step", step), ("prox_step", prox_step)]
        {
            value.map(|value| positive(name, value)).transpose()?;
        }
        nonnegative("tol", self.tol)?;
        ensure!(self.epochs != Some(0), "epochs must be at least 1");
        ensure!(self.batch > 0, "batch must be at least 1");
        ensure!(
            self.method.is_some() || (step.or(prox_step).is_none() && self.schedule.is_none()),
            "step, schedule and prox_step need a method: norm-sgd, prox-sgd or rda"
        );
        Ok(())
    }
}
