//! One try of a stochastic method, for a comparison.
//!
//! A fit recovers from divergence and from a constant classifier, which would hide what a step size does.

use super::finish::Aim;
use super::fit::{Rows, with_threads};
use super::targets::Targets;
use super::watch::Watch;
use super::{Data, Model, Settings};
use crate::driver::Driver;
use crate::{Monitor, Result, Status};

pub(crate) struct Probe {
    pub model: Model,
    pub objective: f64,
    pub status: Status,
    /// The steps, the trace and the supports.
    pub driver: Driver,
    /// The columns that screening left, to which the supports refer.
    pub columns: Vec<u32>,
}

/// Runs the method of `settings`, which must have no finish, for all its epochs.
pub(crate) fn probe(
    data: &Data,
    settings: &Settings,
    alpha: f64,
    monitor: &dyn Monitor,
) -> Result<Probe> {
    with_threads(data.x.stored(), settings.threads, || {
        let targets = Targets::new(data, settings)?;
        let classes = targets.classes.clone();
        let mut solutions =
            Rows::in_memory(data.x.view(), targets).solutions(settings, None, monitor)?;
        let mut watch = Watch::new(monitor, false, false);
        watch.probe = Some(Vec::new());
        let solution = solutions.at(Aim::single(alpha, 0.0), &mut watch)?;
        Ok(Probe {
            model: solutions.prepared.model(&solution.weights, &classes),
            objective: solution.certificate.objective,
            status: solution.status,
            driver: watch.probe.into_iter().flatten().next().expect("the method has run"),
            columns: solution.weights.columns,
        })
    })
}
