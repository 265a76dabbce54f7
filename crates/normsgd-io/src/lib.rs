//! Data readers, model files and video frames for `normsgd`.
//!
//! ```no_run
//! use normsgd::{Silent, linear};
//! use normsgd_io::{ReadOptions, SavedModel};
//!
//! let dataset = normsgd_io::read("train.svm.gz".as_ref(), &ReadOptions::default(), &Silent)?;
//! let settings = linear::Settings::default();
//! let fit = linear::fit(&dataset.data()?, &settings)?;
//! SavedModel::new(fit.model, fit.summary, dataset.schema, &settings)?.save("model.json".as_ref())?;
//! # Ok::<(), normsgd_io::Error>(())
//! ```

mod atomic;
mod dataset;
mod error;
pub mod export;
mod input;
mod libsvm;
pub mod limits;
mod model_file;
mod pipeline;
mod predict;
mod read;
mod storage;
mod task;
mod text;
pub mod video;

pub use atomic::write_atomically;
pub use dataset::{Block, Dataset, Features, Ids, Note, Schema};
pub use error::{Error, Result};
pub use model_file::SavedModel;
pub use predict::Scores;
pub use read::{ReadOptions, read, read_blocks};
