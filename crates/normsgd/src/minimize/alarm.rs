//! The sign of divergence: a gradient much longer than the usual ones.
//!
//! One is enough, since a single long step can throw x to where no later gradient would tell. But
//! it may be an outlier of the noise, so fresh gradients at the same place decide.

use super::geometry::Geometry;
use super::oracle::{Oracle, Point};
use super::vector::{moved, slope};
use crate::simd::{LANES, total, vectorized};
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

    /// Allows more after a retreat: gradients also grow on the way down from a saddle.
    pub fn relax(&mut self) {
        self.usual *= 4.0;
    }

    /// Notes a step's gradient, and returns whether it is suspect.
    pub fn suspects<T: Real>(&mut self, g: &[T], metric: &[f64]) -> bool {
        let length = vectorized(
            #[inline(always)]
            || {
                let (mut lanes, square) = ([0.0; LANES], |g: T, d: f64| g.f64() * g.f64() * d);
                let ((g, g_rest), (d, d_rest)) =
                    (g.as_chunks::<LANES>(), metric.as_chunks::<LANES>());
                for (g, d) in g.iter().zip(d) {
                    (0..LANES).for_each(|lane| lanes[lane] += square(g[lane], d[lane]));
                }
                let rest: f64 = g_rest.iter().zip(d_rest).map(|(&g, &d)| square(g, d)).sum();
                (total(lanes) + rest).sqrt()
            },
        );
        if self.usual == 0.0 && length.is_finite() {
            self.usual = length;
        }
        let is_usual = length <= SUSPECT * self.usual;
        if is_usual {
            (self.sum, self.count) = (self.sum + length, self.count + 1.0);
        }
        !is_usual
    }

    /// Whether f itself gave the suspect gradient `g`, whose step of this size and λ led to `z`.
    pub fn confirms(
        &self,
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        [z, g]: [&[f64]; 2],
        [step, prox_step]: [f64; 2],
    ) -> Result<bool> {
        let length = slope(g, &geometry.metric);
        if length.is_nan() || length > CERTAIN * self.usual {
            return Ok(true);
        }
        let x =
            oracle.prox(&moved(z, step, &geometry.metric, g), prox_step, Some(&geometry.metric))?;
        for _ in 0..WITNESSES {
            if slope(&geometry.draw(oracle, &x)?, &geometry.metric) < length / 2.0 {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
