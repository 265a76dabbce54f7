//! A frame at about 160×120, on which everything but the final mask is decided.

use super::grid::{CELL, Grid};
use super::pixels::{moved, split};
use normsgd::simd::{prefetch, vectorized};

/// The plane of brightness, which follows those of red, green and blue.
pub const LUMA: usize = 3;

/// A frame shows the scene's pixel (x, y) at (x + dx, y + dy).
pub type Shift = [isize; 2];

/// Planes of red, green, blue and brightness. A grey frame has the same in each.
#[derive(Clone, Debug, PartialEq)]
pub struct Thumbnail {
    pub grid: Grid,
    pub planes: [Vec<u8>; 4],
}

impl Thumbnail {
    pub fn blank(grid: Grid) -> Self {
        Self { grid, planes: [(); 4].map(|()| vec![0; grid.pixels()]) }
    }

    /// Of a frame, with its `shift` undone.
    pub fn new(grid: Grid, frame: &[u8], shift: Shift) -> Self {
        let mut thumbnail = Self::blank(grid);
        thumbnail.reduce(frame, shift);
        thumbnail
    }

    /// Makes this the thumbnail of `frame`: each pixel is the mean of four of the frame's.
    pub fn reduce(&mut self, frame: &[u8], shift: Shift) {
        match self.grid.frame.channels {
            1 => self.reduce_from::<1>(frame, shift),
            _ => self.reduce_from::<3>(frame, shift),
        }
        self.add_luma();
    }

    fn reduce_from<const C: usize>(&mut self, frame: &[u8], [dx, dy]: Shift) {
        let Grid { frame: shape, scale, width, height } = self.grid;
        let (stride, taps) = (shape.width * C, [scale / 4, scale / 4 + scale / 2]);
        // The row is laid in with its ends repeated, so that no tap needs a bound.
        let margin = dx.unsigned_abs();
        let mut mixed = vec![0; stride];
        let mut rows = [(); C].map(|()| vec![0; 2 * margin + width * scale]);
        vectorized(
            #[inline(always)]
            || {
                for y in 0..height {
                    let [above, below] =
                        taps.map(|tap| &frame[moved(y * scale + tap, dy, shape.height) * stride..]);
                    // The frame is rarely in the cache, and rows are too short for the processor to guess.
                    for row in [above, below] {
                        (0..stride)
                            .step_by(64)
                            .for_each(|at| prefetch(row, 2 * scale * stride + at));
                    }
                    for (out, (&a, &b)) in mixed.iter_mut().zip(above.iter().zip(below)) {
                        *out = ((u16::from(a) + u16::from(b) + 1) >> 1) as u8;
                    }
                    split::<C>(&mixed, rows.each_mut().map(|row| &mut row[margin..]));
                    for (row, plane) in rows.iter_mut().zip(&mut self.planes) {
                        let (first, last) = (row[margin], row[margin + shape.width - 1]);
                        row[..margin].fill(first);
                        row[margin + shape.width..].fill(last);
                        let (row, out) = (
                            &row[margin.saturating_add_signed(dx)..],
                            &mut plane[y * width..][..width],
                        );
                        if scale == 2 {
                            for (out, [a, b]) in out.iter_mut().zip(row.as_chunks().0) {
                                *out = a.midpoint(*b);
                            }
                        } else {
                            for (out, part) in out.iter_mut().zip(row.chunks_exact(scale)) {
                                *out = part[taps[0]].midpoint(part[taps[1]]);
                            }
                        }
                    }
                }
            },
        );
        if C == 1 {
            let [grey, green, blue, _] = &mut self.planes;
            green.copy_from_slice(grey);
            blue.copy_from_slice(grey);
        }
    }

    /// Sets the brightness from the colours.
    pub fn add_luma(&mut self) {
        let [red, green, blue, luma] = &mut self.planes;
        vectorized(
            #[inline(always)]
            || {
                for (out, ((&r, &g), &b)) in
                    luma.iter_mut().zip(red.iter().zip(&*green).zip(&*blue))
                {
                    *out = ((u16::from(r) + 2 * u16::from(g) + u16::from(b) + 2) >> 2) as u8;
                }
            },
        );
    }

    /// Takes one cell from `other`.
    pub fn paste(&mut self, cell: usize, other: &Self) {
        for (plane, other) in self.planes.iter_mut().zip(&other.planes) {
            for row in self.grid.rows_of(cell) {
                plane[row.clone()].copy_from_slice(&other[row]);
            }
        }
    }

    /// The mean distance from `other`'s brightness in one cell.
    pub fn distance_in(&self, cell: usize, other: &Self) -> f32 {
        let pixels = self.grid.rows_of(cell).into_iter().flatten();
        let sum: u16 = pixels
            .map(|at| u16::from(self.planes[LUMA][at].abs_diff(other.planes[LUMA][at])))
            .sum();
        f32::from(sum) / (CELL * CELL) as f32
    }

    /// The mean of a plane in each square of `side` pixels.
    pub fn means(&self, plane: usize, side: usize) -> Vec<f32> {
        self.grid.means(side, [&self.planes[plane]], |[level]| level.into())
    }

    /// Each pixel's distance from `other`'s: the largest of the three colours'.
    pub fn distances(&self, other: &Self) -> Vec<u8> {
        let mut distances = vec![0; self.grid.pixels()];
        vectorized(
            #[inline(always)]
            || {
                for (a, b) in self.planes.iter().zip(&other.planes).take(LUMA) {
                    for (out, (a, b)) in distances.iter_mut().zip(a.iter().zip(b)) {
                        *out = a.abs_diff(*b).max(*out);
                    }
                }
            },
        );
        distances
    }
}
