//! A scene at full size: each pixel's mean and spread over the samples in which it is clear.

use super::scene::Scene;
use crate::model::light::gains::Gains;
use crate::model::raster::grid::{CELL, Grid};
use crate::model::raster::pixels::{byte, moved, overlap, quantile, split, within};
use crate::model::raster::thumbnail::Shift;
use normsgd::parallel;
use normsgd::simd::vectorized;
use std::ops::Range;

/// Codecs leave errors of this many levels around moving objects, in brightness and colour.
const FLOOR: [f32; 2] = [6.0, 5.5];
/// The mask is a vote among pixels, so the sensor's noise needs few standard deviations,
const GRAIN: f32 = 1.8;
/// and the rest of the variance, which moves neighbours together, needs more.
const SWAY: f32 = 2.5;
/// The earlier scene weighs as much as this many samples.
const MEMORY: f32 = 10.0;

pub struct Sample<'a> {
    pub frame: &'a [u8],
    pub shift: Shift,
    pub light: Gains,
    /// Whether each cell shows the background.
    pub clear: &'a [bool],
}

/// The scene before, its light now, and the cells in which it still holds.
pub struct Earlier<'a> {
    pub scene: &'a Scene,
    pub light: Gains,
    pub holds: Vec<bool>,
}

/// The pixels of one row of cells.
struct Band {
    /// A plane for each channel.
    means: Vec<Vec<u8>>,
    /// Of the brightness, and of the channels' departures from it.
    variances: [Vec<f32>; 2],
    /// The earlier scene's share.
    kept: Vec<f32>,
}

/// A scene's planes and its tolerances.
pub fn moments(
    grid: Grid,
    samples: &[Sample],
    earlier: Option<&Earlier>,
) -> (Vec<Vec<u8>>, [Vec<u8>; 2]) {
    let (shape, side) = (grid.frame, CELL * grid.scale);
    let bands = parallel::map((0..shape.height).step_by(side), |top| {
        let rows = top..shape.height.min(top + side);
        match shape.channels {
            1 => Band::new::<1>(grid, samples, earlier, rows),
            _ => Band::new::<3>(grid, samples, earlier, rows),
        }
    });
    let plane = |c: usize| Vec::from_iter(bands.iter().map(|band| &band.means[c][..])).concat();
    (
        (0..shape.channels).map(plane).collect(),
        [0, 1].map(|kind| tolerances(grid, &bands, earlier, kind)),
    )
}

/// The tolerances of brightness (`kind` 0) or colour, from the variances of 3×3 pixels.
fn tolerances(grid: Grid, bands: &[Band], earlier: Option<&Earlier>, kind: usize) -> Vec<u8> {
    let (shape, side, width) = (grid.frame, CELL * grid.scale, grid.frame.width);
    let row = |y: usize| &bands[y / side].variances[kind][y % side * width..][..width];
    let some = (0..shape.height).step_by(side).flat_map(|y| row(y).iter().step_by(side).copied());
    let noise = quantile(some, 0.25).max(0.0);
    let sway = SWAY.powi(2);
    let least = FLOOR[kind].powi(2) + GRAIN.powi(2) * noise;
    let mut tolerances = earlier
        .map_or_else(|| vec![0; shape.pixels()], |earlier| earlier.scene.tolerances[kind].clone());
    parallel::map(
        tolerances.chunks_mut(side * width).zip(bands).enumerate(),
        |(index, (out, band))| {
            let mut columns = vec![0.0; width + 2];
            vectorized(
                #[inline(always)]
                || {
                    for (y, (out, kept)) in
                        (index * side..).zip(out.chunks_mut(width).zip(band.kept.chunks(width)))
                    {
                        let [above, own, below] =
                            [-1, 0, 1].map(|by| row(moved(y, by, shape.height)));
                        for (sum, ((a, b), c)) in
                            columns[1..].iter_mut().zip(above.iter().zip(own).zip(below))
                        {
                            *sum = a + b + c;
                        }
                        (columns[0], columns[width + 1]) = (columns[1], columns[width]);
                        let sums = columns.iter().zip(&columns[1..]).zip(&columns[2..]);
                        for ((out, kept), ((a, b), c)) in out.iter_mut().zip(kept).zip(sums) {
                            let square =
                                least + sway * within((a + b + c) / 9.0 - noise, 0.0, f32::MAX);
                            *out = byte(
                                (square * (1.0 - kept) + f32::from(*out).powi(2) * kept).sqrt(),
                            );
                        }
                    }
                },
            );
        },
    );
    tolerances
}

/// Pixels that are summed at once.
const RUN: usize = 16;
/// Over the samples: their weight, red, green, blue, and the squares of brightness and of colour.
type Sums = [[f32; RUN]; 6];

#[inline(always)]
fn add<const C: usize>(
    sums: &mut Sums,
    weights: &[f32; RUN],
    seen: [&[u8; RUN]; C],
    scales: [&[f32; RUN]; C],
) {
    let mut next = *sums;
    for x in 0..RUN {
        let level = |c: usize| f32::from(seen[c % C][x]) * scales[c % C][x];
        let (red, green, blue) = (level(0), level(1), level(2));
        let [luma, colour] = squares([red, green, blue]);
        let terms = [1.0, red, green, blue, luma, colour];
        for i in 0..6 {
            next[i][x] += weights[x] * terms[i];
        }
    }
    *sums = next;
}

