//! Which rows each fold of a validation trains on, and which it holds out.

use super::query::{Parts, Query};
use super::subset::{Deal, Subset};
use super::task::{Sample, Task};
use super::weighting::Weighting;
use crate::Rng;
use crate::error::{Error, Result, ensure};
use rand::{SeedableRng, seq::SliceRandom};
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

/// The most rows that are stratified, over all the classes. Chance spreads more as evenly.
const STRATIFIED_ROWS: usize = 8192;

/// The folds of a validation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Folds {
    /// [`Self::USUAL`] random folds or, where alpha is `auto`, as many as its choice needs.
    #[default]
    Auto,
    /// This many random folds, each with the same mix of classes or spread of targets.
    Count(usize),
    /// A label per row. Rows with the same label are held out together; those with a negative
    /// label never are.
    Given(Vec<i64>),
    /// Whole groups of rows, dealt into folds of about the same size.
    Groups {
        /// The group of each row. Rows with a negative one are never held out.
        groups: Vec<i64>,
        /// The number of folds.
        count: usize,
    },
    /// The later half of the rows in stretches, each predicted from all the rows before it.
    Forward {
        /// The time of each row. Rows with the same time stay together.
        times: Vec<f64>,
        /// The number of stretches.
        count: usize,
    },
    /// Any other folds.
    Splits {
        /// The rows of each.
        splits: Vec<Split>,
    },
}

/// One fold, as row numbers from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    /// The rows to fit. One that is listed twice counts twice.
    pub train: Vec<u32>,
    /// The rows to score.
    pub test: Vec<u32>,
}

impl Folds {
    /// The usual number of folds.
    pub const USUAL: usize = 5;

    /// The most folds.
    pub const MAX: usize = 10_000;

    /// The number of folds, if we are to make them.
    pub(crate) fn count(&self) -> Option<usize> {
        match self {
            Self::Auto => Some(Self::USUAL),
            Self::Count(count) | Self::Groups { count, .. } | Self::Forward { count, .. } => {
                Some(*count)
            }
            Self::Given(_) | Self::Splits { .. } => None,
        }
    }

    /// The most folds that a full cross-validation will have.
    pub fn most(&self) -> usize {
        match self {
            Self::Given(labels) => members(labels).len(),
            Self::Splits { splits } => splits.len(),
            _ => self.count().unwrap_or_default(),
        }
    }

    /// For each fold in turn, the rows to fit and the rows to score, out of all the `rows`.
    /// A fold that was not spelt out is left out if it cannot be fitted.
    pub(crate) fn samples<'a>(
        &self,
        parts: &'a dyn Parts,
        task: &'a Task,
        rows: usize,
        seed: u64,
    ) -> Result<impl Iterator<Item = Result<[Sample; 2]>> + use<'a>> {
        let (loss, may_skip) = (task.criterion.loss, self.count().is_some());
        let sample = move |subset| {
            Sample::new(
                parts,
                Weighting { subset: Some(subset), ..task.all.weighting.clone() },
                loss,
            )
        };
        let fold = move |(name, [train, test]): (i64, [Subset; 2])| {
            let (train, test) = (sample(train)?, sample(test)?);
            match train.statistics.check_solvable(loss) {
                _ if test.statistics.rows == 0 => Ok(None),
                Ok(()) => Ok(Some([train, test])),
                Err(_) if may_skip => Ok(None),
                Err(error) => Err(Error::Invalid(format!("without fold {name}, {error}"))),
            }
        };
        let subsets = self.subsets(parts, task, rows, seed)?;
        Ok(subsets.into_iter().map(fold).filter_map(Result::transpose))
    }

    /// The two sides of each fold, with its name.
    fn subsets(
        &self,
        parts: &dyn Parts,
        task: &Task,
        rows: usize,
        seed: u64,
    ) -> Result<Vec<(i64, [Subset; 2])>> {
        let check_len = |what: &str, len: usize| {
            ensure!(len == rows, "there are {len} {what} for {rows} rows");
            Ok(())
        };
        let splits = match self {
            Self::Auto | Self::Count(_) => {
                let deal = Arc::new(deal(parts, task, self.most(), seed)?);
                let side = |fold, held_out| Subset::Dealt { deal: deal.clone(), fold, held_out };
                let sides = |fold: u32| (fold.into(), [side(fold, false), side(fold, true)]);
                return Ok((0..self.most() as u32).map(sides).collect());
            }
            Self::Given(labels) => {
                check_len("fold labels", labels.len()).and_then(|()| by_label(labels))?
            }
            Self::Groups { groups, count } => {
                check_len("groups of rows", groups.len())?;
                by_label(&deal_groups(groups, *count, seed))?
            }
            Self::Forward { times, count } => {
                check_len("times", times.len())?;
                ensure!(
                    times.iter().all(|time| time.is_finite()),
                    "the times contain NaN or infinity"
                );
                (0..).zip(forward(times, *count)).collect()
            }
            Self::Splits { splits } => (0..).zip(splits.iter().cloned()).collect(),
        };
        let sides = |(name, Split { train, test })| {
            let beyond = train.iter().chain(&test).find(|&&row| row as usize >= rows);
            if let Some(row) = beyond {
                return Err(Error::Invalid(format!(
                    "fold {name} names row {row}, but there are {rows} rows"
                )));
            }
            let listed = |mut rows: Vec<u32>| {
                rows.sort_unstable();
                Subset::Listed(Arc::new(rows))
            };
            Ok((name, [train, test].map(listed)))
        };
        splits.into_iter().map(sides).collect()
    }
}

