//! A few small frames from all over a video of unknown length.

use super::Frames;
use crate::{Separated, Shape};
use image::{GrayImage, RgbImage, imageops};
use normsgd::{Monitor, Progress};
use normsgd_io::{Error, Result};

/// The longer side of a still has at most this many pixels.
const STILL_SIDE: usize = 480;

/// Every `stride`-th item of a stream. The stride doubles whenever there would be more than `most`.
struct Spread<T> {
    items: Vec<T>,
    most: usize,
    stride: usize,
    seen: usize,
}

impl<T> Spread<T> {
    fn new(most: usize, stride: usize) -> Self {
        Self { items: Vec::new(), most, stride: stride.max(1), seen: 0 }
    }

    fn offer(&mut self, item: impl FnOnce() -> T) {
        if self.seen == self.most.saturating_mul(self.stride) {
            self.items = std::mem::take(&mut self.items).into_iter().step_by(2).collect();
            self.stride *= 2;
        }
        if self.seen.is_multiple_of(self.stride) {
            self.items.push(item());
        }
        self.seen += 1;
    }
}

/// One frame's result, reduced for a page.
pub struct Still {
    /// The frame's place in the video, from 0.
    pub index: usize,
    /// The frame, its background, its foreground and its mask.
    pub layers: [RgbImage; 4],
}

impl Still {
    /// Reduces the result of a frame of `shape`.
    pub fn new(separated: &Separated, shape: Shape) -> Self {
        let reduce = |bytes: &[u8]| shape.reduce(bytes, STILL_SIDE).0;
        let [frame, background, mask] =
            [separated.frame, separated.background, separated.mask].map(reduce);
        let mut foreground = frame.clone();
        foreground.iter_mut().zip(mask.iter()).for_each(|(level, mask)| *level &= mask);
        Self { index: separated.index, layers: [frame, background, foreground, mask] }
    }
}

/// A video reduced to a few small grey frames.
pub struct Miniature {
    /// The frames, one after another.
    pub levels: Vec<u8>,
    /// Their number.
    pub frames: usize,
    /// The pixels of each.
    pub pixels: usize,
    /// A warning if the video was damaged but readable.
    pub warning: Option<String>,
}

impl Miniature {
    /// A size at which a comparison of the methods takes seconds: this many frames,
    pub const FRAMES: usize = 100;
    /// of this many pixels.
    pub const PIXELS: usize = 1200;

    /// Reads at most `most` evenly spaced frames, reduced to about `pixels` pixels.
    pub fn read(
        mut frames: Frames,
        most: usize,
        pixels: usize,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        if most < 2 || pixels < 2 {
            return Err(
                normsgd::Error::Invalid("frames and pixels must be at least 2".into()).into()
            );
        }
        let (shape, expected) = (frames.shape(), frames.expected());
        let scale = (pixels as f64 / shape.pixels() as f64).sqrt().min(1.0);
        let [width, height] =
            [shape.width, shape.height].map(|side| (side as f64 * scale).round().max(1.0) as u32);
        let reduce = |frame: &[u8]| {
            let grey = |pixel: &[u8]| {
                (pixel.iter().map(|&c| usize::from(c)).sum::<usize>() / pixel.len()) as u8
            };
            let levels = frame.chunks(shape.channels).map(grey).collect();
            let image = GrayImage::from_raw(shape.width as u32, shape.height as u32, levels);
            imageops::thumbnail(&image.expect("a frame has its shape"), width, height).into_raw()
        };
        let mut spread = Spread::new(most, expected.unwrap_or(0).div_ceil(most));
        let mut frame = [Vec::new()];
        while !monitor.interrupted() && frames.read(&mut frame, monitor)? == 1 {
            spread.offer(|| reduce(&frame[0]));
            let done = expected.map_or(0.0, |all| (spread.seen as f64 / all as f64).min(1.0));
            monitor.progress(Progress { stage: "reading", done });
        }
        if monitor.interrupted() {
            return Err(Error::Interrupted);
        }
        let (levels, pixels) = (spread.items.concat(), (width * height) as usize);
        Ok(Self { levels, frames: spread.items.len(), pixels, warning: frames.finish()? })
    }
}

#[cfg(test)]
mod tests {
    use super::Spread;

    #[test]
    fn a_spread_is_even_and_bounded_at_any_length() {
        for (most, len) in (1..8).flat_map(|most| (1..100).map(move |len| (most, len))) {
            let mut spread = Spread::new(most, 1);
            (0..len).for_each(|i| spread.offer(|| i));
            assert_eq!(spread.items, Vec::from_iter((0..len).step_by(spread.stride)));
            assert!(spread.items.len() <= most && 2 * spread.items.len() >= most.min(len));
        }
    }
}
