//! Counts of the solver's work, which no clock affects.

use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex};

/// What the Newton solver did for a fit, its path and its folds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Work {
    /// Passes that found the loss and its gradient on all the columns that screening kept.
    pub passes: usize,
    /// Those of them that served several alphas at once.
    pub batched_passes: usize,
    /// Copies of a working set's columns.
    pub copies: usize,
    /// Passes over such a copy.
    pub working_set_passes: usize,
    /// Products with a Hessian that is not stored. Each takes a pass.
    pub hessian_products: usize,
    /// Gram matrices.
    pub gram_matrices: usize,
    /// Those of them that are from a sample of the rows.
    pub sampled_gram_matrices: usize,
    /// Those of them that are in single precision.
    pub single_gram_matrices: usize,
}

/// Its clones count together.
#[derive(Clone, Default)]
pub(crate) struct Counter(Arc<Mutex<Work>>);

impl Counter {
    pub fn count(&self, add: impl FnOnce(&mut Work)) {
        add(&mut self.0.lock().expect("counting does not panic"));
    }

    pub fn total(&self) -> Work {
        *self.0.lock().expect("counting does not panic")
    }
}
