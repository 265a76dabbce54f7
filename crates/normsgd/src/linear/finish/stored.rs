//! A stored Hessian: when to form one, how exactly, and for how long to keep it.

use super::choice::{Costs, Margin, choose};
use super::hessian::Gram;
use crate::Result;
use crate::linear::certificate::Certificate;
use crate::linear::problem::{Outline, Problem};
use crate::linear::source::Fidelity;

const COLUMNS: Margin = Margin { near: 0.7, growth: 0.3 };

/// Beyond this distance from the solution, a rough Gram matrix does as well as an exact one.
const FAR: f64 = 0.02;

/// Below this many nanoseconds, a Gram matrix is always formed in full.
const CHEAP: f64 = 1e5;

/// What the steps so far have shown about the Hessian.
#[derive(Clone, Copy)]
pub(super) struct Experience {
    /// The recent Hessian products: a guess at how many are still to come.
    pub products: f64,
    /// Whether single precision or a sample of the rows has proved too coarse.
    pub needs_exact: bool,
    /// How far to move the loss's curvature towards its cautious stand-in.
    pub caution: f64,
}

/// The Hessian of some columns.
pub(super) struct Stored {
    pub columns: Vec<u32>,
    pub outline: Outline,
    pub gram: Gram,
    pub costs: Costs,
    /// Whether no step has used it yet.
    pub fresh: bool,
    /// The contraction beyond which a new one would do better.
    pub serves_below: f64,
}

impl Stored {
    /// The Hessian at `w`, if storing it beats taking products with it.
    pub fn new(
        problem: &Problem,
        alpha: f64,
        w: &[f64],
        certificate: &Certificate,
        experience: Experience,
    ) -> Result<Option<Self>> {
        let columns = choose(problem, alpha, w, &certificate.reach, COLUMNS).columns;
        let mut costs = Costs::of(problem, &columns);
        // Products would run on all of this problem's columns.
        costs.chosen_pass = costs.pass;
        if !costs.favour_gram(experience.products) {
            return Ok(None);
        }
        let (outline, is_close) = (problem.subset(&columns), certificate.distance < FAR);
        let in_full = experience.needs_exact || costs.gram < CHEAP;
        let suits_single = problem.source.shape().is_dense()
            && (1e-10..1e10).contains(&problem.units.curvature)
            && outline.columns.iter().all(|column| column.suits_single());
        let fidelity = Fidelity {
            stride: if in_full { 1 } else { costs.strides[usize::from(is_close)] },
            precise: in_full || !suits_single,
        };
        let blocks =
            problem.source.gram(problem.criterion, w, &columns, experience.caution, fidelity)?;

        // The dearer a new one is, the slower the progress that keeps this one.
        let by_cost = (0.03 * (costs.gram / (costs.pass + costs.solve + 1e4)).powi(2)).min(0.5);
        let serves_below = match (fidelity.stride > 1, is_close) {
            (true, false) => 0.0,
            (true, true) => by_cost.max(0.1),
            (false, _) => by_cost,
        };
        let gram = Gram::new(&outline, blocks, fidelity, problem.source.shape().rows);
        Ok(Some(Self { gram, columns, outline, costs, fresh: true, serves_below }))
    }

    /// Itself, if it has the columns that matter or can make do with a guess for a few of them.
    pub fn covering(self, problem: &Problem, certificate: &Certificate) -> Option<Self> {
        let lacking =
            certificate.violators.iter().filter(|(j, _)| self.columns.binary_search(j).is_err());
        if lacking.clone().map(|(_, square)| square).sum::<f64>()
            <= 0.1 * certificate.distance.powi(2)
        {
            return Some(self);
        }
        let is_dear = self.serves_below >= 0.3;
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
            Self {
                gram: self.gram.extended(&outline, &places),
                columns,
                outline,
                costs: self.costs,
                fresh: false,
                serves_below: self.serves_below,
            }
        })
    }
}
