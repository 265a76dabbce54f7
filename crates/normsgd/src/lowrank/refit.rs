//! The finish: least squares at the identified rank, with the foreground left out.
//!
//! The convex model shrinks L, and each outlier still pulls on it. This removes both biases.

use super::columns::improve_columns;
use super::decomposition::Parts;
use super::factors::Svd;
use super::tiles::Data;
use super::tuning::{Remainder, Tuner};
use crate::subspace::{SPARE, Subspace};
use crate::{Monitor, Result};

const MAX_STEPS: usize = 100;
/// The threshold comes down to this many standard deviations of the inliers' residuals.
const DEVIATIONS: f64 = 5.0;

/// A column with this share of outliers is refitted on its own first.
const BUSY: f32 = 0.25;

pub struct Refit {
    pub parts: Parts,
    pub remainder: Remainder,
    pub subspace: Subspace,
}

pub fn refit(
    data: &Data,
    l: &Svd,
    mut subspace: Subspace,
    tuner: &Tuner,
    monitor: &dyn Monitor,
) -> Result<Refit> {
    let len = (data.matrix.rows() * data.matrix.columns()) as f64;
    // In a column that is often foreground, shrinkage may have slid L from the inliers onto the outliers.
    let (unshrunk, l1) = (l.grown(tuner.penalties.nuclear).factors, tuner.penalties.l1);
    let mut factors =
        improve_columns(data, unshrunk, &vec![1e-3; l.values.len()], &[l1 as f32; 4], BUSY);
    let mut threshold = 2.0 * l1;
    let (mut last_square, mut steps) = (f64::INFINITY, 1..MAX_STEPS);
    loop {
        // Missing entries and outliers take their value from L, and L becomes the truncated SVD.
        let limit = threshold as f32;
        let z = data.project(&subspace, |tile| {
            tile.map(data, &factors, move |l, residual| {
                let (kept, outlier) =
                    if residual.abs() > limit { (0.0, 1.0) } else { (residual, 0.0) };
                (l + kept, [kept * kept, outlier])
            })
        })?;
        let rank = factors.rank().min(z.ritz.rank(0.0));
        let l = z.shrunk(rank, 0.0);
        subspace.turn(&z.ritz, rank + SPARE);

        let [square, outliers] = z.sums;
        let inliers = (len * tuner.observed - outliers).max(1.0);
        let (noise, steady) = ((square / inliers).sqrt(), square >= 0.97 * last_square);
        // While L moves, its errors have longer tails than noise has.
        let deviations = if steady { DEVIATIONS } else { 2.0 * DEVIATIONS };
        let tighter = (deviations * noise).max(tuner.least_threshold());
        let done = (steady || noise < tuner.resolution()) && tighter > 0.7 * threshold;
        if done || steps.next().is_none() || monitor.interrupted() {
            let remainder =
                Remainder { next: z.ritz.values.get(rank).copied().unwrap_or(0.0), square };
            let parts = Parts { l, threshold, shrinkage: 0.0, sparse_share: outliers / len };
            return Ok(Refit { parts, remainder, subspace });
        }
        factors = l.factors;
        (threshold, last_square) =
            (threshold.min(tighter), if steady { f64::INFINITY } else { square });
    }
}
