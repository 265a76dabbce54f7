//! The cells in which a sample shows the background, whether that moves or not.
//!
//! Leaves, water and a shaken edge show colours that the background has close by. An object brings
//! others, in some of its cells at least.

use super::dynamic::phases;
use super::views::{Views, side_by_side};
use crate::model::raster::grid::{CELL, Grid};
use crate::model::raster::pixels::{blur, moved};
use crate::model::raster::thumbnail::{LUMA, Thumbnail};
use normsgd::parallel;
use normsgd::simd::vectorized;

/// How far the background may move, in a thumbnail's pixels.
const REACH: usize = 2;
/// A clear cell's colours lie outside those nearby by this many levels on average,
const EXCESS: f32 = 2.8;
/// and this share of the contrast there.
const CONTRAST: f32 = 0.025;
/// A hidden cell is clear only within this many levels of its remembered background.
const UNCOVERED: f32 = 8.0;
/// A cell needs this many samples.
const QUORUM: usize = 3;

/// Brightness, and red and blue less the brightness.
#[inline(always)]
fn opponent(thumbnail: &Thumbnail, plane: usize, out: &mut [u8]) {
    let luma = &thumbnail.planes[LUMA];
    if plane == LUMA {
        return out.copy_from_slice(luma);
    }
    for (out, (&level, &luma)) in out.iter_mut().zip(thumbnail.planes[plane].iter().zip(luma)) {
        *out = (128 + i16::from(level) - i16::from(luma)).clamp(0, 255) as u8;
    }
}

/// Replaces each level by the one that `pick` prefers within [`REACH`].
#[inline(always)]
fn widen(plane: &mut [u8], Grid { width, height, .. }: Grid, pick: impl Fn(u8, u8) -> u8) {
    let (old, mut column) = (plane.to_vec(), vec![0; width + 2 * REACH]);
    for (y, row) in plane.chunks_exact_mut(width).enumerate() {
        for by in -(REACH as isize)..=REACH as isize {
            let other = &old[moved(y, by, height) * width..];
            row.iter_mut().zip(other).for_each(|(out, &level)| *out = pick(*out, level));
        }
        column[..REACH].fill(row[0]);
        column[REACH..][..width].copy_from_slice(row);
        column[REACH + width..].fill(row[width - 1]);
        for other in column.windows(width) {
            row.iter_mut().zip(other).for_each(|(out, &level)| *out = pick(*out, level));
        }
    }
}

/// For each sample, whether each cell is clear. A `hidden` cell need not be clear in any.
pub fn clear(
    background: &Thumbnail,
    samples: &[Thumbnail],
    views: &Views,
    hidden: impl Fn(usize) -> bool,
) -> Vec<Vec<bool>> {
    let grid = background.grid;
    let ranges = [LUMA, 0, 2].map(|plane| {
        let [mut low, mut high] = [(); 2].map(|()| vec![0; grid.pixels()]);
        vectorized(
            #[inline(always)]
            || {
                opponent(background, plane, &mut low);
                high.copy_from_slice(&low);
                widen(&mut low, grid, u8::min);
                widen(&mut high, grid, u8::max);
            },
        );
        (plane, low, high)
    });
    let contrasts =
        grid.means(CELL, [&ranges[0].1, &ranges[0].2], |[low, high]| (high - low).into());
    let (excesses, distances): (Vec<_>, Vec<_>) = parallel::map(samples, |sample| {
        let [mut levels, mut excess] = [(); 2].map(|()| vec![0u8; grid.pixels()]);
        vectorized(
            #[inline(always)]
            || {
                for (plane, low, high) in &ranges {
                    opponent(sample, *plane, &mut levels);
                    for ((out, &level), (&low, &high)) in
                        excess.iter_mut().zip(&levels).zip(low.iter().zip(high))
                    {
                        *out = out
                            .saturating_add(low.saturating_sub(level) | level.saturating_sub(high));
                    }
                }
            },
        );
        let excess = grid.means(CELL, [&excess], |[excess]| excess.into());
        (excess, grid.means(CELL, [&sample.distances(background)], |[distance]| distance.into()))
    })
    .into_iter()
    .unzip();
    let phases = phases(grid, views, side_by_side(&distances), samples.len());
    let mut clear = parallel::map(&excesses, |excess| {
        // An object's strongest cell counts against its neighbours, up to a point.
        let ratio = |(excess, contrast): (&f32, &f32)| {
            [(excess / (EXCESS + CONTRAST * contrast)).min(10.0)]
        };
        let mut ratios = Vec::from_iter(excess.iter().zip(&contrasts).map(ratio));
        blur(&mut ratios, grid.across(), &mut Vec::new());
        Vec::from_iter(ratios.iter().map(|&[ratio]| ratio < 1.0))
    });
    let count = |clear: &[Vec<bool>], cell: usize| clear.iter().filter(|clear| clear[cell]).count();
    for cell in 0..grid.cells() {
        let distances = distances.iter().map(|distances| distances[cell]);
        if hidden(cell) {
            clear
                .iter_mut()
                .zip(distances)
                .for_each(|(clear, distance)| clear[cell] &= distance < UNCOVERED);
        } else if 2 * count(&clear, cell) < samples.len() && phases[cell] != 0 {
            // Waves and steps are larger than the reach.
            clear
                .iter_mut()
                .enumerate()
                .for_each(|(k, clear)| clear[cell] |= phases[cell] >> k & 1 == 1);
        } else if count(&clear, cell) < QUORUM {
            // A cell that its neighbours' objects never leave alone takes the samples that show it best.
            let limit = 1.5 * distances.clone().fold(f32::MAX, f32::min) + 4.0;
            clear
                .iter_mut()
                .zip(distances)
                .for_each(|(clear, distance)| clear[cell] |= distance < limit);
        }
    }
    clear
}
