//! What the solver asks of a part, and how the part answers.

use super::census::{Census, Histogram};
use super::packed;
use crate::linear::descent::{Run, Task};
use crate::linear::loss::{Criterion, Totals};
use crate::linear::matrix::Picks;
use crate::linear::problem::{Outline, Problem};
use crate::linear::source::{Fidelity, Memory, Source};
use crate::linear::targets::{class_of, encode};
use crate::linear::{Data, Matrix, Settings};
use crate::{Result, Rng, Silent, simd};
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A question about rows, whose answers add up over parts.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub(super) weighing: Weighing,
    pub(super) question: Question,
}

/// How a part turns its labels and sample weights into targets and weights.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Weighing {
    pub classes: Vec<f64>,
    /// One per class, or none.
    pub class_factors: Vec<f64>,
    pub fold: Option<Fold>,
    /// The weight of all the rows in all the parts.
    pub total: f64,
}

/// One of `count` random folds, or all the others.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Fold {
    pub seed: u64,
    pub count: u32,
    pub index: u32,
    pub held_out: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Question {
    Census {
        classifies: bool,
    },
    Histogram(Histogram),
    Fingerprint,
    Survey {
        criterion: Criterion,
        intercept: Vec<f64>,
    },
    Evaluate {
        criterion: Criterion,
        #[serde(with = "packed")]
        w: Vec<f64>,
    },
    Diagonal {
        criterion: Criterion,
        #[serde(with = "packed")]
        w: Vec<f64>,
        caution: f64,
    },
    Product {
        criterion: Criterion,
        #[serde(with = "packed")]
        w: Vec<f64>,
        caution: f64,
        #[serde(with = "packed")]
        v: Vec<f64>,
    },
    Gram {
        criterion: Criterion,
        #[serde(with = "packed")]
        w: Vec<f64>,
        columns: Vec<u32>,
        caution: f64,
        fidelity: Fidelity,
    },
    Descend(Box<Leg>),
}

/// A stretch of a stochastic method, for each part to run on its own rows.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Leg {
    pub outline: Outline,
    pub alpha: f64,
    #[serde(with = "packed")]
    pub start: Vec<f64>,
    pub earlier: Option<Run>,
    pub settings: Settings,
    /// The rows in all the parts.
    pub rows: usize,
}

/// Sums over the rows of some parts. The default is that of no rows.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Answer {
    pub(super) totals: Totals,
    #[serde(with = "packed")]
    pub(super) sums: Vec<f64>,
    pub(super) census: Census,
    pub(super) hash: u64,
    /// The mean of the parts' runs, and the rows that they saw.
    pub(super) run: Option<(Run, f64)>,
}

impl Answer {
    /// Adds the answer of other parts.
    pub fn merge(&mut self, other: Self) {
        self.totals.add(other.totals);
        if self.sums.is_empty() {
            self.sums = other.sums;
        } else {
            simd::add_scaled(&mut self.sums, 1.0, &other.sums);
        }
        self.census.merge(other.census);
        self.hash = self.hash.wrapping_add(other.hash);
        match (&mut self.run, other.run) {
            (Some((run, rows)), Some((other, more))) => {
                *rows += more;
                run.blend(other, more / *rows);
            }
            (run, other) => *run = run.take().or(other),
        }
    }
}

impl Request {
    /// Whether the answer depends on the matrix. If not, one with no columns will do.
    pub fn needs_columns(&self) -> bool {
        !matches!(self.question, Question::Census { .. } | Question::Histogram(_))
    }

    /// The answer of the part numbered `partition`, whose rows are `data`.
    ///
    /// It uses threads when called inside [`parallel::with_threads`](crate::parallel::with_threads).
    pub fn answer(&self, partition: usize, data: &Data) -> Result<Answer> {
        let (y, mut weights) = self.weighing.apply(partition, data)?;
        let (mut answer, rows) = (Answer::default(), y.len() as f64);
        match &self.question {
            Question::Census { classifies } => {
                answer.census = Census::of(&data.y, weights.as_deref(), *classifies)?
            }
            Question::Histogram(histogram) => {
                answer.sums = histogram.of(&data.y, weights.as_deref())
            }
            Question::Fingerprint => answer.hash = data.fingerprint(partition),
            question => {
                let weight = weights.as_deref().map_or(rows, simd::sum);
                if weight > 0.0 {
                    weights.iter_mut().flatten().for_each(|row| *row /= weight);
                    let rows = Memory::new(data.x.view(), y, weights);
                    return question.about(rows, weight / self.weighing.total, partition);
                }
            }
        }
        Ok(answer)
    }
}

