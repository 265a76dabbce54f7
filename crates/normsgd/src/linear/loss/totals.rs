//! What a loss gives back for a block of rows.

use serde::{Deserialize, Serialize};

/// What to leave in place of the scores, times each row's weight.
#[derive(Clone, Copy)]
pub(crate) enum Want {
    Slopes,
    /// The curvature, moved towards its damped stand-in by the share `damping`.
    Curvatures {
        damping: f64,
    },
}

/// Weighted sums over rows, and one maximum.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub loss: f64,
    pub slope_squares: f64,
    pub largest_slope: f64,
}

impl Totals {
    pub fn add(&mut self, other: Self) {
        self.loss += other.loss;
        self.slope_squares += other.slope_squares;
        self.largest_slope = self.largest_slope.max(other.largest_slope);
    }
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|totals| sum.add(totals));
        sum
    }
}
