//! How far to move between the two gradients of a pair.

use super::{Geometry, Noise, ROUND, SEARCH, little};
use crate::Result;
use crate::minimize::oracle::Oracle;
use crate::minimize::vector::{length, minus, plus, slope};

impl Geometry {
    /// Looks for noise that the draw does not decide, and measures it under `metric`.
    fn listen(
        &mut self,
        oracle: &mut dyn Oracle,
        x: &[f64],
        g: &[f64],
        metric: &[f64],
    ) -> Result<()> {
        let mut differences = vec![slope(&minus(&self.redraw(oracle, x)?, g), metric)];
        // Sums in another order, as on a GPU, differ by less than this.
        if differences[0] > 1e-4 * slope(g, metric) || matches!(self.noise, Noise::Foreign(_)) {
            for _ in 0..4 {
                let (a, b) = (self.redraw(oracle, x)?, self.redraw(oracle, x)?);
                differences.push(slope(&minus(&a, &b), metric));
            }
            self.noise = Noise::Foreign(differences.into_iter().fold(0.0, f64::max));
        }
        Ok(())
    }

    /// The change of gradient that a move should make, from a gradient of this length.
    pub(super) fn wanted_change(&self, gradient: f64) -> f64 {
        let noise = if let Noise::Foreign(noise) = self.noise { noise } else { 0.0 };
        (0.3 * gradient).max(3.0 * noise)
    }

    /// The length under `metric` of a move that changes the gradient as wanted, if there is one.
    pub(super) fn search(
        &mut self,
        oracle: &mut dyn Oracle,
        x: &[f64],
        metric: &[f64],
    ) -> Result<Option<f64>> {
        let mut here = self.draw(oracle, x)?;
        // One sample's gradient is often 0.
        for _ in 0..ROUND {
            if here.iter().all(|&g| g == 0.0) {
                here = self.draw(oracle, x)?;
            }
        }
        if self.noise != Noise::Bypassed {
            self.listen(oracle, x, &here, metric)?;
        }
        let (wanted, direction) = (self.wanted_change(slope(&here, metric)), self.uneven(metric));
        if !wanted.is_normal() {
            return Ok(Some(little(x, metric)));
        }
        let shortest = shortest(x, metric);
        let mut reach = self.reach.unwrap_or(1e-2 * little(x, metric)).max(shortest);
        let (mut short, mut long, mut farthest) = (0.0, f64::INFINITY, 0.0);
        for _ in 0..SEARCH {
            let there = oracle.feasible(plus(x, reach, &direction), &self.metric)?;
            let ratio = slope(&minus(&self.redraw(oracle, &there)?, &here), metric) / wanted;
            let distance = length(&minus(&there, x), metric);
            let is_faint = ratio < if matches!(self.noise, Noise::Foreign(_)) { 0.4 } else { 1e-9 };
            if (0.5..2.0).contains(&ratio) || (ratio > 1.0 && reach <= shortest) {
                return Ok(Some(reach));
            } else if ratio < 1.0 && long.is_infinite() && distance < 1.2 * farthest {
                // The constraints allow no longer move.
                return Ok((!is_faint).then_some(distance));
            } else if ratio < 1.0 {
                (short, farthest) = (reach, distance);
            } else {
                long = reach;
            }
            if long < 2.0 * short {
                return Ok(Some(if ratio.is_finite() { long } else { short }));
            }
            let factor = match is_faint {
                true => 1e2,
                false if ratio.is_nan() => 1e-3,
                false => ratio.recip().clamp(1e-3, 1e2),
            };
            reach = Some(reach * factor)
                .filter(|next| (1.2 * short..long / 1.2).contains(next))
                .unwrap_or((short * long).sqrt())
                .max(shortest);
        }
        Ok(long.is_finite().then_some(reach))
    }

    /// A change of gradient which shows that a move has left the region where f is anything like
    /// a quadratic.
    pub(super) fn too_far(&self, gradient: f64) -> f64 {
        if gradient > 0.0 { 100.0 * self.wanted_change(gradient) } else { f64::INFINITY }
    }
}

/// The shortest move that a gradient in single precision still shows.
pub(super) fn shortest(x: &[f64], metric: &[f64]) -> f64 {
    1e-5 * length(x, metric)
}
