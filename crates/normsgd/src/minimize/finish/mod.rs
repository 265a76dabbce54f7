//! The exact finish: proximal quasi-Newton steps (Lee, Sun and Saunders).
//!
//! A step takes one exact gradient and some proxes, and needs no value of f or φ. So it serves any
//! penalty, and every iterate is a prox, with exact zeros.

mod checks;
mod model;
mod progress;
mod stopping;

use super::geometry::{Geometry, Noise};
use super::oracle::{Oracle, Point, differing};
use super::sizing::Search;
use super::vector::{dot, length, minus, plus, slope, zip};
use crate::{Result, Status};
use model::Model;
use progress::Progress;
use serde::{Deserialize, Serialize};

/// A step that overshoots by this factor teaches nothing.
const WILD: f64 = 1000.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finish {
    /// The best point so far.
    pub point: Point,
    /// The exact gradient there.
    pub gradient: Vec<f64>,
    /// The model's minimiser, whose gradient the next step takes.
    pub trial: Option<Point>,
    /// Whether the noisy gradient stands in for the exact one, since it has shown no noise.
    pub presumed: bool,
    /// The search for the weight of a given size.
    search: Search,
    /// The steps taken.
    pub steps: u64,
    objective: Option<f64>,
    model: Model,
    /// The longest move for which the model is trusted.
    radius: f64,
    /// A stable proximal gradient step.
    step: f64,
    /// The exact gradient at the run's start, once it has been needed.
    first: Option<Vec<f64>>,
    /// Where the finish began, and where it last measured f.
    entry: Vec<f64>,
    surveyed: Option<Vec<f64>>,
    /// The last step's move, and whether it kept the structure.
    last_move: Vec<f64>,
    kept_structure: bool,
    progress: Progress,
    /// Whether the point has passed the checks that depend on no measurement of f.
    is_sound: bool,
    /// The steps in a row that were refused.
    refusals: u32,
}

/// The exact gradient, or the noisy one that is `presumed` to be.
fn gradient(
    oracle: &mut dyn Oracle,
    geometry: &mut Geometry,
    presumed: bool,
    x: &[f64],
) -> Result<Vec<f64>> {
    match presumed {
        true => geometry.draw(oracle, x),
        false => Ok(oracle.exact(x)?.unwrap_or_else(|| vec![f64::NAN; x.len()])),
    }
}

impl Finish {
    /// Starts at `point`, if there are exact gradients.
    pub fn new(
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        point: Point,
        step: f64,
    ) -> Result<Option<Self>> {
        let (gradient, presumed) = match oracle.exact(&point.x)? {
            Some(gradient) => (gradient, false),
            None if geometry.noise == Noise::Unseen => (geometry.draw(oracle, &point.x)?, true),
            None => return Ok(None),
        };
        Ok(Some(Self {
            objective: oracle.objective(&point.x)?,
            model: Model::new(geometry, geometry.exact_step().unwrap_or(step)),
            entry: point.x.clone(),
            surveyed: None,
            last_move: vec![0.0; point.x.len()],
            kept_structure: false,
            point,
            gradient,
            trial: None,
            presumed,
            search: Search::default(),
            radius: f64::MAX,
            steps: 0,
            step,
            first: None,
            progress: Progress::NONE,
            is_sound: false,
            refusals: 0,
        }))
    }

    /// Returns to `start` if the noisy steps have led somewhere worse.
    pub fn fall_back(
        &mut self,
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        start: &[f64],
    ) -> Result<()> {
        let objectives = self.objective.zip(oracle.objective(start)?);
        let is_worse = objectives.is_some_and(|(now, first)| now > first || now.is_nan());
        if is_worse || !slope(&self.gradient, &geometry.scales).is_finite() {
            *geometry = geometry.afresh(oracle, start)?;
            self.point = geometry.point_near(oracle, start)?;
            self.gradient = gradient(oracle, geometry, self.presumed, &self.point.x)?;
            self.objective = oracle.objective(&self.point.x)?;
            self.step = geometry.first_step(start);
            self.model = Model::new(geometry, geometry.exact_step().unwrap_or(self.step));
        }
        Ok(())
    }

    /// The weight to try after converging at this one, unless it is the best for a `wanted` size.
    pub fn next_weight(
        &mut self,
        oracle: &mut dyn Oracle,
        metric: &[f64],
        wanted: usize,
    ) -> Result<Option<f64>> {
        self.search.next(oracle, &self.point, self.step, metric, wanted)
    }

    /// Goes on from the same x after the penalty's weight has changed.
    pub fn reweigh(
        &mut self,
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        weight: f64,
    ) -> Result<()> {
        let factor = weight / std::mem::replace(&mut oracle.weighting().weight, weight);
        self.point.v.iter_mut().for_each(|v| *v *= factor);
        self.gradient = gradient(oracle, geometry, self.presumed, &self.point.x)?;
        self.objective = oracle.objective(&self.point.x)?;
        (self.progress, self.is_sound) = (Progress::NONE, false);
        self.radius = f64::MAX;
        Ok(())
    }

    /// Takes a step, and returns a status if that was the last.
    pub fn advance(
        &mut self,
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        start: &[f64],
        tol: f64,
    ) -> Result<Option<Status>> {
        if let Some(trial) = self.trial.take() {
            self.evaluate(oracle, geometry, trial)?;
            if let Some(status) = self.judge(oracle, geometry, start, tol)? {
                return Ok(Some(status));
            }
        }
        self.propose(oracle, geometry)
    }

