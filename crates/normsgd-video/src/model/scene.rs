//! The background of a video.

use super::region::{Region, Shape};
use super::votes::Backdrop;
use crate::ensure;
use normsgd::lowrank::median_size;
use normsgd::lowrank::regression::Regression;
use normsgd::{Result, buffer, parallel};

/// A residual of this many levels is foreground when a frame's lighting is measured.
const OUTLIER: f32 = 12.0;
/// In a calm frame, the median pixel's squared change is below this share of its tolerance.
const CALM: f32 = 0.12;

/// About the pixels among which that median is taken.
const UNREST_PIXELS: usize = 200;

/// A scene in one frame.
pub(super) struct Look {
    pub weights: Vec<f32>,
    /// The factor by which the tolerances grow when the whole frame fits badly, as when the camera shakes.
    pub unrest: f32,
}

/// What the camera sees when nothing is in the way, under any lighting that it has seen.
#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    /// The size of its frames.
    pub shape: Shape,
    /// Images, one after another. A frame's background is a weighted sum of them, and the first is
    /// the background in average light.
    pub components: Vec<f32>,
    /// Two numbers per pixel: the squares of the changes in brightness and in colour that noise
    /// explains. They are infinite where nothing is known.
    pub tolerances: Vec<[f32; 2]>,
}

impl Scene {
    /// The number of components.
    pub fn rank(&self) -> usize {
        self.components.len() / self.shape.bytes()
    }

    /// Refuses a scene whose parts do not fit together.
    pub fn check(&self) -> Result<()> {
        self.shape.check()?;
        ensure!(
            self.rank() > 0
                && self.components.len().is_multiple_of(self.shape.bytes())
                && self.tolerances.len() == self.shape.pixels()
                && self.components.iter().all(|value| value.is_finite())
                && self.tolerances.as_flattened().iter().all(|&value| value > 0.0),
            "the background is damaged"
        );
        Ok(())
    }

    pub(super) fn blank(shape: Shape, rank: usize) -> Self {
        let mut tolerances = buffer::zeros(shape.pixels());
        tolerances.fill([f32::INFINITY; 2]);
        Self { shape, components: buffer::zeros(rank * shape.bytes()), tolerances }
    }

    pub(super) fn images(&self) -> impl ExactSizeIterator<Item = &[f32]> {
        self.components.chunks_exact(self.shape.bytes())
    }

    /// The components at the region's grid.
    pub(super) fn on_grid(&self, region: &Region) -> Vec<f32> {
        self.images().flat_map(|image| region.grid.iter().map(|&at| image[at])).collect()
    }

    /// How the scene looks in each frame, from the frame's bytes at the region's grid.
    pub(super) fn looks(&self, region: &Region, grids: &[u8]) -> Vec<Look> {
        let (components, len, channels) =
            (self.on_grid(region), region.grid.len(), self.shape.channels);
        let parts = parallel::map(grids.chunks(16 * len), |grids| {
            let mut regression = Regression::new(&components, len);
            let looks = grids.chunks_exact(len).map(|grid| {
                let frame: Vec<f32> = grid.iter().map(|&level| level.into()).collect();
                let weights =
                    regression.weights(&frame, OUTLIER).iter().map(|&w| w as f32).collect();
                let pixels = regression
                    .residual()
                    .chunks_exact(channels)
                    .zip(region.grid.iter().step_by(channels));
                let scores =
                    pixels.step_by((len / channels / UNREST_PIXELS) | 1).map(|(residual, at)| {
                        let change = residual.iter().sum::<f32>() / channels as f32;
                        change * change / self.tolerances[at / channels][0]
                    });
                Look { weights, unrest: (median_size(scores) / CALM).max(1.0) }
            });
            looks.collect::<Vec<_>>()
        });
        parts.into_iter().flatten().collect()
    }

    pub(super) fn backdrop(&self) -> Backdrop<'_> {
        Backdrop { images: self.images().collect(), tolerances: &self.tolerances }
    }
}
