//! The masks and backgrounds of a few frames.

use super::bitmap::{Bitmap, MAX_RADIUS};
use super::blobs::Blobs;
use super::region::Region;
use super::scene::Look;
use super::votes::{Backdrop, Band, VOTES};
use normsgd::parallel;

/// About the rows that a thread takes at a time.
const BAND: usize = 18;

/// One frame's result, and the buffers that make it.
pub struct Canvas {
    /// A byte per pixel of the frame. It holds the votes first.
    pub mask: Vec<u8>,
    pub background: Vec<u8>,
    /// The mask within the region's box.
    pub bits: Bitmap,
    /// The number of foreground pixels.
    pub count: usize,
    pub blobs: Blobs,
    solid: Bitmap,
    spare: Vec<u64>,
}

/// Draws each frame on a canvas: its mask and, if asked, its background.
pub fn draw<'a>(
    canvases: &'a mut Vec<Canvas>,
    region: &Region,
    backdrop: &Backdrop,
    frames: &[(&[u8], &Look)],
    backgrounds: bool,
) -> &'a mut [Canvas] {
    canvases.resize_with(canvases.len().max(frames.len()), || Canvas::new(region));
    let (canvases, height) = (&mut canvases[..frames.len()], region.shape.height);
    // Whatever is too thin to cross one of the probes is too thin for the median filter.
    let gap = radius(region) + 1;
    let rows = BAND / gap * gap + 1;
    let (skip, len) = (region.top * region.frame.width, rows * region.frame.width);
    let mut bands = Vec::from_iter((0..height).step_by(rows).map(|y| (y, Vec::new())));
    for (Canvas { mask, background, .. }, &(frame, look)) in canvases.iter_mut().zip(frames) {
        // Outside the region's box, the frame is its own background.
        if backgrounds && (background.is_empty() || region.shape != region.frame) {
            frame.clone_into(background);
        }
        let channels = region.frame.channels;
        let mut parts =
            backgrounds.then(|| background[skip * channels..].chunks_mut(len * channels));
        for ((_, bands), votes) in bands.iter_mut().zip(mask[skip..].chunks_mut(len)) {
            let background = parts.as_mut().and_then(Iterator::next).unwrap_or_default();
            bands.push(Band { frame, look, votes, background });
        }
    }
    parallel::map(bands, |(y, mut bands)| {
        backdrop.vote(region, y..height.min(y + rows), gap, &mut bands);
        if backgrounds {
            backdrop.paint(region, y..height.min(y + rows), &mut bands);
        }
    });
    parallel::map(&mut *canvases, |canvas| canvas.tidy(region));
    canvases
}

/// The filters' radius: 2 at 320×240, for a square of 5 pixels. Up to 3, a square's votes fit in a byte.
fn radius(region: &Region) -> usize {
    ((0.12 * (region.frame.pixels() as f64).powf(0.25)).round() as usize).clamp(1, MAX_RADIUS)
}

impl Canvas {
    fn new(region: &Region) -> Self {
        Self {
            mask: vec![0; region.frame.pixels()],
            background: Vec::new(),
            bits: region.inside.clone(),
            count: 0,
            blobs: Blobs::default(),
            solid: region.inside.clone(),
            spare: Vec::new(),
        }
    }

    /// Turns the votes into a mask.
    fn tidy(&mut self, region: &Region) {
        let Self { mask, bits, blobs, solid, spare, .. } = self;
        let Bitmap { width, height, pitch, .. } = *bits;
        let radius = radius(region);
        // A median filter, in which a doubtful pixel has a partial vote.
        let all = VOTES * (2 * radius + 1).pow(2);
        let limits = [(&mut *bits, (all / 2) as u8), (&mut *solid, (all * 5 / 6 - 1) as u8)];
        Bitmap::threshold(limits, radius, |y| &mask[region.row(y, 1)]);
        // Leaves, wires and speckle are nowhere solid. Nor is a flickering line at the frame's edge.
        let inner = radius * pitch..height.saturating_sub(radius) * pitch;
        blobs.clear(bits, 0, |run| usize::from(inner.contains(&run.start) && solid.any(run)));
        // A closing joins the parts of an object that the background's colour runs through.
        (0..2).for_each(|_| bits.avoid(radius, spare));
        // A hole is a small blob of the background that does not reach the edge.
        let (largest, inner) = (region.frame.pixels() / 100, pitch..(height - 1) * pitch);
        bits.invert();
        blobs.clear(bits, largest, |run| {
            let x = run.start % pitch;
            let closed = inner.contains(&run.start) && x > 0 && x + run.len() < width;
            if closed { run.len() } else { largest + 1 }
        });
        bits.invert();
        self.count = bits.intersect(&region.inside);
        (0..height).for_each(|y| bits.write_row(y, &mut mask[region.row(y, 1)]));
    }
}