    /// Whether f should be measured here, after a step that gave this `status`.
    ///
    /// Its scales may have changed by any factor since the start, and stale ones can hide an
    /// entry's residual or make the steps crawl.
    pub fn needs_survey(&self, geometry: &Geometry, status: Option<Status>) -> bool {
        let is_due = match status {
            Some(status) => status != Status::Diverged,
            None => self.steps >= 64 && self.steps.is_power_of_two(),
        };
        let size = |x: &[f64]| length(x, &geometry.scales);
        let is_near = |there: &Vec<f64>| size(&minus(there, &self.point.x)) <= 1e-3 * size(there);
        is_due && !self.surveyed.as_ref().is_some_and(is_near)
    }

    /// Measures f here, and returns what is left of `status`.
    pub fn survey(
        &mut self,
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        start: &[f64],
        tol: f64,
        status: Option<Status>,
    ) -> Result<Option<Status>> {
        let old = std::mem::replace(geometry, geometry.afresh(oracle, &self.point.x)?);
        (self.surveyed, self.radius) = (Some(self.point.x.clone()), f64::MAX);
        self.step = geometry.first_step(&self.point.x);
        let changes = zip(&geometry.scales, &old.scales, |new, old| (new / old).ln().abs());
        if status == Some(Status::Stalled) || changes.iter().any(|&change| change > 1e3_f64.ln()) {
            self.model = Model::new(geometry, geometry.exact_step().unwrap_or(self.step));
        } else {
            self.model.rescale(&geometry.scales);
        }
        if status == Some(Status::Converged) && self.judge(oracle, geometry, start, tol)? == status
        {
            return Ok(status);
        }
        self.progress = Progress::NONE;
        self.propose(oracle, geometry)
    }

    /// Whether exact steps from `x` converge, or at least stay, within `distance` of it.
    pub fn stays_near(
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        [start, x]: [&[f64]; 2],
        distance: f64,
        tol: f64,
    ) -> Result<bool> {
        let point = geometry.point_near(oracle, x)?;
        let step = geometry.first_step(x);
        let Some(mut finish) = Self::new(oracle, geometry, point, step)? else { return Ok(false) };
        for _ in 0..100 {
            let status = finish.advance(oracle, geometry, start, tol)?;
            if length(&minus(&finish.point.x, x), &geometry.scales) > distance {
                return Ok(false);
            } else if let Some(status) = status {
                return Ok(status == Status::Converged);
            }
        }
        Ok(true)
    }

    /// Minimises the model for the next trial.
    fn propose(&mut self, oracle: &mut dyn Oracle, geometry: &Geometry) -> Result<Option<Status>> {
        self.trial = None;
        while slope(&self.gradient, &geometry.scales).is_finite() {
            let trial = self.model.minimize_within(
                self.radius,
                oracle,
                geometry,
                &self.point.x,
                &self.gradient,
            )?;
            self.trial = Some(trial).filter(|trial| length(&trial.x, &geometry.scales).is_finite());
            // Rounding can make a model of very unequal curvatures indefinite.
            if self.trial.is_some() || !self.model.forget() {
                break;
            }
        }
        Ok(self.trial.is_none().then_some(Status::Diverged))
    }

    /// Learns from the gradient at `next`, and moves there if that is better.
    fn evaluate(
        &mut self,
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        next: Point,
    ) -> Result<()> {
        let s = minus(&next.x, &self.point.x);
        let g = match next.x == self.point.x {
            true => self.gradient.clone(),
            false => gradient(oracle, geometry, self.presumed, &next.x)?,
        };
        let y = minus(&g, &self.gradient);
        // By the trapezoid rule for f and the convexity of φ, the objective falls by at least
        // `gain` − ½yᵀs. Unlike a difference of values, that is not lost in rounding.
        let gain = -dot(&plus(&self.gradient, 1.0, &next.v), &s);
        let rise = dot(&y, &s) / 2.0;
        let mut is_better = rise <= 0.9 * gain;
        let objective = if is_better { oracle.objective(&next.x)? } else { None };
        let scales = &geometry.scales;
        if let Some((now, before)) = objective.zip(self.objective) {
            // The values guard against a ridge between the two points. They may be in single
            // precision, or hold nothing but rounding over a short move.
            let is_short = length(&s, scales) <= 1e-4 * length(&next.x, scales);
            is_better = now <= before + 1e-6 * before.abs() || is_short && now.is_finite();
        }

        let distance = length(&s, scales);
        self.radius = match is_better {
            true => self.radius.max(4.0 * distance),
            false => {
                Some(distance / 2.0).filter(|radius| radius.is_normal()).unwrap_or(self.radius)
            }
        };
        self.last_move.clone_from(&s);
        // Far beyond the minimum f may be nothing like it is here.
        let is_wild = rise.is_nan() || gain > 0.0 && rise > WILD * gain;
        let is_curved = !is_wild && self.model.learn(s, y, scales);
        self.refusals = if is_better { 0 } else { self.refusals + 1 };
        let growth = slope(&plus(&g, 1.0, &next.v), scales) / slope(&self.residual(), scales);
        self.model.damping = match (is_better, is_curved) {
            (true, true) => (self.model.damping / 4.0).max(1.0),
            // Where f is straight or concave, each move is about twice the last.
            (true, false) => {
                self.model.damping / 2.0 * if growth.is_finite() { growth.max(1.0) } else { 1.0 }
            }
            (false, true) if self.refusals == 1 => self.model.damping.max(1.0),
            (false, _) => self.model.damping * if is_wild { 10.0 } else { 4.0 },
        };
        self.kept_structure = true;
        if is_better {
            let [before, now] = [&self.point, &next].map(|point| oracle.members(&point.x));
            self.kept_structure = differing(&before, &now).next().is_none();
            (self.point, self.gradient, self.objective, self.is_sound) =
                (next, g, objective, false);
        }
        self.steps += 1;
        Ok(())
    }
}
