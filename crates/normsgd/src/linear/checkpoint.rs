//! Saving a stochastic method's state, and resuming from it.

use super::descent::Descent;
use super::partitions::Rounds;
use super::problem::Problem;
use super::{Data, Settings};
use crate::error::{Result, ensure};
use crate::parallel;
use serde::{Deserialize, Serialize};

/// z, the step count and the random state of a fit, with what identifies its data and settings.
///
/// It needs a self-describing format, such as MessagePack with named fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    data: Fingerprint,
    settings: Settings,
    position: Position,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Position {
    InMemory(Box<Descent>),
    InRounds(Box<Rounds>),
}

/// Where a fit keeps its checkpoints.
///
/// A fit saves when [`Self::is_due`], when it is interrupted, and when its stochastic method ends.
/// A resumed fit gives the same bits as an unbroken one, and may ask for more epochs. The exact
/// finish, paths and cross-validation are run again from their start.
pub trait Checkpoints: Sync {
    /// The checkpoint to resume from, if there is one.
    fn load(&self) -> Result<Option<Checkpoint>>;

    /// Whether it is time to save. It is asked at least once an epoch.
    fn is_due(&self) -> bool;

    /// Replaces the saved checkpoint. An error stops the fit.
    fn save(&self, checkpoint: &Checkpoint) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Fingerprint {
    rows: usize,
    columns: usize,
    partitions: usize,
    /// See [`Data::fingerprint`].
    hash: u64,
}

/// A fit's link to its checkpoints.
pub(super) struct Keeper<'a> {
    store: &'a dyn Checkpoints,
    data: Fingerprint,
    settings: Settings,
    /// Where to resume.
    pub position: Option<Position>,
}

impl<'a> Keeper<'a> {
    /// Loads the checkpoint, and refuses one from other data or settings.
    pub fn new(
        store: &'a dyn Checkpoints,
        problem: &Problem,
        hash: u64,
        settings: &Settings,
    ) -> Result<Self> {
        let shape = problem.source.shape();
        let data = Fingerprint {
            rows: shape.rows,
            columns: shape.columns,
            partitions: shape.partitions,
            hash,
        };
        // These change no step.
        let settings = Settings { epochs: None, threads: None, ..settings.clone() };
        let saved = store.load()?;
        if let Some(Checkpoint { data: then, settings: before, .. }) = &saved {
            let describe = |settings: &Settings| format!("{settings:#?}");
            let (now, before) = (describe(&settings), describe(before));
            let same =
                now.lines().zip(before.lines()).take_while(|(now, before)| now == before).count();
            let field = now
                .lines()
                .take(same + 1)
                .filter_map(|line| line.strip_prefix("    ")?.split_once(':'))
                .filter(|(name, _)| !name.starts_with(' '))
                .last();
            ensure!(
                now == before,
                "the checkpoint was made with another setting of {}",
                field.map_or("the model", |(name, _)| name)
            );
            ensure!(
                (then.rows, then.columns) == (data.rows, data.columns),
                "the checkpoint was made from other data, of {} rows and {} columns",
                then.rows,
                then.columns
            );
            ensure!(
                then.partitions == data.partitions,
                "the checkpoint was made with the data in {} parts, and now it is in {}; give the same memory limit",
                then.partitions.max(1),
                data.partitions.max(1)
            );
            ensure!(
                then.hash == data.hash,
                "the checkpoint was made from other data, of the same shape"
            );
        }
        Ok(Self { store, data, settings, position: saved.map(|saved| saved.position) })
    }

    /// Saves if it is time to, or if the run `ends` here.
    pub fn keep(&self, ends: bool, position: impl FnOnce() -> Position) -> Result<()> {
        if !ends && !self.store.is_due() {
            return Ok(());
        }
        self.store.save(&Checkpoint {
            data: self.data,
            settings: self.settings.clone(),
            position: position(),
        })
    }
}

impl Data<'_> {
    /// A hash of the nonzero values, the targets and the weights, which adds up over parts. Saved
    /// checkpoints hold it, so it must never change.
    pub(super) fn fingerprint(&self, part: usize) -> u64 {
        let mix = |hash: u64, word: u64| {
            (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let of_row = |i: usize| {
            let weight = self.weights.as_ref().map_or(1.0, |weights| weights[i]);
            let mut hash = [part as u64, i as u64, self.y[i].to_bits(), weight.to_bits()]
                .into_iter()
                .fold(1, mix);
            self.x.visit(i, |j, a| {
                hash = if a == 0.0 { hash } else { mix(mix(hash, j as u64), a.to_bits()) }
            });
            mix(hash, 0)
        };
        let pieces = parallel::map(parallel::split(self.x.rows(), 16), |rows| {
            rows.map(of_row).fold(0, u64::wrapping_add)
        });
        pieces.into_iter().fold(0, u64::wrapping_add)
    }
}
