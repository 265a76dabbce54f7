//! The light in a window's samples before their background is known, by robust PCA.
//!
//! The matrix has a row for each sample and a column for each patch. An entry is the patch's
//! brightness if the sample shows its recurring pattern, and is otherwise missing. The low-rank
//! part is then the light, behind the objects too.

use super::gains::{Light, Ratio, contrast, patch};
use crate::ensure;
use crate::model::light::patterns::Patterns;
use crate::model::raster::grid::{CELL, Grid};
use normsgd::lowrank::{Decomposition, Matrix, Settings, fit};
use normsgd::{Monitor, Result, Status, parallel};

/// Each sample's light, relative to the window's average, and the decomposition that gave it.
pub fn lights(
    grid: Grid,
    patterns: &Patterns,
    settings: &Settings,
    monitor: &dyn Monitor,
) -> Result<(Vec<Light>, Decomposition)> {
    let (views, samples) = (patterns.views(None), patterns.samples);
    // Each patch is stood for by its cell with the clearest pattern.
    let (side, texture) =
        (patch(grid) / CELL, |cell: usize| patterns.texture(cell, views.best[cell]));
    let across = grid.across() / side;
    let cells = Vec::from_iter((0..grid.cells() / (side * side)).map(|at| {
        let corner = side * (at / across * grid.across() + at % across);
        let cells = (0..side * side).map(|i| corner + i / side * grid.across() + i % side);
        cells.max_by(|&a, &b| texture(a).total_cmp(&texture(b))).unwrap_or(corner)
    }));
    let entry = |k: usize, cell: usize| match k == views.best[cell]
        || patterns.share(cell, views.best[cell], k)
    {
        true => patterns.levels[cell][k],
        false => f32::NAN,
    };
    let values =
        Vec::from_iter((0..samples).flat_map(|k| cells.iter().map(move |&cell| entry(k, cell))));
    let found = fit(Matrix::new(&values[..], samples, cells.len())?, settings, monitor)?;
    ensure!(found.status != Status::Diverged, "the method {}", found.status);
    let mut low_rank = vec![0f32; values.len()];
    found.background.low_rank(&found.weights(), &mut low_rank)?;

    // A row with few entries says little, about itself or about the average.
    let rows = || low_rank.chunks_exact(cells.len()).zip(values.chunks_exact(cells.len()));
    let (mut average, mut total) = (vec![0.0; cells.len()], 0.0);
    for (levels, entries) in rows() {
        let weight = (entries.iter().filter(|entry| !entry.is_nan()).count() as f32).powi(2);
        normsgd::simd::add_scaled(&mut average, weight, levels);
        total += weight;
    }
    let lights = parallel::map(rows(), |(levels, entries)| {
        let ratio = |i: usize| Ratio {
            gains: [(levels[i].max(0.0) + 2.0) / ((average[i] / total).max(0.0) + 2.0); 3],
            contrast: contrast(2.0 * texture(cells[i]).powi(2)),
            likeness: if entries[i].is_nan() { 0.0 } else { 1.0 },
        };
        Light::fit(grid, &Vec::from_iter((0..cells.len()).map(ratio)), [1.0; 3])
    });
    Ok((lights, found))
}
