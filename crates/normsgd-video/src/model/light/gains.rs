//! The light in a frame, as a smooth field of gains on the scene's colours.
//!
//! Each patch gives a ratio of mean colours. It counts as far as the patch still shows the scene's
//! pattern and agrees with its neighbours, which leaves out the objects.

use crate::model::raster::grid::{CELL, Grid};
use crate::model::raster::pixels::{blur, byte};
use crate::model::raster::thumbnail::{LUMA, Thumbnail};
use normsgd::simd::vectorized;
use std::array::from_fn;

/// Added to both sides of a ratio, so that black says nothing.
const HAZE: f32 = 2.0;
/// The variance of a thumbnail's noise, in levels.
const NOISE: f32 = 6.0;
/// The share of the patches' contrast that must agree on the overall gain.
const QUORUM: f32 = 0.1;
/// The share by which a patch's gain may depart from its neighbours', and more if its pattern shows.
const DEPARTURE: [f32; 2] = [0.04, 0.17];
/// The same for its colour.
const TINT: f32 = 0.04;
/// The weight of the last round's field, which so spreads to where no patch shows the scene.
const INERTIA: f32 = 0.05;
/// The most rounds of reweighting, and the change of gain below which they end.
const ROUNDS: usize = 12;
const SETTLED: f32 = 0.02;

/// A scene's thumbnail, ready for frames to be measured against.
pub struct Reference {
    pub thumbnail: Thumbnail,
    means: [Vec<f32>; 4],
    variances: Vec<f32>,
}

/// One patch of a frame over the same of the scene.
#[derive(Clone, Copy)]
pub struct Ratio {
    pub gains: [f32; 3],
    /// Its weight, from 0 to 1: a plain patch looks like any other plain thing.
    pub contrast: f32,
    /// How well it shows the scene's pattern, from 0 to 1.
    pub likeness: f32,
}

#[derive(Clone)]
pub struct Light {
    grid: Grid,
    /// Red, green and blue for each patch.
    gains: Vec<[f32; 3]>,
    /// The gains of the frame as a whole, if enough of the scene shows to tell.
    pub overall: Option<[f32; 3]>,
    /// The share of the patches that show the scene.
    pub explained: f32,
}

/// Pixels along the side of a patch.
pub fn patch(grid: Grid) -> usize {
    if grid.pixels() < 10_000 { CELL } else { 2 * CELL }
}

impl Reference {
    pub fn new(thumbnail: Thumbnail) -> Self {
        let (grid, luma) = (thumbnail.grid, &thumbnail.planes[LUMA]);
        let means: [_; 4] = from_fn(|plane| thumbnail.means(plane, patch(grid)));
        let mut variances = grid.means(patch(grid), [luma], |[a]| product(a, a));
        variances.iter_mut().zip(&means[LUMA]).for_each(|(square, mean)| *square -= mean * mean);
        Self { thumbnail, means, variances }
    }

    /// The light in a frame. Where nothing of the scene shows, it is `usual`.
    pub fn measure(&self, frame: &Thumbnail, usual: [f32; 3]) -> Light {
        let (grid, side) = (frame.grid, patch(frame.grid));
        let (seen, known) = (&frame.planes[LUMA], &self.thumbnail.planes[LUMA]);
        let means: [_; 4] = from_fn(|plane| frame.means(plane, side));
        let squares = grid.means(side, [seen], |[a]| product(a, a));
        let products = grid.means(side, [seen, known], |[a, b]| product(a, b));
        let ratio = |i: usize| {
            let gain = |c: usize| (means[c][i] + HAZE) / (self.means[c][i] + HAZE);
            let (a, b, g) = (means[LUMA][i], self.means[LUMA][i], gain(LUMA));
            let pattern = g * g * self.variances[i];
            let misfit = squares[i] - a * a - 2.0 * g * (products[i] - a * b) + pattern;
            let visible = if a.min(b) > 10.0 && a.max(b) < 250.0 { 1.0 } else { 0.1 };
            Ratio {
                gains: from_fn(gain),
                contrast: visible * contrast(pattern),
                likeness: cauchy(misfit / (NOISE + 0.25 * pattern)),
            }
        };
        Light::fit(grid, &Vec::from_iter((0..squares.len()).map(ratio)), usual)
    }
}

