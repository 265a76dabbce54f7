//! The size of a frame, and the part of it that is worked on.

use super::bitmap::Bitmap;
use crate::ensure;
use image::{Rgb, RgbImage};
use normsgd::Result;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The most pixels in a frame. 8K video has half as many.
const MAX_PIXELS: usize = 1 << 26;

/// The size of a frame. Its bytes run row by row, with each pixel's channels together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// Pixels in a row.
    pub width: usize,
    /// Rows.
    pub height: usize,
    /// 1 for grey, 3 for red, green and blue.
    pub channels: usize,
}

impl Shape {
    /// The pixels in a frame.
    pub fn pixels(&self) -> usize {
        self.width * self.height
    }

    /// The bytes in a frame.
    pub fn bytes(&self) -> usize {
        self.pixels() * self.channels
    }

    /// Every so many pixels of an image of this size, so that no side exceeds `side`, and that step.
    pub(crate) fn reduce(&self, bytes: &[u8], side: usize) -> (RgbImage, usize) {
        let (step, channels) =
            (self.width.max(self.height).div_ceil(side), bytes.len() / self.pixels());
        let [width, height] = [self.width, self.height].map(|side| side.div_ceil(step) as u32);
        let image = RgbImage::from_fn(width, height, |x, y| {
            let at = step * (y as usize * self.width + x as usize) * channels;
            // A background that was not drawn has no channels.
            Rgb([0, 1, 2].map(|c| if channels == 0 { 0 } else { bytes[at + c % channels] }))
        });
        (image, step)
    }

    /// Refuses a frame that is empty, too large, or neither grey nor RGB.
    pub fn check(&self) -> Result<()> {
        let Self { width, height, channels } = *self;
        ensure!(
            channels == 1 || channels == 3,
            "a frame must have 1 or 3 channels, not {channels}"
        );
        ensure!(
            width.checked_mul(height).is_some_and(|pixels| (1..=MAX_PIXELS).contains(&pixels)),
            "a frame must have 1 to {MAX_PIXELS} pixels, not {width}×{height}"
        );
        Ok(())
    }
}

/// The region of interest. Masks are drawn only within its bounding box.
pub struct Region {
    pub frame: Shape,
    /// The box.
    pub shape: Shape,
    pub left: usize,
    pub top: usize,
    /// The box's pixels that are in the region, and their number.
    pub inside: Bitmap,
    pub count: usize,
}

impl Region {
    /// `roi` has a byte per pixel, which is 128 or more in the region.
    pub fn new(frame: Shape, roi: Option<&[u8]>) -> Result<Self> {
        frame.check()?;
        let Shape { width, height, channels } = frame;
        ensure!(
            roi.is_none_or(|roi| roi.len() == frame.pixels()),
            "the region of interest must be {width}×{height} pixels, like the frames"
        );
        let holds = |x: usize, y: usize| roi.is_none_or(|roi| roi[y * width + x] >= 128);
        let xs = span(width, |x| (0..height).any(|y| holds(x, y)));
        let ys = span(height, |y| (0..width).any(|x| holds(x, y)));
        ensure!(!xs.is_empty(), "the region of interest is empty: paint it white on black");
        let (mut inside, mut count) = (Bitmap::new(xs.len(), ys.len()), 0);
        let whole = vec![255; width];
        for (dy, y) in ys.clone().enumerate() {
            let (row, mut at) =
                (roi.map_or(&whole[..], |roi| &roi[y * width..]), dy * inside.pitch);
            for run in row[xs.clone()].chunk_by(|a, b| a / 128 == b / 128) {
                if run[0] >= 128 {
                    inside.flip(at..at + run.len());
                    count += run.len();
                }
                at += run.len();
            }
        }

        let shape = Shape { width: xs.len(), height: ys.len(), channels };
        Ok(Self { frame, shape, left: xs.start, top: ys.start, inside, count })
    }

    /// Where row `y` of the box lies in an image of the frame's size with `channels` per pixel.
    #[inline(always)]
    pub fn row(&self, y: usize, channels: usize) -> Range<usize> {
        let start = ((self.top + y) * self.frame.width + self.left) * channels;
        start..start + self.shape.width * channels
    }
}

/// From the first index that is `used` to the last.
fn span(len: usize, used: impl Fn(usize) -> bool + Copy) -> Range<usize> {
    (0..len).position(used).unwrap_or(0)..(0..len).rposition(used).map_or(0, |last| last + 1)
}
