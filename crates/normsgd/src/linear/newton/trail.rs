//! The last solutions of a path, from which the next one is foreseen.

use crate::linear::problem::Point;
use crate::simd::add_scaled;

#[derive(Default)]
pub(super) struct Trail {
    /// Each with its alpha.
    points: Vec<(f64, Point)>,
}

impl Trail {
    pub fn push(&mut self, alpha: f64, point: &Point) {
        // A parabola takes three.
        if self.points.len() == 3 {
            self.points.remove(0);
        }
        self.points.push((alpha, point.clone()));
    }

    /// The last solution, and the point on the polynomial in ln alpha through the last ones.
    pub fn foresee(&self, alpha: f64) -> Option<(&Point, Point)> {
        let foreseen =
            (0..self.points.len()).find_map(|first| through(&self.points[first..], alpha, f64::ln));
        Some((&self.points.last()?.1, foreseen?))
    }

    /// The last weights, with the gradient that many alphas on may have. Over such a distance
    /// a straight line in alpha does best.
    pub fn foresee_far(&self, alpha: f64) -> Option<Point> {
        let ends = [self.points.first()?.clone(), self.points.last()?.clone()];
        Some(Point { sums: through(&ends, alpha, |alpha| alpha)?.sums, w: ends[1].1.w.clone() })
    }

    /// The same trail in other coordinates.
    pub fn map(&self, change: impl Fn(&Point) -> Point) -> Self {
        Self { points: self.points.iter().map(|(alpha, point)| (*alpha, change(point))).collect() }
    }
}

/// Lagrange's formula in `scale(alpha)`, unless `at` is so far out that it would magnify the points' errors.
fn through(points: &[(f64, Point)], at: f64, scale: fn(f64) -> f64) -> Option<Point> {
    let (mut sum, ((_, last), earlier)) = (points.last()?.1.clone(), points.split_last()?);
    for (k, (own, point)) in earlier.iter().enumerate() {
        let others = points.iter().enumerate().filter(|&(m, _)| m != k);
        let share: f64 = others
            .map(|(_, &(other, _))| (scale(at) - scale(other)) / (scale(*own) - scale(other)))
            .product();
        if !(-5.0..5.0).contains(&share) {
            return None;
        }
        for (sign, point) in [(share, point), (-share, last)] {
            add_scaled(&mut sum.w, sign, &point.w);
            add_scaled(&mut sum.sums.gradient, sign, &point.sums.gradient);
        }
    }
    Some(sum)
}
