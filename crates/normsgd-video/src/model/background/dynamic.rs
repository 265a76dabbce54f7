//! Cells whose background never holds still, such as water or an escalator.
//!
//! A place behind a crowd changes all the time too, but there one view comes back, and no other
//! does. On water no view comes back, and on an escalator all do.

use super::views::Views;
use crate::model::light::patterns::Lanes;
use crate::model::raster::grid::Grid;
use crate::model::raster::pixels::{blur, quantile};
use normsgd::simd::vectorized;

/// A view does not come back if this share of the samples reaches
const NEAREST: f32 = 0.06;
/// this share of their median distance from it.
const FAR: f32 = 0.45;
/// All views come back if the median one is no more unlike its nearest than this.
const CYCLIC: f32 = 0.6;
/// A sample at this many times the median distance shows an object all the same.
const OBJECT: f32 = 1.6;

/// For each cell, a bit for each of `count` samples that is a phase of the background's motion.
/// `distances` are the samples' from the background.
pub fn phases(grid: Grid, views: &Views, mut distances: Vec<Lanes<f32>>, count: usize) -> Vec<u64> {
    // One cell of water may look the same twice by chance, but not its neighbours too.
    let mut spare = Vec::new();
    vectorized(
        #[inline(always)]
        || (0..2).for_each(|_| blur(&mut distances, grid.across(), &mut spare)),
    );
    let at = |lanes: &Lanes<f32>, share| quantile(lanes[..count].iter().copied(), share);
    // Each of the two signs, in units of its threshold.
    let mut signs = Vec::from_iter((0..grid.cells()).map(|cell| {
        if 3 * views.changes[cell] < 2 * count {
            return [0.0; 2];
        }
        let near = at(&distances[cell], NEAREST) / (at(&distances[cell], 0.5) + 0.1);
        [near / FAR, CYCLIC / at(&views.unlike[cell], 0.5)]
    }));
    // Such a motion covers many cells.
    (0..6).for_each(|_| blur(&mut signs, grid.across(), &mut Vec::new()));
    let phases = |(signs, distances): (&[f32; 2], &Lanes<f32>)| {
        if signs[0].max(signs[1]) < 1.0 {
            return 0;
        }
        let limit = OBJECT * at(distances, 0.5);
        (0..count).map(|k| u64::from(distances[k] < limit) << k).sum()
    };
    signs.iter().zip(&distances).map(phases).collect()
}
