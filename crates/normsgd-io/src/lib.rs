//! Data readers and model files for `normsgd`.
//!
//! ```no_run
//! use normsgd::{Silent, linear};
//! use normsgd_io::SavedModel;
//!
//! let dataset = normsgd_io::read("train.svm.gz".as_ref(), &Default::default(), &Silent)?;
//! let settings = linear::Settings::default();
//! let fit = linear::fit(&dataset.data()?, &settings)?;
//! SavedModel::new(fit.model, fit.summary, dataset.schema, &settings)?.save("model.json".as_ref())?;
//! # Ok::<(), normsgd_io::Error>(())
//! ```

mod array;
mod atomic;
mod blocks;
mod budget;
mod cache;
mod checkpoint;
mod compression;
mod csv;
mod dataset;
mod error;
pub mod export;
mod files;
mod format;
mod held_out;
mod ids;
mod input;
mod lakehouse;
pub mod layout;
mod libsvm;
pub mod limits;
mod message;
mod model_file;
mod note;
mod offsets;
mod options;
mod parquet;
mod per_feature;
mod per_row;
mod pipeline;
mod predict;
mod read;
mod storage;
pub mod table;
mod table_reader;
mod task;
mod terminal;
mod text;
mod workbook;

pub use array::read_matrix;
pub use atomic::{check_writable, is_same_file, write_atomically};
pub use blocks::read_blocks;
pub use budget::default_memory;
pub use checkpoint::CheckpointFile;
pub use dataset::{Block, Dataset, Features, Ids, Schema};
pub use error::{Error, Result};
pub use files::Files;
pub use held_out::{read_held_out, score_on_file};
pub use message::Message;
pub use model_file::SavedModel;
pub use note::Note;
pub use offsets::Offset;
pub use options::{PerRow, ReadOptions, TextFormat, TrainingOptions};
pub use predict::Scores;
pub use read::{read, read_files};
pub use terminal::{Screened, printable, printable_lines};
