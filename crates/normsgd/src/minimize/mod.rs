//! Any smooth f with any penalty.
//!
//! `run` leads a run through its parts. `geometry` measures f, `tuner` chooses each stage's steps,
//! `window` averages the stages, `verdict` judges them, and `finish` ends with exact gradients.
//! These see the problem through `oracle` alone.

mod alarm;
mod check;
mod composite;
mod finish;
mod geometry;
mod optimality;
mod options;
mod oracle;
mod run;
mod sizing;
mod tuner;
mod vector;
mod verdict;
mod window;

pub use options::Options;
pub use run::Solution;
pub use verdict::Moving;

pub(crate) use composite::{Composite, pass};

use crate::error::ensure;
use crate::{Objective, Penalty, Real, Result};
use run::Run;
use std::ops::ControlFlow;
use vector::all_finite;

/// Minimises f + `penalty` from `start`.
///
/// With a given step or schedule, Norm-SGD takes `start` as z₀, so its first x is the prox of that.
pub fn minimize<T: Real>(
    f: impl Objective<T>,
    penalty: impl Penalty<T>,
    start: &[T],
    options: &Options,
) -> Result<Solution<T>> {
    minimize_with(f, penalty, start, options, |_, _| ControlFlow::Continue(()))
}

/// [`minimize`] with a callback, which gets x and the step count after each step and may stop the run.
pub fn minimize_with<T: Real>(
    f: impl Objective<T>,
    penalty: impl Penalty<T>,
    start: &[T],
    options: &Options,
    callback: impl FnMut(&[T], u64) -> ControlFlow<()>,
) -> Result<Solution<T>> {
    options.check()?;
    ensure!(all_finite(start), "the starting point must be finite");
    penalty.check(start.len())?;
    let mut point = Composite::new(f, penalty, start, start, options);
    Run::start(&mut point, options)?.go(point, callback)
}

/// Goes on from where `previous` stopped, with the steps that one longer run would have taken.
///
/// It takes up to `options.steps` more, and may have another `tol`. The other options are those of
/// the first run: leave them at their defaults, or give the same again.
pub fn resume<T: Real>(
    f: impl Objective<T>,
    penalty: impl Penalty<T>,
    previous: &Solution<T>,
    options: &Options,
) -> Result<Solution<T>> {
    resume_with(f, penalty, previous, options, |_, _| ControlFlow::Continue(()))
}

/// [`resume`] with the callback of [`minimize_with`].
pub fn resume_with<T: Real>(
    f: impl Objective<T>,
    penalty: impl Penalty<T>,
    previous: &Solution<T>,
    options: &Options,
    callback: impl FnMut(&[T], u64) -> ControlFlow<()>,
) -> Result<Solution<T>> {
    options.check()?;
    penalty.check(previous.x.len())?;
    let (run, point) = Run::reopen(f, penalty, previous, options)?;
    run.go(point, callback)
}
