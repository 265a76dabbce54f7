//! The rows on one side of a fold, by their numbers in the whole data set.

use crate::Rng;
use rand::{SeedableRng, seq::SliceRandom};
use serde::{Deserialize, Serialize};
use std::{ops::Range, sync::Arc};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Subset {
    /// One random fold, or all the others.
    Dealt { deal: Arc<Deal>, fold: u32, held_out: bool },
    /// These rows, in rising order. One that is listed twice counts twice.
    Listed(Arc<Vec<u32>>),
}

/// The random fold of every row.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Deal {
    seed: u64,
    count: u32,
    /// The stratified rows with their folds, in rising order. Any other goes by its hash.
    stratified: Vec<(u64, u32)>,
}

const NEVER_HELD_OUT: u32 = u32::MAX;

/// The output function of SplitMix64.
fn hash(seed: u64, row: u64) -> u64 {
    let mix = |mut bits: u64| {
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    };
    mix(mix(seed).wrapping_add(row.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}

impl Deal {
    /// Sorts the listed `rows` by target, ties at random, and deals them to the folds in turn.
    pub fn new(mut rows: Vec<(f64, u64)>, are_classes: bool, count: u32, seed: u64) -> Self {
        rows.sort_unstable_by(|a, b| {
            a.0.total_cmp(&b.0).then_with(|| hash(seed, a.1).cmp(&hash(seed, b.1)))
        });
        let (mut folds, mut stratified) = (Vec::from_iter(0..count), Vec::new());
        if are_classes {
            let mut turns = folds.iter().cycle();
            for class in rows.chunk_by(|a, b| a.0 == b.0) {
                match *class {
                    // No model could be fitted without a class's only row.
                    [(_, row)] => stratified.push((row, NEVER_HELD_OUT)),
                    _ => stratified.extend(class.iter().zip(&mut turns).map(|(r, &k)| (r.1, k))),
                }
            }
        } else {
            let mut rng = Rng::seed_from_u64(seed);
            for run in rows.chunks(count as usize) {
                folds.shuffle(&mut rng);
                stratified.extend(run.iter().zip(&folds).map(|(&(_, row), &fold)| (row, fold)));
            }
        }
        stratified.sort_unstable();
        Self { seed, count, stratified }
    }
}

impl Subset {
    /// How often each of the rows with these `numbers` counts.
    pub fn counts(&self, numbers: &[Range<u64>]) -> Vec<f64> {
        let mut counts = Vec::with_capacity(numbers.iter().map(|run| run.clone().count()).sum());
        for run in numbers {
            let first = counts.len();
            let place = |row: u64| first + (row - run.start) as usize;
            match self {
                Self::Dealt { deal, fold, held_out } => {
                    let count = |own: u32| f64::from((own == *fold) == *held_out);
                    let random = |row| ((hash(deal.seed, row) >> 32) * u64::from(deal.count)) >> 32;
                    counts.extend(run.clone().map(|row| count(random(row) as u32)));
                    for &(row, own) in within(&deal.stratified, run, |&(row, _)| row) {
                        counts[place(row)] = count(own);
                    }
                }
                Self::Listed(rows) => {
                    counts.resize(place(run.end), 0.0);
                    for &row in within(rows, run, |&row| row.into()) {
                        counts[place(row.into())] += 1.0;
                    }
                }
            }
        }
        counts
    }
}

/// The sorted `items` whose rows are in `run`.
fn within<'a, T>(items: &'a [T], run: &Range<u64>, row: impl Fn(&T) -> u64) -> &'a [T] {
    let [start, end] = [run.start, run.end].map(|edge| items.partition_point(|it| row(it) < edge));
    &items[start..end]
}
