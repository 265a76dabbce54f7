//! What a model file holds.

use crate::Schema;
use normsgd::linear::{Model, Summary};
use serde_json::{Map, Value};

/// A model with all that is needed to apply it to a file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SavedModel {
    /// The weights. Their columns are those of the schema.
    pub model: Model,
    /// How a file becomes the model's columns and classes.
    pub schema: Schema,
    /// How the fit ended.
    pub summary: Summary,
    /// The settings that were not the defaults, as a record. Predictions do not depend on them.
    pub settings: Map<String, Value>,
}
