//! Frames in the form that encoders take. ffmpeg's own conversion costs more than its encoding.

use crate::Shape;
use normsgd::simd::vectorized;

const BLACK: u8 = 16;

/// BT.601 in the limited range: a plane of brightness, then two of colour at half the width and height.
pub struct Yuv {
    shape: Shape,
    /// Players need even sizes, so an odd one is padded with black.
    pub width: usize,
    pub height: usize,
    planes: Vec<u8>,
}

impl Yuv {
    pub fn new(shape: Shape) -> Self {
        let [width, height] = [shape.width, shape.height].map(|side| side.next_multiple_of(2));
        Self { shape, width, height, planes: vec![BLACK; width * height * 3 / 2] }
    }

    pub fn convert(&mut self, frame: &[u8]) -> &[u8] {
        match self.shape.channels {
            1 => self.fill::<1>(frame.as_chunks().0),
            _ => self.fill::<3>(frame.as_chunks().0),
        }
        &self.planes
    }

    fn fill<const C: usize>(&mut self, pixels: &[[u8; C]]) {
        let (luma, chroma) = self.planes.split_at_mut(self.width * self.height);
        let (blues, reds) = chroma.split_at_mut(luma.len() / 4);
        let halves = blues.chunks_mut(self.width / 2).zip(reds.chunks_mut(self.width / 2));
        let pairs = pixels.chunks(2 * self.shape.width).zip(luma.chunks_mut(2 * self.width));
        let [mut blue, mut red] = [(); 2].map(|()| vec![0i16; self.width]);
        vectorized(
            #[inline(always)]
            || {
                for ((rows, luma), halves) in pairs.zip(halves) {
                    for (row, luma) in
                        rows.chunks(self.shape.width).zip(luma.chunks_mut(self.width))
                    {
                        for ((pixel, luma), (blue, red)) in
                            row.iter().zip(luma).zip(blue.iter_mut().zip(&mut red))
                        {
                            let (r, g, b) = (pixel[0], pixel[1 % C], pixel[2 % C]);
                            let level = 66 * u16::from(r) + 129 * u16::from(g) + 25 * u16::from(b);
                            *luma = ((level + 128) >> 8) as u8 + BLACK;
                            let (r, g, b) = (i16::from(r), i16::from(g), i16::from(b));
                            *blue += (112 * b - 38 * r - 74 * g) >> 2;
                            *red += (112 * r - 94 * g - 18 * b) >> 2;
                        }
                    }
                    for (half, sums) in [(halves.0, &mut blue), (halves.1, &mut red)] {
                        for (out, [left, right]) in half.iter_mut().zip(sums.as_chunks().0) {
                            *out = (((left + right + 128) >> 8) + 128) as u8;
                        }
                        sums.fill(0);
                    }
                }
            },
        );
    }
}
