//! A stored Hessian: when to form one, how exactly, and for how long to keep it.

use super::certified::Certified;
use super::constants::{FOR_GRAM, SINGLE_FROM, SINGLE_RANGE, SURPLUS, UNCOVERED};
use super::costs::{self, Costs, Forecast};
use super::hessian::Gram;
use super::selection::{choose, most_columns};
use crate::Result;
use crate::linear::problem::{Certificate, Fidelity, Outline, Problem};

/// What the steps so far have shown about the Hessian.
#[derive(Clone, Copy)]
pub(super) struct Safeguards {
    /// Whether single precision or a sample of the rows has proved too coarse.
    pub needs_exact: bool,
    /// How far to move the loss's curvature towards its damped stand-in.
    pub damping: f64,
}

/// The Hessian of some columns.
pub(super) struct StoredHessian {
    pub columns: Vec<u32>,
    pub outline: Outline,
    pub gram: Gram,
    pub costs: Costs,
    /// What forming it cost, until a step has used it.
    pub forming: Option<f64>,
    /// Whether it is from all the rows.
    is_complete: bool,
}

impl StoredHessian {
    /// The Hessian at a point, if storing it beats taking products with it.
    pub fn new(
        problem: &Problem,
        alpha: f64,
        Certified { point, certificate, .. }: &Certified,
        forecast: Forecast,
        Safeguards { needs_exact, damping }: Safeguards,
    ) -> Result<Option<Self>> {
        let columns = choose(problem, alpha, &point.w, &certificate.dual_scores, FOR_GRAM);
        let costs = Costs::of(problem, &columns);
        // Only a factorisation takes spare weights out of a singular Hessian quickly.
        let used = point.w.iter().filter(|&&w| w != 0.0).count();
        let plan = if used > most_columns(problem) / SURPLUS * (SURPLUS - 1) {
            Costs::by_gram
        } else {
            Costs::plan
        };
        let Some(plan) = plan(&costs, forecast, costs::pass(problem), !needs_exact) else {
            return Ok(None);
        };
        let outline = problem.subset(&columns);
        let suits_single = problem.smooth.shape().is_dense()
            && SINGLE_RANGE.contains(&problem.units.curvature)
            && outline.columns.iter().all(|column| column.suits_single());
        let precise = needs_exact
            || !suits_single
            || plan.forming < SINGLE_FROM.0
            || columns.len() < SINGLE_FROM.1;
        let fidelity = Fidelity { stride: plan.stride, precise };
        let blocks = problem.gram(&point.w, &columns, damping, fidelity)?;
        let gram = Gram::new(&outline, blocks, fidelity, problem.smooth.shape().rows);
        let (forming, is_complete) = (Some(plan.forming), plan.stride == 1);
        Ok(Some(Self { gram, columns, outline, costs, forming, is_complete }))
    }

    /// Whether it is right at every point, as the squared loss's is.
    pub fn is_exact(&self, problem: &Problem) -> bool {
        self.is_complete && problem.is_quadratic()
    }

    /// Whether more steps at this `contraction` are quicker than a new Hessian and its steps.
    pub fn serves(&self, problem: &Problem, contraction: f64, forecast: Forecast) -> bool {
        let pass = costs::pass(problem);
        let steps = forecast.digits / -contraction.log10();
        let anew = self.costs.by_gram(forecast, pass, true).map_or(0.0, |plan| plan.total);
        contraction < 1.0 && steps * (self.costs.solve + pass) < anew
    }

    /// Whether the columns that it lacks hold little of the distance.
    pub fn covers(&self, certificate: &Certificate) -> bool {
        let lacking =
            certificate.violators.iter().filter(|(j, _)| self.columns.binary_search(j).is_err());
        lacking.map(|(_, square)| square).sum::<f64>() <= UNCOVERED * certificate.distance.powi(2)
    }
}
