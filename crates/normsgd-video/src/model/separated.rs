//! The results of a frame, and of a video.

use super::raster::blobs::Object;
use normsgd::Status;
use normsgd::simd::vectorized;
use serde::Serialize;

/// One frame's result.
#[derive(Clone, Copy)]
pub struct Separated<'a> {
    /// The frame's place in the video, from 0.
    pub index: usize,
    /// The frame itself.
    pub frame: &'a [u8],
    /// A byte per pixel: 255 in the foreground, and 0 elsewhere.
    pub mask: &'a [u8],
    /// The frame without its foreground. It is empty unless [`backgrounds`](crate::Settings::backgrounds) is set.
    pub background: &'a [u8],
    /// The connected parts of the mask, from the largest down.
    pub objects: &'a [Object],
    /// The share of the region that is foreground.
    pub foreground: f32,
    /// How far a shake has moved the picture right and down, in pixels.
    pub shift: [isize; 2],
    /// What the camera is doing.
    pub view: View,
}

/// How a frame's view relates to the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// It shows the same scene, perhaps shaken.
    Same,
    /// It is the first to show a new scene.
    New,
    /// The camera pans or zooms. The mask is empty, and the frame is its own background.
    Moving,
}

impl Separated<'_> {
    /// Writes the frame with everything but its foreground black.
    pub fn foreground(&self, out: &mut Vec<u8>) {
        out.resize(self.frame.len(), 0);
        vectorized(
            #[inline(always)]
            || match self.frame.len() / self.mask.len() {
                1 => cut_out::<1>(self.frame, self.mask, out),
                _ => cut_out::<3>(self.frame, self.mask, out),
            },
        );
    }
}

#[inline(always)]
fn cut_out<const C: usize>(frame: &[u8], mask: &[u8], out: &mut [u8]) {
    for ((out, pixel), mask) in
        out.as_chunks_mut::<C>().0.iter_mut().zip(frame.as_chunks::<C>().0).zip(mask)
    {
        (0..C).for_each(|c| out[c] = pixel[c] & mask);
    }
}

/// A video's results so far. Against a saved scene nothing is solved, so there is no objective or gap.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// `Converged`, or why a window's method stopped short.
    pub status: Status,
    /// The sum of the windows' convex objectives.
    pub objective: Option<f64>,
    /// The largest relative duality gap of a window.
    pub gap: Option<f64>,
    /// The largest rank of a window.
    pub rank: usize,
    /// The share of the region's pixels that are foreground.
    pub foreground: f64,
    /// Frames separated.
    pub frames: usize,
    /// Windows fitted.
    pub windows: usize,
}
