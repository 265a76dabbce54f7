//! The colours that the background's own motion brings to each part of the scene.
//!
//! A pixel at the edge of a tree is sky in one frame and leaf in the next. A tolerance wide enough
//! for both would hide a person too, so the leaves' colours are listed instead.

use crate::model::raster::grid::{CELL, Grid};
use crate::model::raster::thumbnail::Thumbnail;
use normsgd::parallel;
use normsgd::simd::vectorized;

/// Pixels of a thumbnail along the side of a block, which has one palette. Saved backgrounds
/// number their blocks, so this and the thumbnail's size are part of their format.
pub const BLOCK: usize = 2 * CELL;
/// The colours that are told apart.
pub const COLOURS: usize = 4096;
/// A pixel strays if it is this many levels from its background.
const STRAY: u8 = 20;
/// The background moves where this share of the pixels strays,
const DYNAMIC: f32 = 0.05;
/// and a colour is part of it if it has this share.
const COMMON: f32 = 2e-4;

/// A bit for each colour.
pub type Palette = [u8; COLOURS / 8];

/// A colour's number: 16 steps of brightness, and 16 each of red and blue less the brightness.
#[inline(always)]
pub fn colour([red, green, blue]: [u8; 3]) -> u16 {
    let [red, green, blue] = [red, green, blue].map(i16::from);
    let luma = (red + 2 * green + blue + 2) >> 2;
    let tint = |level: i16| ((level - luma + 68) >> 3).clamp(0, 15);
    (tint(red) << 8 | tint(blue) << 4 | luma >> 4) as u16
}

#[inline(always)]
pub fn holds(palette: &Palette, colour: u16) -> bool {
    palette[usize::from(colour) / 8 % palette.len()] >> (colour % 8) & 1 == 1
}

/// The number of blocks in a frame.
pub fn blocks(frame: crate::Shape) -> usize {
    Grid::new(frame).pixels() / (BLOCK * BLOCK)
}

/// Each block's palette, if its background moves, from the `clear` cells of `samples`.
pub fn learn(
    background: &Thumbnail,
    samples: &[Thumbnail],
    clear: &[Vec<bool>],
) -> Vec<Option<Box<Palette>>> {
    let grid @ Grid { width, height, .. } = background.grid;
    let (across, down) = (width / BLOCK, height / BLOCK);
    // For each block, the colour of every pixel that has strayed from the background.
    let strays = parallel::map(0..down, |band| {
        let (mut strays, len) = (vec![Vec::new(); across], BLOCK * width);
        let known = [0, 1, 2].map(|c| &background.planes[c][band * len..][..len]);
        let mut colours = vec![0u16; len];
        for (sample, clear) in samples.iter().zip(clear) {
            let seen = [0, 1, 2].map(|c| &sample.planes[c][band * len..][..len]);
            vectorized(
                #[inline(always)]
                || {
                    let (seen, known) = (
                        seen.map(|plane| &plane[..colours.len()]),
                        known.map(|plane| &plane[..colours.len()]),
                    );
                    for (i, out) in colours.iter_mut().enumerate() {
                        let apart = |c: usize| seen[c][i].abs_diff(known[c][i]);
                        let own = colour([seen[0][i], seen[1][i], seen[2][i]]) + 1;
                        *out = if apart(0).max(apart(1)).max(apart(2)) > STRAY { own } else { 0 };
                    }
                },
            );
            for (y, row) in colours.chunks_exact(width).enumerate() {
                let clear = &clear[grid.cell_at(0, band * BLOCK + y)..];
                for (x, (part, &clear)) in row.as_chunks::<CELL>().0.iter().zip(clear).enumerate() {
                    if *part != [0; CELL] && clear {
                        strays[x * CELL / BLOCK]
                            .extend(part.iter().filter_map(|colour| colour.checked_sub(1)));
                    }
                }
            }
        }
        strays
    });
    parallel::map(0..across * down, |block| {
        let near = |at: usize, len: usize| at.saturating_sub(1)..len.min(at + 2);
        let around = Vec::from_iter(
            strays[near(block / across, down)]
                .iter()
                .flat_map(|row| &row[near(block % across, across)]),
        );
        let pixels = (around.len() * samples.len() * BLOCK * BLOCK) as f32;
        if (around.iter().map(|strays| strays.len()).sum::<usize>() as f32) < DYNAMIC * pixels {
            return None;
        }
        let mut counts = [0u16; COLOURS];
        for &colour in around.into_iter().flatten() {
            counts[usize::from(colour) % COLOURS] += 1;
        }
        let least = (COMMON * pixels).max(2.0) as u16;
        let mut palette = Box::new([0; COLOURS / 8]);
        for (out, counts) in
            palette.as_chunks_mut::<2>().0.iter_mut().zip(counts.as_chunks::<16>().0)
        {
            let bits =
                (0..16).fold(0u16, |bits, luma| bits | u16::from(counts[luma] >= least) << luma);
            // A thumbnail blurs the lightest and the darkest away.
            *out = (bits | bits << 1 | bits >> 1).to_le_bytes();
        }
        Some(palette)
    })
}