/// The square of the brightness, and the mean square of the channels' departures from it.
#[inline(always)]
fn squares([red, green, blue]: [f32; 3]) -> [f32; 2] {
    let luma = (red + green + blue) * (1.0 / 3.0);
    [
        luma * luma,
        ((red - luma).powi(2) + (green - luma).powi(2) + (blue - luma).powi(2)) * (1.0 / 3.0),
    ]
}

impl Band {
    fn new<const C: usize>(
        grid: Grid,
        samples: &[Sample],
        earlier: Option<&Earlier>,
        rows: Range<usize>,
    ) -> Self {
        let (shape, side, width) = (grid.frame, CELL * grid.scale, grid.frame.width);
        let (runs, first_cell) = (width.div_ceil(RUN), rows.start / side * grid.across());
        let mut sums = vec![[[0.0; RUN]; 6]; rows.len() * runs];
        let mut seen = [(); C].map(|()| vec![[0; RUN]; runs]);
        let (mut scales, mut weights) =
            ([(); C].map(|()| vec![[1.0; RUN]; runs]), vec![[0.0; RUN]; runs]);
        let mut band =
            Self { means: vec![Vec::new(); C], variances: Default::default(), kept: Vec::new() };
        vectorized(
            #[inline(always)]
            || {
                for sample in samples {
                    for (weights, &clear) in
                        weights.as_flattened_mut().chunks_mut(side).zip(&sample.clear[first_cell..])
                    {
                        weights.fill(f32::from(clear));
                    }
                    for (c, scales) in scales.iter_mut().enumerate() {
                        sample.light.row(
                            rows.start.midpoint(rows.end),
                            c,
                            scales.as_flattened_mut(),
                        );
                        scales.as_flattened_mut().iter_mut().for_each(|gain| *gain = gain.recip());
                    }
                    let (xs, start) = overlap(width, sample.shift[0]);
                    for (y, sums) in rows.clone().zip(sums.chunks_exact_mut(runs)) {
                        let at = (moved(y, sample.shift[1], shape.height) * width + start) * C;
                        (0..width * C).step_by(64).for_each(|x| {
                            normsgd::simd::prefetch(sample.frame, at + 2 * width * C + x)
                        });
                        split::<C>(
                            &sample.frame[at..][..xs.len() * C],
                            seen.each_mut().map(|row| &mut row.as_flattened_mut()[xs.start..]),
                        );
                        for row in seen.each_mut().map(|row| row.as_flattened_mut()) {
                            let (first, last) = (row[xs.start], row[xs.end - 1]);
                            row[..xs.start].fill(first);
                            row[xs.end..].fill(last);
                        }
                        for (i, (sums, weights)) in sums.iter_mut().zip(&weights).enumerate() {
                            add::<C>(
                                sums,
                                weights,
                                seen.each_ref().map(|row| &row[i]),
                                scales.each_ref().map(|row| &row[i]),
                            );
                        }
                    }
                }
                // The weights now serve for the earlier scene, and the scales for its levels.
                let memories = weights.as_flattened_mut().chunks_mut(side).enumerate();
                memories.for_each(|(x, memory)| {
                    let holds =
                        earlier.map(|earlier| earlier.holds.get(first_cell + x) == Some(&true));
                    memory.fill(holds.map_or(0.0, |holds| if holds { MEMORY } else { 1e-3 }));
                });
                for (y, sums) in rows.clone().zip(sums.chunks_exact(runs)) {
                    for (c, levels) in scales.iter_mut().enumerate() {
                        let Some(Earlier { scene, light, .. }) = earlier else { break };
                        light.row(y, c, levels.as_flattened_mut());
                        let pairs =
                            levels.as_flattened_mut().iter_mut().zip(&scene.planes[c][y * width..]);
                        pairs.for_each(|(gain, &level)| *gain *= f32::from(level));
                    }
                    for (i, (sums, memory)) in sums.iter().zip(&weights).enumerate() {
                        band.push::<C>(
                            sums,
                            memory,
                            scales.each_ref().map(|row| &row[i]),
                            RUN.min(width - i * RUN),
                        );
                    }
                }
            },
        );
        band
    }

    /// Appends `len` pixels, from their sums and from the earlier scene's weight and levels.
    #[inline(always)]
    fn push<const C: usize>(
        &mut self,
        sums: &Sums,
        memory: &[f32; RUN],
        known: [&[f32; RUN]; C],
        len: usize,
    ) {
        let (mut means, mut variances, mut kept) = ([[0; RUN]; C], [[0.0; RUN]; 2], [0.0; RUN]);
        for x in 0..RUN {
            let mean = |i: usize| sums[i][x] / (sums[0][x] + 1e-9);
            let levels = [mean(1), mean(2), mean(3)];
            let [luma, colour] = squares(levels);
            (variances[0][x], variances[1][x]) = (mean(4) - luma, mean(5) - colour);
            kept[x] = memory[x] / (memory[x] + sums[0][x] + 1e-9);
            for c in 0..C {
                means[c][x] = byte(levels[c] * (1.0 - kept[x]) + known[c][x] * kept[x]);
            }
        }
        self.means
            .iter_mut()
            .zip(&means)
            .for_each(|(plane, run)| plane.extend_from_slice(&run[..len]));
        self.variances
            .iter_mut()
            .zip(&variances)
            .for_each(|(plane, run)| plane.extend_from_slice(&run[..len]));
        self.kept.extend_from_slice(&kept[..len]);
    }
}
