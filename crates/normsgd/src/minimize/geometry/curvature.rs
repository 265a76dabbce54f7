//! The largest curvature, by the power method.

use super::reach::shortest;
use super::{Geometry, Noise};
use crate::Result;
use crate::minimize::oracle::Oracle;
use crate::minimize::vector::{add, dot, length, minus, plus, slope, zip};

impl Geometry {
    /// Steps of the power method on the batches' Hessians, among all moves or those that the prox
    /// allows around a given z and λ.
    pub(super) fn power_steps(
        &mut self,
        oracle: &mut dyn Oracle,
        x: &[f64],
        around: Option<(&[f64], f64)>,
        pairs: u64,
    ) -> Result<()> {
        let metric = self.metric.clone();
        let allowed = |oracle: &mut dyn Oracle, direction: &[f64], reach: f64| {
            let scale = Some(reach / length(direction, &metric)).filter(|scale| scale.is_finite());
            let scale = scale.unwrap_or(0.0);
            match around {
                Some((z, lambda)) => oracle.prox(&plus(z, scale, direction), lambda, Some(&metric)),
                None => oracle.feasible(plus(x, scale, direction), &metric),
            }
        };
        let unit = |s: &[f64]| {
            let length = length(s, &metric);
            s.iter().map(|s| if length.is_normal() { s / length } else { 0.0 }).collect::<Vec<_>>()
        };
        let mut reach = self.reach.unwrap_or(0.0).max(shortest(x, &metric));
        // A random part finds the directions that have only now become possible.
        let fresh = minus(&allowed(oracle, &self.uneven(&metric), reach)?, x);
        self.direction = plus(&unit(&self.direction), 0.5, &unit(&fresh));

        let (mut sums, mut first) = (Sums::default(), None);
        (self.longest, self.noise_sample) = (0.0, vec![0.0; x.len()]);
        for pair in 0..pairs {
            let here = self.draw(oracle, x)?;
            let sign = if pair % 2 == 0 { 1.0 } else { -1.0 };
            add(&mut self.noise_sample, sign / (pairs as f64).sqrt(), &here);
            let gradient = slope(&here, &metric);
            self.longest = self.longest.max(gradient);
            let there = allowed(oracle, &self.direction, reach)?;
            let s = minus(&there, x);
            let distance = length(&s, &metric);
            if self.reach.is_some() && distance > 1e-6 * reach {
                let y = minus(&self.redraw(oracle, &there)?, &here);
                let change = slope(&y, &metric);
                let is_too_far = change.is_nan() || change > self.too_far(self.longest);
                if is_too_far && reach > 8.0 * shortest(x, &metric) {
                    reach /= 8.0;
                    self.reach = Some(reach);
                    continue;
                } else if change.is_normal() {
                    let image =
                        minus(&allowed(oracle, &zip(&y, &metric, |y, d| y * d), distance)?, x);
                    let along = dot(&s, &y);
                    sums.along += along.abs() / distance.powi(2);
                    sums.images += dot(&y, &image) * change / distance.powi(3);
                    sums.changes += change * change;
                    // Keeping s lets a sparse batch's Hessian miss most of it without ending it.
                    self.direction = plus(&unit(&s), 2.0 * along.signum(), &unit(&image));
                }
                sums.count += 1.0;
                sums.gradients += gradient * gradient;
                sums.farthest = sums.farthest.max(distance);
            }
            self.compare(&mut first, here);
        }
        self.learn(&sums);
        Ok(())
    }

    fn learn(&mut self, sums: &Sums) {
        let steps = [sums.along / sums.images, sums.count / sums.along];
        if steps.iter().all(|step| step.is_normal() && *step > 0.0) {
            // A few pairs give a rough figure, so each goes half of the way.
            let blend =
                |old: [f64; 2]| [0, 1].map(|i| (old[i] * steps[i].max(old[i] / 64.0)).sqrt());
            self.steps = Some(self.steps.map_or(steps, blend));
        }
        if sums.gradients > 0.0 && !matches!(self.noise, Noise::Foreign(_)) {
            let factor = self.wanted_change(sums.gradients.sqrt()) / sums.changes.sqrt();
            self.reach = Some(sums.farthest * factor.clamp(0.1, 4.0))
                .filter(|r| r.is_normal())
                .or(self.reach);
        }
    }
}

/// Sums over pairs of gradients, a move s apart.
#[derive(Default)]
struct Sums {
    count: f64,
    /// |sᵀHs| and ‖Hs‖², for s scaled to length 1 and for the part of Hs that the prox allows.
    along: f64,
    images: f64,
    /// The squared lengths of the gradients and of their changes.
    gradients: f64,
    changes: f64,
    /// The longest move.
    farthest: f64,
}
