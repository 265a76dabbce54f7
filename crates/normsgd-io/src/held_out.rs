//! Test data, with the columns of the training data.

use crate::cache::RowValues;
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
    let is_known = |y: f64| if classes.is_empty() { y.is_finite() } else { classes.contains(&y) };
    let add = |Block { x, mut y, offsets }| {
        unknown += y.iter().filter(|&&y| !y.is_nan() && !is_known(y)).count();
        let is_scored = |row: &[f64]| f64::from(row.iter().all(|&y| is_known(y)));
        let weights: Vec<f64> = y.chunks(schema.width()).map(is_scored).collect();
        let Some(known) = y.iter().copied().find(|&y| is_known(y)) else { return Ok(()) };
        y.iter_mut().filter(|y| !is_known(**y)).for_each(|y| *y = known);
        let (weights, offsets) = (Some(&weights[..]), offsets.as_deref());
        let data = RowValues { y: &y, width: schema.width(), weights, offsets }.with(x)?;
        test.add(&data).map_err(|error| Error::invalid(path, error))
    };
    // A file of offsets belongs to the training rows.
    let options = &ReadOptions { offsets: None, ..options.clone() };
    let mut notes = read_blocks(path, (schema, &fit.model.features), options, monitor, Ok, add)?;
    if test.rows() == 0 {
        return Err(Error::invalid(path, "it holds no rows with a target that the model knows"));
    } else if unknown > 0 {
        notes.push(Note::warning(format!(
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
    let (mut all_offsets, options) =
        (Vec::new(), &ReadOptions { offsets: None, ..options.clone() });
    let append = |Block { x, y, offsets }| {
        let rows = y.chunks(schema.width()).enumerate();
        for (row, y) in rows.filter(|(_, y)| !y.iter().any(|y| y.is_nan())) {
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
            targets.extend(y.iter().map(|y| y.min(f64::MAX)));
            all_offsets.extend(offsets.as_ref().map(|offsets| offsets[row]));
        }
        Ok(())
    };
    read_blocks(path, (schema, &columns), options, monitor, Ok, append)?;
    if targets.is_empty() {
        return Err(Error::invalid(path, "it holds no rows with a target"));
    }
    let x = Matrix::sparse(columns.len(), starts, indices, values)?;
    let data = Data::with_several_targets(x, targets, schema.width())?;
    Ok(if all_offsets.is_empty() { data } else { data.with_offsets(all_offsets)? })
}
