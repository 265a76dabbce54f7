//! The encoder of a table whose rows are not at hand as cells.

use super::kinds::{self, Judge, Verdict};
use super::moments::Moments;
use super::reading::Reading;
use super::roles::Role;
use super::rows::Numbers;
use super::words::Words;
use super::{Column, ColumnOptions, Encoder, Header, Kind, Table, learn};
use crate::{Note, Result};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::sync::Arc;

/// What an encoder is learnt from, without the rows. The profiles of a table's parts add up to that
/// of the whole, so the parts may lie on different machines.
#[derive(Debug, Serialize, Deserialize)]
pub struct Profile {
    header: Header,
    rows: usize,
    words: Words,
    openings: Vec<Vec<f64>>,
    moments: Vec<Moments>,
}

impl Profile {
    /// The profile of a table that was made by [`Table::from_columns`].
    pub fn of(mut table: Table, options: &ColumnOptions) -> Result<Self> {
        let roles = options.roles(&table.header)?;
        options.reading(&table.header).spell_out_missing(&mut table, Some);
        let categorical = (0..roles.len()).filter(|&j| roles[j] == Role::Categorical);
        table.spell_out(&Vec::from_iter(categorical), |_, _| true);
        let openings = Vec::from_iter((0..roles.len()).map(table.numbers()).map(kinds::opening));
        let (header, rows, moments) = ((*table.header).clone(), table.rows(), table.moments());
        Ok(Self { header, rows, words: table.words, openings, moments })
    }

    /// Adds the profile of the rows that follow.
    pub fn add(&mut self, next: Self) -> Result<()> {
        if next.header.names != self.header.names {
            return Err(self.header.invalid("its parts have different columns"));
        }
        if self.rows == 0 {
            self.header = next.header;
        }
        self.rows += next.rows;
        let _ = self.words.merge(&next.words, Some);
        for (opening, next) in self.openings.iter_mut().zip(next.openings) {
            *opening = kinds::opening(opening.iter().copied().chain(next));
        }
        self.moments.iter_mut().zip(next.moments).for_each(|(moments, next)| moments.add(next));
        self.words.check_size(&self.header)
    }

    /// The encoder that [`Encoder::fit`] would give on all the rows.
    pub fn encoder(self, options: &ColumnOptions) -> Result<(Encoder, Vec<Note>)> {
        let Self { header, rows, words, openings, mut moments } = self;
        let (roles, reading) = (options.roles(&header)?, options.reading(&header));
        let mut table = Table { words, ..Table::new(Arc::new(header)) };
        table.settle_decimal(false, |j| roles[j].has_numbers())?;
        let cells = |j: usize| Box::new(openings[j].iter().copied()) as Numbers;
        let judge = Judge { table: &table, rows, cells: &cells, reading: &reading };
        let (verdicts, numbers) = judge.all(&roles, Role::FEATURES)?;
        for (code, (j, _)) in table.words.iter().enumerate().filter(|w| !numbers[w.0].is_nan()) {
            moments[j].add(Moments::of(numbers[code], table.words.counts[code]));
        }
        learn::build(&table, rows, (&verdicts, &moments), &roles, reading)
    }

    /// The profile as bytes, to be sent to the same release of this library.
    pub fn to_bytes(&self) -> Vec<u8> {
        rmp_serde::to_vec(self).expect("memory takes any bytes")
    }

    /// The profile that [`Self::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let damaged = |error| normsgd::Error::Invalid(format!("the profile is damaged: {error}"));
        Ok(rmp_serde::from_slice(bytes).map_err(damaged)?)
    }
}

impl Encoder {
    /// The encoder of a table of numbers with no gaps, if it would keep each column as it is. The
    /// table can then be used in place. `cell` takes a row and a column, and may end before the rows do.
    pub fn of_matrix(
        names: Vec<String>,
        rows: usize,
        means: &[f64],
        cell: impl Fn(usize, usize) -> Option<f64> + Sync,
    ) -> Result<Option<Self>> {
        let table = Table::new(Arc::new(Header::new(Path::new("X"), names, false)?));
        let (cell, reading) = (&cell, Reading::default());
        let cells = |j: usize| Box::new((0..rows).map_while(move |i| cell(i, j))) as Numbers;
        let judge = Judge { table: &table, rows, cells: &cells, reading: &reading };
        let (verdicts, _) = judge.all(&vec![Role::Feature; table.width()], Role::FEATURES)?;
        let column = |(name, &mean): (&String, &f64)| {
            Column::new(name.clone(), Kind::Number { mean, unit: None })
        };
        let columns = || table.header.names.iter().zip(means).map(column).collect();
        let keeps_all = verdicts.iter().all(|&verdict| verdict == Some(Verdict::Numbers(None)));
        Ok(keeps_all.then(|| Self::new(columns(), table.header.named, Reading::default())))
    }
}
