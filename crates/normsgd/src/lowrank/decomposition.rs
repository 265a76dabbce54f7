//! The result of robust PCA.

use super::Background;
use super::certificate::Certificate;
use super::factors::Svd;
use super::tuning::Tuner;
use crate::{Measures, Record, Status};
use serde::{Deserialize, Serialize};

/// L = U · diag(`singular_values`) · Vᵀ, and how well the convex problem was solved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decomposition {
    /// U: `rank` numbers for each frame, with orthonormal columns.
    pub scores: Vec<f32>,
    /// From the largest down.
    pub singular_values: Vec<f64>,
    /// Vᵀ, and the way to L, S and new frames.
    pub background: Background,
    /// The share of the entries of S that are not zero.
    pub foreground: f64,
    /// Why the method stopped.
    pub status: Status,
    /// The convex objective, before any refit.
    pub objective: f64,
    /// Its duality gap, relative to it.
    pub gap: f64,
    /// ν₁
    pub nuclear: f64,
    /// ν₂
    pub l1: f64,
    /// The standard deviation of the noise.
    pub noise: f64,
    /// Steps taken.
    pub steps: u64,
    /// Passes over the frames that those steps made.
    pub epochs: f64,
    /// What [`Settings::trace_every`](super::Settings::trace_every) asked for. The default method
    /// lowers its penalties as it goes, so fix them for objectives that compare.
    pub trace: Vec<Snapshot>,
}

/// Where a method ended, in the data's unit.
pub(super) struct Solved {
    pub parts: Parts,
    pub status: Status,
    pub certificate: Certificate,
    pub steps: u64,
    pub epochs: f64,
    pub records: Vec<Record>,
    /// The share of S that is not zero, at each record.
    pub sparse_shares: Vec<f64>,
}

/// L, and the way to S as in a [`Background`].
pub(super) struct Parts {
    pub l: Svd,
    pub threshold: f64,
    pub shrinkage: f64,
    pub sparse_share: f64,
}

/// One line of a trace.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The measures. The structure is the rank.
    #[serde(flatten)]
    pub record: Record,
    /// The share of the entries of S that are not zero.
    pub foreground: f64,
}

impl Decomposition {
    /// The rank of L.
    pub fn rank(&self) -> usize {
        self.singular_values.len()
    }

    /// U · diag(`singular_values`): each frame's weights, as [`Background`]'s methods take them.
    pub fn weights(&self) -> Vec<f64> {
        let values = self.singular_values.iter().cycle();
        self.scores.iter().zip(values).map(|(&score, value)| f64::from(score) * value).collect()
    }

    /// Converts from multiples of `unit`.
    pub(super) fn new(solved: Solved, tuner: &Tuner, unit: f64) -> Self {
        let Parts { l: Svd { factors, values }, threshold, shrinkage, sparse_share } = solved.parts;
        let (mut components, mut scores) =
            (Vec::new(), vec![0.0; factors.left.nrows() * values.len()]);
        for (r, value) in values.iter().enumerate() {
            // A vector's sign is free: take the one that makes a background image positive.
            let sign = factors.right.col(r).sum().signum();
            components.extend(factors.right.col(r).iter().map(|v| v * (sign / *value as f32)));
            let column = scores.iter_mut().skip(r).step_by(values.len());
            column.zip(factors.left.col(r).iter()).for_each(|(score, u)| *score = sign * u);
        }
        let snapshot = |(mut record, foreground): (Record, f64)| {
            let Measures { objective, normal_map, residual, merit } = &mut record.measures;
            [objective, merit].into_iter().flatten().for_each(|square| *square *= unit * unit);
            [normal_map, residual].into_iter().flatten().for_each(|norm| *norm *= unit);
            Snapshot { record, foreground }
        };

        Self {
            scores,
            singular_values: values.iter().map(|value| value * unit).collect(),
            background: Background {
                columns: factors.right.nrows(),
                components,
                threshold: threshold * unit,
                shrinkage: shrinkage * unit,
            },
            foreground: sparse_share,
            status: solved.status,
            objective: solved.certificate.objective * unit * unit,
            gap: solved.certificate.gap(),
            nuclear: tuner.penalties.nuclear * unit,
            l1: tuner.penalties.l1 * unit,
            noise: tuner.noise * unit,
            steps: solved.steps,
            epochs: solved.epochs,
            trace: solved.records.into_iter().zip(solved.sparse_shares).map(snapshot).collect(),
        }
    }
}
