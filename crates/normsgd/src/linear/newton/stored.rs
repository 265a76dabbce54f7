//! A stored Hessian: when to form one, how exactly, and for how long to keep it.

use super::Reached;
use super::choice::{Margin, choose, most_columns};
use super::costs::{self, Costs, Outlook};
use super::hessian::Gram;
use crate::Result;
use crate::linear::problem::Certificate;
use crate::linear::problem::Fidelity;
use crate::linear::problem::{Outline, Problem};

const COLUMNS: Margin = Margin { near: 0.7, growth: 0.3 };

/// Below this many nanoseconds, a Gram matrix is always formed in double precision.
const CHEAP: f64 = 1e5;

/// What the steps so far have shown about the Hessian.
#[derive(Clone, Copy)]
pub(super) struct Experience {
    /// Whether single precision or a sample of the rows has proved too coarse.
    pub needs_exact: bool,
    /// How far to move the loss's curvature towards its damped stand-in.
    pub damping: f64,
}

/// The Hessian of some columns.
pub(super) struct Stored {
    pub columns: Vec<u32>,
    pub outline: Outline,
    pub gram: Gram,
    pub costs: Costs,
    /// What forming it cost, until a step has used it.
    pub forming: Option<f64>,
    /// Whether it is from all the rows.
    is_complete: bool,
}

impl Stored {
    /// The Hessian at a point, if storing it beats taking products with it.
    pub fn new(
        problem: &Problem,
        alpha: f64,
        Reached { point, certificate, .. }: &Reached,
        outlook: Outlook,
        Experience { needs_exact, damping }: Experience,
    ) -> Result<Option<Self>> {
        let columns = choose(problem, alpha, &point.w, &certificate.reach, COLUMNS);
        let costs = Costs::of(problem, &columns);
        // Only a factorisation takes spare weights out of a singular Hessian quickly.
        let used = point.w.iter().filter(|&&w| w != 0.0).count();
        let plan = if used > most_columns(problem) / 8 * 7 { Costs::by_gram } else { Costs::plan };
        let Some(plan) = plan(&costs, outlook, costs::pass(problem), !needs_exact) else {
            return Ok(None);
        };
        let outline = problem.subset(&columns);
        let suits_single = problem.smooth.shape().is_dense()
            && (1e-10..1e10).contains(&problem.units.curvature)
            && outline.columns.iter().all(|column| column.suits_single());
        let precise = needs_exact || !suits_single || plan.forming < CHEAP || columns.len() < 16;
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
    pub fn serves(&self, problem: &Problem, contraction: f64, outlook: Outlook) -> bool {
        let pass = costs::pass(problem);
        let steps = outlook.digits / -contraction.log10();
        let anew = self.costs.by_gram(outlook, pass, true).map_or(0.0, |plan| plan.total);
        contraction < 1.0 && steps * (self.costs.solve + pass) < anew
    }

    /// Itself, if it has the columns that matter or can make do with a guess for a few of them.
    pub fn covering(
        self,
        problem: &Problem,
        certificate: &Certificate,
        outlook: Outlook,
    ) -> Option<Self> {
        let lacking =
            certificate.violators.iter().filter(|(j, _)| self.columns.binary_search(j).is_err());
        if lacking.clone().map(|(_, square)| square).sum::<f64>()
            <= 0.1 * certificate.distance.powi(2)
        {
            return Some(self);
        }
        let is_dear = self.serves(problem, 0.3, outlook);
        (is_dear && 50 * lacking.clone().count() <= self.columns.len()).then(|| {
            let mut columns: Vec<u32> =
                lacking.map(|&(j, _)| j).chain(self.columns.iter().copied()).collect();
            columns.sort_unstable();
            let places: Vec<u32> = self
                .columns
                .iter()
                .map(|j| columns.partition_point(|other| other < j) as u32)
                .collect();
            let outline = problem.subset(&columns);
            let gram = self.gram.extended(&outline, &places);
            Self { gram, columns, outline, is_complete: false, ..self }
        })
    }
}
