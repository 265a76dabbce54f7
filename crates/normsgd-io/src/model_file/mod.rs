//! Model files.

mod model;
mod stored;

pub use model::SavedModel;

use crate::dataset::Schema;
use crate::input::Input;
use crate::table::Encoder;
use crate::{Error, Result, write_atomically};
use normsgd::linear::{Folds, Model, Settings, Standardize, Summary};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::io::Read;
use std::path::Path;

impl SavedModel {
    /// Joins a fit's result to the schema of its data.
    pub fn new(
        model: Model,
        summary: Summary,
        mut schema: Schema,
        settings: &Settings,
    ) -> Result<Self> {
        model.check()?;
        let known =
            |class: &f64| schema.labels.as_ref().is_none_or(|l| (*class as usize) < l.len());
        let columns = schema.features.count();
        if model.features.iter().any(|&j| j as usize >= columns) || !model.classes.iter().all(known)
        {
            let message = "the model has columns or classes that its schema lacks";
            return Err(normsgd::Error::Invalid(message.into()).into());
        }
        if model.classes.is_empty() && model.outputs() != schema.width() {
            schema.targets = (0..model.outputs()).map(|k| format!("y[{k}]")).collect();
        }
        Ok(Self { model, schema, summary, settings: record(settings, &summary) })
    }

    /// Writes the model file, atomically.
    pub fn save(&self, path: &Path) -> Result<()> {
        write_atomically(path, |out| out.write_all(&self.to_json()))
    }

    /// Reads a model file, which may be compressed.
    pub fn load(path: &Path) -> Result<Self> {
        let mut input = Input::open(path)?.into_text(None)?;
        // A data file given in the model's place may be huge, so it is not read first.
        let mut json = input.peek(4096)?;
        if json.trim_ascii_start().starts_with(b"{") {
            json.clear();
            input.read_to_end(&mut json).map_err(Error::io(path))?;
        }
        Self::from_json(&json, path)
    }

    /// The text of the model file.
    pub fn to_json(&self) -> Vec<u8> {
        let mut json =
            serde_json::to_vec_pretty(&stored::File::from(self)).expect("every key is text");
        json.push(b'\n');
        json
    }

    /// The model in the text of a model file. Errors call the file `name`.
    pub fn from_json(json: &[u8], name: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            format: Option<String>,
            version: Option<u64>,
        }
        let refuse = |message: &str| Err(Error::invalid(name, message));
        let damaged =
            |cause: String| Error::invalid(name, format!("the model file is damaged: {cause}"));
        if !json.trim_ascii_start().starts_with(b"{") {
            return refuse("this is not a normsgd model file");
        }
        let head: Head =
            serde_json::from_slice(json).map_err(|error| damaged(error.to_string()))?;
        match (head.format.as_deref(), head.version) {
            (Some(stored::FORMAT), Some(1..=stored::VERSION)) => {}
            (Some(stored::FORMAT), Some(version)) => {
                return refuse(&format!(
                    "the model file has version {version}, but this normsgd reads up to version {}; upgrade it",
                    stored::VERSION
                ));
            }
            _ => return refuse("this is not a normsgd model file"),
        }
        let file: stored::File =
            serde_json::from_slice(json).map_err(|error| damaged(error.to_string()))?;
        file.try_into().map_err(damaged)
    }
}

/// The settings that differ from the defaults, except those as long as the data and those that
/// cannot change the model.
fn record(settings: &Settings, summary: &Summary) -> Map<String, Value> {
    let defaults = Settings::default();
    let mut brief =
        Settings { groups: None, penalty_weights: None, bounds: None, ..settings.clone() };
    (brief.loss, brief.threads, brief.trace) = (defaults.loss, defaults.threads, defaults.trace);
    if !matches!(brief.folds, Folds::Count(_)) {
        brief.folds = defaults.folds.clone();
    }
    brief.standardize =
        if summary.standardize { Standardize::All(true) } else { Standardize::Auto };
    let [Value::Object(mut given), defaults] = [brief, defaults].map(|s| serde_json::json!(s))
    else {
        unreachable!("a struct becomes an object")
    };
    given.retain(|name, value| defaults[name] != *value);
    given
}

impl Encoder {
    /// The encoder alone, in the model file's terms, as for pickling.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&(stored::Input::from(self), &self.spreads))
            .expect("every key is text")
    }

    /// The encoder that [`Encoder::to_json`] wrote.
    pub fn from_json(json: &str) -> Result<Self> {
        if let Ok((stored::Input::Table(table), spreads)) =
            serde_json::from_str::<(_, Vec<f64>)>(json)
        {
            let mut encoder = Self::from(table);
            if spreads.len() == encoder.features() {
                encoder.spreads = spreads;
                return Ok(encoder);
            }
        }
        Err(normsgd::Error::Invalid("the saved encoder is damaged".into()).into())
    }
}
