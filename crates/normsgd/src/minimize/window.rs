//! The means of the latest stages, and their mean.
//!
//! The mean of the iterates has the least noise that the gradients allow, but lacks their structure.
//! So the subgradients are averaged too, and one prox of the two means restores it.

use super::oracle::Point;
use super::vector::{add, dot, length, minus, zip};
use serde::{Deserialize, Serialize};

/// The whole stages that are kept.
const STAGES: usize = 9;
/// A step of one stage counts this many times as much in a mean as one of the stage before.
const RISE: f64 = 1.05;
/// Above this cosine between successive moves, x is on its way somewhere.
pub const TRAVELLING: f64 = 0.6;
/// Above this one it has left the earlier stages behind. Chance seldom gives it, even in few dimensions.
const STRAIGHT: f64 = 0.85;

/// The mean of a stage's points, or their sum so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    pub sum: Point,
    /// The points in the sum.
    pub count: f64,
    /// The sum of their penalty's weights.
    pub weights: f64,
    /// The steps taken, and their size.
    pub steps: f64,
    pub step: f64,
}

impl Stage {
    pub fn new(len: usize, step: f64) -> Self {
        Self { sum: Point::zero(len), count: 0.0, weights: 0.0, steps: 0.0, step }
    }

    pub fn x(&self) -> Vec<f64> {
        self.sum.x.iter().map(|sum| sum / self.count).collect()
    }
}

/// The latest stages, from the oldest. The last may be under way.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Window {
    stages: Vec<Stage>,
}

/// The mean point and the mean weight of the penalty, with the later `stages` counting for more.
pub fn mean(stages: &[&Stage]) -> (Point, f64) {
    let (mut mean, mut weight) = (Point::zero(stages[0].sum.x.len()), 0.0);
    let shares = || stages.iter().zip(0..).map(|(stage, i)| stage.steps * RISE.powi(i));
    let total: f64 = shares().sum();
    for (stage, share) in stages.iter().zip(shares()) {
        let share = share / (total * stage.count);
        add(&mut mean.x, share, &stage.sum.x);
        add(&mut mean.v, share, &stage.sum.v);
        weight += share * stage.weights;
    }
    (mean, weight)
}

/// Whether a stage lies farther from the `later` ones than their own scatter explains.
fn is_biased(stage: &Stage, later: &[&Stage], metric: &[f64]) -> bool {
    let centre = mean(later).0.x;
    // A mean's variance falls as one over its steps.
    let scatter = |stage: &Stage| stage.steps * length(&minus(&stage.x(), &centre), metric).powi(2);
    let usual = later.iter().map(|stage| scatter(stage)).sum::<f64>() / (later.len() - 1) as f64;
    scatter(stage) > 4.0 * usual
}

impl Window {
    pub fn open(&mut self, stage: Stage) {
        if self.stages.len() > STAGES {
            self.stages.remove(0);
        }
        self.stages.push(stage);
    }

    pub fn current(&mut self) -> &mut Stage {
        self.stages.last_mut().expect("a stage has been opened")
    }

    pub fn drop_current(&mut self) {
        self.stages.pop();
    }

    /// The stages that are long enough to be compared: one that has just begun is mostly noise.
    pub fn comparable(&self) -> Vec<&Stage> {
        let mut stages: Vec<_> = self.stages.iter().filter(|stage| stage.count > 0.0).collect();
        if let [.., before, last] = stages[..]
            && last.steps < 0.5 * before.steps
        {
            stages.pop();
        }
        stages
    }

    /// The cosine between each move from one stage's mean to the next, and the move before it.
    ///
    /// It is near 1 while x travels, ¼ in a random walk, and −½ once x only shakes in place.
    pub fn cosines(&self, metric: &[f64]) -> Vec<f64> {
        let means: Vec<_> = self.comparable().iter().map(|stage| stage.x()).collect();
        let moves: Vec<_> = means.windows(2).map(|pair| minus(&pair[1], &pair[0])).collect();
        let cosine = |pair: &[Vec<f64>]| {
            let along = dot(&pair[0], &zip(&pair[1], metric, |s, d| s / d));
            let cosine = along / (length(&pair[0], metric) * length(&pair[1], metric));
            if cosine.is_finite() { cosine } else { 0.0 }
        };
        moves.windows(2).map(cosine).collect()
    }

    /// The distance between the last two stages' means.
    pub fn last_move(&self, metric: &[f64]) -> Option<f64> {
        let [before, last] = *self.comparable().last_chunk()?;
        Some(length(&minus(&last.x(), &before.x()), metric))
    }

    /// The stages to average: those that x has not yet left behind.
    pub fn recent(&self, metric: &[f64]) -> Vec<&Stage> {
        let stages: Vec<_> = self.stages.iter().filter(|stage| stage.count > 0.0).collect();
        let cosines = self.cosines(metric);
        let first = match cosines.iter().rposition(|&cosine| cosine > STRAIGHT) {
            Some(travelled) => travelled + 2,
            None if cosines.is_empty() => stages.len().saturating_sub(1),
            None => 1,
        };
        let mut stages = &stages[first..];
        while stages.len() > 3 && is_biased(stages[0], &stages[1..], metric) {
            stages = &stages[1..];
        }
        stages.to_vec()
    }

    /// The mean of the recent points, which lacks their structure, and of the penalty's weight.
    pub fn mean(&self, metric: &[f64]) -> Option<(Point, f64)> {
        let recent = self.recent(metric);
        (!recent.is_empty()).then(|| mean(&recent))
    }
}
