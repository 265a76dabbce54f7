//! The memory that a fit needs besides its matrix.

use super::plan::ENOUGH_HELD_OUT;
use crate::Result;
use crate::linear::alpha::Alpha;
use crate::linear::data::{Folds, Statistics, Targets};
use crate::linear::loss::outputs;
use crate::linear::settings::{Settings, Solver};

/// The bytes for each column while its moments are summed, which is when they are most: four sums
/// for each of two threads and for the total.
const COLUMN_MOMENTS: usize = 96;

/// The bytes for each column afterwards, for each fit under way and for each class beyond two.
const COLUMN: usize = 48;

/// An estimate of a fit's memory, from which a reader decides how many rows to keep at hand.
pub struct Footprint<'a> {
    settings: &'a Settings,
    columns: usize,
    targets: Statistics,
}

impl<'a> Footprint<'a> {
    /// Of a fit on no rows yet.
    pub fn new(settings: &'a Settings, columns: usize) -> Self {
        Self { settings, columns, targets: Statistics::default() }
    }

    /// Adds the rows that have these targets, `width` for each in turn.
    pub fn add(&mut self, y: &[f64], width: usize) -> Result<()> {
        let targets = Targets { width, ..Targets::new(y) };
        self.targets.merge(Statistics::of(&targets, self.settings.loss.classifies())?);
        Ok(())
    }

    /// Whether the method can work on rows in parts.
    pub fn can_stream(&self) -> bool {
        self.settings.method != Solver::Rda
    }

    /// The fits that are under way at once: that on all the rows, and one for each fold.
    pub fn fits(&self) -> usize {
        let Settings { alpha, folds, .. } = self.settings;
        let count = folds.most();
        let needed = |enough: usize, all: usize| (count * enough).div_ceil(all.max(1));
        1 + match alpha {
            _ if !self.settings.validates() => 0,
            Alpha::Auto if *folds == Folds::Auto => {
                let by_rows = needed(ENOUGH_HELD_OUT.0, self.targets.rows);
                by_rows.max(needed(ENOUGH_HELD_OUT.1, self.targets.events())).min(count)
            }
            _ => count,
        }
    }

    fn outputs(&self) -> usize {
        outputs(self.targets.classes.len(), self.targets.amounts.len())
    }

    /// The bytes for the columns: at their peak, and for the rest of the fit.
    pub fn of_columns(&self) -> [usize; 2] {
        let more = COLUMN * (self.fits() + self.outputs() - 2);
        [COLUMN_MOMENTS, COLUMN].map(|bytes| self.columns * (bytes + more))
    }

    /// The bytes for the rows: their targets in two forms, their weights and their curvatures.
    pub fn of_rows(&self) -> usize {
        self.targets.rows * 8 * (1 + 2 * self.targets.amounts.len().max(1) + self.outputs())
    }

    /// How many times over a fit in memory holds its rows. Each fit copies the columns that it
    /// screens and gathers.
    pub fn copies(&self) -> usize {
        2 + self.fits()
    }
}
