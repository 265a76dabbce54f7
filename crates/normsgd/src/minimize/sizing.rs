//! The penalty's weight and the log penalty's knee, when a size is given in their place.

use super::geometry::Geometry;
use super::oracle::{Oracle, Point};
use super::vector::{median, moved};
use crate::error::ensure;
use crate::size::{Bisection, Feedback};
use crate::{Result, Rng};
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

/// The steps over which the size falls to the one wanted.
pub const RAMP: u64 = 600;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sizing {
    pub wanted: usize,
    feedback: Feedback,
    /// The step count at which the weight moves next.
    pub due: u64,
}

impl Sizing {
    /// Sets the weight at which a first step from `start` would leave more members than wanted.
    pub fn new(
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        start: &[f64],
        wanted: usize,
    ) -> Result<Self> {
        let mut rng = Rng::seed_from_u64(0);
        let generic: Vec<f64> = start.iter().map(|_| rng.random_range(0.5..1.0)).collect();
        let [most, fewest] = [1e-30, 1e30].map(|step| oracle.prox(&generic, step, None));
        let (most, fewest) = (oracle.size(&most?), oracle.size(&fewest?));
        ensure!(fewest < most, "size needs a penalty whose weight changes the number of members");
        ensure!(
            (fewest..=most).contains(&wanted),
            "size must be between {fewest} and {most} for this penalty, not {wanted}"
        );
        let from = (3 * wanted).min(wanted.midpoint(most));
        let (step, gradient) = (geometry.first_step(start), geometry.draw(oracle, start)?);
        let z = moved(start, -step, &geometry.metric, &gradient);
        // A sparse gradient may hold fewer members than that at any weight.
        let from_here = from.min(oracle.size(&z) / 2);
        if from_here > fewest {
            fit(oracle, &z, step, &geometry.metric, from_here)?;
        }
        Ok(Self {
            wanted,
            feedback: Feedback::new(oracle.weighting().weight, from, wanted),
            due: 0,
        })
    }

    /// The next weight, after `steps` steps. z remembers `memory` steps, and responds as slowly.
    pub fn update(&mut self, size: usize, steps: u64, memory: f64) -> f64 {
        self.due = steps + (memory / 4.0).max(5.0) as u64;
        self.feedback.update(size, steps as f64 / RAMP as f64)
    }

    /// Fits the knee and the weight to the `point` at which a stage has ended.
    pub fn review(
        &mut self,
        oracle: &mut dyn Oracle,
        point: &Point,
        prox_step: f64,
        metric: &[f64],
        steps: u64,
    ) -> Result<()> {
        self.set_knee(oracle, &point.x);
        if steps > RAMP
            && let Some(weight) = lighter(oracle, point, prox_step, metric, self.wanted)?
        {
            self.feedback.restart_at(weight.max(oracle.weighting().weight / 2.0));
        }
        Ok(())
    }

    /// Puts the knee at half the typical survivor's magnitude.
    fn set_knee(&self, oracle: &mut dyn Oracle, x: &[f64]) {
        let mut magnitudes = oracle.members(x);
        magnitudes.retain(|&magnitude| magnitude > 0.0);
        magnitudes.sort_unstable_by(|a, b| b.total_cmp(a));
        magnitudes.truncate(self.wanted);
        if let Some(typical) = median(magnitudes) {
            oracle.weighting().knee = Some(typical / 2.0);
        }
    }
}

/// Moves the weight until the prox of `z` has `wanted` members, and returns that prox.
pub fn fit(
    oracle: &mut dyn Oracle,
    z: &[f64],
    step: f64,
    metric: &[f64],
    wanted: usize,
) -> Result<Point> {
    let mut search = Bisection::default();
    loop {
        let point = Point::prox(oracle, z, step, metric)?;
        let size = oracle.size(&point.x);
        match search.next(oracle.weighting().weight, size, wanted) {
            Some(weight) => oracle.weighting().weight = weight,
            None => return Ok(point),
        }
    }
}

/// A clearly smaller weight at which `point` would keep its `wanted` members, if there is one. Of
/// the weights that give a size, the least shrinks the members least.
pub fn lighter(
    oracle: &mut dyn Oracle,
    point: &Point,
    step: f64,
    metric: &[f64],
    wanted: usize,
) -> Result<Option<f64>> {
    const FACTOR: f64 = 0.8;
    let (z, mut kept) = (point.z(step, metric), 0);
    while kept < 12 {
        let x = oracle.prox(&z, step * FACTOR.powi(kept), Some(metric))?;
        if oracle.size(&x) != wanted {
            break;
        }
        kept += 1;
    }
    // It stays clear of the weight at which the next member would enter.
    Ok((kept > 3).then(|| oracle.weighting().weight * FACTOR.powi(kept - 3)))
}
