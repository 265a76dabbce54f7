//! Pixels against their background.

use crate::model::background::palette::{BLOCK, Palette, colour, holds};
use crate::model::background::scene::Scene;
use crate::model::background::shadow::Shadow;
use crate::model::light::gains::Light;
use crate::model::raster::grid::Grid;
use crate::model::raster::pixels::{byte, join, moved, overlap, split, within};
use crate::model::raster::region::Region;
use crate::model::raster::thumbnail::Shift;
use normsgd::simd::vectorized;
use std::array::from_fn;
use std::ops::Range;

/// The votes of a pixel that is surely foreground.
pub const VOTES: usize = 4;
/// The share by which a pixel may darken without changing colour, as in a soft shadow,
const SHADE: f32 = 0.2;
/// or brighten, as in a reflection.
const GLOW: f32 = 0.08;
/// The share by which a bright pixel's colour may drift.
const TINT: f32 = 0.02;
/// Added to each level, so that the colour of a black pixel is grey.
const HAZE: f32 = 12.0;
/// A pixel within this many levels of a cast shadow's colour gets one vote at most.
const SHADOW: f32 = 4.5;
/// Pixels that are worked on at once.
const RUN: usize = 16;
/// Runs that are voted on at once.
const PACKED: usize = 32;
/// Rows are padded to a multiple of this, so that their loops need no remainder.
const WIDE: usize = 64;

/// A scene as one frame shows it.
pub struct Prediction<'a> {
    pub scene: &'a Scene,
    pub shift: Shift,
    pub light: Light,
}

/// Runs of pixels that have changed, packed together. Most of a frame never gets here.
struct Changed<'a, const C: usize> {
    seen: [Packed; C],
    expected: [Packed; C],
    tolerances: [Packed; 2],
    /// Each run's pixels in the frame.
    places: Vec<Range<usize>>,
    /// The runs that lie where the background moves, with its palette and their gains.
    dynamic: Vec<(usize, &'a Palette, [u16; C])>,
}

type Packed = [[u8; RUN]; PACKED];

