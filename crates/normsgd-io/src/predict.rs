//! A model applied to a file, block by block.

use crate::blocks::read_file;
use crate::{Block, Error, Files, Note, ReadOptions, Result, SavedModel, export, per_row, table};
use normsgd::Monitor;
use normsgd::linear::{Matrix, Model, Values};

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
        (self.squared_error / self.labelled as f64).sqrt()
    }

    /// The share of the targets' variance that the predictions explain, if they vary.
    pub fn r_squared(&self) -> Option<f64> {
        (self.squared_deviation > 0.0).then(|| 1.0 - self.squared_error / self.squared_deviation)
    }

    fn add(&mut self, predicted: f64, y: f64, classes: &[f64]) {
        self.rows += 1;
        if y.is_nan() {
            return;
        }
        self.labelled += 1;
        self.correct += u64::from(predicted == y);
        if classes.is_empty() {
            self.squared_error += (predicted - y).powi(2);
            let step = y - self.mean;
            self.mean += step / self.labelled as f64;
            self.squared_deviation += step * (y - self.mean);
        } else {
            self.unknown += u64::from(classes.get(position(classes, y)) != Some(&y));
        }
    }
}

fn position(classes: &[f64], class: f64) -> usize {
    classes.partition_point(|&other| other < class)
}

impl SavedModel {
    /// Gives `write` a CSV line for each row of the file or folder at `path`: the label, the
    /// expected target, or with `probabilities` one for each class. It gets several lines at a time.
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
        let predict = |Block { x, y }, path: &Path| {
            let own = for_block(&model, &x)?;
            let (model, x) = own.as_ref().map_or((&model, &x), |(model, x)| (model, x));
            let predicted = model.predict(x).map_err(|error| Error::invalid(path, error))?;
            let mut text = String::new();
            if probabilities {
                print(&mut text, &model.probabilities(x)?, classes.len());
            } else if classes.is_empty() {
                print(&mut text, &predicted, 1);
            } else {
                text.extend(predicted.iter().map(|&class| &*labels[position(classes, class)]));
            }
            Ok((text, predicted, y))
        };
        let given =
            options.labels.as_deref().map(|path| per_row::read(path, "label", None)).transpose()?;
        let given = given.map(|labels| self.schema.targets(labels));
        let mut scores = Scores::default();
        let mut finish = |(text, predicted, y): (String, Vec<f64>, Vec<f64>)| {
            for (predicted, y) in predicted.into_iter().zip(y) {
                let given = given.as_ref().and_then(|given| given.get(scores.rows as usize));
                scores.add(predicted, *given.unwrap_or(&y), classes);
            }
            write(text.as_bytes()).map_err(Error::Output)
        };
        let mut first = None;
        let notes = files.read_each(monitor, |path, monitor| {
            let predict = |block| predict(block, path);
            read_file(
                (path, &mut first),
                (&self.schema, wanted),
                options,
                monitor,
                predict,
                &mut finish,
            )
        })?;
        if let Some((path, given)) = options
            .labels
            .as_deref()
            .zip(given)
            .filter(|(_, given)| given.len() as u64 != scores.rows)
        {
            return Err(table::miscount(path, given.len(), scores.rows as usize));
        }
        Ok(Scores { notes, ..scores })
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
