//! The metric and the longest stable step, from differences of gradients.
//!
//! Both gradients of a pair get the same batch and random numbers, so the noise cancels and leaves
//! that batch's Hessian H times the move. A move is just long enough to change the gradient by a
//! fixed share, which ties it to f and not to the units of x.

mod curvature;
mod reach;
mod scales;

use super::oracle::{Oracle, Point};
use super::vector::{length, moved};
use crate::{Result, Rng};
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

/// The pairs of gradients in a round of equilibration, at the least.
pub const ROUND: u64 = 8;
/// The most gradients that a search for the reach takes, beside its first.
pub const SEARCH: u64 = 12;
/// The most rounds of equilibration in a survey.
const ROUNDS: u64 = 12;
/// The most gradients that a survey takes.
pub const SURVEY: u64 = (ROUNDS + 2) * (3 * ROUND + SEARCH + 10);

/// Where the gradients' noise comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Noise {
    /// All draws so far gave the same gradient.
    Unseen,
    /// It follows the draw.
    Replayable,
    /// It differs by about this much between two calls with one draw.
    Foreign(f64),
    /// The exact gradient is measured.
    Bypassed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Geometry {
    /// The diagonal D that gives the rows of D^½ H D^½ like lengths.
    pub scales: Vec<f64>,
    /// The nearest metric that the prox can use.
    pub metric: Vec<f64>,
    pub noise: Noise,
    /// One gradient's noise, as a random sum of the latest.
    pub noise_sample: Vec<f64>,
    /// The length of the longest gradient in the latest measurement.
    pub longest: f64,
    /// The length of a move, unless no move showed a curvature.
    reach: Option<f64>,
    /// The power method's vector.
    direction: Vec<f64>,
    /// E sᵀHs / E‖Hs‖² and 1/E sᵀHs, over the method's moves s of length 1.
    steps: Option<[f64; 2]>,
    draws: u64,
}

impl Geometry {
    /// That of which nothing is known yet.
    pub fn euclidean(len: usize) -> Self {
        Self {
            scales: vec![1.0; len],
            metric: vec![1.0; len],
            noise: Noise::Unseen,
            noise_sample: vec![0.0; len],
            longest: 0.0,
            reach: None,
            direction: vec![0.0; len],
            steps: None,
            draws: 0,
        }
    }

    /// Measures f around `x`, from its noisy gradients or its `exact` ones.
    pub fn new(oracle: &mut dyn Oracle, x: &[f64], exact: bool) -> Result<Self> {
        let noise = if exact { Noise::Bypassed } else { Noise::Unseen };
        let mut geometry = Self { noise, ..Self::euclidean(x.len()) };
        geometry.survey(oracle, x)?;
        Ok(geometry)
    }

    /// Measures f around `x`, trusting nothing that was measured elsewhere. It needs f's exact
    /// gradient if the noise is foreign.
    pub fn afresh(&self, oracle: &mut dyn Oracle, x: &[f64]) -> Result<Self> {
        let noise = if let Noise::Foreign(_) = self.noise { Noise::Bypassed } else { self.noise };
        let mut geometry = Self { noise, draws: self.draws, ..Self::euclidean(x.len()) };
        geometry.survey(oracle, x)?;
        Ok(geometry)
    }

    /// Measures f again, from the present scales, for moves in any direction.
    pub fn survey(&mut self, oracle: &mut dyn Oracle, x: &[f64]) -> Result<()> {
        for _ in 0..ROUNDS {
            if !self.equilibrate(oracle, x, ROUND)? {
                break;
            }
        }
        if self.scales != self.metric {
            self.reach = self.search(oracle, x, &self.metric.clone())?;
        }
        self.steps = None;
        self.power_steps(oracle, x, None, 6)
    }

    /// The longest step that is safely stable, if f has shown a curvature.
    ///
    /// The mean square of the error falls for steps below 2 E sᵀHs / E‖Hs‖². Since H is a batch's
    /// Hessian, a small batch's own curvature counts.
    pub fn stable_step(&self) -> Option<f64> {
        self.steps.map(|[ratio, _]| 0.7 * ratio)
    }

    /// The step that suits exact gradients: the inverse of the mean curvature along those moves.
    pub fn exact_step(&self) -> Option<f64> {
        self.steps.map(|[_, inverse]| inverse)
    }

    /// The stable step, or without one a step that moves `x` a little.
    pub fn first_step(&self, x: &[f64]) -> f64 {
        let cautious = Some(little(x, &self.metric) / self.longest).filter(|step| step.is_normal());
        self.stable_step().or(cautious).unwrap_or(1.0)
    }

    /// Measures the curvature along the structure of `point`: what the prox discards cannot grow.
    pub fn follow(
        &mut self,
        oracle: &mut dyn Oracle,
        point: &Point,
        prox_step: f64,
        pairs: u64,
    ) -> Result<()> {
        let z = point.z(prox_step, &self.metric);
        self.power_steps(oracle, &point.x, Some((&z, prox_step)), pairs)
    }

    /// A very short proximal gradient step from `x`, which finds a subgradient and hardly moves.
    pub fn point_near(&mut self, oracle: &mut dyn Oracle, x: &[f64]) -> Result<Point> {
        let (step, gradient) = (self.first_step(x) / 1024.0, self.draw(oracle, x)?);
        Point::prox(oracle, &moved(x, -step, &self.metric, &gradient), step, &self.metric)
    }

    /// The gradient at `x` with a new draw.
    pub fn draw(&mut self, oracle: &mut dyn Oracle, x: &[f64]) -> Result<Vec<f64>> {
        self.draws += 1;
        self.redraw(oracle, x)
    }

    /// The gradient at `x` with the last draw.
    fn redraw(&self, oracle: &mut dyn Oracle, x: &[f64]) -> Result<Vec<f64>> {
        match self.noise {
            Noise::Bypassed => Ok(oracle.exact(x)?.unwrap_or_else(|| vec![f64::NAN; x.len()])),
            _ => oracle.noisy(x, self.draws),
        }
    }

    /// A random move of length 1 under `metric`.
    fn random(&self, metric: &[f64]) -> Vec<f64> {
        let (mut rng, len) = (Rng::seed_from_u64(self.draws), metric.len() as f64);
        metric.iter().map(|d| (d / len).sqrt() * if rng.random() { 1.0 } else { -1.0 }).collect()
    }

    /// The same with uneven entries. In few dimensions, even ones are too often an eigenvector.
    pub fn uneven(&self, metric: &[f64]) -> Vec<f64> {
        let mut rng = Rng::seed_from_u64(!self.draws);
        self.random(metric).into_iter().map(|s| s * rng.random_range(0.5..1.5)).collect()
    }

    /// Notes whether a `gradient` differs from the `first` at the same point.
    fn compare(&mut self, first: &mut Option<Vec<f64>>, gradient: Vec<f64>) {
        if self.noise == Noise::Unseen && first.as_ref().is_some_and(|first| *first != gradient) {
            self.noise = Noise::Replayable;
        }
        first.get_or_insert(gradient);
    }
}

/// A move that is small beside `x`, or beside 1 if x is 0.
fn little(x: &[f64], metric: &[f64]) -> f64 {
    1e-3 * Some(length(x, metric)).filter(|length| length.is_normal()).unwrap_or(1.0)
}