/// Stratifies each class, or a regression, that is small enough for chance to spread it unevenly.
fn deal(
    parts: &dyn Parts,
    Task { criterion, all }: &Task,
    count: usize,
    seed: u64,
) -> Result<Deal> {
    let (statistics, classifies) = (&all.statistics, criterion.loss.classifies());
    let most = (STRATIFIED_ROWS / statistics.classes.len().max(1)).max(4 * count);
    let small = statistics.classes.iter().filter(|class| class.rows <= most);
    let small: Vec<f64> = small.map(|class| class.label).collect();
    let rows = match small.is_empty() && statistics.rows > most {
        true => Vec::new(),
        false => {
            parts.query(&all.weighting, Query::Rows { classes: classifies.then_some(small) })?.rows
        }
    };
    Ok(Deal::new(rows, classifies, count as u32, seed))
}

/// The rows of each label that is not negative.
fn members(labels: &[i64]) -> BTreeMap<i64, Vec<u32>> {
    let mut members = BTreeMap::<i64, Vec<u32>>::new();
    for (row, &label) in (0..).zip(labels).filter(|&(_, &label)| label >= 0) {
        members.entry(label).or_default().push(row);
    }
    members
}

fn by_label(labels: &[i64]) -> Result<Vec<(i64, Split)>> {
    let members = members(labels);
    ensure!(members.len() <= Folds::MAX, "there may be at most {} folds", Folds::MAX);
    let split = |(name, test)| {
        let train = (0..).zip(labels).filter(|&(_, &label)| label != name);
        (name, Split { train: train.map(|(row, _)| row).collect(), test })
    };
    Ok(members.into_iter().map(split).collect())
}

/// The fold of each row. From the largest group down, each goes to the smallest fold so far.
fn deal_groups(groups: &[i64], count: usize, seed: u64) -> Vec<i64> {
    let mut members: Vec<Vec<u32>> = members(groups).into_values().collect();
    // In the order of their first rows, so that the groups' names do not matter.
    members.sort_unstable_by_key(|rows| rows[0]);
    members.shuffle(&mut Rng::seed_from_u64(seed));
    members.sort_by_key(|rows| Reverse(rows.len()));
    let (mut folds, mut sizes) = (vec![-1; groups.len()], vec![0; count]);
    for rows in members {
        let smallest = (0..count).min_by_key(|&fold| sizes[fold]).unwrap_or(0);
        sizes[smallest] += rows.len();
        rows.iter().for_each(|&row| folds[row as usize] = smallest as i64);
    }
    folds
}

fn forward(times: &[f64], count: usize) -> Vec<Split> {
    let mut order = Vec::from_iter(0..times.len() as u32);
    order.sort_by(|&a, &b| times[a as usize].total_cmp(&times[b as usize]));
    let until = |time: f64| order.partition_point(|&row| times[row as usize] <= time);
    let before = |time: f64| order.partition_point(|&row| times[row as usize] < time);
    // A stretch starts where its first time does, but never at the very first.
    let start = |stretch: usize| {
        let row = order[order.len() * (count + stretch) / (2 * count)];
        before(times[row as usize]).max(until(times[order[0] as usize]))
    };
    let mut edges: Vec<usize> = (0..count).map(start).chain([order.len()]).collect();
    edges.dedup();
    let split = |edges: &[usize]| Split {
        train: order[..edges[0]].into(),
        test: order[edges[0]..edges[1]].into(),
    };
    edges.windows(2).map(split).collect()
}
