use super::{Facts, Penalty, Structure, concave_slope};
use crate::error::nonnegative;
use crate::{Real, Result};
use std::collections::VecDeque;

/// φ(x) = ν Σ |xⱼ₊₁ − xⱼ|. With [`L1`](super::L1) in a [`Sum`](super::Sum) it is the fused lasso.
///
/// Its prox is Johnson's dynamic programme, which is exact and takes linear time. Its structure is
/// the set of jumps.
#[derive(Clone, Debug)]
pub struct TotalVariation {
    nu: f64,
    knots: VecDeque<Knot>,
    /// For each entry, the interval to which it clamps the next one.
    intervals: Vec<(f64, f64)>,
}

/// Where a piecewise linear function changes, and by how much.
#[derive(Clone, Copy, Debug)]
struct Knot {
    at: f64,
    slope: f64,
    offset: f64,
}

impl TotalVariation {
    /// From ν.
    pub fn new(nu: f64) -> Result<Self> {
        let nu = nonnegative("the total variation's weight", nu)?;
        Ok(Self { nu, knots: VecDeque::new(), intervals: Vec::new() })
    }

    /// Where the function that starts as `slope` · x + `offset` rises to `level`. It drops the
    /// knots before.
    fn rise(&mut self, mut slope: f64, mut offset: f64, level: f64) -> Knot {
        while let Some(knot) = self.knots.pop_front_if(|knot| slope * knot.at + offset < level) {
            (slope, offset) = (slope + knot.slope, offset + knot.offset);
        }
        Knot { at: (level - offset) / slope, slope, offset: offset - level }
    }

    /// The same from the other end.
    fn fall(&mut self, mut slope: f64, mut offset: f64, level: f64) -> Knot {
        while let Some(knot) = self.knots.pop_back_if(|knot| slope * knot.at + offset > level) {
            (slope, offset) = (slope - knot.slope, offset - knot.offset);
        }
        Knot { at: (level - offset) / slope, slope: -slope, offset: level - offset }
    }

    /// Minimises λφ(x) + ½ Σ `weight`(j) (xⱼ − zⱼ)².
    ///
    /// The knots hold the derivative of the least cost of the entries so far, as a function of the
    /// last of them. Passing to the next entry clips it to ±λν.
    fn denoise<T: Real>(
        &mut self,
        z: &[T],
        weight: impl Fn(usize) -> f64,
        lambda: f64,
        x: &mut [T],
    ) {
        let Some(last) = z.len().checked_sub(1) else { return };
        let pull = |j: usize| weight(j) * z[j].f64();
        // Beyond this x is constant, and a larger threshold would only drown z in rounding.
        let by = (lambda * self.nu).min(2.0 * (0..=last).map(|j| pull(j).abs()).sum::<f64>());
        self.knots.clear();
        self.intervals.clear();
        let mut clipped = 0.0;
        for j in 0..last {
            let low = self.rise(weight(j), -pull(j) - clipped, -by);
            let high = self.fall(weight(j), clipped - pull(j), by);
            self.knots.push_front(low);
            self.knots.push_back(high);
            self.intervals.push((low.at, high.at));
            clipped = by;
        }
        let mut next = self.rise(weight(last), -pull(last) - clipped, 0.0).at;
        x[last] = T::of(next);
        for (x, &(low, high)) in x.iter_mut().zip(&self.intervals).rev() {
            next = next.max(low).min(high);
            *x = T::of(next);
        }
    }
}

fn jumps<T: Real>(x: &[T]) -> impl Iterator<Item = f64> {
    x.windows(2).map(|pair| (pair[1] - pair[0]).f64())
}

impl<T: Real> Penalty<T> for TotalVariation {
    fn value(&self, x: &[T]) -> f64 {
        self.nu * jumps(x).map(f64::abs).sum::<f64>()
    }

    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        self.denoise(z, |_| 1.0, lambda, x);
        Ok(())
    }

    fn fit_metric(&self, _metric: &mut [f64]) {}

    fn prox_in(&mut self, metric: &[T], z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        self.denoise(z, |j| metric[j].f64().recip(), lambda, x);
        Ok(())
    }

    fn structure(&self, x: &[T]) -> Structure {
        Structure::of(x.get(1..).unwrap_or_default(), |j, &next| next != x[j])
    }

    fn members(&self, x: &[T]) -> Vec<f64> {
        jumps(x).map(f64::abs).collect()
    }

    fn add_concave(&self, x: &[T], weight: f64, knee: f64, gradient: &mut [T]) {
        for (j, jump) in jumps(x).enumerate() {
            let slope = T::of(jump * weight * self.nu * concave_slope(jump.abs(), knee));
            gradient[j] -= slope;
            gradient[j + 1] += slope;
        }
    }

    fn facts(&self) -> Facts {
        Facts::finite(0, Facts::ORDER)
    }
}
