//! Sparse linear models: `mean loss + alpha × penalty`, with a free intercept.
//!
//! ```
//! use normsgd::linear::{Alpha, Data, Loss, Matrix, Settings, fit};
//!
//! let x = Matrix::dense(4, 2, vec![-1.0, 0.1, -1.0, 0.0, 1.0, 0.0, 1.0, 0.1])?;
//! let data = Data::new(x, vec![1.0, 3.0, 5.0, 7.0])?;
//! let settings = Settings { loss: Loss::Squared, alpha: Alpha::Value(0.5), ..Settings::default() };
//! let fit = fit(&data, &settings)?;
//! assert_eq!(fit.summary.status, normsgd::Status::Converged);
//! assert_eq!(fit.model.features, [0]);
//! assert!((fit.model.weights[0] - 1.5).abs() < 1e-12);
//! # Ok::<(), normsgd::Error>(())
//! ```

mod alpha;
mod data;
mod fit;
mod loss;
mod matrix;
mod model;
mod newton;
mod online;
pub mod partitions;
mod predict;
mod problem;
mod regularizer;
mod scores;
mod settings;
mod sgd;
mod watch;
mod weights;

pub use alpha::Alpha;
pub use data::{ClassWeight, Data, Folds, MAX_CLASSES, Split};
pub use fit::{
    Checkpoint, Checkpoints, Fit, Footprint, Job, PathPoint, Score, Summary, Test, fit, fit_with,
};
pub(crate) use fit::{Probe, probe};
pub use loss::Loss;
pub use matrix::{Design, Form, Matrix, Picks, Values};
pub use model::Model;
pub use online::Online;
pub use predict::Output;
pub use problem::Work;
pub use regularizer::Standardize;
pub use scores::{HeldOut, Metric, Scores};
pub use settings::{Settings, Solver};
