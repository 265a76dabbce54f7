//! Pixels against their background.

use super::region::{Region, Shape};
use super::scene::Look;
use normsgd::parallel;
use normsgd::simd::{add_scaled, prefetch, vectorized};
use std::array::from_fn;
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

/// Pixels on either side of a probe's votes that are looked at in the rows next to it.
const MARGIN: usize = 16;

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
    pub background: &'a mut [u8],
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

#[inline(always)]
fn fetch<T>(values: &[T], start: usize, len: usize) {
    (start..start + len).step_by(64 / size_of::<T>()).for_each(|at| prefetch(values, at));
}

/// The stretch in which either of two rows has more than stray votes, with a margin.
fn active(above: &[u8], below: &[u8]) -> Range<usize> {
    let ((a, a_rest), (b, b_rest)) = (above.as_chunks(), below.as_chunks());
    let is_active = |(a, b): (&[u8; 8], &[u8; 8])| {
        // The product's top byte is the sum of all eight.
        let votes = u64::from_le_bytes(*a) | u64::from_le_bytes(*b);
        votes.wrapping_mul(u64::MAX / 255) >> 56 >= VOTES as u64 - 1
    };
    let rest = a_rest.iter().chain(b_rest).any(|&votes| votes > 0).then_some(a.len());
    let Some(first) = a.iter().zip(b).position(is_active).or(rest) else { return 0..0 };
    let last = rest.or_else(|| a.iter().zip(b).rposition(is_active)).unwrap_or(first);
    (8 * first).saturating_sub(MARGIN) / 16 * 16
        ..above.len().min((8 * last + 8 + MARGIN).next_multiple_of(16))
}

impl Backdrop<'_> {
    /// Fills in the same `rows` of each frame, so that the scene is read once for all of them.
    ///
    /// Every `gap`-th row is a probe. The rows between have votes only near those of their probes.
    pub fn vote(&self, region: &Region, rows: Range<usize>, gap: usize, bands: &mut [Band]) {
        match region.frame.channels {
            1 => self.vote_in::<1>(region, rows, gap, bands),
            _ => self.vote_in::<3>(region, rows, gap, bands),
        }
    }

    fn vote_in<const C: usize>(
        &self,
        region: &Region,
        rows: Range<usize>,
        gap: usize,
        bands: &mut [Band],
    ) {
        let (origin, width) = ((region.top + rows.start) * region.frame.width, region.shape.width);
        let mut pieces = vec![Piece([[0.0; PIECE]; C]); 2 + self.images.len()];
        let probes = Vec::from_iter(
            rows.clone().filter(|y| (y - rows.start).is_multiple_of(gap) || y + 1 == rows.end),
        );
        let mut spans = vec![0..0; bands.len()];
        for piece in parallel::split(width, width.div_ceil(PIECE)) {
            let at = |y: usize| region.row(y, 1).start + piece.start;
            spans.fill(0..piece.len());
            for &y in &probes {
                self.vote_on([at(y), at(y + gap), origin], &spans, bands, &mut pieces);
            }
            for &[above, below] in probes.array_windows() {
                for (span, band) in spans.iter_mut().zip(&mut *bands) {
                    let votes = |y: usize| at(y) - origin..at(y) - origin + piece.len();
                    *span = active(&band.votes[votes(above)], &band.votes[votes(below)]);
                    (above + 1..below).for_each(|y| band.votes[votes(y)].fill(0));
                }
                (above + 1..below).for_each(|y| {
                    self.vote_on([at(y), at(y + 1), origin], &spans, bands, &mut pieces)
                });
            }
        }
    }

    /// Votes on a span of each frame, counted from pixel `at`, and fetches the same from `next` on.
    /// The bands begin at pixel `origin`.
    fn vote_on<const C: usize>(
        &self,
        [at, next, origin]: [usize; 3],
        spans: &[Range<usize>],
        bands: &mut [Band],
        pieces: &mut [Piece<C>],
    ) {
        let [Piece(seen), Piece(expected), images @ ..] = pieces else { return };
        let used = spans.iter().filter(|span| !span.is_empty()).cloned();
        let Some(all) = used.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else { return };
        vectorized(
            #[inline(always)]
            || {
                fetch(self.tolerances, next + all.start, all.len());

                for (image, Piece(planes)) in self.images.iter().zip(&mut *images) {
                    fetch(image, C * (next + all.start), C * all.len());

                    split(&image[C * (at + all.start)..][..C * all.len()], planes);
                }
                for (i, span) in spans.iter().enumerate().filter(|(_, span)| !span.is_empty()) {
                    fetch(bands[i].frame, C * (next + span.start), C * span.len());

                    let (Band { frame, look, votes, .. }, start, len) =
                        (&mut bands[i], at + span.start, span.len().min(PIECE));
                    split(&frame[C * start..][..C * len], seen);
                    for (c, expected) in expected.iter_mut().enumerate() {
                        let images =
                            images.iter().map(|image| &image.0[c][span.start - all.start..]);
                        blend(&mut expected[..len], images, &look.weights);
                    }
                    let (votes, tolerances) =
                        (&mut votes[start - origin..][..len], &self.tolerances[start..][..len]);
                    let unrest = look.unrest;
                    for x in 0..len {
                        let (change, colour, level) =
                            differences::<C>(from_fn(|c| seen[c][x]), from_fn(|c| expected[c][x]));
                        let light = level * if change < 0.0 { SHADOW } else { GLOW };
                        // It is 1 at the threshold.
                        let mut score =
                            change * change / (unrest * tolerances[x][0] + light * light);
                        if C > 1 {
                            score += colour / (unrest * tolerances[x][1] + (TINT * level).powi(2));
                        }
                        votes[x] = byte(within(score - 0.5, 0.0, 1.0) * VOTES as f32);
                    }
                }
            },
        );
    }

    /// Writes the same `rows` of each frame's background.
    pub fn paint(&self, region: &Region, rows: Range<usize>, bands: &mut [Band]) {
        let Shape { width, channels, .. } = region.frame;
        let origin = (region.top + rows.start) * width * channels;
        let mut levels = vec![0.0; region.shape.width * channels];
        vectorized(
            #[inline(always)]
            || {
                for start in rows.map(|y| region.row(y, channels).start) {
                    for Band { look, background, .. } in &mut *bands {
                        blend(
                            &mut levels,
                            self.images.iter().map(|image| &image[start..]),
                            &look.weights,
                        );
                        for (out, &level) in background[start - origin..].iter_mut().zip(&levels) {
                            *out = byte(within(level, 0.0, 255.0));
                        }
                    }
                }
            },
        );
    }
}
