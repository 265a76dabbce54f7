//! The model file as it is stored. docs/formats.md describes it, and saved files depend on it.

use super::SavedModel;
use crate::Offset;
use crate::dataset::{Features, Ids, Schema};
use crate::table::spelling::Unit;
use crate::table::{Column, Encoder, Kind, Reading};
use normsgd::Status;
use normsgd::linear::{HeldOut, Loss, Matrix, Model, Summary};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(super) const FORMAT: &str = "normsgd-model";

/// Version 2 adds losses, and keys that a reader must not ignore.
pub(super) const VERSION: u64 = 2;

#[derive(Serialize, Deserialize)]
pub(super) struct File {
    format: String,
    version: u64,
    loss: Loss,
    classes: Classes,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    targets: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    offset: Option<Offset>,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    held_out: Option<HeldOut>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    held_out_rows: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    folds: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Weight {
    feature: u64,
    /// For people: a table's `feature` number already fixes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    weight: Vec<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spread: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Input {
    Libsvm { first_id: u64, last_id: u64 },
    Array { columns: usize },
    Table(Table),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Table {
    named: bool,
    keep_case: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    decimal_comma: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    names_units: bool,
    /// Words that mean a missing value in every column.
    missing: Vec<String>,
    columns: Vec<TableColumn>,
}

#[derive(Serialize, Deserialize)]
struct TableColumn {
    name: String,
    kind: ColumnKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mean: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unit: Option<Unit>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    as_written: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    categories: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    missing_feature: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    missing: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ColumnKind {
    Number,
    Category,
    Target,
    Unused,
}

impl From<&Encoder> for Input {
    fn from(encoder: &Encoder) -> Self {
        let rules = &encoder.reading.missing;
        let missing = |column| {
            rules.iter().filter(|rule| rule.0 == column).map(|rule| rule.1.clone()).collect()
        };
        let column = |(j, column): (usize, &Column)| {
            let (mut mean, mut unit, mut categories, mut as_written) = Default::default();
            let kind = match &column.kind {
                Kind::Number { mean: own_mean, unit: own_unit } => {
                    (mean, unit) = (Some(*own_mean), *own_unit);
                    ColumnKind::Number
                }
                Kind::Category { names, written } => {
                    (categories, as_written) = (names.clone(), *written);
                    ColumnKind::Category
                }
                Kind::Target => ColumnKind::Target,
                Kind::Unused => ColumnKind::Unused,
            };
            let (name, missing_feature, missing) =
                (column.name.clone(), column.flags_missing, missing(Some(j)));
            TableColumn { name, kind, mean, unit, as_written, categories, missing_feature, missing }
        };
        Self::Table(Table {
            named: encoder.named,
            keep_case: encoder.reading.keep_case,
            decimal_comma: encoder.reading.decimal_comma,
            names_units: encoder.names_units,
            missing: missing(None),
            columns: encoder.columns.iter().enumerate().map(column).collect(),
        })
    }
}

impl From<Table> for Encoder {
    fn from(
        Table { named, keep_case, decimal_comma, names_units, missing, columns }: Table,
    ) -> Self {
        let mut missing: Vec<_> = missing.into_iter().map(|word| (None, word)).collect();
        let column = |(j, column): (usize, TableColumn)| {
            missing.extend(column.missing.into_iter().map(|word| (Some(j), word)));
            let kind = match column.kind {
                ColumnKind::Number => {
                    Kind::Number { mean: column.mean.unwrap_or(f64::NAN), unit: column.unit }
                }
                ColumnKind::Category => {
                    Kind::Category { names: column.categories, written: column.as_written }
                }
                ColumnKind::Target => Kind::Target,
                ColumnKind::Unused => Kind::Unused,
            };
            Column { name: column.name, kind, flags_missing: column.missing_feature }
        };
        let columns = columns.into_iter().enumerate().map(column).collect();
        let mut encoder = Self::new(columns, named, Reading { missing, keep_case, decimal_comma });
        encoder.names_units = names_units;
        encoder
    }
}

/// Whether a reader of version 1 would misread this model, or rows for it.
fn needs_version_2(model: &Model, schema: &Schema) -> bool {
    use Loss::{Huber, Logistic, Poisson, Squared, SquaredHinge, Tanh};
    let is_new = |column: &Column| {
        matches!(
            column.kind,
            Kind::Number { unit: Some(_), .. } | Kind::Category { written: true, .. }
        )
    };
    let reads_anew =
        |encoder: &Encoder| encoder.reading.decimal_comma || encoder.columns.iter().any(is_new);
    schema.features.encoder().is_some_and(reads_anew)
        || schema.offset.is_some()
        || schema.width() > 1
        || !matches!(model.loss, Logistic | Tanh | SquaredHinge | Squared | Huber | Poisson)
}

impl From<&SavedModel> for File {
    fn from(SavedModel { model, schema, summary, settings }: &SavedModel) -> Self {
        let weight = |(&column, weight): (&u32, &[f64])| {
            let feature = match &schema.features {
                Features::Ids(ids) => ids.of_columns[column as usize],
                _ => column.into(),
            };
            let table = schema.features.encoder().map(|encoder| {
                (encoder.feature_name(column as usize), encoder.spread(column as usize))
            });
            let (name, spread) = table.unzip();
            Weight { feature, name, weight: weight.into(), spread }
        };
        let names = || model.classes.iter().map(|&class| schema.label(class)).collect();
        Self {
            format: FORMAT.into(),
            version: if needs_version_2(model, schema) { 2 } else { 1 },
            loss: model.loss,
            classes: match schema.labels {
                Some(_) => Classes::Text(names()),
                None => Classes::Numbers(model.classes.clone()),
            },
            targets: schema.targets.clone(),
            offset: schema.offset.clone(),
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
                held_out: summary.held_out,
                held_out_rows: summary.held_out.map(|_| summary.held_out_rows),
                folds: summary.held_out.map(|_| summary.folds),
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
                Features::Table(encoder) => encoder.into(),
            },
        }
    }
}

impl TryFrom<File> for SavedModel {
    type Error = String;

    fn try_from(file: File) -> Result<Self, String> {
        let File { fit, weights, .. } = file;
        let listed: Vec<u64> = weights.iter().map(|weight| weight.feature).collect();
        let positions = || listed.iter().map(|&j| j as u32).collect();
        let holds =
            |count: usize| count == fit.features && listed.iter().all(|&j| j < count as u64);
        let (features, columns, fits) = match file.input {
            Input::Libsvm { first_id: first, last_id: last } => {
                let fits = first <= 1
                    && listed.iter().all(|id| (first..=last).contains(id))
                    && fit.features as u64 <= last.saturating_add(1 - first);
                let columns = (0..listed.len() as u32).collect();
                (Features::Ids(Ids { of_columns: listed.clone(), first, last }), columns, fits)
            }
            Input::Array { columns } => (Features::Positions(columns), positions(), holds(columns)),
            Input::Table(table) => {
                let mut encoder = Encoder::from(table);
                let fits = holds(encoder.features());
                for weight in weights.iter().filter(|_| fits) {
                    encoder.spreads[weight.feature as usize] = weight.spread.unwrap_or(0.0);
                }
                (Features::Table(encoder), positions(), fits)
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
            standardize: file.settings.get("standardize") == Some(&Value::Bool(true)),
            held_out: fit.held_out,
            held_out_rows: fit.held_out_rows.unwrap_or(0),
            folds: fit.folds.unwrap_or(0),
        };
        let schema = Schema { features, labels, targets: file.targets, offset: file.offset };
        if schema.width() != if model.classes.is_empty() { model.outputs() } else { 1 } {
            return Err("its targets do not match its intercepts".into());
        }
        Ok(Self { model, schema, summary, settings: file.settings })
    }
}
