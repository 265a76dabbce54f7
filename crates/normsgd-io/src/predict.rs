//! A model applied to a file, block by block.

use crate::blocks::read_file;
use crate::{
    Block, Error, Files, Note, PerRow, ReadOptions, Result, SavedModel, export, per_row, table,
};
use normsgd::Monitor;
use normsgd::linear::{Matrix, Model, Output, Values};

use std::io;
use std::path::Path;

/// How well the predictions matched the rows that had a target.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scores {
    /// Rows predicted.
    pub rows: u64,
    /// Rows with a target.
    pub labelled: u64,
    /// Rows whose target was predicted exactly.
    pub correct: u64,
    /// Rows whose label is none of the model's classes.
    pub unknown: u64,
    /// What the reader noticed.
    pub notes: Vec<Note>,
    amounts: Vec<Amount>,
}

/// Running sums for one target.
#[derive(Clone, Copy, Debug, Default)]
struct Amount {
    squared_error: f64,
    mean: f64,
    squared_deviation: f64,
}

impl Scores {
    /// The share of labelled rows that got their class.
    pub fn accuracy(&self) -> f64 {
        self.correct as f64 / self.labelled as f64
    }

    /// The root of the mean squared error.
    pub fn rmse(&self) -> f64 {
        let squared_error: f64 = self.amounts.iter().map(|amount| amount.squared_error).sum();
        (squared_error / self.labelled as f64 / self.amounts.len().max(1) as f64).sqrt()
    }

    /// The share of the targets' variance that the predictions explain, if they vary. For several
    /// targets it is the mean.
    pub fn r_squared(&self) -> Option<f64> {
        let unexplained = self.amounts.iter().map(|a| a.squared_error / a.squared_deviation);
        Some(1.0 - unexplained.sum::<f64>() / self.amounts.len() as f64).filter(|r| r.is_finite())
    }

    /// Adds one row.
    fn add(&mut self, predicted: &[f64], y: &[f64], classes: &[f64]) {
        self.rows += 1;
        if y.iter().any(|y| y.is_nan()) {
            return;
        }
        self.labelled += 1;
        self.correct += u64::from(predicted == y);
        if !classes.is_empty() {
            self.unknown += u64::from(classes.get(position(classes, y[0])) != y.first());
            return;
        }
        self.amounts.resize(y.len(), Amount::default());
        for ((amount, predicted), y) in self.amounts.iter_mut().zip(predicted).zip(y) {
            amount.squared_error += (predicted - y).powi(2);
            let step = y - amount.mean;
            amount.mean += step / self.labelled as f64;
            amount.squared_deviation += step * (y - amount.mean);
        }
    }
}

fn position(classes: &[f64], class: f64) -> usize {
    classes.partition_point(|&other| other < class)
}

/// How far a block has come.
enum Stage {
    Read(Block),
    /// Its text, its predictions and its targets.
    Predicted((String, Vec<f64>, Vec<f64>)),
}

impl SavedModel {
    /// Gives `write` a CSV line for each row of the file or folder at `path`: the label, the
    /// expected targets, or with `probabilities` one for each class. It gets several lines at a time.
    pub fn predict_file(
        &self,
        path: &Path,
        options: &ReadOptions,
        probabilities: bool,
        monitor: &dyn Monitor,
        write: impl FnMut(&[u8]) -> io::Result<()> + Send,
    ) -> Result<Scores> {
        self.predict_files(&Files::list(&[path])?, options, probabilities, monitor, write)
    }

