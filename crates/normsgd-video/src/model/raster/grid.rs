//! The size of a video's thumbnails, and their cells.

use super::region::Shape;
use normsgd::simd::vectorized;
use std::ops::Range;

/// About the pixels of a thumbnail.
const PIXELS: f64 = 20_000.0;
/// Pixels along the side of a cell, for which a background is chosen.
pub const CELL: usize = 4;

/// The size of a video's thumbnails, which are padded to an even number of cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub frame: Shape,
    /// The frame's pixels along the side of a thumbnail's pixel.
    pub scale: usize,
    pub width: usize,
    pub height: usize,
}

impl Grid {
    pub fn new(frame: Shape) -> Self {
        let scale = ((frame.pixels() as f64 / PIXELS).sqrt().round() as usize).max(2);
        let [width, height] =
            [frame.width, frame.height].map(|side| side.div_ceil(scale).next_multiple_of(2 * CELL));
        Self { frame, scale, width, height }
    }

    pub fn pixels(&self) -> usize {
        self.width * self.height
    }

    /// The cells in a row.
    pub fn across(&self) -> usize {
        self.width / CELL
    }

    pub fn cells(&self) -> usize {
        self.pixels() / (CELL * CELL)
    }

    /// The places of a cell's pixels in a plane, row by row.
    #[inline(always)]
    pub fn rows_of(&self, cell: usize) -> [Range<usize>; CELL] {
        let corner = CELL * (cell / self.across() * self.width + cell % self.across());
        std::array::from_fn(|y| corner + y * self.width..corner + y * self.width + CELL)
    }

    /// One of a full-sized plane's pixels for each of the thumbnail's.
    pub fn sample(&self, plane: &[u8]) -> Vec<u8> {
        let Shape { width, height, .. } = self.frame;
        let places =
            |count: usize, len: usize| (0..count).map(move |at| (at * self.scale).min(len - 1));
        places(self.height, height)
            .flat_map(|y| places(self.width, width).map(move |x| plane[y * width + x]))
            .collect()
    }

    pub fn cell_at(&self, x: usize, y: usize) -> usize {
        y / CELL * self.across() + x / CELL
    }

    /// The mean of `term` of the `planes` in each square of `side` pixels: one or two cells.
    #[inline(always)]
    pub fn means<const N: usize>(
        &self,
        side: usize,
        planes: [&[u8]; N],
        term: impl Fn([u8; N]) -> u32,
    ) -> Vec<f32> {
        let (width, across) = (self.width, self.width / side);
        let (mut means, mut columns) =
            (vec![0.0; self.pixels() / (side * side)], vec![0u32; width]);
        let share = ((side * side) as f32).recip();
        vectorized(
            #[inline(always)]
            || {
                for (band, means) in means.chunks_exact_mut(across).enumerate() {
                    let columns = &mut columns[..width];
                    columns.fill(0);
                    for y in (band * side..(band + 1) * side).step_by(CELL) {
                        let rows: [[&[u8]; N]; CELL] = std::array::from_fn(|dy| {
                            std::array::from_fn(|i| &planes[i][(y + dy) * width..][..width])
                        });
                        for x in 0..width {
                            let at = |dy: usize| term(std::array::from_fn(|i| rows[dy][i][x]));
                            columns[x] += at(0) + at(1) + at(2) + at(3);
                        }
                    }
                    let cells = columns.as_chunks::<CELL>().0;
                    let sum = |cell: &[u32; CELL]| cell.iter().sum::<u32>() as i32;
                    if side == CELL {
                        means
                            .iter_mut()
                            .zip(cells)
                            .for_each(|(out, cell)| *out = sum(cell) as f32 * share);
                    } else {
                        for (out, [left, right]) in means.iter_mut().zip(cells.as_chunks().0) {
                            *out = (sum(left) + sum(right)) as f32 * share;
                        }
                    }
                }
            },
        );
        means
    }
}
