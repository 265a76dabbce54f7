//! The size and the timing of a video's frames.

use crate::Shape;

/// Frames per second, where the source does not say.
pub const DEFAULT_RATE: f64 = 25.0;

/// What a video that is made from the frames must keep.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub shape: Shape,
    /// The width and height before any reduction.
    pub original: [usize; 2],
    pub rate: f64,
    /// A pixel's width and height.
    pub aspect: [usize; 2],
    /// If the frames have times of their own, the option that makes this ffmpeg keep them.
    pub passthrough: Option<&'static str>,
}

impl Format {
    pub fn new(shape: Shape) -> Self {
        Self {
            shape,
            original: [shape.width, shape.height],
            rate: DEFAULT_RATE,
            aspect: [1, 1],
            passthrough: None,
        }
    }
}
