//! Robust PCA of a matrix in a NumPy file.

use super::Folder;
use crate::Summary;
use normsgd::linear::Values;
use normsgd::lowrank::{self, Decomposition, Matrix, Settings};
use normsgd::{Monitor, Real, Status, buffer};
use normsgd_io::{Error, Result, read_matrix, write_atomically};
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};
use std::path::Path;

/// Separates the matrix at `path`, whose rows are frames, and stages `low_rank.npy` and
/// `sparse.npy` in `folder` for the caller to publish.
pub fn separate_matrix(
    path: &Path,
    settings: &Settings,
    folder: &mut Folder,
    monitor: &dyn Monitor,
) -> Result<Summary> {
    let x = read_matrix(path)?;
    if x.pattern().is_some() {
        return Err(Error::invalid(path, "it is sparse; save it as a dense array"));
    }
    let values: lowrank::Values = match x.values() {
        Values::F32(values) => values[..].into(),
        Values::F64(values) => values[..].into(),
    };
    let named = |error| Error::invalid(path, error);
    let matrix = Matrix::new(values, x.rows(), x.columns()).map_err(named)?;
    let result = lowrank::fit(matrix, settings, monitor).map_err(named)?;
    match (result.status, values) {
        (Status::Interrupted, _) => return Err(Error::Interrupted),
        (_, lowrank::Values::Double(_)) => stage::<f64>(matrix, &result, folder)?,
        _ => stage::<f32>(matrix, &result, folder)?,
    }
    let Decomposition { status, objective, gap, foreground, .. } = result;
    let (objective, gap, rank) = (Some(objective), Some(gap), result.rank());
    Ok(Summary { status, objective, gap, rank, foreground, frames: x.rows(), windows: 1 })
}

fn stage<T: Real + AutoSerialize>(
    matrix: Matrix,
    result: &Decomposition,
    folder: &mut Folder,
) -> Result<()> {
    let (weights, shape) = (result.weights(), [matrix.rows() as u64, matrix.columns() as u64]);
    let mut save = |name: &str, part: &[T]| {
        write_atomically(&folder.stage(name)?, |out| {
            let mut writer =
                WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
            writer.extend(part.iter().copied())?;
            writer.finish()
        })
    };
    let mut part = buffer::zeros::<T>(matrix.rows() * matrix.columns());
    result.background.low_rank(&weights, &mut part)?;
    save("low_rank.npy", &part)?;
    result.background.sparse(matrix, &weights, &mut part)?;
    save("sparse.npy", &part)
}