impl Prediction<'_> {
    /// Writes each pixel's votes within the region's box, and its background unless that is empty.
    pub fn vote(&self, region: &Region, frame: &[u8], votes: &mut [u8], background: &mut [u8]) {
        match region.frame.channels {
            1 => self.vote_in::<1>(region, frame, votes, background),
            _ => self.vote_in::<3>(region, frame, votes, background),
        }
    }

    fn vote_in<const C: usize>(
        &self,
        region: &Region,
        frame: &[u8],
        votes: &mut [u8],
        background: &mut [u8],
    ) {
        let (shape, grid, [dx, dy], scene) =
            (region.frame, Grid::new(region.frame), self.shift, self.scene);
        // The frame's columns that are in the box and in the scene, and where they start there.
        let (shown, left, right) =
            (overlap(shape.width, -dx).0, region.left, region.left + region.shape.width);
        let xs = shown.start.clamp(left, right)..shown.end.clamp(left, right);
        if xs.is_empty() {
            return votes.fill(0);
        }
        let (start, len) =
            (moved(xs.start, -dx, shape.width).min(shape.width - xs.len()), xs.len());
        let (gains, padded) = (self.light.spread(grid.scale), len.next_multiple_of(WIDE));
        let [mut seen, mut expected] = [(); 2].map(|()| [(); C].map(|()| vec![0; padded]));
        let mut tolerances = [(); 2].map(|()| vec![0; padded]);
        let (mut light, mut row) = ([(); C].map(|()| vec![0; len]), vec![0.0; shape.width]);
        let (mut changed, mut flags) = (Changed::<C>::new(), vec![0; padded]);
        // Noise shrinks less than the light does.
        let scale =
            fixed(self.light.overall.map_or(1.0, |gains| gains.iter().sum::<f32>() / 3.0).max(0.6));
        let (ys, side) = (region.top..region.top + region.shape.height, BLOCK * grid.scale);
        vectorized(
            #[inline(always)]
            || {
                for y in ys.clone() {
                    let (own, first) = (moved(y, -dy, shape.height), y * shape.width + xs.start);
                    if (y - region.top).is_multiple_of(2 * grid.scale) {
                        for (c, light) in light.iter_mut().enumerate() {
                            gains.row(own + grid.scale, c, &mut row);
                            light
                                .iter_mut()
                                .zip(&row[start..])
                                .for_each(|(out, &gain)| *out = fixed(gain));
                        }
                    }
                    split::<C>(
                        &frame[first * C..][..len * C],
                        seen.each_mut().map(|row| &mut row[..]),
                    );
                    let at = own * shape.width + start;
                    for (out, plane) in tolerances.iter_mut().zip(&scene.tolerances) {
                        out.iter_mut()
                            .zip(&plane[at..][..len])
                            .for_each(|(out, &level)| *out = times(level, scale));
                    }
                    flags.fill(0);
                    for c in 0..C {
                        for (out, (&level, &gain)) in
                            expected[c].iter_mut().zip(scene.planes[c][at..].iter().zip(&light[c]))
                        {
                            *out = times(level, gain);
                        }
                        for (out, (a, b)) in flags.iter_mut().zip(seen[c].iter().zip(&expected[c]))
                        {
                            *out = a.abs_diff(*b).max(*out);
                        }
                    }
                    for (out, (&luma, &colour)) in
                        flags.iter_mut().zip(tolerances[0].iter().zip(&tolerances[1]))
                    {
                        *out = u8::from(*out > if C > 1 { luma.min(colour) } else { luma });
                    }
                    votes[y * shape.width..][left..right].fill(0);
                    let palettes = scene.palettes.chunks(grid.width / BLOCK).nth(own / side);
                    let palettes = palettes.filter(|row| row.iter().any(Option::is_some));
                    let [seen_runs, expected_runs] = [&seen, &expected].map(runs);
                    let tolerance_runs = runs(&tolerances);
                    for (i, flags) in flags.as_chunks::<RUN>().0.iter().enumerate() {
                        // A lone pixel would not pass the median filter.
                        if u128::from_le_bytes(*flags).count_ones() <= 1 {
                            continue;
                        }
                        let (x, end, next) =
                            (i * RUN, len.min(i * RUN + RUN), changed.places.len() % PACKED);
                        for c in 0..C {
                            (changed.seen[c][next], changed.expected[c][next]) =
                                (seen_runs[c][i], expected_runs[c][i]);
                        }
                        (0..2).for_each(|kind| {
                            changed.tolerances[kind][next] = tolerance_runs[kind][i]
                        });
                        changed.places.push(first + x..first + end);
                        if let Some(palette) =
                            palettes.and_then(|row| row[(start + x.midpoint(end)) / side].as_ref())
                        {
                            changed.dynamic.push((next, palette, from_fn(|c| light[c][x])));
                        }
                        if next + 1 == PACKED {
                            changed.vote(&scene.shadow, votes);
                        }
                    }
                    if !background.is_empty() {
                        join::<C>(
                            expected.each_ref().map(|row| &row[..]),
                            &mut background[first * C..][..len * C],
                        );
                    }
                }
                changed.vote(&scene.shadow, votes);
            },
        );
        // A strip that a shake has brought into view takes after the pixels next to it.
        for votes in
            votes.chunks_exact_mut(shape.width).take(ys.end).skip(ys.start).filter(|_| dx != 0)
        {
            let (first, last) = (votes[xs.start], votes[xs.end - 1]);
            votes[left..xs.start].fill(first);
            votes[xs.end..right].fill(last);
        }
    }
}

#[inline(always)]
fn runs<const N: usize>(rows: &[Vec<u8>; N]) -> [&[[u8; RUN]]; N] {
    from_fn(|i| rows[i].as_chunks().0)
}