#[inline(always)]
fn product(a: u8, b: u8) -> u32 {
    (u16::from(a) * u16::from(b)).into()
}

/// A patch's contrast between 0 and 1, from the variance of its pattern.
#[inline(always)]
pub fn contrast(variance: f32) -> f32 {
    (variance + 4.0) / (variance + 40.0)
}

/// A weight that is a half at 1, and falls quickly beyond.
#[inline(always)]
fn cauchy(size: f32) -> f32 {
    (1.0 + size * size).recip()
}

/// The gains that most patches agree on, if they have enough of the contrast.
fn consensus(ratios: &[Ratio]) -> Option<[f32; 3]> {
    // A float's upper bits are nearly its logarithm: 16 bins an octave, from 1/16 to 16.
    const BINS: usize = 128;
    let bin = |ratio: &Ratio| {
        let bits = (ratio.gains.iter().sum::<f32>() / 3.0).to_bits() >> 19;
        (bits as usize).saturating_sub(123 << 4).min(BINS - 1)
    };
    let mut weights = [0.0; BINS + 2];
    ratios.iter().for_each(|ratio| weights[bin(ratio) + 1] += ratio.contrast * ratio.likeness);
    let height = |at: usize| weights[at] + 1.5 * weights[at + 1] + weights[at + 2];
    let peak = (0..BINS).max_by(|&a, &b| height(a).total_cmp(&height(b)))?;
    let (mut sums, mut total) = ([0.0; 3], 0.0);
    for ratio in ratios.iter().filter(|ratio| bin(ratio).abs_diff(peak) <= 1) {
        let weight = ratio.contrast * ratio.likeness;
        (sums, total) = (from_fn(|c| sums[c] + weight * ratio.gains[c]), total + weight);
    }
    let contrasts: f32 = ratios.iter().map(|ratio| ratio.contrast).sum();
    (total > QUORUM * contrasts).then(|| sums.map(|sum| sum / total))
}

impl Light {
    /// The smooth field that best agrees with the patches' `ratios`, by reweighted local means.
    pub fn fit(grid: Grid, ratios: &[Ratio], usual: [f32; 3]) -> Self {
        let (overall, across) = (consensus(ratios), grid.width / patch(grid));
        let centre = overall.unwrap_or(usual);
        let inverse = centre.map(f32::recip);
        // Each entry holds three departures from the overall gains, and their weight.
        let departures = Vec::from_iter(ratios.iter().map(|ratio| {
            from_fn::<_, 4, _>(|c| if c < 3 { ratio.gains[c] * inverse[c] - 1.0 } else { 1.0 })
        }));
        let (mut field, mut next, mut spare) =
            (vec![[0.0; 4]; ratios.len()], departures.clone(), Vec::new());
        let mut explained = 0.0;
        vectorized(
            #[inline(always)]
            || {
                for _ in 0..if overall.is_some() { ROUNDS } else { 0 } {
                    explained = 0.0;
                    for ((next, fitted), (seen, ratio)) in
                        next.iter_mut().zip(&field).zip(departures.iter().zip(ratios))
                    {
                        let errors: [f32; 3] = from_fn(|c| seen[c] - fitted[c]);
                        let level = (errors[0] + errors[1] + errors[2]) / 3.0;
                        let colour =
                            errors.iter().map(|error| (error - level).powi(2)).sum::<f32>() / 3.0;
                        // A pattern that still shows vouches for a larger change of brightness.
                        let scale = DEPARTURE[0] + DEPARTURE[1] * ratio.contrast * ratio.likeness;
                        let trust = ratio.likeness
                            * cauchy((level / scale).powi(2) + colour / (TINT * TINT));
                        let weight = trust * ratio.contrast;
                        *next = from_fn(|c| {
                            weight * seen[c] + INERTIA * if c < 3 { fitted[c] } else { 1.0 }
                        });
                        explained += f32::from(trust > 0.3);
                    }
                    blur(&mut next, across, &mut spare);
                    let mut moving = false;
                    for (fitted, next) in field.iter_mut().zip(&next) {
                        let next = next.map(|sum| sum / next[3]);
                        moving |= (next[1] - fitted[1]).abs() > SETTLED;
                        *fitted = next;
                    }
                    if !moving {
                        break;
                    }
                }
            },
        );
        let gains = field.iter().map(|fitted| from_fn(|c| centre[c] * (1.0 + fitted[c]))).collect();
        Self { grid, gains, overall, explained: explained / ratios.len() as f32 }
    }

