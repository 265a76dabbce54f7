//! What a fit returns.

use super::Model;
use crate::{Record, Status};
use serde::{Deserialize, Serialize};

/// A model, with the evidence of how good it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// Its certificate.
    pub summary: Summary,
    /// The run, if [`Settings::trace`](super::Settings::trace) asked for it.
    pub trace: Vec<Record>,
    /// The models at falling alphas, if [`Settings::path`](super::Settings::path) asked for them.
    pub path: Vec<PathPoint>,
    /// The score of each alpha that cross-validation tried, from the largest down.
    pub validation: Vec<Score>,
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
    /// Its standard error across the folds.
    pub standard_error: f64,
}
