//! The settings, resolved once for the data at hand.

use super::source::Store;
use crate::error::{Result, ensure};
use crate::linear::alpha::Alpha;
use crate::linear::data::{Folds, Sample, Statistics, Task};
use crate::linear::loss::Criterion;
use crate::linear::matrix::Matrix;
use crate::linear::problem::{Counter, Shape};
use crate::linear::regularizer::{PenaltyOptions, Standardize};
use crate::linear::settings::Settings;
use crate::linear::sgd;

/// The fewest rows that `auto` validates, and the fewest outside the commonest class.
const TO_VALIDATE: (usize, usize) = (20, 5);

/// `auto` takes no more folds once it has held out this many rows, and this many outside the
/// commonest class. Neighbouring alphas then differ by more than the noise does.
pub(super) const ENOUGH_HELD_OUT: (usize, usize) = (10_000, 1000);

/// The most folds that `auto` makes: of many given labels, or of small data.
const MOST_FOLDS: usize = 10;

/// Data is small up to this many rows and stored values. A fifth of its rows would be missed, and
/// a full search takes a moment.
const SMALL: (usize, usize) = (2000, 1 << 21);

pub(super) struct Plan<'a> {
    pub criterion: Criterion,
    pub penalty: PenaltyOptions<'a>,
    pub intercept: bool,
    pub sgd: sgd::Options,
    pub all: Sample,
    /// The rows to fit and to score in each fold. There are none unless they choose alpha.
    pub folds: Vec<[Sample; 2]>,
    /// Whether validation may save work, with a coarse grid and an early end.
    pub is_thrifty: bool,
    pub counter: Counter,
}

impl<'a> Plan<'a> {
    /// `auto` validates only if it `may_validate`.
    pub fn new(store: &Store, settings: &'a Settings, may_validate: bool) -> Result<Self> {
        let shape @ Shape { rows, columns, stored, .. } = store.shape();
        settings.check_columns(columns)?;
        let task = Task::new(store.parts(), settings.task())?;
        let (metric, classes) = (settings.score_by, task.all.weighting.classes.len());
        ensure!(
            metric.suits(settings.loss, classes),
            "there is no {metric} score for the {} loss{}",
            settings.loss,
            if classes > 0 { format!(" with {classes} classes") } else { String::new() }
        );
        let folds = match settings.alpha {
            Alpha::Cv | Alpha::Cv1se => {
                let folds = settings.folds.samples(store.parts(), &task, rows, settings.seed)?;
                let folds: Vec<_> = folds.collect::<Result<_>>()?;
                ensure!(!folds.is_empty(), "cross-validation has no rows to hold out");
                folds
            }
            Alpha::Auto if may_validate && settings.finishes() => {
                needed_folds(store, shape, &task, settings)?
            }
            _ => Vec::new(),
        };
        let standardize = match &settings.standardize {
            Standardize::Auto if folds.is_empty() || settings.alphas.is_some() => {
                &Standardize::All(false)
            }
            Standardize::Auto if Matrix::suits_dense(rows, columns, stored) => {
                &Standardize::All(true)
            }
            Standardize::Auto => &Standardize::All(false),
            given => given,
        };
        Ok(Self {
            criterion: task.criterion,
            penalty: settings.penalty(standardize, &task.all.statistics.amounts),
            intercept: settings.intercept,
            sgd: settings.sgd(),
            all: task.all,
            folds,
            is_thrifty: settings.alpha == Alpha::Auto && !is_small(shape),
            counter: Counter::default(),
        })
    }
}

fn is_small(shape: Shape) -> bool {
    shape.rows <= SMALL.0 && shape.stored <= SMALL.1
}

/// The folds that `auto` needs. It uses all of those that the user chose.
fn needed_folds(
    store: &Store,
    shape: Shape,
    task: &Task,
    settings: &Settings,
) -> Result<Vec<[Sample; 2]>> {
    let holds = |rows: &Statistics, (all, events)| rows.rows >= all && rows.events() >= events;
    let are_ours = settings.folds == Folds::Auto;
    if are_ours && !holds(&task.all.statistics, TO_VALIDATE) {
        return Ok(Vec::new());
    }
    let dealt = match &settings.folds {
        Folds::Given(labels) if settings.folds.most() > MOST_FOLDS => {
            Some(Folds::Groups { groups: labels.clone(), count: MOST_FOLDS })
        }
        Folds::Auto if is_small(shape) => Some(Folds::Count(MOST_FOLDS)),
        _ => None,
    };
    let all = dealt.as_ref().unwrap_or(&settings.folds);
    let (mut folds, mut held_out) = (Vec::new(), Statistics::default());
    for fold in all.samples(store.parts(), task, shape.rows, settings.seed)? {
        held_out.merge(folds.push_mut(fold?)[1].statistics.clone());
        if are_ours && holds(&held_out, ENOUGH_HELD_OUT) {
            break;
        }
    }
    Ok(folds)
}
