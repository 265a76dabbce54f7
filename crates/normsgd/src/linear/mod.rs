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

mod certificate;
mod checkpoint;
mod data;
mod descent;
mod finish;
mod fit;
mod loss;
mod matrix;
mod model;
mod online;
mod outcome;
pub mod partitions;
mod predict;
mod prepare;
mod probe;
mod problem;
mod regularizer;
mod screening;
mod settings;
mod solve;
mod source;
mod targets;
mod validation;
mod watch;

pub use checkpoint::{Checkpoint, Checkpoints};
pub use data::Data;
pub use fit::{Job, fit, fit_with};
pub use loss::Loss;
pub use matrix::{Matrix, Values};
pub use model::Model;
pub use online::Online;
pub use outcome::{Fit, PathPoint, Score, Summary};
pub use predict::Output;
pub(crate) use probe::{Probe, probe};
pub use settings::{Alpha, ClassWeight, Folds, Settings, Solver, Standardize};
pub use targets::MAX_CLASSES;
