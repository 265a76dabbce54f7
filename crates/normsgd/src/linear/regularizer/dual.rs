//! The dual norm of the penalty's part that makes zeros, column by column.

use super::terms::{Group, Regularizer};
use crate::{buffer, parallel};

impl Regularizer {
    /// Each column's dual score: the alpha × r below which this gradient would move it, or its group, off 0.
    /// That is infinite for a free column.
    pub fn dual_scores(&self, gradient: impl Fn(usize, usize) -> f64 + Sync) -> Vec<f64> {
        let pull = |i: usize, j: usize| {
            let (g, [lower, upper]) = (gradient(i, j), self.bounds(j));
            // With `&&`, each gradient's sign would be a branch that cannot be predicted.
            if ((g > 0.0) & (lower >= 0.0)) | ((g < 0.0) & (upper <= 0.0)) { 0.0 } else { g.abs() }
        };
        let mut dual_scores = buffer::zeros(self.columns);
        const PIECE: usize = 1 << 13;
        parallel::map(dual_scores.chunks_mut(PIECE).enumerate(), |(piece, dual_scores)| {
            let (first, plain) = (piece * PIECE, self.is_uniform());
            for (j, score) in (first..).zip(dual_scores).filter(|&(j, _)| !self.is_grouped(j)) {
                let largest = match self.outputs {
                    1 => pull(j, j),
                    outputs => {
                        (0..outputs).fold(0.0, |largest, k| pull(j * outputs + k, j).max(largest))
                    }
                };
                *score = match plain {
                    true => largest,
                    false if self.is_free(j) => f64::INFINITY,
                    false => largest / (self.weight(j) * self.scale(j)),
                };
            }
        });
        let of_group = |group: &Group| {
            // Newton's method on ‖(pull − t τ v)₊‖ = t × weight rises to the root.
            let mut t = 0.0;
            for _ in 0..60 {
                let (mut squares, mut slope) = (0.0, 0.0);
                for (i, j) in self.entries(group) {
                    let l1 = self.group_l1 * self.weight(j);
                    let excess = (self.unscaled(j, pull(i, j)) - t * l1).max(0.0);
                    (squares, slope) = (squares + excess * excess, slope + excess * l1);
                }
                let length = f64::sqrt(squares);
                let step = if length > 0.0 {
                    (length - t * group.weight) / (slope / length + group.weight)
                } else {
                    0.0
                };
                t += step;
                if step <= 1e-9 * t || self.group_l1 == 0.0 {
                    break;
                }
            }
            t
        };
        let pieces = parallel::map(self.groups.chunks(PIECE / 8), |groups| {
            groups.iter().map(of_group).collect::<Vec<_>>()
        });
        for (group, t) in self.groups.iter().zip(pieces.concat()) {
            group.columns.iter().for_each(|&j| dual_scores[j as usize] = t);
        }
        dual_scores
    }
}
