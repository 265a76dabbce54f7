//! With L's left factor fixed, each column is a small problem, solved while its tile is in the cache.

use super::factors::Factors;
use super::tiles::{Data, Tile, observed};
use crate::parallel;
use crate::simd::vectorized;
use faer::Mat;

/// Reweighted least squares takes short steps, and stays safe up to twice their length.
const STRETCH: f32 = 1.6;

/// Corrects the right factor by Huber regression, with a ridge on each component's correction.
///
/// It takes a round of coordinate descent for each of the Huber loss's `limits`.
pub fn improve_columns(data: &Data, mut l: Factors, ridges: &[f32], limits: &[f32]) -> Factors {
    let parts = parallel::map(data.parts(), |part| {
        let mut images = vec![Vec::new(); ridges.len()];
        data.each_tile(part, |tile| {
            tile.expand(&l);
            tile.each_row(
                data,
                #[inline(always)]
                |_, values, row| {
                    values.iter_mut().zip(row).for_each(|(value, entry)| *value = entry - *value);
                },
            );
            for (image, fitted) in images.iter_mut().zip(regress(tile, &l.left, ridges, limits)) {
                image.extend_from_slice(&fitted[..tile.columns.len()]);
            }
            []
        });
        images
    });
    for r in 0..ridges.len() {
        let pairs = l.right.col_mut(r).iter_mut().zip(parts.iter().flat_map(|images| &images[r]));
        // An infinity in the data is for the solver to report.
        pairs.filter(|(_, change)| change.is_finite()).for_each(|(value, change)| *value += change);
    }
    l
}

/// Huber regression of a tile's columns on `left`. The tile holds the residuals.
fn regress(tile: &mut Tile, left: &Mat<f32>, ridges: &[f32], limits: &[f32]) -> Vec<Vec<f32>> {
    let zeros = vec![0.0; tile.stride];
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
                    for (i, row) in tile.values.chunks_exact_mut(tile.stride).enumerate() {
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
