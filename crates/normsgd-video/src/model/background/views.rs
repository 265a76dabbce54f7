//! Which view of each cell is the background: the one that recurs unchanged, however seldom.
//!
//! A crowd or a leaf may cover a cell most of the time, but never looks quite the same twice.

use crate::model::light::gains::Light;
use crate::model::light::patterns::{Lanes, Patterns, SAMPLES, STEPS};
use crate::model::raster::grid::CELL;
use crate::model::raster::pixels::{blur, byte, within};
use crate::model::raster::thumbnail::Thumbnail;
use normsgd::parallel;
use normsgd::simd::vectorized;

/// A view recurs if it is close to this many others, of [`SAMPLES`].
const NEAREST: usize = 6;
/// A distance is measured against the cell's texture and this many levels,
const PLAIN: f32 = 3.0;
/// and below this share of those the view recurs exactly.
const EXACT: f32 = 0.15;
/// Among views that recur exactly, this much decides for the more common.
const MAJORITY: f32 = 0.15;
/// A cell above this level in a bright frame is overexposed, and recurs only by showing nothing.
const WHITE: f32 = 225.0;

/// Each cell's likeliest background.
pub struct Views {
    /// The sample that shows it,
    pub best: Vec<usize>,
    /// and how poorly that one recurs.
    pub costs: Vec<f32>,
    /// How far each sample's view is from the one most like it, on the same scale.
    pub unlike: Vec<Lanes<f32>>,
    /// The number of samples that differ from the one before.
    pub changes: Vec<usize>,
}

/// One number of each sample's cell, side by side.
pub fn side_by_side(values: &[Vec<f32>]) -> Vec<Lanes<f32>> {
    let mut lanes = vec![[0.0; SAMPLES]; values[0].len()];
    for (cell, lanes) in lanes.iter_mut().enumerate() {
        lanes.iter_mut().zip(values).for_each(|(lane, values)| *lane = values[cell]);
    }
    lanes
}

impl Patterns {
    /// The views that recur best: in pattern alone, or in colour too if there are `samples`
    /// from which their lights have been taken out.
    pub fn views(&self, samples: Option<(&[Thumbnail], &[Light])>) -> Views {
        let (grid, count) = (self.grid, self.samples);
        let colours = samples.map_or(Vec::new(), |(samples, _)| {
            parallel::map(0..3, |c| {
                side_by_side(&Vec::from_iter(samples.iter().map(|sample| sample.means(c, CELL))))
            })
        });
        let mut bright = [false; SAMPLES];
        for (bright, light) in bright.iter_mut().zip(samples.map_or(&[][..], |(_, lights)| lights))
        {
            *bright = light.overall.is_some_and(|[gain, ..]| gain > 1.05);
        }
        let [mut costs, mut unlike] = [(); 2].map(|()| vec![[0.0; SAMPLES]; grid.cells()]);
        let mut changes = vec![0; grid.cells()];
        let rows = costs.chunks_mut(grid.across()).zip(unlike.chunks_mut(grid.across()));
        let rows = rows.zip(changes.chunks_mut(grid.across()));
        parallel::map(rows.enumerate(), |(row, ((costs, unlike), changes))| {
            vectorized(
                #[inline(always)]
                || {
                    for (cell, (costs, unlike)) in
                        (row * grid.across()..).zip(costs.iter_mut().zip(unlike))
                    {
                        let mut tints = [[0u8; SAMPLES]; 3];
                        for (tints, means) in tints.iter_mut().zip(&colours) {
                            (0..SAMPLES).for_each(|k| tints[k] = byte(means[cell][k]));
                        }
                        let distances = &self.distances[cell * count..][..count];
                        (*costs, *unlike, changes[cell % grid.across()]) =
                            recurrence(distances, &tints, &self.textures[cell]);
                        for k in 0..SAMPLES {
                            let glare = f32::from(bright[k] & (self.levels[cell][k] > WHITE));
                            (costs[k], unlike[k]) = (costs[k] + glare, unlike[k] + glare);
                        }
                    }
                },
            );
        });
        // An object is larger than a cell, so a view counts for more where its neighbours recur too.
        let mut spare = Vec::new();
        vectorized(
            #[inline(always)]
            || (0..2).for_each(|_| blur(&mut costs, grid.across(), &mut spare)),
        );
        let choose = |costs: &Lanes<f32>| {
            (1..count)
                .fold((0, costs[0]), |best, k| if costs[k] < best.1 { (k, costs[k]) } else { best })
        };
        let (best, costs) = costs.iter().map(choose).unzip();
        Views { best, costs, unlike, changes }
    }
}

/// How poorly each sample's view of one cell recurs: among its nearest few, and at the very nearest.
/// The last number is that of the samples that differ from the one before.
#[inline(always)]
fn recurrence(
    distances: &[Lanes<u8>],
    tints: &[Lanes<u8>; 3],
    textures: &Lanes<f32>,
) -> (Lanes<f32>, Lanes<f32>, usize) {
    let (count, mut changes) = (distances.len(), 0);
    let (mut alike, mut many) = ([0u8; SAMPLES], [0u8; SAMPLES]);
    (0..SAMPLES).for_each(|k| alike[k] = byte(STEPS * (2.0 + 0.3 * textures[k])));
    // Each sample's least distances in order, from the one to itself on.
    let mut least = [[u8::MAX; SAMPLES]; NEAREST + 1];
    for (j, distances) in distances.iter().enumerate() {
        let mut row = *distances;
        for tints in tints {
            let own = tints[j];
            (0..SAMPLES).for_each(|k| row[k] = row[k].saturating_add(tints[k].abs_diff(own)));
        }
        (0..SAMPLES).for_each(|k| many[k] += u8::from(row[k] <= alike[k]));
        changes += usize::from(row[j.saturating_sub(1)] > alike[j]);
        for least in &mut least {
            (0..SAMPLES)
                .for_each(|k| (least[k], row[k]) = (least[k].min(row[k]), least[k].max(row[k])));
        }
    }
    let nearest = count.div_ceil(SAMPLES / NEAREST).clamp(1, NEAREST);
    let (mut costs, mut unlike) = ([0.0; SAMPLES], [0.0; SAMPLES]);
    for least in &least[1..=nearest] {
        (0..SAMPLES).for_each(|k| costs[k] += f32::from(least[k]));
    }
    for k in 0..SAMPLES {
        let scale = (STEPS * (textures[k] + PLAIN)).recip();
        let size = |distance: f32| within(distance * scale, EXACT, f32::MAX).sqrt();
        costs[k] = size(costs[k] / nearest as f32) - MAJORITY * f32::from(many[k]) / count as f32;
        unlike[k] = size(least[1][k].into());
    }
    (costs, unlike, changes)
}
