//! One frame against its background.

use super::blobs::Blobs;
use super::filter::square;
use super::region::Region;
use super::scene::Scene;
use crate::simd::vectorized;

/// The share by which a pixel may darken without changing colour, as in a soft shadow,
const SHADOW: f32 = 0.17;
/// or brighten, as in a reflection.
const GLOW: f32 = 0.08;
/// The share by which a bright pixel's colour may drift.
const TINT: f32 = 0.02;
/// The votes of a pixel that is surely foreground.
const VOTES: usize = 4;

/// The background of one frame.
pub struct Backdrop<'a> {
    pub scene: &'a Scene,
    pub weights: &'a [f32],
    /// What is left of the last window's scene, with its weights.
    pub fading: Option<(&'a Scene, &'a [f32])>,
    /// The factor by which the scene's tolerances grow.
    pub unrest: f32,
}

impl Backdrop<'_> {
    /// Writes the levels from byte `start` of the frame on.
    #[inline(always)]
    pub fn write(&self, out: &mut [f32], start: usize) {
        out.fill(0.0);
        self.scene.add_to(out, start, self.weights);
        if let Some((scene, weights)) = self.fading {
            scene.add_to(out, start, weights);
        }
    }
}

/// How much brighter a pixel is than expected, the square of the change in colour that is left when
/// the light is matched, and the expected brightness.
#[inline(always)]
pub fn differences<const C: usize>(seen: [f32; C], expected: [f32; C]) -> (f32, f32, f32) {
    /// Added to each level, so that the colour of a black pixel is grey.
    const HAZE: f32 = 12.0;
    let (mut change, mut level, mut colour) = (0.0, 0.0, 0.0);
    let mut expected = expected;
    for c in 0..C {
        expected[c] = within(expected[c], 0.0, 255.0);
        (change, level) = (change + seen[c] - expected[c], level + expected[c]);
    }
    let (change, level) = (change * (1.0 / C as f32), level * (1.0 / C as f32));
    if C > 1 {
        let gain = change / (level + HAZE);
        (0..C)
            .for_each(|c| colour += (seen[c] - expected[c] - gain * (expected[c] + HAZE)).powi(2));
    }
    (change, colour * (1.0 / C as f32), level)
}

/// `clamp`, in two vector instructions.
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

/// Makes masks, reusing its buffers.
pub struct Masker<'a> {
    region: &'a Region,
    radius: usize,
    /// One row of the background, and of the frame.
    row: Vec<f32>,
    seen: Vec<f32>,
    mask: Vec<u8>,
    spare: Vec<u8>,
    blobs: Blobs,
}

impl<'a> Masker<'a> {
    pub fn new(region: &'a Region) -> Self {
        let shape = region.shape;
        // 2 at 320×240, for a square of 5 pixels. Up to 3, the votes of a square fit in a byte.
        let radius = (0.12 * (region.frame.pixels() as f64).powf(0.25)).round().clamp(1.0, 3.0);
        Self {
            region,
            radius: radius as usize,
            row: vec![0.0; shape.width * shape.channels],
            seen: vec![0.0; shape.width * shape.channels],
            mask: vec![0; shape.pixels()],
            spare: vec![0; shape.pixels()],
            blobs: Blobs::default(),
        }
    }

    /// The mask within the region's box. The box is also written in `background`.
    pub fn mask(
        &mut self,
        frame: &[u8],
        backdrop: &Backdrop,
        background: Option<&mut [u8]>,
    ) -> &[u8] {
        match self.region.shape.channels {
            1 => self.vote::<1>(frame, backdrop, background),
            _ => self.vote::<3>(frame, backdrop, background),
        }
        let Self { region, radius, mask, spare, blobs, .. } = self;
        let (width, area) = (region.shape.width, (2 * *radius + 1).pow(2));
        // A median filter, in which a doubtful pixel has a partial vote.
        square(mask, width, *radius, spare, u8::wrapping_add);
        let (majority, solid) = ((VOTES * area / 2) as u8, (VOTES * area * 5 / 6) as u8);
        mask.iter_mut()
            .zip(&*spare)
            .for_each(|(on, &votes)| *on = if votes > majority { 255 } else { 0 });
        // Leaves, wires and speckle are nowhere solid. Nor is a flickering line at the frame's edge.
        let inner = *radius * width..mask.len().saturating_sub(*radius * width);
        blobs.find(mask, width);
        blobs.keep(mask, width, |run| {
            inner.contains(&run.start) && spare[run].iter().any(|&votes| votes >= solid)
        });
        // A closing joins the parts of an object that the background's colour runs through.
        square(mask, width, *radius, spare, u8::max);
        square(spare, width, *radius, mask, u8::min);
        blobs.find(mask, width);
        blobs.fill_holes(mask, width, region.frame.pixels() / 100);
        mask.iter_mut().zip(&region.inside).for_each(|(on, inside)| *on &= inside);
        mask
    }

    fn vote<const C: usize>(
        &mut self,
        frame: &[u8],
        backdrop: &Backdrop,
        mut background: Option<&mut [u8]>,
    ) {
        let (region, width) = (self.region, self.region.shape.width);
        vectorized(
            #[inline(always)]
            || {
                for (y, votes) in self.mask.chunks_exact_mut(width).enumerate() {
                    let (bytes, unrest) = (region.row(y, C), backdrop.unrest);
                    backdrop.write(&mut self.row, bytes.start);
                    self.seen
                        .iter_mut()
                        .zip(&frame[bytes.clone()])
                        .for_each(|(out, &level)| *out = level.into());
                    let seen = &self.seen.as_chunks::<C>().0[..width];
                    let expected = &self.row.as_chunks::<C>().0[..width];
                    let tolerances = &backdrop.scene.tolerances[region.row(y, 1)][..width];
                    for x in 0..width {
                        let (change, colour, level) = differences(seen[x], expected[x]);
                        let light = level * if change < 0.0 { SHADOW } else { GLOW };
                        // It is 1 at the threshold.
                        let score = change * change / (unrest * tolerances[x][0] + light * light)
                            + colour / (unrest * tolerances[x][1] + (TINT * level).powi(2));
                        votes[x] = byte(within(score - 0.5, 0.0, 1.0) * VOTES as f32);
                    }
                    if let Some(background) = &mut background {
                        let levels = background[bytes].iter_mut().zip(&self.row);
                        levels.for_each(|(out, &level)| *out = byte(within(level, 0.0, 255.0)));
                    }
                }
            },
        );
    }
}
