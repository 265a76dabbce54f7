//! The sign of divergence: a gradient much longer than the usual ones.
//!
//! One is enough, since a single long step can throw x to where no later gradient would tell. But
//! it may be an outlier of the noise, so fresh gradients at the same place decide.

use super::geometry::Geometry;
use super::oracle::{Oracle, Point};
use super::vector::{dot, minus, moved, slope};
use crate::{Real, Result};
use serde::{Deserialize, Serialize};

/// A gradient this many times the usual length is suspect, and at `CERTAIN` times beyond doubt.
const SUSPECT: f64 = 6.0;
const CERTAIN: f64 = 1e4;
/// The most gradients that it takes to decide.
pub const WITNESSES: u64 = 2;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Alarm {
    usual: f64,
    /// The sum of the lengths of this stage's unsuspected gradients, and their number.
    sum: f64,
    count: f64,
}

impl Alarm {
    /// Prepares a stage that starts at `origin`.
    pub fn arm(&mut self, geometry: &Geometry, origin: &Point) {
        // The gradient must grow until it balances the penalty's.
        let usual = self.usual.max(geometry.longest).max(slope(&origin.v, &geometry.metric));
        *self = Self { usual, ..Self::default() };
    }

    /// Learns from a stage that ended well, if its lengths are in the next one's metric.
    pub fn carry_over(&mut self, same_metric: bool) {
        self.usual = (0.5 * self.usual).max(if same_metric { self.sum / self.count } else { 0.0 });
    }

    /// Notes a step's gradient, and returns whether it is suspect.
    pub fn suspects<T: Real>(&mut self, g: &[T], metric: &[f64]) -> bool {
        let length = slope(g, metric);
        if self.usual == 0.0 && length.is_finite() {
            self.usual = length;
        }
        let is_usual = length <= SUSPECT * self.usual;
        if is_usual {
            (self.sum, self.count) = (self.sum + length, self.count + 1.0);
        }
        !is_usual
    }

    /// Whether f itself gave the suspect gradient `g`, whose step of this size and λ led to `z`,
    /// in a stage that began at `origin`.
    pub fn confirms(
        &mut self,
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        [origin, z, g]: [&[f64]; 3],
        [step, prox_step]: [f64; 2],
    ) -> Result<bool> {
        let length = slope(g, &geometry.metric);
        if length.is_nan() || length > CERTAIN * self.usual {
            return Ok(true);
        }
        let x =
            oracle.prox(&moved(z, step, &geometry.metric, g), prox_step, Some(&geometry.metric))?;
        self.witnesses(oracle, geometry, [origin, &x], length / 2.0)
    }

    /// Whether a stage's last step has led to an `x` at which the gradients are too long.
    pub fn refuses(
        &mut self,
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        [origin, x]: [&[f64]; 2],
    ) -> Result<bool> {
        Ok(self.usual > 0.0
            && self.witnesses(oracle, geometry, [origin, x], SUSPECT * self.usual)?)
    }

    /// Whether fresh gradients at `x` have at least this `length`. If so, the next try is allowed more.
    fn witnesses(
        &mut self,
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        [origin, x]: [&[f64]; 2],
        length: f64,
    ) -> Result<bool> {
        let mut rise = 0.0;
        for _ in 0..WITNESSES {
            let g = geometry.draw(oracle, x)?;
            if slope(&g, &geometry.metric) < length {
                return Ok(false);
            }
            rise += dot(&g, &minus(x, origin));
        }
        // Gradients also grow on the way down from a saddle.
        self.usual *= if rise < 0.0 { 4.0 } else { 1.25 };
        Ok(true)
    }
}
