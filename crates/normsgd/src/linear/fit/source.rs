//! Where a fit's rows are kept: in memory, or in parts.

use crate::linear::data::{DataView, Parts, Sample};
use crate::linear::loss::{Criterion, Totals};
use crate::linear::matrix::{Form, HeldDesign, Moments};
use crate::linear::partitions::{self, Partitioned, RoundsRecord};
use crate::linear::problem::{Counter, Memory, Outline, Problem, Shape, Smooth};
use crate::linear::scores::ScoreSums;
use crate::linear::sgd::{self, Descended, DescentRecord, Saver};
use crate::linear::watch::Watch;
use crate::{Monitor, Result};
use std::sync::Arc;

/// All the rows, with the targets as they were given.
pub(super) enum Store<'a> {
    Memory(&'a DataView<'a>),
    Parts(Partitioned<'a>),
}

impl<'a> Store<'a> {
    pub fn parts(&self) -> &dyn Parts {
        match self {
            Self::Memory(data) => *data,
            Self::Parts(parts) => parts,
        }
    }

    pub fn shape(&self) -> Shape {
        match self {
            Self::Memory(data) => {
                let Form { rows, columns, stored, .. } = data.x.form();
                Shape { rows, columns, stored, ..Shape::default() }
            }
            Self::Parts(parts) => parts.shape(),
        }
    }

    pub fn fingerprint(&self) -> Result<u64> {
        match self {
            Self::Memory(data) => Ok(data.fingerprint(0)),
            Self::Parts(parts) => parts.fingerprint(),
        }
    }

    /// These of the rows. A pass over parts is long, so it fails once `monitor` is interrupted.
    pub fn source(&self, sample: &Sample, monitor: &'a dyn Monitor) -> Result<Source<'a>> {
        Ok(match self {
            Self::Memory(data) => {
                let targets = sample.weighting.apply(&data.targets, &data.numbers(0))?;
                Source::Memory(Arc::new(Memory::new(HeldDesign::Borrowed(data.x), targets)))
            }
            Self::Parts(parts) => Source::Parts(Arc::new(parts.sample(sample, monitor))),
        })
    }
}

/// Weighted rows, with encoded targets.
#[derive(Clone)]
pub(super) enum Source<'a> {
    Memory(Arc<Memory<'a>>),
    Parts(Arc<Partitioned<'a>>),
}

impl<'a> Source<'a> {
    pub fn problem(&self, outline: Outline, counter: &Counter) -> Problem<'a> {
        let smooth: Arc<dyn Smooth + 'a> = match self {
            Self::Memory(rows) => rows.clone(),
            Self::Parts(parts) => parts.clone(),
        };
        Problem::new(smooth, outline, counter.clone())
    }

    /// See [`Memory::moments`].
    pub fn moments(
        &self,
        criterion: Criterion,
        intercept: &[f64],
    ) -> Result<(Totals, Vec<Moments>)> {
        match self {
            Self::Memory(rows) => Ok(rows.moments(criterion, intercept)),
            Self::Parts(parts) => parts.moments(criterion, intercept),
        }
    }

    /// How well the weights `w` predict these rows, whose weights sum to 1.
    pub fn score(&self, criterion: Criterion, w: &[f64], ranked: bool) -> Result<ScoreSums> {
        match self {
            Self::Memory(rows) => Ok(rows.score(criterion, w, ranked).closed()),
            Self::Parts(parts) => Ok(parts.score(criterion, w, ranked)?.closed()),
        }
    }

    /// The same rows with only these columns, perhaps rounded to single precision if `narrow`.
    pub fn select(&self, columns: &[u32], narrow: bool) -> Result<Self> {
        Ok(match self {
            Self::Memory(rows) => Self::Memory(Arc::new(rows.select(columns, narrow))),
            Self::Parts(parts) => Self::Parts(Arc::new(parts.select(columns, narrow)?)),
        })
    }

    /// The same rows with `shifts[j]` taken from column j.
    pub fn shifted(&self, shifts: &[f64]) -> Result<Self> {
        Ok(match self {
            Self::Memory(rows) => Self::Memory(Arc::new(rows.shifted(shifts))),
            Self::Parts(parts) => Self::Parts(Arc::new(parts.shifted(shifts)?)),
        })
    }

    /// Runs a stochastic method from `start`, on a problem of these rows.
    pub fn descend(
        &self,
        problem: &Problem,
        alpha: f64,
        start: &[f64],
        options: &sgd::Options,
        saver: Option<&(impl Saver<DescentRecord> + Saver<RoundsRecord>)>,
        watch: &mut Watch,
    ) -> Result<Descended> {
        match self {
            Self::Memory(rows) => {
                let (epoch_rows, earlier) = (Some(rows.picks().len()), None);
                let task = sgd::Task {
                    rows,
                    problem,
                    alpha,
                    start,
                    options,
                    earlier,
                    epoch_rows,
                    left_out: 0.0,
                };
                Ok(match task.run(saver.map(|saver| saver as _), watch)? {
                    (Some(run), status) => run.descended(problem, status),
                    (None, status) => Descended::unmoved(problem, start, status),
                })
            }
            Self::Parts(parts) => partitions::descend(
                parts,
                problem,
                alpha,
                start,
                options,
                saver.map(|saver| saver as _),
                watch,
            ),
        }
    }
}
