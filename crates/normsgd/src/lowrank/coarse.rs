//! A start for a very wide matrix, from a sample of its columns.
//!
//! The sample gives the noise, the rank and U. Given U, each column is a small problem of its own,
//! solved while its tile is in the cache. That halves the passes over the matrix.

use super::factors::{Factors, Svd};
use super::tiles::{Data, Tile, observed};
use super::tuning::Tuner;
use super::{Matrix, Settings, full_batch};
use crate::simd::vectorized;
use crate::{Monitor, Result, parallel};
use faer::Mat;

/// The fewest columns in the sample.
const COLUMNS: usize = 2048;
/// The least ratio of all columns to the sampled ones at which this pays.
const SAVING: usize = 12;
/// Rounds of coordinate descent on a column.
const ROUNDS: usize = 8;
/// Reweighted least squares takes short steps, and stays safe up to twice their length.
const STRETCH: f32 = 1.6;

/// L near the solution, with `tuner` set to match, or `None` if the matrix is not wide enough.
pub fn start(
    data: &Data,
    tuner: &mut Tuner,
    settings: &Settings,
    monitor: &dyn Monitor,
) -> Result<Option<Svd>> {
    let (rows, columns) = (data.matrix.rows(), data.matrix.columns());
    let count = COLUMNS.max(4 * rows);
    if columns < SAVING * count {
        return Ok(None);
    }
    // Multiples of the golden ratio fall in step with no image's width.
    let place = |k: usize| {
        ((k as f64 + (k as f64 * 0.618_033_988_75).fract()) * columns as f64 / count as f64)
            as usize
    };
    let places: Vec<usize> = (0..count).map(place).collect();
    let mut values = vec![0.0; rows * count];
    parallel::map(values.chunks_mut(count).enumerate(), |(i, row)| {
        row.iter_mut()
            .zip(&places)
            .for_each(|(out, &j)| *out = (data.matrix.at(i, j) / data.unit) as f32);
    });
    let sample = Data { matrix: Matrix::new(&values[..], rows, count)?, unit: 1.0 };
    let (first, growth) = (sample.typical_frame().svd()?, (columns as f64 / count as f64).sqrt());
    let mut small = tuner.for_sample(&sample, &first);
    let rough = Settings { tol: 0.02, epochs: settings.epochs, ..Settings::default() };
    let l = full_batch::solve(sample, first, &mut small, &rough, monitor)?.l;
    tuner.set(small.noise, l.values.len());

    // At the solution, Uᵀ clip(M − L) = ν₁Vᵀ, which makes each column's problem a ridge regression.
    let ridges: Vec<f32> =
        l.values.iter().map(|value| (tuner.penalties.nuclear / (growth * value)) as f32).collect();
    let (left, l1) = (l.factors.left, tuner.penalties.l1 as f32);
    let parts = parallel::map(data.parts(), |part| {
        let mut images = vec![Vec::new(); ridges.len()];
        data.each_tile(part, |tile| {
            tile.each_row(
                data,
                #[inline(always)]
                |_, residual, row| residual.copy_from_slice(row),
            );
            let fitted = regress(tile, &left, &ridges, l1);
            for (image, fitted) in images.iter_mut().zip(fitted) {
                image.extend_from_slice(&fitted[..tile.columns.len()]);
            }
            []
        });
        images
    });
    let mut right = Mat::zeros(columns, ridges.len());
    for r in 0..ridges.len() {
        let image = parts.iter().flat_map(|images| &images[r]);
        // An infinity is for the solver to report.
        right
            .col_mut(r)
            .iter_mut()
            .zip(image)
            .for_each(|(out, &v)| *out = if v.is_finite() { v } else { 0.0 });
    }
    Factors { left, right }.svd().map(Some)
}

/// Huber regression of a tile's columns on `left`. The tile holds the data, and then the residuals.
fn regress(tile: &mut Tile, left: &Mat<f32>, ridges: &[f32], l1: f32) -> Vec<Vec<f32>> {
    let zeros = vec![0.0; tile.stride];
    let (mut fitted, mut change) = (vec![zeros.clone(); ridges.len()], zeros.clone());
    let (mut slope, mut curvature, mut changed) = (zeros.clone(), zeros, 0);
    for round in 0..ROUNDS {
        // The first round is plain least squares.
        let (limit, stretch) = if round == 0 { (1e18, 1.0) } else { (l1, STRETCH) };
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
