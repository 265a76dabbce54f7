//! Any data file, read whole or block by block.

use crate::dataset::{Block, Dataset, Features, Note, Schema};
use crate::input::Input;
use crate::{Error, Result, libsvm};
use normsgd::Monitor;
use std::path::Path;

/// How to read a data file. The defaults suit most files.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The text's encoding, such as `windows-1252`. By default UTF-8, or what a byte-order mark says.
    pub encoding: Option<String>,
    /// The LIBSVM id of an array's first column, when a model of one kind meets data of the other.
    pub first_id: Option<u64>,
    /// Threads to use. By default one per core. The result does not depend on it.
    pub threads: Option<usize>,
}

fn open(path: &Path, options: &ReadOptions) -> Result<Input> {
    normsgd::parallel::check_threads(options.threads)?;
    Input::open(path)?.into_text(options.encoding.as_deref())
}

/// Reads the training data at `path`, or on standard input for `-`, and works out its schema.
pub fn read(path: &Path, options: &ReadOptions, monitor: &dyn Monitor) -> Result<Dataset> {
    let input = open(path, options)?;
    let name = input.origin.path.clone();
    let dataset = libsvm::read(input, options, monitor)?;
    if dataset.x.rows() == 0 {
        return Err(Error::invalid(&name, "it holds no rows"));
    }
    Ok(dataset)
}

/// Reads `path` under a known schema, in bounded memory.
///
/// `work` runs on several blocks at once, and `finish` gets its results in the file's order.
pub fn read_blocks<T>(
    path: &Path,
    schema: &Schema,
    options: &ReadOptions,
    monitor: &dyn Monitor,
    work: impl Fn(Block) -> Result<T> + Sync,
    finish: impl FnMut(T) -> Result<()> + Send,
) -> Result<Vec<Note>> {
    let input = open(path, options)?;
    let Features::Ids(ids) = &schema.features else {
        return Err(Error::invalid(path, "the model was not fitted on LIBSVM data"));
    };
    libsvm::read_blocks(input, (&ids.of_columns, 0), options.threads, monitor, work, finish)?;
    Ok(Vec::new())
}