/// A gain of up to 16, in 4096ths.
#[inline(always)]
fn fixed(gain: f32) -> u16 {
    (within(gain * 4096.0, 1.0, 65_535.0) + 8_388_608.0).to_bits() as u16
}

#[inline(always)]
fn times(level: u8, gain: u16) -> u8 {
    let sixteenths = ((u32::from(u16::from(level) << 8) * u32::from(gain)) >> 16) as u16;
    (sixteenths.saturating_add(8) >> 4).min(255) as u8
}

impl<const C: usize> Changed<'_, C> {
    fn new() -> Self {
        let (empty, places, dynamic) = ([[0; RUN]; PACKED], Vec::new(), Vec::new());
        Self { seen: [empty; C], expected: [empty; C], tolerances: [empty; 2], places, dynamic }
    }

    /// Writes the runs' votes into the frame's, and forgets the runs.
    #[inline(always)]
    fn vote(&mut self, shadow: &Shadow, out: &mut [u8]) {
        let mut votes = [[0; RUN]; PACKED];
        // A fixed length leaves the loop no slow remainder. The runs past the last are ignored.
        for x in 0..RUN * PACKED {
            let pixel = |rows: &[Packed; C]| from_fn(|c| f32::from(rows[c].as_flattened()[x]));
            let tolerances = from_fn(|kind| self.tolerances[kind].as_flattened()[x].into());
            votes.as_flattened_mut()[x] =
                vote::<C>(pixel(&self.seen), pixel(&self.expected), tolerances, shadow);
        }
        for (i, palette, gains) in self.dynamic.drain(..) {
            if votes[i] != [0; RUN] {
                let undo = gains.map(|gain| fixed(4096.0 / f32::from(gain)));
                let colours: [u16; RUN] =
                    from_fn(|x| colour(from_fn(|c| times(self.seen[c % C][i][x], undo[c % C]))));
                votes[i]
                    .iter_mut()
                    .zip(colours)
                    .for_each(|(votes, colour)| *votes *= u8::from(!holds(palette, colour)));
            }
        }
        for (pixels, votes) in self.places.drain(..).zip(&votes) {
            match out[pixels.clone()].first_chunk_mut() {
                Some(out) => *out = *votes,
                None => out[pixels.clone()].copy_from_slice(&votes[..pixels.len()]),
            }
        }
    }
}

/// One pixel's votes.
#[inline(always)]
fn vote<const C: usize>(
    seen: [f32; C],
    expected: [f32; C],
    tolerances: [f32; 2],
    shadow: &Shadow,
) -> u8 {
    let changes: [f32; C] = from_fn(|c| seen[c] - expected[c]);
    let (change, level) = (mean::<C>(|c| changes[c]), mean::<C>(|c| expected[c]));
    let light = level * if change < 0.0 { SHADE } else { GLOW };
    // It is 1 at the threshold.
    let mut score = change * change / (tolerances[0].powi(2) + light * light);
    if C > 1 {
        // The change in colour that is left when the brightness is matched.
        let gain = change / (level + HAZE);
        let colour = mean::<C>(|c| (changes[c] - gain * (expected[c] + HAZE)).powi(2));
        score += colour / (tolerances[1].powi(2) + (TINT * level).powi(2));
    }
    let depth = -change / (level + 1.0);
    let unlike = mean::<C>(|c| (changes[c] + depth * shadow.tint[c] * expected[c]).powi(2));
    let shaded =
        (depth > shadow.depths[0]) & (depth < shadow.depths[1]) & (unlike < SHADOW * SHADOW);
    byte(within((score - 0.5) * VOTES as f32, 0.0, if shaded { 1.0 } else { VOTES as f32 }))
}

/// The mean of a term over the channels.
#[inline(always)]
fn mean<const C: usize>(term: impl Fn(usize) -> f32) -> f32 {
    (1..C).fold(term(0), |sum, c| sum + term(c)) * (1.0 / C as f32)
}
