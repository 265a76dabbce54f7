//! Working-set proximal Newton, which takes a start to a certified solution.
//!
//! Each step minimises the penalty plus a quadratic model of the loss, and searches along the
//! result (Yuan, Ho and Lin, JMLR 13, 2012). The steps see only a working set of columns, which
//! passes over all the columns check and extend. `docs/newton.md` has the whole method.

mod certified;
mod constants;
mod costs;
mod direction;
mod face;
mod growth;
mod hessian;
mod history;
mod inner_solver;
mod inverse;
mod line_search;
mod path;
mod selection;
mod solver;
mod stopping;
mod stored_hessian;
mod subproblem;
mod working_set;

pub(super) use certified::Certified;
pub(super) use solver::Newton;
pub(super) use stopping::PathStep;
