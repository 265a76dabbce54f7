//! Frames of more than 8 bits, as bytes.
//!
//! A sensor rarely fills its file's range: 12 bits sit in 16, and a thermal camera uses a sliver. So
//! the range comes from the frames themselves.

use crate::Shape;
use crate::model::raster::pixels::{byte, quantile};
use normsgd::simd::vectorized;

/// The values that are looked at in a frame.
const SAMPLE: usize = 4096;

pub struct Image {
    pub shape: Shape,
    pub pixels: Pixels,
}

/// A frame as it was stored.
pub enum Pixels {
    Bytes(Vec<u8>),
    Deep(Vec<f32>),
}

/// Turns the frames of one video into bytes, all on the same scale for as long as they fit it.
#[derive(Default)]
pub struct Levels {
    /// The values that become 0 and 255.
    range: Option<[f32; 2]>,
}

impl Levels {
    /// The next frame. NaN becomes black.
    pub fn bytes(&mut self, values: &[f32]) -> Vec<u8> {
        let sample = values
            .iter()
            .step_by((values.len() / SAMPLE) | 1)
            .copied()
            .filter(|value| value.is_finite());
        let fits = |[low, high]: [f32; 2]| {
            20 * sample.clone().filter(|value| !(low..=high).contains(value)).count()
                <= sample.clone().count()
        };
        if !self.range.is_some_and(fits) {
            let [low, high] = [0.001, 0.999].map(|share| quantile(sample.clone(), share));
            // In a black frame, whatever shows sets the scale.
            let high = if high == 0.0 && low == 0.0 {
                values.iter().copied().filter(|value| value.is_finite()).fold(0.0, f32::max)
            } else {
                high
            };
            // Light scales the values, so zero stays zero unless that would waste most of the range.
            self.range = match (low >= 0.0 && low <= 0.6 * high) || (low == high && high > 0.0) {
                true => Some([0.0, if low == high { 2.0 } else { 1.1 } * high]),
                false => Some([low - (high - low), high + (high - low)]),
            }
            .filter(|[low, high]| high > low);
        }
        let [low, high] = self.range.unwrap_or([0.0, 1.0]);
        let (mut bytes, scale) = (vec![0; values.len()], 255.0 / (high - low));
        vectorized(
            #[inline(always)]
            || {
                bytes
                    .iter_mut()
                    .zip(values)
                    .for_each(|(out, value)| *out = byte((value - low) * scale))
            },
        );
        bytes
    }

    pub(super) fn convert(&mut self, pixels: Pixels) -> Vec<u8> {
        match pixels {
            Pixels::Bytes(bytes) => bytes,
            Pixels::Deep(values) => self.bytes(&values),
        }
    }
}
