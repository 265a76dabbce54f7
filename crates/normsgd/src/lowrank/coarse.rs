//! A start for a very wide matrix, from a sample of its columns.
//!
//! The sample gives the noise, the rank and U. The other columns are then fitted to U in one
//! pass, which leaves the solver a few steps to take.

use super::columns::improve_columns;
use super::decomposition::Parts;
use super::factors::{Factors, Svd};
use super::tiles::Data;
use super::tuning::Tuner;
use super::{Matrix, Settings, full_batch};
use crate::{Monitor, Result, parallel};
use faer::Mat;

/// The fewest columns in the sample.
const COLUMNS: usize = 2048;
/// The least ratio of all columns to the sampled ones at which this pays.
const SAVING: usize = 12;
/// Rounds of coordinate descent on a column.
const ROUNDS: usize = 8;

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
    let rough = Settings {
        tol: 0.02,
        epochs: settings.epochs,
        refit: settings.refit,
        ..Settings::default()
    };
    let Parts { l, shrinkage, .. } =
        full_batch::solve(sample, first, &mut small, &rough, monitor)?.parts;
    let l = if shrinkage == 0.0 { small.shrink(&l) } else { l };
    tuner.set(small.level, l.values.len());
    tuner.noise = small.noise;

    // At the solution, Uᵀ clip(M − L) = ν₁Vᵀ, which makes each column's problem a ridge regression.
    let ridges: Vec<f32> =
        l.values.iter().map(|value| (tuner.penalties.nuclear / (growth * value)) as f32).collect();
    let start = Factors { left: l.factors.left, right: Mat::zeros(columns, ridges.len()) };
    let l1 = tuner.penalties.l1 as f32;
    // The first round is plain least squares.
    let limits: Vec<f32> = (0..ROUNDS).map(|round| if round == 0 { 1e18 } else { l1 }).collect();
    improve_columns(data, start, &ridges, &limits, 0.0).svd().map(Some)
}
