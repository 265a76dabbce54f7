//! Pixels against their background.

use super::region::Region;
use super::scene::Look;
use crate::simd::{add_scaled, prefetch, vectorized};
use std::ops::Range;

/// The share by which a pixel may darken without changing colour, as in a soft shadow,
const SHADOW: f32 = 0.17;
/// or brighten, as in a reflection.
const GLOW: f32 = 0.08;
/// The share by which a bright pixel's colour may drift.
const TINT: f32 = 0.02;
/// The votes of a pixel that is surely foreground.
pub const VOTES: usize = 4;
/// The most pixels that are worked on at once.
const PIECE: usize = 512;

/// Some pixels, a plane for each channel.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Piece<const C: usize>([[f32; PIECE]; C]);

/// The images whose weighted sums are the backgrounds of some frames, and the scene's tolerances.
pub struct Backdrop<'a> {
    pub images: Vec<&'a [f32]>,
    pub tolerances: &'a [[f32; 2]],
}

/// A frame, and room for the votes and the background of some of its rows.
pub struct Band<'a> {
    pub frame: &'a [u8],
    pub look: &'a Look,
    pub votes: &'a mut [u8],
    pub background: Option<&'a mut [u8]>,
}

/// How much brighter a pixel is than expected, the square of the change in colour that is left when
/// the light is matched, and the expected brightness.
#[inline(always)]
pub fn differences<const C: usize>(seen: [f32; C], mut expected: [f32; C]) -> (f32, f32, f32) {
    /// Added to each level, so that the colour of a black pixel is grey.
    const HAZE: f32 = 12.0;
    let (mut change, mut level, mut colour) = (-0.0, -0.0, -0.0);
    for c in 0..C {
        expected[c] = within(expected[c], 0.0, 255.0);
        (change, level) = (change + (seen[c] - expected[c]), level + expected[c]);
    }
    let (change, level) = (change * (1.0 / C as f32), level * (1.0 / C as f32));
    if C > 1 {
        let gain = change / (level + HAZE);
        (0..C)
            .for_each(|c| colour += (seen[c] - expected[c] - gain * (expected[c] + HAZE)).powi(2));
    }
    (change, colour * (1.0 / C as f32), level)
}

/// `clamp`, in two vector instructions. NaN becomes `low`.
#[inline(always)]
fn within(value: f32, low: f32, high: f32) -> f32 {
    let value = if value > low { value } else { low };
    if value < high { value } else { high }
}

/// Rounds a number between 0 and 255. Unlike `as`, it vectorises.
#[inline(always)]
fn byte(value: f32) -> u8 {
    (value + 8_388_608.0).to_bits() as u8
}

/// Gives each channel of `pixels` a plane of its own, as vector instructions need.
#[inline(always)]
pub fn split<T: Copy + Into<f32>, const N: usize>(pixels: &[T], planes: &mut [[f32; N]]) {
    if let [red, green, blue] = planes {
        for (((red, green), blue), pixel) in
            red.iter_mut().zip(green).zip(blue).zip(pixels.as_chunks::<3>().0)
        {
            (*red, *green, *blue) = (pixel[0].into(), pixel[1].into(), pixel[2].into());
        }
    } else {
        planes[0].iter_mut().zip(pixels).for_each(|(out, &level)| *out = level.into());
    }
}

/// out ← Σ weight · image
#[inline(always)]
fn blend<'a>(out: &mut [f32], mut images: impl Iterator<Item = &'a [f32]>, weights: &[f32]) {
    let first = images.next().expect("a scene has a component");
    out.iter_mut().zip(first).for_each(|(out, level)| *out = weights[0] * level);
    for (image, &weight) in images.zip(&weights[1..]) {
        add_scaled(out, weight, image);
    }
}

impl Backdrop<'_> {
    /// Fills in the same `rows` of each frame, so that the scene is read once for all of them.
    pub fn vote(&self, region: &Region, rows: Range<usize>, bands: &mut [Band]) {
        let (origin, mut spans) = ((region.top + rows.start) * region.frame.width, Vec::new());
        for row in rows.map(|y| region.row(y, 1)) {
            match spans.last_mut() {
                Some(Range { end, .. }) if *end == row.start => *end = row.end,
                _ => spans.push(row),
            }
        }
        for span in spans {
            match region.frame.channels {
                1 => self.vote_on::<1>(span, origin, bands),
                _ => self.vote_on::<3>(span, origin, bands),
            }
        }
    }

    fn vote_on<const C: usize>(&self, pixels: Range<usize>, origin: usize, bands: &mut [Band]) {
        let ([mut seen, mut expected], count) = ([Piece([[0.0; PIECE]; C]); 2], self.images.len());
        let mut planes = vec![seen; count * pixels.len().div_ceil(PIECE)];
        let pieces = pixels.clone().step_by(PIECE).map(|at| (at, PIECE.min(pixels.end - at)));
        vectorized(
            #[inline(always)]
            || {
                for ((at, len), planes) in pieces.clone().zip(planes.chunks_mut(count)) {
                    for (image, planes) in self.images.iter().zip(planes) {
                        split(&image[C * at..][..C * len], &mut planes.0);
                    }
                }
                let mut bands = bands.iter_mut().peekable();
                while let Some(Band { frame, look, votes, background }) = bands.next() {
                    let (weights, unrest) = (&look.weights, look.unrest);
                    for ((at, len), planes) in pieces.clone().zip(planes.chunks(count)) {
                        if let Some(next) = bands.peek() {
                            (0..C * len).step_by(64).for_each(|i| prefetch(next.frame, C * at + i));
                            (0..len)
                                .step_by(64)
                                .for_each(|i| prefetch(next.votes, at - origin + i));
                        }
                        split(&frame[C * at..][..C * len], &mut seen.0);
                        let images = planes.iter().map(|planes| planes.0.as_flattened());
                        blend(expected.0.as_flattened_mut(), images, weights);
                        let (votes, tolerances) =
                            (&mut votes[at - origin..][..len], &self.tolerances[at..][..len]);
                        for x in 0..len.min(PIECE) {
                            let (change, colour, level) = differences::<C>(
                                std::array::from_fn(|c| seen.0[c][x]),
                                std::array::from_fn(|c| expected.0[c][x]),
                            );
                            let light = level * if change < 0.0 { SHADOW } else { GLOW };
                            // It is 1 at the threshold.
                            let mut score =
                                change * change / (unrest * tolerances[x][0] + light * light);
                            if C > 1 {
                                score +=
                                    colour / (unrest * tolerances[x][1] + (TINT * level).powi(2));
                            }
                            votes[x] = byte(within(score - 0.5, 0.0, 1.0) * VOTES as f32);
                        }
                        if let Some(background) = background {
                            let levels = &mut expected.0.as_flattened_mut()[..C * len];
                            blend(
                                levels,
                                self.images.iter().map(|image| &image[C * at..]),
                                weights,
                            );
                            for (out, &level) in
                                background[C * (at - origin)..].iter_mut().zip(&*levels)
                            {
                                *out = byte(within(level, 0.0, 255.0));
                            }
                        }
                    }
                }
            },
        );
    }
}
