//! How alike the samples' patterns are in each cell, whatever their brightness.

use crate::model::raster::grid::{CELL, Grid};
use crate::model::raster::pixels::byte;
use crate::model::raster::thumbnail::{LUMA, Thumbnail};
use normsgd::parallel;
use normsgd::simd::vectorized;

/// The most samples. A cell's samples lie side by side in one vector.
pub const SAMPLES: usize = 64;
/// Distances are bytes, with this many steps to a level.
pub const STEPS: f32 = 4.0;
const AREA: usize = CELL * CELL;

/// A number for each sample.
pub type Lanes<T> = [T; SAMPLES];

pub struct Patterns {
    pub grid: Grid,
    pub samples: usize,
    /// A row for each cell and sample.
    pub distances: Vec<Lanes<u8>>,
    /// The pixels' mean departure from the cell's brightness, in levels.
    pub textures: Vec<Lanes<f32>>,
    /// The mean brightness.
    pub levels: Vec<Lanes<f32>>,
}

impl Patterns {
    pub fn new(samples: &[Thumbnail]) -> Self {
        let (grid, count) = (samples[0].grid, samples.len());
        let mut distances = vec![[u8::MAX; SAMPLES]; grid.cells() * count];
        let [mut textures, mut levels] = [(); 2].map(|()| vec![[0.0; SAMPLES]; grid.cells()]);
        let across = grid.across();
        let rows = distances
            .chunks_mut(across * count)
            .zip(textures.chunks_mut(across))
            .zip(levels.chunks_mut(across));
        parallel::map(rows.enumerate(), |(row, ((distances, textures), levels))| {
            let mut band = vec![[0; SAMPLES]; CELL * grid.width];
            for (k, sample) in samples.iter().enumerate() {
                let luma = &sample.planes[LUMA][row * band.len()..];
                band.iter_mut().zip(luma).for_each(|(lanes, &level)| lanes[k] = level);
            }
            vectorized(
                #[inline(always)]
                || {
                    for (x, distances) in distances.chunks_mut(count).enumerate() {
                        let pixels = std::array::from_fn(|i| {
                            band[i / CELL * grid.width + x * CELL + i % CELL]
                        });
                        (levels[x], textures[x]) = compare(pixels, distances);
                    }
                },
            );
        });
        Self { grid, samples: count, distances, textures, levels }
    }

    /// Whether samples `a` and `b` show the same clear pattern in a cell.
    pub fn share(&self, cell: usize, a: usize, b: usize) -> bool {
        let distance = f32::from(self.distances[cell * self.samples + a][b]) / STEPS;
        distance < 0.4 * self.textures[cell][a] + 0.25
    }

    pub fn texture(&self, cell: usize, sample: usize) -> f32 {
        self.textures[cell][sample]
    }
}

/// Writes the distances between one cell's patterns, and returns their levels and textures.
#[inline(always)]
fn compare(mut pixels: [Lanes<u8>; AREA], distances: &mut [Lanes<u8>]) -> (Lanes<f32>, Lanes<f32>) {
    let mut levels = [0.0; SAMPLES];
    for pixel in &pixels {
        (0..SAMPLES).for_each(|k| levels[k] += f32::from(pixel[k]) / AREA as f32);
    }
    // Half of a change of level is put down to the light, so that dark noise is not blown up.
    let typical = levels.iter().sum::<f32>() / distances.len() as f32 + 1.0;
    let mut gains = [0.0; SAMPLES];
    (0..SAMPLES).for_each(|k| gains[k] = 2.0 * typical / (levels[k] + typical));
    for pixel in &mut pixels {
        (0..SAMPLES)
            .for_each(|k| pixel[k] = byte(128.0 + gains[k] * (f32::from(pixel[k]) - levels[k])));
    }
    let mut textures = [0.0; SAMPLES];
    for pixel in &pixels {
        (0..SAMPLES).for_each(|k| textures[k] += f32::from(pixel[k].abs_diff(128)) / AREA as f32);
    }
    for (j, distances) in distances.iter_mut().enumerate() {
        let mut sums = [0u16; SAMPLES];
        for pixel in &pixels {
            let own = pixel[j];
            (0..SAMPLES).for_each(|k| sums[k] += u16::from(pixel[k].abs_diff(own)));
        }
        (0..SAMPLES)
            .for_each(|k| distances[k] = (sums[k] / (AREA as u16 / STEPS as u16)).min(255) as u8);
    }
    (levels, textures)
}
