//! Test data in memory, with the columns of the training data.

use crate::{Block, Error, ReadOptions, Result, Schema, read_blocks};
use normsgd::Monitor;
use normsgd::linear::{Data, Matrix, Values};
use std::path::Path;

/// Reads the rows of `path` that have a target, as `schema` would. Features that it lacks are dropped.
pub fn read_held_out(
    path: &Path,
    schema: &Schema,
    options: &ReadOptions,
    monitor: &dyn Monitor,
) -> Result<Data<'static>> {
    let columns: Vec<u32> = (0..schema.features.count() as u32).collect();
    let (mut starts, mut indices, mut values, mut targets) = (vec![0], vec![], vec![], vec![]);
    let append = |Block { x, y }| {
        for (row, y) in y.into_iter().enumerate().filter(|(_, y)| !y.is_nan()) {
            let (range, used) = match x.pattern() {
                Some((starts, indices)) => {
                    (starts[row]..starts[row + 1], &indices[starts[row]..starts[row + 1]])
                }
                None => (row * x.columns()..(row + 1) * x.columns(), &columns[..]),
            };
            indices.extend_from_slice(used);
            match x.values() {
                Values::F32(stored) => values.extend(stored[range].iter().map(|&v| f64::from(v))),
                Values::F64(stored) => values.extend_from_slice(&stored[range]),
            }
            starts.push(values.len());
            // A label that the schema lacks is infinite. No model predicts this one either.
            targets.push(y.min(f64::MAX));
        }
        Ok(())
    };
    read_blocks(path, (schema, &columns), options, monitor, Ok, append)?;
    if targets.is_empty() {
        return Err(Error::invalid(path, "it holds no rows with a target"));
    }
    Ok(Data::new(Matrix::sparse(columns.len(), starts, indices, values)?, targets)?)
}
