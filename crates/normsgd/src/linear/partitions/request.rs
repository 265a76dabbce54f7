//! What the solver asks of a part, and how the part answers.

use super::packed;
use crate::linear::data::{Data, Query, Reply, Weighting};
use crate::linear::loss::{Criterion, Totals};
use crate::linear::matrix::{Design, HeldDesign, Matrix, Picks, on_block};
use crate::linear::problem::{Counter, Fidelity, Memory, Outline, Problem, Smooth};
use crate::linear::scores::ScoreSums;
use crate::linear::sgd::{Options, Run, Task};
use crate::{Result, Silent, simd};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A question about rows, whose answers add up over parts.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub(super) weighting: Weighting,
    /// The weight of all the rows in all the parts.
    pub(super) total: f64,
    pub(super) question: Question,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Question {
    Targets(Query),
    Fingerprint,
    Moments {
        criterion: Criterion,
        intercept: Vec<f64>,
    },
    Evaluate {
        criterion: Criterion,
        #[serde(with = "packed")]
        w: Vec<f64>,
    },
    Score {
        criterion: Criterion,
        ranked: bool,
        #[serde(with = "packed")]
        w: Vec<f64>,
    },
    Diagonal {
        criterion: Criterion,
        #[serde(with = "packed")]
        w: Vec<f64>,
        damping: f64,
    },
    Product {
        criterion: Criterion,
        #[serde(with = "packed")]
        w: Vec<f64>,
        damping: f64,
        #[serde(with = "packed")]
        v: Vec<f64>,
    },
    Gram {
        criterion: Criterion,
        #[serde(with = "packed")]
        w: Vec<f64>,
        columns: Vec<u32>,
        damping: f64,
        fidelity: Fidelity,
    },
    Descend(Box<LocalEpoch>),
}

/// A stretch of a stochastic method, for each part to run on its own rows.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct LocalEpoch {
    pub outline: Outline,
    pub alpha: f64,
    #[serde(with = "packed")]
    pub start: Vec<f64>,
    pub earlier: Option<Run>,
    pub options: Options,
    /// The rows in all the parts.
    pub rows: usize,
}

/// Sums over the rows of some parts. The default is that of no rows.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Answer {
    pub(super) totals: Totals,
    #[serde(with = "packed")]
    pub(super) sums: Vec<f64>,
    pub(super) reply: Reply,
    pub(super) scores: ScoreSums,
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
        self.reply.merge(other.reply);
        self.scores.merge(other.scores, 1.0);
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
        !matches!(self.question, Question::Targets(_))
    }

    /// The answer of the part numbered `partition`, whose rows are `data`.
    ///
    /// It uses threads when called inside [`parallel::with_threads`](crate::parallel::with_threads).
    pub fn answer(&self, partition: usize, data: &Data<impl Design>) -> Result<Answer> {
        let data = data.view();
        let (mut answer, numbers) = (Answer::default(), data.numbers(partition));
        match &self.question {
            Question::Targets(query) => {
                answer.reply = query.reply(&self.weighting, &data.targets, &numbers)?
            }
            Question::Fingerprint => answer.hash = data.fingerprint(partition),
            question => {
                let targets = self.weighting.apply(&data.targets, &numbers)?;
                let share = targets.total_weight() / self.total;
                if share > 0.0 {
                    return question.about(
                        Memory::new(HeldDesign::Borrowed(data.x), targets),
                        share,
                        partition,
                    );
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
            Self::Targets(_) | Self::Fingerprint => {}
            Self::Moments { criterion, intercept } => {
                let (totals, moments) = rows.moments(*criterion, intercept);
                (answer.totals, answer.sums) = (totals, moments.into_flattened());
            }
            Self::Evaluate { criterion, w } => {
                let sums = rows.evaluate(*criterion, w)?;
                (answer.totals, answer.sums) = (sums.totals, sums.gradient);
            }
            Self::Score { criterion, w, ranked } => {
                answer.scores.merge(rows.score(*criterion, w, *ranked), share)
            }
            Self::Diagonal { criterion, w, damping } => {
                let curvature = rows.curvature(*criterion, w, *damping)?;
                answer.sums = [curvature.diagonal, curvature.coupling].concat();
            }
            Self::Product { criterion, w, damping, v } => {
                answer.sums = rows.product(*criterion, w, *damping, v)
            }
            Self::Gram { criterion, w, columns, damping, fidelity } => {
                answer.sums = rows.gram(*criterion, w, columns, *damping, *fidelity)?
            }
            Self::Descend(local) => {
                let count = rows.shape().rows as f64;
                rows.scale_weights(share * local.rows as f64 / count);
                let rows = Arc::new(rows);
                let problem = Problem::new(rows.clone(), local.outline.clone(), Counter::default());
                let options = Options {
                    seed: local.options.seed ^ (partition as u64) << 32,
                    ..local.options
                };
                let LocalEpoch { alpha, start, earlier, .. } = &**local;
                let task = Task {
                    rows: &rows,
                    problem: &problem,
                    alpha: *alpha,
                    start,
                    options: &options,
                    earlier: earlier.as_ref(),
                    epoch_rows: Some(local.rows),
                    left_out: 0.0,
                };
                let run = task.run_quietly(&Silent)?.0;
                answer.run = run.map(|run| (run, count * options.epochs.unwrap_or(1.0)));
            }
        }
        answer.sums.iter_mut().for_each(|sum| *sum *= share);
        (answer.totals.loss, answer.totals.slope_squares) =
            (share * answer.totals.loss, share * answer.totals.slope_squares);
        Ok(answer)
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
    /// A part's matrix after the change.
    pub fn apply(&self, x: &dyn Design) -> Matrix<'static> {
        let all = Picks::range(0, x.form().rows);
        match &self.0 {
            Change::Restrict { columns, narrow } => x.gather(all, columns, *narrow),
            Change::Shift(shifts) => on_block(x, all, |x, _| x.shifted(shifts)),
        }
    }
}
