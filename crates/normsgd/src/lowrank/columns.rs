//! With L's left factor fixed, each column is a small problem, solved while its tile is in the cache.

use super::factors::Factors;
use super::tiles::{Data, observed};
use crate::parallel;
use crate::simd::{LANES, vectorized};
use faer::Mat;

/// Reweighted least squares takes short steps, and stays safe up to twice their length.
const STRETCH: f32 = 1.6;

/// Corrects the right factor by Huber regression, with a ridge on each component's correction.
///
/// It takes a round of coordinate descent for each of the Huber loss's `limits`, and passes over the
/// columns in which less than a share `busy` of the residuals is beyond the first.
pub fn improve_columns(
    data: &Data,
    mut l: Factors,
    ridges: &[f32],
    limits: &[f32],
    busy: f32,
) -> Factors {
    let (rows, limit) = (data.matrix.rows(), limits[0]);
    let parts = parallel::map(data.parts(), |part| {
        let mut changes = Vec::new();
        data.each_tile(part, |tile| {
            let mut beyond = vec![0.0; tile.stride];
            tile.expand(&l);
            tile.each_row(
                data,
                #[inline(always)]
                |_, values, row| {
                    for ((value, entry), beyond) in values.iter_mut().zip(row).zip(&mut beyond) {
                        *value = entry - *value;
                        *beyond += if value.abs() > limit { 1.0 } else { 0.0 };
                    }
                },
            );
            let chosen = Vec::from_iter(
                (0..tile.columns.len()).filter(|&j| beyond[j] >= busy * rows as f32),
            );
            let mut stride = tile.stride;
            if chosen.len() < tile.columns.len() {
                stride = chosen.len().next_multiple_of(LANES);
                for (i, (k, j)) in
                    (0..rows).flat_map(|i| chosen.iter().enumerate().map(move |at| (i, at)))
                {
                    tile.values[i * stride + k] = tile.values[i * tile.stride + j];
                }
            }
            if stride > 0 {
                let fitted = regress(&mut tile.values[..rows * stride], &l.left, ridges, limits);
                changes.push((tile.columns.start, chosen, fitted));
            }
            []
        });
        changes
    });
    for (start, chosen, fitted) in parts.into_iter().flatten() {
        for (r, changes) in fitted.into_iter().enumerate() {
            // An infinity in the data is for the solver to report.
            let changes = chosen.iter().zip(changes).filter(|(_, change)| change.is_finite());
            changes.for_each(|(j, change)| l.right[(start + j, r)] += change);
        }
    }
    l
}

/// Huber regression on `left` of the columns of `residuals`, which are stored row by row.
fn regress(
    residuals: &mut [f32],
    left: &Mat<f32>,
    ridges: &[f32],
    limits: &[f32],
) -> Vec<Vec<f32>> {
    let stride = residuals.len() / left.nrows();
    let zeros = vec![0.0; stride];
    let (mut fitted, mut change) = (vec![zeros.clone(); ridges.len()], zeros.clone());
    let (mut slope, mut curvature, mut changed) = (zeros.clone(), zeros, 0);
    for (round, &limit) in limits.iter().enumerate() {
        let stretch = if round == 0 { 1.0 } else { STRETCH };
        for (r, &ridge) in ridges.iter().enumerate() {
            slope.fill(0.0);
            curvature.fill(0.0);
            vectorized(
                #[inline(always)]
                || {
                    for (i, row) in residuals.chunks_exact_mut(stride).enumerate() {
                        sweep(
                            row,
                            &change,
                            [left[(i, changed)], left[(i, r)], limit],
                            &mut slope,
                            &mut curvature,
                        );
                    }
                },
            );
            for (j, value) in fitted[r].iter_mut().enumerate() {
                change[j] = stretch * (slope[j] - ridge * *value) / (curvature[j] + ridge);
                *value += change[j];
            }
            changed = r;
        }
    }
    fitted
}

/// Takes the last change off one row's residuals, and adds the row's terms for the next.
#[inline(always)]
fn sweep(
    row: &mut [f32],
    change: &[f32],
    [last, u, limit]: [f32; 3],
    slope: &mut [f32],
    curvature: &mut [f32],
) {
    for (((residual, change), slope), curvature) in
        row.iter_mut().zip(change).zip(slope).zip(curvature)
    {
        *residual -= last * change;
        let size = residual.abs();
        let weight = observed(u * limit / if size < limit { limit } else { size });
        *slope += weight * observed(*residual);
        *curvature += weight * u;
    }
}
