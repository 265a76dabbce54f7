//! The step size and λ of each stage.
//!
//! Stages grow geometrically and never depend on the budget, so a run can stop and go on anywhere.
//! While x travels, the step rises to the longest stable one. Once x only shakes in place it falls,
//! about as 1/k. A stage that diverges is undone.

use super::alarm::Alarm;
use super::geometry::{Geometry, Noise, ROUND, SEARCH};
use super::oracle::{Oracle, Point};
use super::vector::slope;
use super::window::{Stage, TRAVELLING, Window};
use crate::simd::vectorized;
use crate::{Real, Result};
use serde::{Deserialize, Serialize};

/// The run gives up after so many stages in a row have diverged.
const MOST_FAILURES: u32 = 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tuner {
    pub geometry: Geometry,
    pub window: Window,
    pub step: f64,
    /// The step count at which this stage ends.
    pub stage_end: u64,
    /// Where this stage began.
    pub origin: Point,
    /// The share of the stable step that divergence has left.
    restraint: f64,
    pub alarm: Alarm,
    /// The stages in a row that have diverged.
    failures: u32,
}

impl Tuner {
    /// Prepares the first stage, from a feasible `start` at which f has this `geometry`.
    pub fn new(oracle: &mut dyn Oracle, mut geometry: Geometry, start: &[f64]) -> Result<Self> {
        let step = geometry.first_step(start);
        Ok(Self {
            origin: geometry.point_near(oracle, start)?,
            alarm: Alarm::default(),
            geometry,
            window: Window::default(),
            step,
            stage_end: 0,
            restraint: 1.0,
            failures: 0,
        })
    }

    /// The length of the stage that follows `steps` steps.
    pub fn stage_length(steps: u64) -> u64 {
        (3 * steps / 10).max(16).next_multiple_of(4)
    }

    /// The pairs of gradients that measure the curvature before a stage, and the scales.
    fn pairs(steps: u64) -> (u64, u64) {
        let length = Self::stage_length(steps);
        let scales = Some((length / 60).min(8 * ROUND)).filter(|&pairs| pairs >= ROUND);
        ((length / 16).clamp(2, 8).next_multiple_of(2), scales.unwrap_or(0))
    }

    /// The most probes that [`advance`](Self::advance) takes.
    pub fn cost(steps: u64) -> u64 {
        match Self::pairs(steps) {
            (curvature, 0) => 2 * curvature,
            (curvature, scales) => 2 * (curvature + scales) + SEARCH + ROUND + 10,
        }
    }

    /// λ. It makes z remember a fifth of the steps so far.
    pub fn prox_step(&self, steps: u64) -> f64 {
        self.step * (steps as f64 / 5.0).max(2.0)
    }

    /// Opens the stage that follows `steps` steps, at its origin.
    pub fn open(&mut self, steps: u64) {
        self.stage_end = steps + Self::stage_length(steps);
        self.alarm.arm(&self.geometry, &self.origin);
        self.window.open(Stage::new(self.origin.x.len(), self.step));
    }

    /// Chooses the next stage's metric and step, after a stage that ended well at `point`.
    pub fn advance(&mut self, oracle: &mut dyn Oracle, point: Point, steps: u64) -> Result<()> {
        let (curvature, scales) = Self::pairs(steps);
        let (before, prox_step) = (self.geometry.metric.clone(), self.prox_step(steps));
        if scales > 0 {
            self.geometry.equilibrate(oracle, &point.x, scales)?;
        }
        self.geometry.follow(oracle, &point, prox_step, curvature)?;
        self.alarm.carry_over(before == self.geometry.metric);

        let cosines = self.window.cosines(&self.geometry.metric);
        let cosine = cosines.last().copied().unwrap_or(1.0);
        let is_straight = cosines.iter().rev().take_while(|&&cosine| cosine > 0.9).count() >= 3;
        let mut factor = match cosine {
            _ if is_straight => 8.0,
            TRAVELLING.. => cosine.exp(),
            // A random walk, whose cosine is ¼, leaves the step as it is.
            _ => (cosine - 0.25).exp(),
        };
        // Where gradients are bounded, ever longer steps raise no alarm, and x strays ever farther.
        // So the step does not grow once x is held far closer than a random walk would be.
        let Geometry { noise_sample, metric, .. } = &self.geometry;
        let walk = self.step * slope(noise_sample, metric) * self.window.current().steps.sqrt();
        if self.window.last_move(metric).is_some_and(|distance| distance < walk / 4.0) {
            factor = factor.min(1.0);
        }
        // Where f is not quadratic, the mean of the iterates is biased unless the step vanishes.
        let decay = (1.0 + steps as f64 / 1000.0).sqrt().recip();
        self.restraint = (self.restraint * 1.2).min(1.0);
        let stable = self.geometry.stable_step();
        // Foreign noise needs long moves, over which the curvature may seem far greater than it is.
        let leeway = if matches!(self.geometry.noise, Noise::Foreign(_)) { 8.0 } else { 1.0 };
        let most = stable.map_or(f64::INFINITY, |step| step * leeway * self.restraint * decay);
        // Below this, x would not forget its errors even along the steepest direction.
        let least = stable.map_or(0.0, |step| self.step.min(10.0 * step / steps as f64));
        self.step = (self.step * factor).max(least).min(most);
        (self.origin, self.failures) = (point, 0);
        Ok(())
    }

    /// Goes on from `point`, where gradients that had seemed exact showed a noise after all.
    pub fn restart(&mut self, point: Point) {
        if self.geometry.noise == Noise::Unseen {
            self.geometry.noise = Noise::Replayable;
        }
        self.step = self.step.min(self.geometry.first_step(&point.x));
        self.origin = point;
    }

    /// Undoes a stage that diverged, and shortens the step. It returns whether to try again.
    pub fn retreat(&mut self, oracle: &mut dyn Oracle) -> Result<bool> {
        self.window.drop_current();
        self.failures += 1;
        if self.failures > MOST_FAILURES {
            return Ok(false);
        }
        if self.failures == 2 {
            self.geometry.survey(oracle, &self.origin.x)?;
        }
        self.restraint = (self.restraint * 0.5).max(1e-2);
        self.step = (self.step / 4.0).min(self.geometry.stable_step().unwrap_or(f64::INFINITY));
        Ok(true)
    }

    /// Adds a step's z and x to the stage's mean.
    pub fn observe<T: Real>(&mut self, z: &[T], x: &[T], prox_step: f64, weight: f64) {
        let (stage, metric) = (self.window.current(), &self.geometry.metric);
        (stage.count, stage.weights) = (stage.count + 1.0, stage.weights + weight);
        let (Point { x: xs, v: vs }, inverse) = (&mut stage.sum, prox_step.recip());
        vectorized(
            #[inline(always)]
            || {
                let sums = xs.iter_mut().zip(vs);
                for ((x_sum, v_sum), ((z, x), d)) in sums.zip(z.iter().zip(x).zip(metric)) {
                    *x_sum += x.f64();
                    *v_sum += (*z - *x).f64() * inverse / d;
                }
            },
        );
    }
}
