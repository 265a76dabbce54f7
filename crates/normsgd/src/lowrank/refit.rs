//! The finish: least squares at the identified rank, with the foreground left out.
//!
//! The convex model shrinks L, and each outlier still pulls on it. This removes both biases.

use super::columns::improve_columns;
use super::factors::Svd;
use super::tiles::Data;
use super::tuning::Tuner;
use crate::subspace::Subspace;
use crate::{Monitor, Result};

const MAX_STEPS: usize = 100;
/// The threshold comes down to this many standard deviations of the inliers' residuals.
const DEVIATIONS: f64 = 5.0;

pub struct Refit {
    pub l: Svd,
    /// Larger residuals are foreground.
    pub threshold: f64,
    pub sparse_share: f64,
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
    let mut factors = improve_columns(data, unshrunk, &vec![1e-3; l.values.len()], &[l1 as f32; 4]);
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
        subspace.advance(&z.ritz, rank);

        let [square, outliers] = z.sums;
        let inliers = (len * tuner.observed - outliers).max(1.0);
        let tighter = (DEVIATIONS * (square / inliers).sqrt()).max(tuner.least_threshold());
        let steady = square >= 0.97 * last_square;
        if (steady && tighter > 0.7 * threshold) || steps.next().is_none() || monitor.interrupted()
        {
            return Ok(Refit { l, threshold, sparse_share: outliers / len });
        }
        factors = l.factors;
        (threshold, last_square) =
            if steady { (tighter, f64::INFINITY) } else { (threshold, square) };
    }
}
