//! A stream's state as it is stored. Version 1 had no `version`, `amounts` or `offsets`.

use super::learn::{Online, Seen};
use crate::linear::data::Spread;
use crate::linear::model::Model;
use crate::linear::settings::Settings;
use crate::linear::sgd::{RunRecord, WeightState};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(default)]
    version: u32,
    settings: Settings,
    model: Model,
    alpha: f64,
    seen: SeenRecord,
    sums: Vec<[f64; 4]>,
    recollections: Vec<WeightRecord>,
    run: Option<RunRecord>,
}

#[derive(Serialize, Deserialize)]
struct SeenRecord {
    rows: f64,
    weight: f64,
    targets: Vec<f64>,
    /// Each as its weight, mean and variance.
    #[serde(default)]
    amounts: Vec<[f64; 3]>,
    #[serde(default)]
    offsets: [f64; 3],
    totals: [f64; 2],
    gradient: Vec<f64>,
    breadth: f64,
}

#[derive(Serialize, Deserialize)]
struct WeightRecord {
    pull: f32,
    last: f32,
    fading: f64,
}

impl Serialize for Online {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Seen { rows, weight, targets, amounts, offsets, totals, gradient, breadth } =
            self.seen.clone();
        let spread = |Spread { weight, mean, variance }| [weight, mean, variance];
        let (amounts, offsets) = (amounts.into_iter().map(spread).collect(), spread(offsets));
        let of_weight =
            |&WeightState { pull, last, fading }: &WeightState| WeightRecord { pull, last, fading };
        let record = Record {
            version: VERSION,
            settings: self.settings.clone(),
            model: self.model.clone(),
            alpha: self.alpha,
            seen: SeenRecord { rows, weight, targets, amounts, offsets, totals, gradient, breadth },
            sums: self.sums.clone(),
            recollections: self.weight_states.iter().map(of_weight).collect(),
            run: self.run.as_ref().map(RunRecord::from),
        };
        record.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Online {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Record { version, settings, model, alpha, seen, sums, recollections, run } =
            Record::deserialize(deserializer)?;
        if version > VERSION {
            return Err(D::Error::custom("the stream was saved by a later version of normsgd"));
        }
        let SeenRecord { rows, weight, targets, amounts, offsets, totals, gradient, breadth } =
            seen;
        let spread = |[weight, mean, variance]: [f64; 3]| Spread { weight, mean, variance };
        let (amounts, offsets) = (amounts.into_iter().map(spread).collect(), spread(offsets));
        let of_weight = |WeightRecord { pull, last, fading }| WeightState { pull, last, fading };
        Ok(Self {
            settings,
            model,
            alpha,
            seen: Seen { rows, weight, targets, amounts, offsets, totals, gradient, breadth },
            sums,
            weight_states: recollections.into_iter().map(of_weight).collect(),
            run: run.map(RunRecord::detached),
        })
    }
}