    /// This light, on top of `other`.
    pub fn times(mut self, other: &Self) -> Self {
        for (gains, other) in self.gains.iter_mut().zip(&other.gains) {
            *gains = from_fn(|c| gains[c] * other[c]);
        }
        let under = other.overall.unwrap_or([1.0; 3]);
        Self { overall: self.overall.map(|gains| from_fn(|c| gains[c] * under[c])), ..self }
    }

    /// The gains for each pixel of an image `scale` times as large as the thumbnail.
    pub fn spread(&self, scale: usize) -> Gains {
        let (step, across) = (patch(self.grid) * scale, self.grid.width / patch(self.grid));
        let width = across * step;
        let ramp = Vec::from_iter((0..step).map(|x| (x as f32 + 0.5) / step as f32));
        let mut knots = vec![0.0; 3 * width * self.gains.len() / across];
        vectorized(
            #[inline(always)]
            || {
                for (i, out) in knots.chunks_exact_mut(width).enumerate() {
                    let (gains, c) = (&self.gains[i / 3 * across..][..across], i % 3);
                    out[..step / 2].fill(gains[0][c]);
                    out[width - step / 2..].fill(gains[across - 1][c]);
                    for (out, [a, b]) in
                        out[step / 2..].chunks_exact_mut(step).zip(gains.array_windows())
                    {
                        let (start, rise) = (a[c], b[c] - a[c]);
                        out.iter_mut().zip(&ramp).for_each(|(out, t)| *out = start + rise * t);
                    }
                }
            },
        );
        Gains { knots, width, step }
    }

    /// `thumbnail` in this light, or with this light taken out if `undo` is set.
    pub fn apply(&self, thumbnail: &mut Thumbnail, undo: bool) {
        let (gains, width) = (self.spread(1), self.grid.width);
        let mut row = vec![0.0; width];
        vectorized(
            #[inline(always)]
            || {
                for (c, plane) in thumbnail.planes.iter_mut().take(LUMA).enumerate() {
                    for (y, levels) in plane.chunks_exact_mut(width).enumerate() {
                        gains.row(y, c, &mut row);
                        for (level, &gain) in levels.iter_mut().zip(&row) {
                            *level =
                                byte(f32::from(*level) * if undo { gain.recip() } else { gain });
                        }
                    }
                }
            },
        );
        thumbnail.add_luma();
    }
}

/// A [`Light`], interpolated along the rows through the patches' centres.
pub struct Gains {
    knots: Vec<f32>,
    width: usize,
    step: usize,
}

impl Gains {
    /// Writes the gains of channel `c` in row `y`.
    #[inline(always)]
    pub fn row(&self, y: usize, c: usize, out: &mut [f32]) {
        let (y, last) = (y.saturating_sub(self.step / 2), self.knots.len() / (3 * self.width) - 1);
        let knots =
            |band: usize| &self.knots[(3 * band.min(last) + c) * self.width..][..self.width];
        let (band, share) = (y / self.step, (y % self.step) as f32 / self.step as f32);
        for (out, (above, below)) in out.iter_mut().zip(knots(band).iter().zip(knots(band + 1))) {
            *out = above + share * (below - above);
        }
    }
}
