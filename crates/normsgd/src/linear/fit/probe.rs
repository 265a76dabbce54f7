//! One try of a stochastic method, for a comparison.
//!
//! A fit recovers from divergence and from a constant classifier, which would hide what a step size does.

use super::job::with_threads;
use super::plan::Plan;
use super::prepare::Prepared;
use super::solve::Solver;
use super::source::Store;
use crate::driver::Driver;
use crate::linear::data::Data;
use crate::linear::model::Model;
use crate::linear::newton::PathStep;
use crate::linear::settings::Settings;
use crate::linear::watch::Watch;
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
        let data = data.view();
        let store = Store::Memory(&data);
        let plan = Plan::new(&store, settings, false)?;
        let prepared = Prepared::new(store.source(&plan.all, monitor)?, &plan.all, &plan, monitor)?;
        let mut solver = Solver::new(prepared, plan.sgd, None);
        let mut watch = Watch::new(monitor, false, false);
        watch.probe = Some(Vec::new());
        let solution = solver.at(PathStep::single(alpha, 0.0), None, &mut watch)?;
        Ok(Probe {
            model: solver.prepared.model(&solution.weights),
            objective: solution.certificate.objective,
            status: solution.status,
            driver: watch.probe.into_iter().flatten().next().expect("the method has run"),
            columns: solution.weights.columns,
        })
    })
}
