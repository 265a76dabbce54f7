//! The mean and the spread of each column's numbers.

use super::Table;
use normsgd::{parallel, simd};
use serde::{Deserialize, Serialize};

/// Numbers, as a shift and the sums of their distances and squared distances from it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Moments {
    pub count: usize,
    shift: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    /// One number, `count` times.
    pub fn of(number: f64, count: usize) -> Self {
        Self { count, shift: number, sum: 0.0, squares: 0.0 }
    }

    pub fn add(&mut self, other: Self) {
        if self.count == 0 {
            self.shift = other.shift;
        }
        let (step, count) = (other.shift - self.shift, other.count as f64);
        self.squares += other.squares + step * (2.0 * other.sum + count * step);
        self.sum += other.sum + count * step;
        self.count += other.count;
    }

    pub fn mean(&self) -> f64 {
        self.shift + self.sum / self.count as f64
    }

    /// The standard deviation over `rows`, of which those without a number get the mean.
    pub fn spread(&self, rows: usize) -> Option<f64> {
        let squares = self.squares - self.sum / self.count as f64 * self.sum;
        self.squares.is_finite().then(|| (squares.max(0.0) / rows as f64).sqrt())
    }
}

impl Table {
    /// The moments of each column's number cells.
    pub(super) fn moments(&self) -> Vec<Moments> {
        let width = self.width();
        // Shifting by a value of the column keeps the squares from cancelling.
        let first = self.blocks().next().unwrap_or_default();
        let shift = |j| first.iter().skip(j).step_by(width).take(1000).find(|cell| !cell.is_nan());
        let shifts: Vec<f64> = (0..width).map(|j| *shift(j).unwrap_or(&0.0)).collect();
        let add_up = |cells: &[f64]| {
            let (mut sums, mut squares) = (vec![0.0; width], vec![0.0; width]);
            simd::vectorized(
                #[inline(always)]
                || {
                    for row in cells.chunks(width) {
                        for (((cell, shift), sum), square) in
                            row.iter().zip(&shifts).zip(&mut sums).zip(&mut squares)
                        {
                            let distance = if cell.is_nan() { 0.0 } else { cell - shift };
                            (*sum, *square) = (*sum + distance, *square + distance * distance);
                        }
                    }
                },
            );
            (sums, squares)
        };
        let start = |(&shift, count)| Moments::of(shift, count);
        let mut totals: Vec<_> = shifts.iter().zip(self.number_cells()).map(start).collect();
        for cells in self.blocks() {
            let rows = parallel::split(cells.len() / width, 8);
            for (sums, squares) in
                parallel::map(rows, |rows| add_up(&cells[rows.start * width..rows.end * width]))
            {
                for ((total, sum), square) in totals.iter_mut().zip(sums).zip(squares) {
                    (total.sum, total.squares) = (total.sum + sum, total.squares + square);
                }
            }
        }
        totals
    }
}
