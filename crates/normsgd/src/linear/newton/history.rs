//! The last solutions of a path, from which the next ones start.

use super::constants::{HISTORY, MOST_EXTRAPOLATION};
use crate::linear::problem::Point;
use crate::simd::add_scaled;
use std::collections::VecDeque;

/// Each solution with its alpha.
#[derive(Default)]
pub(super) struct History(VecDeque<(f64, Point)>);

impl History {
    pub fn push(&mut self, alpha: f64, point: &Point) {
        if self.0.len() == HISTORY {
            self.0.pop_front();
        }
        self.0.push_back((alpha, point.clone()));
    }

    pub fn last(&self) -> Option<&Point> {
        self.0.back().map(|(_, point)| point)
    }

    /// The last weights, with the gradient on the line through the first and the last ones. None
    /// if `alpha` is so far out that this would magnify their errors.
    pub fn extrapolate(&self, alpha: f64) -> Option<Point> {
        let ((first_alpha, first), (last_alpha, last)) = (self.0.front()?, self.0.back()?);
        let share = (alpha - last_alpha) / (first_alpha - last_alpha);
        (share.abs() < MOST_EXTRAPOLATION).then(|| {
            let mut point = last.clone();
            add_scaled(&mut point.sums.gradient, share, &first.sums.gradient);
            add_scaled(&mut point.sums.gradient, -share, &last.sums.gradient);
            point
        })
    }
}
