//! What noisy gradients show of a point, from the differences between the latest stages' means.

use super::oracle::{Oracle, Point, differing, natural_residual};
use super::tuner::Tuner;
use super::vector::{add, length, minus, moved, plus, zip};
use super::window::{Stage, TRAVELLING, mean};
use crate::Result;
use serde::{Deserialize, Serialize};

/// The stages that are compared.
const COMPARED: usize = 4;

/// What the noisy gradients show of a point.
pub struct Verdict {
    /// Nothing, once it has settled.
    pub moving: Option<Moving>,
    /// The standard error of x, relative to its size and to the way it has come.
    pub error: f64,
    pub doubtful: Vec<usize>,
    pub residual: f64,
}

/// The latest stages around their mean.
struct Spread<'a> {
    stages: &'a [&'a Stage],
    metric: &'a [f64],
    prox_step: f64,
    centre: Point,
    /// The mean as a z, and the prox of that.
    z: Vec<f64>,
    usual: Vec<f64>,
    /// The steps that are averaged.
    steps: f64,
}

impl Verdict {
    /// Judges `found`, which is the last iterate or the prox by `prox_step` of the mean, if there
    /// have been enough stages.
    pub fn on(
        found: &Point,
        oracle: &mut dyn Oracle,
        tuner: &Tuner,
        start: &[f64],
        prox_step: f64,
        tol: f64,
    ) -> Result<Option<Self>> {
        let Tuner { window, geometry, origin, .. } = tuner;
        let (metric, stages) = (&geometry.metric[..], window.comparable());
        let Some(stages) = stages.last_chunk::<COMPARED>() else { return Ok(None) };
        let centre = mean(stages).0;
        let z = centre.z(prox_step, metric);
        let usual = oracle.prox(&z, prox_step, Some(metric))?;
        let steps = window.recent(metric).iter().map(|stage| stage.steps).sum();
        let spread = Spread { stages, metric, prox_step, centre, z, usual, steps };

        let (doubtful, flickers) = spread.doubtful(oracle, &found.x)?;
        let error = spread.error(&found.x, &origin.x);
        let relative = |to: f64| if error == 0.0 { 0.0 } else { error / to };
        let norm = length(&spread.centre.x, metric);
        let way = length(&minus(&spread.centre.x, start), metric);

        // The steps' normal maps sum to the way that x has moved, over the step size.
        let (travel, time) = spread.travel();
        let speed = length(&travel, metric) / time;
        let cosines = window.cosines(metric);
        let is_straight = cosines.iter().sum::<f64>() > TRAVELLING * cosines.len() as f64;
        let travels = length(&travel, metric) > tol * norm.min(way)
            && (is_straight || speed > 3.0 * spread.drift(oracle, &geometry.noise_sample)?);
        let mut gradient = minus(&zip(&travel, metric, |s, d| -s / (d * time)), &found.v);
        add(&mut gradient, steps.sqrt().recip(), &geometry.noise_sample);

        let moving = [
            (travels, Moving::Objective),
            (flickers, Moving::Structure),
            (relative(norm.max(way)) > 0.2, Moving::Noise),
        ];
        Ok(Some(Self {
            moving: moving.into_iter().find_map(|(holds, what)| holds.then_some(what)),
            error: relative(norm.min(way)),
            doubtful,
            residual: natural_residual(oracle, &found.x, &gradient)?,
        }))
    }
}

impl Spread<'_> {
    /// The members that are in doubt, and whether they are too many for a settled structure.
    fn doubtful(&self, oracle: &mut dyn Oracle, found: &[f64]) -> Result<(Vec<usize>, bool)> {
        let Self { metric, prox_step, ref z, .. } = *self;
        let (members, mut unsure) = (oracle.members(&self.usual), Vec::new());
        // A stage's mean strays from the centre by about two of the centre's standard errors.
        for stage in self.stages {
            let deviation = minus(&mean(&[stage]).0.z(prox_step, metric), z);
            for sign in [-1.0, 1.0] {
                let x = oracle.prox(&plus(z, sign, &deviation), prox_step, Some(metric))?;
                unsure.extend(differing(&members, &oracle.members(&x)));
            }
        }
        unsure.sort_unstable();
        unsure.dedup();
        let strays: Vec<_> = differing(&members, &oracle.members(found))
            .filter(|member| unsure.binary_search(member).is_err())
            .collect();
        let size = members.iter().filter(|&&magnitude| magnitude != 0.0).count();
        let flickers = 10 * strays.len() > size || unsure.len() > 2 * size + 4;
        unsure.extend(strays);
        unsure.sort_unstable();
        Ok((unsure, flickers))
    }

    /// The standard error of `found`.
    fn error(&self, found: &[f64], iterate: &[f64]) -> f64 {
        let distance = |x: &[f64]| length(&minus(x, &self.centre.x), self.metric);
        let squares: f64 = self.stages.iter().map(|stage| distance(&stage.x()).powi(2)).sum();
        // Means can agree by chance, but are never more precise than those of independent iterates.
        let least = distance(iterate) / self.steps.sqrt();
        (squares / (COMPARED * (COMPARED - 1)) as f64).sqrt().max(least).max(distance(found))
    }

    /// The move from the first stage's mean to the last's, and the sum of the step sizes between.
    fn travel(&self) -> (Vec<f64>, f64) {
        let (first, last) = (self.stages[0], self.stages[COMPARED - 1]);
        let time = |stage: &Stage| stage.step * stage.steps;
        let all: f64 = self.stages.iter().map(|stage| time(stage)).sum();
        (minus(&last.x(), &first.x()), all - (time(first) + time(last)) / 2.0)
    }

    /// The speed that one gradient's `noise` would give x, once averaged over the steps.
    fn drift(&self, oracle: &mut dyn Oracle, noise: &[f64]) -> Result<f64> {
        let step = self.stages[COMPARED - 1].step;
        let z = moved(&self.z, step / self.steps.sqrt(), self.metric, noise);
        let x = oracle.prox(&z, self.prox_step, Some(self.metric))?;
        Ok(length(&minus(&x, &self.usual), self.metric) / step)
    }
}

/// What noisy gradients showed to be still moving.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Moving {
    /// x travels on in one direction.
    Objective,
    /// Members keep entering and leaving.
    Structure,
    /// x wanders with the noise, by much of its own size.
    Noise,
}
