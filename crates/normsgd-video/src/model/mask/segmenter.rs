//! One frame's mask and background.

use super::votes::{Prediction, VOTES};
use crate::model::background::scene::Scene;
use crate::model::camera::motion::Template;
use crate::model::light::gains::Reference;
use crate::model::raster::bitmap::{Bitmap, MAX_RADIUS};
use crate::model::raster::blobs::{Blobs, Object};
use crate::model::raster::grid::Grid;
use crate::model::raster::region::Region;
use crate::model::raster::thumbnail::{Shift, Thumbnail};

/// What frames are compared with.
pub struct Background<'a> {
    pub scene: &'a Scene,
    pub reference: &'a Reference,
    /// Set if the frames need aligning.
    pub template: Option<&'a Template>,
}

/// One frame's result, and the buffers that make it.
pub struct Segmenter {
    /// A byte per pixel of the frame. It holds the votes first.
    pub mask: Vec<u8>,
    pub background: Vec<u8>,
    /// The mask within the region's box.
    bits: Bitmap,
    /// The number of foreground pixels.
    pub count: usize,
    /// The share of the frame that shows the scene.
    pub explained: f32,
    pub objects: Vec<Object>,
    pub shift: Shift,
    blobs: Blobs,
    thumbnail: Thumbnail,
    solid: Bitmap,
    spare: Vec<u64>,
}

/// The filters' radius: 2 at 320×240, for a square of 5 pixels. Up to 3, a square's votes fit in a byte.
fn radius(region: &Region) -> usize {
    ((0.12 * (region.frame.pixels() as f64).powf(0.25)).round() as usize).clamp(1, MAX_RADIUS)
}

impl Segmenter {
    pub fn new(region: &Region) -> Self {
        Self {
            mask: vec![0; region.frame.pixels()],
            background: Vec::new(),
            bits: region.inside.clone(),
            count: 0,
            explained: 0.0,
            objects: Vec::new(),
            shift: [0, 0],
            thumbnail: Thumbnail::blank(Grid::new(region.frame)),
            blobs: Blobs::default(),
            solid: region.inside.clone(),
            spare: Vec::new(),
        }
    }

    /// Draws a frame's mask and, if asked, its background.
    pub fn draw(
        &mut self,
        region: &Region,
        known: &Background,
        (frame, usual): (&[u8], [f32; 3]),
        background: bool,
    ) {
        self.thumbnail.reduce(frame, [0, 0]);
        let shift = known.template.map_or([0, 0], |template| template.shift(&self.thumbnail));
        if shift != [0, 0] {
            self.thumbnail.reduce(frame, shift);
        }
        // Where the scene is not known, the frame is its own background.
        if background
            && (self.background.is_empty() || region.shape != region.frame || shift[0] != 0)
        {
            frame.clone_into(&mut self.background);
        }
        let light = known.reference.measure(&self.thumbnail, usual);
        (self.explained, self.shift) = (light.explained, shift);
        let prediction = Prediction { scene: known.scene, shift, light };
        prediction.vote(region, frame, &mut self.mask, &mut self.background);
        self.tidy(region);
        self.objects = self.blobs.objects(&self.bits, [region.left, region.top]);
    }

    /// For a frame that has no scene to be compared with.
    pub fn clear(&mut self, frame: &[u8], background: bool) {
        self.mask.fill(0);
        self.objects.clear();
        (self.count, self.shift) = (0, [0, 0]);
        if background {
            frame.clone_into(&mut self.background);
        }
    }

    /// Turns the votes into a mask.
    fn tidy(&mut self, region: &Region) {
        let Self { mask, bits, blobs, solid, spare, .. } = self;
        let Bitmap { width, height, pitch, .. } = *bits;
        let radius = radius(region);
        // A median filter, in which a doubtful pixel has a partial vote.
        let all = VOTES * (2 * radius + 1).pow(2);
        let limits = [(&mut *bits, (all / 2) as u8), (&mut *solid, (all * 9 / 10) as u8)];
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
