//! The penalty's weight and the log penalty's knee, when a size is given in their place.

use super::geometry::Geometry;
use super::oracle::{Oracle, Point};
use super::vector::{median, moved};
use crate::error::ensure;
use crate::size::Feedback;
use crate::{Result, Rng};
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;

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
    /// Sets a first weight, from the gradient at `start`.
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
        let z = moved(&vec![0.0; start.len()], -step, &geometry.metric, &gradient);
        // A sparse gradient may hold fewer members than that at any weight.
        let from_here = from.min(oracle.size(&z) / 2).max(fewest + 1);
        let factor = nearest_factor(oracle, &z, step, &geometry.metric, from_here)?;
        // It starts well below, since a weight that is too high can end a nonconvex f at 0 for good.
        oracle.weighting().weight = factor.unwrap_or(1.0) / 30.0;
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
            && let Some(weight) = lighter(oracle, point, prox_step, metric, self.wanted, 0.8)?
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

/// The search for the least weight whose solution has a wanted size, from one solution to the next.
///
/// The log penalty keeps a member at weights that would not let it enter, so the size depends on
/// the way taken, and halving a bracket could skip it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Search {
    /// The solutions that have had the size, and the others.
    hits: u32,
    misses: u32,
    /// The solutions in a row that have had too many members.
    excesses: i32,
}

impl Search {
    /// The weight to try after the one that gave `point`, unless the search is over.
    pub fn next(
        &mut self,
        oracle: &mut dyn Oracle,
        point: &Point,
        step: f64,
        metric: &[f64],
        wanted: usize,
    ) -> Result<Option<f64>> {
        let (size, weight) = (oracle.size(&point.x), oracle.weighting().weight);
        *if size == wanted { &mut self.hits } else { &mut self.misses } += 1;
        self.excesses = if size > wanted { self.excesses + 1 } else { 0 };
        let next = match size.cmp(&wanted) {
            Ordering::Equal if self.misses <= 20 && self.hits <= 10 => {
                lighter(oracle, point, step, metric, wanted, 0.93)?
            }
            Ordering::Greater if self.misses <= 120 => {
                Some(weight * (0.01 * 1.5_f64.powi(self.excesses)).exp())
            }
            // Half of the missing members are let in, since they may draw others after them.
            Ordering::Less if self.misses <= 60 => {
                let (z, more) = (point.z(step, metric), (size + wanted).div_ceil(2));
                let factor = nearest_factor(oracle, &z, step, metric, more)?;
                factor.map(|factor| weight * factor * 0.999)
            }
            _ => None,
        };
        Ok(next.filter(|weight| (1e-150..1e150).contains(weight)))
    }
}

/// The factor on `step` nearest to 1 for which the prox of `z` has `wanted` members, or the next
/// fewer where ties skip that.
fn nearest_factor(
    oracle: &mut dyn Oracle,
    z: &[f64],
    step: f64,
    metric: &[f64],
    wanted: usize,
) -> Result<Option<f64>> {
    let mut size = |log: f64| {
        let x = oracle.prox(z, step * log.exp(), Some(metric));
        x.map(|x| oracle.size(&x))
    };
    let is_over = size(0.0)? > wanted;
    let is_enough = |size: usize| if is_over { size <= wanted } else { size >= wanted };
    let (mut near, mut far) = (0.0, if is_over { 0.125 } else { -0.125 });
    while !is_enough(size(far)?) {
        (near, far) = (far, 2.0 * far);
        if f64::abs(far) > 300.0 {
            return Ok(None);
        }
    }
    while f64::abs(far - near) > 1e-3 || size(far)? != wanted && f64::abs(far - near) > 1e-9 {
        let middle = f64::midpoint(near, far);
        *if is_enough(size(middle)?) { &mut far } else { &mut near } = middle;
    }
    Ok(Some(f64::exp(if size(far)? > wanted { near } else { far })))
}

/// The point with `wanted` members that is nearest to a `mean`, whose prox `found` has not.
///
/// Its prox takes a short `step`, so that a change of weight hardly moves the other members.
pub fn resized(
    oracle: &mut dyn Oracle,
    [mean, found]: [Point; 2],
    step: f64,
    metric: &[f64],
    wanted: usize,
) -> Result<Point> {
    let z = match oracle.size(&found.x).cmp(&wanted) {
        Ordering::Equal => return Ok(found),
        Ordering::Greater => found.z(step, metric),
        Ordering::Less => mean.z(step, metric),
    };
    match nearest_factor(oracle, &z, step, metric, wanted)? {
        Some(factor) => Point::prox(oracle, &z, factor * step, metric),
        None => Ok(found),
    }
}

/// A clearly smaller weight at which `point` would keep its `wanted` members, if there is one. Of
/// the weights that give a size, the least shrinks the members least.
fn lighter(
    oracle: &mut dyn Oracle,
    point: &Point,
    step: f64,
    metric: &[f64],
    wanted: usize,
    factor: f64,
) -> Result<Option<f64>> {
    let (z, mut kept) = (point.z(step, metric), 0);
    while kept < 12 {
        let x = oracle.prox(&z, step * factor.powi(kept), Some(metric))?;
        if oracle.size(&x) != wanted {
            break;
        }
        kept += 1;
    }
    // It stays a `factor` or more clear of the weight at which the next member would enter.
    Ok((kept > 3).then(|| oracle.weighting().weight * factor.powi(kept - 2)))
}
