//! What a fit returns.

use super::test::Test;
use crate::linear::model::Model;
use crate::linear::problem::Work;
use crate::linear::scores::{HeldOut, Metric, Scores};
use crate::{Record, Status};
use serde::{Deserialize, Serialize};

/// A model, with the evidence of how good it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// Its certificate.
    pub summary: Summary,
    /// The run, if [`Settings::trace`](crate::linear::Settings::trace) asked for it.
    pub trace: Vec<Record>,
    /// The models at falling alphas, if [`Settings::path`](crate::linear::Settings::path) asked for them.
    pub path: Vec<PathPoint>,
    /// The score of each alpha that validation tried, from the largest down.
    pub validation: Vec<Score>,
    /// Scores the model on other rows.
    pub test: Test,
    /// What the solver did.
    pub work: Work,
}

/// How a fit ended. The objective, residual and gap are computed in `f64` on all the data.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// Why it stopped.
    pub status: Status,
    /// Mean loss + alpha × penalty.
    pub objective: f64,
    /// The penalty's strength.
    pub alpha: f64,
    /// The smallest alpha with no penalised weight.
    pub alpha_max: f64,
    /// The distance from stationarity, free of units: 0 at a solution, and at most 1 with no weights.
    pub residual: f64,
    /// The duality gap: the objective is at most this far above the optimum. There is none for
    /// a nonconvex loss or with no penalty.
    pub gap: Option<f64>,
    /// Nonzero weights, without the intercepts.
    pub nonzeros: usize,
    /// Passes over the data by the stochastic method.
    pub epochs: f64,
    /// Steps of the exact finish.
    pub newton_steps: usize,
    /// Rows in the data.
    pub rows: usize,
    /// Columns in the data.
    pub features: usize,
    /// Whether the penalty saw any columns standardised.
    #[serde(default)]
    pub standardize: bool,
    /// How well the model predicts, if it was validated or tested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_out: Option<HeldOut>,
    /// The rows that those scores are from.
    #[serde(default)]
    pub held_out_rows: usize,
    /// The folds that held those rows out, or 0 if they are test rows.
    #[serde(default)]
    pub folds: usize,
}

impl Summary {
    /// The summary of a model that nothing has measured.
    pub fn uncertified(status: Status, nonzeros: usize, features: usize) -> Self {
        Self {
            status,
            objective: f64::NAN,
            alpha: f64::NAN,
            alpha_max: f64::NAN,
            residual: f64::NAN,
            gap: None,
            nonzeros,
            epochs: 0.0,
            newton_steps: 0,
            rows: 0,
            features,
            standardize: false,
            held_out: None,
            held_out_rows: 0,
            folds: 0,
        }
    }

    /// Takes its held-out scores from a test.
    pub fn tested(self, test: &Test) -> Self {
        Self { held_out: Some(test.scores()), held_out_rows: test.rows(), folds: 0, ..self }
    }
}

/// One model on a regularisation path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PathPoint {
    /// The model.
    pub model: Model,
    /// Its alpha and certificate.
    pub summary: Summary,
}

/// The cross-validated loss of one alpha.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The penalty's strength.
    pub alpha: f64,
    /// The mean loss on held-out rows.
    pub loss: f64,
    /// Its standard error across the folds, or 0 with one fold.
    pub standard_error: f64,
    /// The score that chose alpha, unless that is the loss.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
}

/// One alpha's scores on all the folds. Checkpoints store it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Trial {
    pub alpha: f64,
    pub scores: Scores,
    /// The standard errors of the loss, and of the score that chooses alpha.
    pub loss_error: f64,
    pub score_error: f64,
}

impl Trial {
    pub fn loss(&self) -> f64 {
        self.scores.loss.unwrap_or(f64::INFINITY)
    }

    pub fn score(&self, metric: Metric) -> Score {
        let score = self.scores.get(metric).filter(|_| metric != Metric::Loss);
        Score { alpha: self.alpha, loss: self.loss(), standard_error: self.loss_error, score }
    }
}

/// How far a validation has come, as checkpoints store it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Validation {
    pub trials: Vec<Trial>,
    /// The scores of the constant model.
    pub baseline: Scores,
    /// Each fold's model at the last alpha.
    pub models: Vec<Model>,
    /// The same for each trial that may yet be chosen, and that will then need its AUC.
    pub candidates: Vec<(usize, Vec<Model>)>,
    /// The best alpha so far, with the first fold's model there.
    pub best: Option<(f64, Model)>,
    pub is_complete: bool,
}
