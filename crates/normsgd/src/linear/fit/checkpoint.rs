//! Saving a fit's state, and resuming from it.

use super::outcome::{PathPoint, Validation};
use super::plan::Plan;
use super::source::Store;
use crate::error::{Result, ensure};
use crate::linear::alpha::Alpha;
use crate::linear::data::Folds;
use crate::linear::partitions::RoundsRecord;
use crate::linear::settings::Settings;
use crate::linear::sgd::{DescentRecord, Saver};
use serde::{Deserialize, Serialize};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// How far a fit has come, with what identifies its data and settings.
///
/// It needs a self-describing format, such as MessagePack with named fields. Those fields are a
/// file format: every later release reads them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(default = "first_version")]
    version: u32,
    data: Fingerprint,
    settings: Settings,
    #[serde(default)]
    validation: Validation,
    /// The solved part of a path.
    #[serde(default)]
    path: Vec<PathPoint>,
    position: Option<Position>,
}

fn first_version() -> u32 {
    1
}

impl Checkpoint {
    /// The version that is written.
    pub const VERSION: u32 = 2;

    /// In version 1, `auto` was a share of alpha_max.
    pub(super) fn may_validate(&self) -> bool {
        self.version > 1 && self.settings.alpha != Alpha::UNVALIDATED
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum Position {
    InMemory(Box<DescentRecord>),
    InRounds(Box<RoundsRecord>),
}

/// Where a fit keeps its checkpoints.
///
/// A fit saves when [`Self::is_due`], when it is interrupted, and when its validation or its
/// stochastic method ends. A stochastic method resumes with the same bits as an unbroken one, and
/// may be given more epochs. A validation or a path resumes from the last alpha that it solved.
pub trait Checkpoints: Sync {
    /// The checkpoint to resume from, if there is one.
    fn load(&self) -> Result<Option<Checkpoint>>;

    /// Whether it is time to save. It is asked at least once an epoch, and after each alpha.
    fn is_due(&self) -> bool;

    /// Replaces the saved checkpoint. An error stops the fit.
    fn save(&self, checkpoint: &Checkpoint) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Fingerprint {
    rows: usize,
    columns: usize,
    partitions: usize,
    /// See [`Data::fingerprint`](crate::linear::Data::fingerprint).
    hash: u64,
}

/// A fit's link to its checkpoints.
pub(super) struct Checkpointer<'a> {
    checkpoints: &'a dyn Checkpoints,
    latest: Mutex<Checkpoint>,
}

impl<'a> Checkpointer<'a> {
    /// Refuses a `saved` checkpoint from other data or settings.
    pub fn new(
        checkpoints: &'a dyn Checkpoints,
        saved: Option<Checkpoint>,
        store: &Store,
        plan: &Plan,
        settings: &Settings,
    ) -> Result<Self> {
        let shape = store.shape();
        let rows = if shape.partitions == 0 { plan.all.statistics.rows } else { shape.rows };
        let data = Fingerprint {
            rows,
            columns: shape.columns,
            partitions: shape.partitions,
            hash: store.fingerprint()?,
        };
        let resolved = |settings: &Settings| {
            let is_share = settings.alpha == Alpha::Auto && plan.folds.is_empty();
            let alpha = if is_share { Alpha::UNVALIDATED } else { settings.alpha };
            let folds = if plan.folds.is_empty() { Folds::Auto } else { settings.folds.clone() };
            // These two change no step.
            Settings { alpha, folds, epochs: None, threads: None, ..settings.clone() }
        };
        let settings =
            Settings { standardize: plan.penalty.standardize.clone(), ..resolved(settings) };
        if let Some(saved) = &saved {
            ensure!(
                saved.version <= Checkpoint::VERSION,
                "the checkpoint is from a later version of normsgd"
            );
            saved.data.check(data)?;
            if let Some(name) = resolved(&saved.settings).first_difference(&settings) {
                return Err(crate::Error::Invalid(format!(
                    "the checkpoint was made with another setting of {name}"
                )));
            }
        }
        let (validation, path, position) =
            saved.map(|s| (s.validation, s.path, s.position)).unwrap_or_default();
        let latest =
            Checkpoint { version: Checkpoint::VERSION, data, settings, validation, path, position };
        Ok(Self { checkpoints, latest: Mutex::new(latest) })
    }

    fn latest(&self) -> MutexGuard<'_, Checkpoint> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What the saved checkpoint had done of the validation and of the path.
    pub fn solved(&self) -> (Validation, Vec<PathPoint>) {
        let latest = self.latest();
        (latest.validation.clone(), latest.path.clone())
    }

    /// Saves a change if it is time to, or if a stage `ends` here.
    fn keep(&self, ends: bool, change: impl FnOnce(&mut Checkpoint)) -> Result<()> {
        if !ends && !self.checkpoints.is_due() {
            return Ok(());
        }
        let mut latest = self.latest();
        change(&mut latest);
        self.checkpoints.save(&latest)
    }

    pub fn validated(&self, ends: bool, validation: &Validation) -> Result<()> {
        self.keep(ends, |latest| latest.validation.clone_from(validation))
    }

    pub fn followed(&self, ends: bool, path: &[PathPoint]) -> Result<()> {
        self.keep(ends, |latest| (latest.path, latest.position) = (path.to_vec(), None))
    }
}

impl Saver<DescentRecord> for Checkpointer<'_> {
    fn take(&self) -> Option<DescentRecord> {
        if let Position::InMemory(descent) = self.latest().position.take()? {
            Some(*descent)
        } else {
            None
        }
    }

    fn save(&self, ends: bool, record: &dyn Fn() -> DescentRecord) -> Result<()> {
        self.keep(ends, |latest| latest.position = Some(Position::InMemory(Box::new(record()))))
    }
}

impl Saver<RoundsRecord> for Checkpointer<'_> {
    fn take(&self) -> Option<RoundsRecord> {
        if let Position::InRounds(rounds) = self.latest().position.take()? {
            Some(*rounds)
        } else {
            None
        }
    }

    fn save(&self, ends: bool, record: &dyn Fn() -> RoundsRecord) -> Result<()> {
        self.keep(ends, |latest| latest.position = Some(Position::InRounds(Box::new(record()))))
    }
}

impl Fingerprint {
    fn check(self, now: Self) -> Result<()> {
        ensure!(
            (self.rows, self.columns) == (now.rows, now.columns),
            "the checkpoint was made from other data, of {} rows and {} columns",
            self.rows,
            self.columns
        );
        ensure!(
            self.partitions == now.partitions,
            "the checkpoint was made with the data in {} parts, and now it is in {}; give the same memory limit",
            self.partitions.max(1),
            now.partitions.max(1)
        );
        ensure!(
            self.hash == now.hash,
            "the checkpoint was made from other data, of the same shape"
        );
        Ok(())
    }
}