    /// [`Self::predict_file`] for several files, one after another.
    pub fn predict_files(
        &self,
        files: &Files,
        options: &ReadOptions,
        probabilities: bool,
        monitor: &dyn Monitor,
        mut write: impl FnMut(&[u8]) -> io::Result<()> + Send,
    ) -> Result<Scores> {
        // The blocks hold only the features that have a weight.
        let (wanted, classes) = (&self.model.features[..], &self.model.classes);
        let model = Model { features: (0..wanted.len() as u32).collect(), ..self.model.clone() };
        if probabilities {
            // A model that has none is refused before any reading.
            model.probabilities(&Matrix::dense(0, 0, Vec::<f64>::new())?)?;
        }
        let label = |&class: &f64| format!("{}\n", export::cell(&self.schema.label(class)));
        let labels: Vec<String> = classes.iter().map(label).collect();
        let width = self.schema.width();
        let predict = |Block { x, y, offsets }, path: &Path| {
            let own = for_block(&model, &x)?;
            let (model, x) = own.as_ref().map_or((&model, &x), |(model, x)| (model, x));
            let apply = |output| model.apply_with_offsets(output, x, offsets.as_deref());
            let predicted =
                apply(Output::Predictions).map_err(|error| Error::invalid(path, error))?;
            let mut text = String::new();
            if probabilities {
                print(&mut text, &apply(Output::Probabilities)?, classes.len());
            } else if classes.is_empty() {
                print(&mut text, &predicted, width);
            } else {
                text.extend(predicted.iter().map(|&class| &*labels[position(classes, class)]));
            }
            Ok((text, predicted, y))
        };
        let given_offsets = self.given_offsets(options)?;
        let given = options.labels.as_deref().map(|path| self.given_targets(path)).transpose()?;
        // Offsets from a file go by the row's number, which is known only once blocks are in order.
        let work = |block, path: &Path| match given_offsets {
            None => predict(block, path).map(Stage::Predicted),
            Some(_) => Ok(Stage::Read(block)),
        };
        let mut scores = Scores::default();
        let mut finish = |stage: Stage, path: &Path| {
            let first = scores.rows as usize;
            let (text, predicted, y) = match stage {
                Stage::Predicted(done) => done,
                Stage::Read(block) => {
                    let (file, all) = given_offsets.as_ref().expect("only such blocks wait");
                    let Some(offsets) = all.get(first..first + block.x.rows()) else {
                        let message =
                            format!("it has {} values, but the data has more rows", all.len());
                        return Err(Error::invalid(file, message));
                    };
                    predict(Block { offsets: Some(offsets.into()), ..block }, path)?
                }
            };
            for (row, (predicted, y)) in (first..).zip(predicted.chunks(width).zip(y.chunks(width)))
            {
                let given =
                    given.as_ref().and_then(|given| given.get(row * width..(row + 1) * width));
                scores.add(predicted, given.unwrap_or(y), classes);
            }
            write(text.as_bytes()).map_err(Error::Output)
        };
        let mut first = None;
        let notes = files.read_each(monitor, |path, monitor| {
            let (work, finish) = (|block| work(block, path), |done| finish(done, path));
            read_file((path, &mut first), (&self.schema, wanted), options, monitor, work, finish)
        })?;
        let labels = options.labels.as_deref().zip(given.map(|given| given.len() / width));
        for (path, count) in
            labels.into_iter().chain(given_offsets.map(|(path, all)| (path, all.len())))
        {
            if count as u64 != scores.rows {
                return Err(table::miscount(path, count, scores.rows as usize));
            }
        }
        Ok(Scores { notes, ..scores })
    }

    fn given_targets(&self, path: &Path) -> Result<Vec<f64>> {
        let (columns, width) = (per_row::read_targets(path, None)?, self.schema.width());
        if columns.len() != width {
            let count = columns.len();
            return Err(Error::invalid(
                path,
                format!("it has {count} targets a row, but the model has {width}"),
            ));
        }
        Ok(self.schema.known_targets(columns, 0))
    }

    /// The file of offsets that the options name, with its values.
    fn given_offsets<'a>(&self, options: &'a ReadOptions) -> Result<Option<(&'a Path, Vec<f64>)>> {
        match (&self.schema.offset, &options.offsets) {
            (None, Some(_)) => {
                Err(normsgd::Error::Invalid("the model has no offset".into()).into())
            }
            (Some(offset), Some(PerRow::File(path))) => {
                Ok(Some((path, offset.values(per_row::read(path, offset.noun(), None)?)?.cells)))
            }
            _ => Ok(None),
        }
    }
}

/// A prediction costs a pass over the model. So a sparse block that is smaller than the model gets
/// one of its own, with a feature for each value.
fn for_block<'a>(model: &Model, x: &'a Matrix) -> Result<Option<(Model, Matrix<'a>)>> {
    let Some((starts, columns)) = x.pattern().filter(|_| x.stored() < model.features.len()) else {
        return Ok(None);
    };
    let (features, outputs) = (Vec::from_iter(0..columns.len() as u32), model.outputs());
    let weights = columns.iter().flat_map(|&j| &model.weights[j as usize * outputs..][..outputs]);
    let values = match x.values() {
        Values::F32(values) => Values::from(&values[..]),
        Values::F64(values) => Values::from(&values[..]),
    };
    let x = Matrix::sparse(columns.len(), starts, features.clone(), values)?;
    let (classes, intercept) = (model.classes.clone(), model.intercept.clone());
    Ok(Some((
        Model { features, weights: weights.copied().collect(), classes, intercept, ..*model },
        x,
    )))
}

fn print(text: &mut String, numbers: &[f64], per_line: usize) {
    let mut digits = zmij::Buffer::new();
    for (count, &number) in (1..).zip(numbers) {
        text.push_str(digits.format(number));
        text.push(if count % per_line == 0 { '\n' } else { ',' });
    }
}
