//! Test data, with the columns of the training data.

use crate::{Block, Error, Note, ReadOptions, Result, Schema, read_blocks};
use normsgd::Monitor;
use normsgd::linear::{Data, Fit, Matrix, Values};
use std::path::Path;

/// Scores a fit on the rows of `path` that have a target, a block at a time, and puts the scores
/// in its summary.
pub fn score_on_file(
    fit: &mut Fit,
    path: &Path,
    schema: &Schema,
    options: &ReadOptions,
    monitor: &dyn Monitor,
) -> Result<Vec<Note>> {
    let (mut test, mut unknown, classes) =
        (fit.test.clone().on_used_columns(), 0, &fit.model.classes);
    let add = |Block { x, mut y }| {
        let is_known =
            |y: f64| if classes.is_empty() { y.is_finite() } else { classes.contains(&y) };
        unknown += y.iter().filter(|&&y| !y.is_nan() && !is_known(y)).count();
        let weights: Vec<f64> = y.iter().map(|&y| is_known(y).into()).collect();
        let Some(known) = y.iter().copied().find(|&y| is_known(y)) else { return Ok(()) };
        y.iter_mut().filter(|y| !is_known(**y)).for_each(|y| *y = known);
        test.add(&Data::new(x, y)?.weighted(weights)?).map_err(|error| Error::invalid(path, error))
    };
    let mut notes = read_blocks(path, (schema, &fit.model.features), options, monitor, Ok, add)?;
    if test.rows() == 0 {
        return Err(Error::invalid(path, "it holds no rows with a target that the model knows"));
    } else if unknown > 0 {
        notes.push(Note::Warning(format!(
            "{unknown} of the test rows have a label that is none of the model's classes, and are not scored"
        )));
    }
    fit.summary = fit.summary.tested(&test);
    Ok(notes)
}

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