impl Question {
    /// The answer of rows that hold this share of all the weight.
    fn about(&self, mut rows: Memory, share: f64, partition: usize) -> Result<Answer> {
        let mut answer = Answer::default();
        match self {
            Self::Census { .. } | Self::Histogram(_) | Self::Fingerprint => {}
            Self::Survey { criterion, intercept } => {
                let (totals, moments) = rows.survey(*criterion, intercept)?;
                (answer.totals, answer.sums) = (totals, moments.into_flattened());
            }
            Self::Evaluate { criterion, w } => {
                let sums = rows.evaluate(*criterion, w)?;
                (answer.totals, answer.sums) = (sums.totals, sums.gradient);
            }
            Self::Diagonal { criterion, w, caution } => {
                let curvature = rows.curvature(*criterion, w, *caution)?;
                answer.sums = [curvature.diagonal, curvature.coupling].concat();
            }
            Self::Product { criterion, w, caution, v } => {
                answer.sums = rows.product(*criterion, w, *caution, v)
            }
            Self::Gram { criterion, w, columns, caution, fidelity } => {
                answer.sums = rows.gram(*criterion, w, columns, *caution, *fidelity)?
            }
            Self::Descend(leg) => {
                let count = rows.shape().rows as f64;
                rows.scale_weights(share * leg.rows as f64 / count);
                let rows = Arc::new(rows);
                let problem = Problem { source: rows.clone(), outline: leg.outline.clone() };
                let settings = Settings {
                    seed: leg.settings.seed ^ (partition as u64) << 32,
                    ..leg.settings.clone()
                };
                let Leg { alpha, start, earlier, .. } = &**leg;
                let task = Task {
                    rows: &rows,
                    problem: &problem,
                    alpha: *alpha,
                    start,
                    settings: &settings,
                    earlier: earlier.as_ref(),
                    epoch_rows: Some(leg.rows),
                    left_out: 0.0,
                };
                let run = task.run_quietly(&Silent)?.0;
                answer.run = run.map(|run| (run, count * settings.epochs.unwrap_or(1.0)));
            }
        }
        answer.sums.iter_mut().for_each(|sum| *sum *= share);
        (answer.totals.loss, answer.totals.slope_squares) =
            (share * answer.totals.loss, share * answer.totals.slope_squares);
        Ok(answer)
    }
}

impl Weighing {
    /// The targets, and the weights unless they are all 1.
    fn apply(&self, partition: usize, data: &Data) -> Result<(Vec<f64>, Option<Vec<f64>>)> {
        let y = encode(&data.y, &self.classes)?;
        if data.weights.is_none() && self.class_factors.is_empty() && self.fold.is_none() {
            return Ok((y, None));
        }
        let mut rng =
            Rng::seed_from_u64(self.fold.map_or(0, |fold| fold.seed) ^ (partition as u64) << 32);
        let weight = |(i, &y): (usize, &f64)| {
            let counts = self.fold.is_none_or(|fold| {
                (rng.random_range(0..fold.count) == fold.index) == fold.held_out
            });
            let factor = self.class_factors.get(class_of(y)).unwrap_or(&1.0);
            f64::from(counts) * factor * data.weights.as_ref().map_or(1.0, |weights| weights[i])
        };
        let weights = y.iter().enumerate().map(weight).collect();
        Ok((y, Some(weights)))
    }
}

/// A change to the columns of every part.
#[derive(Clone, Serialize, Deserialize)]
pub struct Transform(pub(super) Change);

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Change {
    Restrict { columns: Vec<u32>, narrow: bool },
    Shift(#[serde(with = "packed")] Vec<f64>),
}

impl Transform {
    /// A part's matrix after the change. It may be dense where `x` was sparse.
    pub fn apply(&self, x: &Matrix) -> Matrix<'static> {
        match &self.0 {
            Change::Restrict { columns, narrow } => {
                x.select(Picks::range(0, x.rows()), columns, *narrow)
            }
            Change::Shift(shifts) => x.shifted(shifts),
        }
    }
}
