//! Questions about the targets, whose replies add up over parts.

use super::median::Histogram;
use super::statistics::Statistics;
use super::targets::Targets;
use super::weighting::Weighting;
use crate::{Result, simd};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Rows in one part or in many.
pub(crate) trait Parts: Sync {
    /// The sum of the parts' replies.
    fn query(&self, weighting: &Weighting, query: Query) -> Result<Reply>;
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Query {
    Statistics {
        classifies: bool,
    },
    Histogram(Histogram),
    /// The rows of these classes, which are in rising order, or else all.
    Rows {
        classes: Option<Vec<f64>>,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reply {
    pub statistics: Statistics,
    pub bins: Vec<f64>,
    /// The first target and the number of each row that has a weight.
    pub rows: Vec<(f64, u64)>,
}

impl Query {
    /// The reply of the rows with these `numbers`.
    pub fn reply(
        &self,
        weighting: &Weighting,
        given: &Targets,
        numbers: &[Range<u64>],
    ) -> Result<Reply> {
        let targets = given.reweighted(weighting.weights(given, numbers)?);
        let mut reply = Reply::default();
        match self {
            Self::Statistics { classifies } => {
                reply.statistics = Statistics::of(&targets, *classifies)?
            }
            Self::Histogram(histogram) => reply.bins = histogram.of(&targets),
            Self::Rows { classes } => {
                let is_wanted = |y: f64| {
                    classes
                        .as_ref()
                        .is_none_or(|all| all.binary_search_by(|c| c.total_cmp(&y)).is_ok())
                };
                let first = targets.column(0);
                let rows = first.iter().map(|y| y + 0.0).zip(numbers.iter().cloned().flatten());
                let rows =
                    rows.enumerate().filter(|&(i, (y, _))| targets.weight(i) > 0.0 && is_wanted(y));
                reply.rows = rows.map(|(_, row)| row).collect();
            }
        }
        Ok(reply)
    }
}

impl Reply {
    pub fn merge(&mut self, other: Self) {
        self.statistics.merge(other.statistics);
        self.bins.resize(self.bins.len().max(other.bins.len()), 0.0);
        simd::add_scaled(&mut self.bins, 1.0, &other.bins);
        self.rows.extend(other.rows);
    }
}
