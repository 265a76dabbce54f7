//! Version 1 of the model file. docs/formats.md describes it, and saved files depend on it.

use super::SavedModel;
use crate::dataset::{Features, Ids, Schema};
use normsgd::Status;
use normsgd::linear::{Loss, Matrix, Model, Summary};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(super) const FORMAT: &str = "normsgd-model";
pub(super) const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct File {
    format: String,
    version: u64,
    loss: Loss,
    classes: Classes,
    intercept: Vec<f64>,
    fit: Fit,
    #[serde(default)]
    settings: Map<String, Value>,
    weights: Vec<Weight>,
    input: Input,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "classes must be all numbers or all text")]
enum Classes {
    Numbers(Vec<f64>),
    Text(Vec<String>),
}

/// JSON has no NaN, so a measure that is not finite is null.
#[derive(Serialize, Deserialize)]
struct Fit {
    status: Status,
    objective: Option<f64>,
    gap: Option<f64>,
    residual: Option<f64>,
    alpha: Option<f64>,
    alpha_max: Option<f64>,
    nonzeros: usize,
    rows: usize,
    features: usize,
    epochs: f64,
    newton_steps: usize,
}

#[derive(Serialize, Deserialize)]
struct Weight {
    feature: u64,
    weight: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Input {
    Libsvm { first_id: u64, last_id: u64 },
    Array { columns: usize },
}

impl From<&SavedModel> for File {
    fn from(SavedModel { model, schema, summary, settings }: &SavedModel) -> Self {
        let weight = |(&column, weight): (&u32, &[f64])| {
            let feature = match &schema.features {
                Features::Ids(ids) => ids.of_columns[column as usize],
                _ => column.into(),
            };
            Weight { feature, weight: weight.into() }
        };
        let names = || model.classes.iter().map(|&class| schema.label(class)).collect();
        Self {
            format: FORMAT.into(),
            version: VERSION,
            loss: model.loss,
            classes: match schema.labels {
                Some(_) => Classes::Text(names()),
                None => Classes::Numbers(model.classes.clone()),
            },
            intercept: model.intercept.clone(),
            fit: Fit {
                status: summary.status,
                objective: Some(summary.objective),
                gap: summary.gap,
                residual: Some(summary.residual),
                alpha: Some(summary.alpha),
                alpha_max: Some(summary.alpha_max),
                nonzeros: model.nonzeros(),
                rows: summary.rows,
                features: summary.features,
                epochs: summary.epochs,
                newton_steps: summary.newton_steps,
            },
            settings: settings.clone(),
            weights: model
                .features
                .iter()
                .zip(model.weights.chunks(model.outputs()))
                .map(weight)
                .collect(),
            input: match &schema.features {
                Features::Ids(ids) => Input::Libsvm { first_id: ids.first, last_id: ids.last },
                &Features::Positions(columns) => Input::Array { columns },
            },
        }
    }
}

impl TryFrom<File> for SavedModel {
    type Error = String;

    fn try_from(file: File) -> Result<Self, String> {
        let File { fit, weights, .. } = file;
        let listed: Vec<u64> = weights.iter().map(|weight| weight.feature).collect();
        let (features, columns, fits) = match file.input {
            Input::Libsvm { first_id: first, last_id: last } => {
                let fits = first <= 1
                    && listed.iter().all(|id| (first..=last).contains(id))
                    && fit.features as u64 <= last.saturating_add(1 - first);
                let columns = (0..listed.len() as u32).collect();
                (Features::Ids(Ids { of_columns: listed.clone(), first, last }), columns, fits)
            }
            Input::Array { columns } => {
                let fits = columns == fit.features && listed.iter().all(|&j| j < columns as u64);
                (Features::Positions(columns), listed.iter().map(|&j| j as u32).collect(), fits)
            }
        };
        if !fits || fit.features > Matrix::MAX_SIDE || !listed.is_sorted_by(|a, b| a < b) {
            return Err("its weights and its number of features do not match its input".into());
        }
        if weights.iter().any(|weight| weight.weight.len() != file.intercept.len()) {
            return Err("each feature must have as many weights as there are intercepts".into());
        }
        let (classes, labels) = match file.classes {
            Classes::Numbers(classes) => (classes, None),
            Classes::Text(labels) => ((0..labels.len()).map(|k| k as f64).collect(), Some(labels)),
        };
        let weights = weights.into_iter().flat_map(|weight| weight.weight).collect();
        let model = Model {
            loss: file.loss,
            classes,
            features: columns,
            weights,
            intercept: file.intercept,
        };
        model.check().map_err(|error| error.to_string())?;
        if model.nonzeros() != fit.nonzeros {
            return Err(format!(
                "it claims {} nonzeros but holds {}",
                fit.nonzeros,
                model.nonzeros()
            ));
        }
        let summary = Summary {
            status: fit.status,
            objective: fit.objective.unwrap_or(f64::NAN),
            alpha: fit.alpha.unwrap_or(f64::NAN),
            alpha_max: fit.alpha_max.unwrap_or(f64::NAN),
            residual: fit.residual.unwrap_or(f64::NAN),
            gap: fit.gap,
            nonzeros: fit.nonzeros,
            epochs: fit.epochs,
            newton_steps: fit.newton_steps,
            rows: fit.rows,
            features: fit.features,
        };
        Ok(Self { model, schema: Schema { features, labels }, summary, settings: file.settings })
    }
}
