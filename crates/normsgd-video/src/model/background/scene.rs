//! The background of a video.

use super::palette::Palette;
use super::shadow::Shadow;
use crate::ensure;
use crate::model::raster::grid::Grid;
use crate::model::raster::pixels::{join, split};
use crate::model::raster::region::Shape;
use crate::model::raster::thumbnail::Thumbnail;
use normsgd::Result;

/// What the camera sees when nothing is in the way.
#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    pub(crate) shape: Shape,
    /// A plane for each channel, in average light.
    pub(crate) planes: Vec<Vec<u8>>,
    /// The changes in brightness and in colour that noise and the background's own motion explain.
    pub(crate) tolerances: [Vec<u8>; 2],
    pub(crate) shadow: Shadow,
    /// For each block in which the background moves.
    pub(crate) palettes: Vec<Option<Box<Palette>>>,
}

impl Scene {
    /// From a picture laid out as a frame is, and two planes of tolerances.
    pub fn new(shape: Shape, picture: &[u8], tolerances: [Vec<u8>; 2]) -> Result<Self> {
        shape.check()?;
        ensure!(
            picture.len() == shape.bytes()
                && tolerances.iter().all(|plane| plane.len() == shape.pixels()),
            "the background is cut short or damaged"
        );
        let mut planes = vec![vec![0; shape.pixels()]; shape.channels];
        match &mut planes[..] {
            [red, green, blue] => split::<3>(picture, [red, green, blue]),
            planes => planes[0].copy_from_slice(picture),
        }
        Ok(Self { shape, planes, tolerances, shadow: Shadow::default(), palettes: Vec::new() })
    }

    /// The size of its frames.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The empty scene in average light, laid out as a frame is.
    pub fn picture(&self) -> Vec<u8> {
        let mut picture = vec![0; self.shape.bytes()];
        match &self.planes[..] {
            [red, green, blue] => normsgd::simd::vectorized(
                #[inline(always)]
                || join::<3>([red, green, blue], &mut picture),
            ),
            planes => picture.copy_from_slice(&planes[0]),
        }
        picture
    }

    /// For each pixel, the changes in brightness and in colour that are not foreground, in levels.
    pub fn tolerances(&self) -> &[Vec<u8>; 2] {
        &self.tolerances
    }

    /// The share of the frame in which the background itself moves, as leaves or water do.
    pub fn dynamic(&self) -> f64 {
        self.palettes.iter().flatten().count() as f64 / self.palettes.len().max(1) as f64
    }

    pub(super) fn thumbnail(&self) -> Thumbnail {
        Thumbnail::new(Grid::new(self.shape), &self.picture(), [0, 0])
    }
}
