//! What each method did: its trials, their ends and its traces.

use crate::{Method, Record};
use std::collections::HashSet;

/// All the runs of one method.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Results {
    /// The method.
    pub method: Method,
    /// Whether it is Prox-SVRG: Prox-SGD with a constant step, on gradients of reduced variance.
    pub variance_reduced: bool,
    /// A trial for each step size, from the smallest up.
    pub trials: Vec<Trial>,
    /// The same for each of [`Grid::prox_factors`]. Only Norm-SGD has any.
    pub prox_trials: Vec<(f64, Vec<Trial>)>,
    /// The method with its default steps.
    pub untuned: Trial,
    /// The trace of each seed at the best step size.
    pub traces: Vec<Trace>,
}

impl Results {
    /// The trial with the lowest median objective.
    pub fn best(&self) -> &Trial {
        let best = self.trials.iter().min_by(|a, b| a.objective().total_cmp(&b.objective()));
        best.expect("a grid is never empty")
    }

    /// The trace of the best trial's [typical](Trial::typical) run.
    pub fn typical_trace(&self) -> Option<&Trace> {
        self.traces.get(self.best().typical())
    }

    /// The median time that the steps of a traced run took: NaN if there is none.
    pub fn seconds(&self) -> f64 {
        let ends = self.traces.iter().filter_map(|trace| trace.records.last());
        quantiles(ends.map(|record| record.seconds), [0.5])[0]
    }
}

/// One setting, run with every seed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// The first step size.
    pub step: f64,
    /// Norm-SGD's λ.
    pub prox_step: f64,
    /// Where each seed ended, unless it diverged.
    pub ends: Vec<Option<End>>,
    /// The members of each, until the optimum is known.
    pub(super) members: Vec<Vec<Place>>,
}

/// A weight's column and output, or a member's number and 0.
pub(super) type Place = (u32, u32);

/// Tells each run which of the `optimum`'s members it missed, and how many others it has.
pub(super) fn count_wrong(methods: &mut [Results], optimum: &[Place]) {
    let optimum: HashSet<_> = optimum.iter().collect();
    for Results { trials, prox_trials, untuned, .. } in methods {
        let varied = prox_trials.iter_mut().flat_map(|(_, trials)| trials);
        for trial in trials.iter_mut().chain(varied).chain([untuned]) {
            for (end, members) in trial.ends.iter_mut().zip(std::mem::take(&mut trial.members)) {
                let right = members.iter().filter(|place| optimum.contains(place)).count();
                let wrong = Some([optimum.len() - right, members.len() - right]);
                *end = end.map(|end| End { wrong, ..end });
            }
        }
    }
}

impl Trial {
    /// The seed, counted from 0, whose structure has the median size. Pictures and sentences
    /// describe this one run, so that they agree.
    pub fn typical(&self) -> usize {
        let mut seeds = Vec::from_iter(0..self.ends.len());
        seeds.sort_by_key(|&seed| self.ends[seed].map(|end| end.structure));
        seeds[(seeds.len() - 1) / 2]
    }

    /// Where that run ended, unless any seed diverged.
    pub fn typical_end(&self) -> Option<End> {
        self.ends[self.typical()].filter(|_| !self.diverged())
    }

    /// Whether any seed diverged.
    pub fn diverged(&self) -> bool {
        self.ends.iter().any(Option::is_none)
    }

    /// The least, the median and the greatest `measure` over the seeds: NaN if any diverged.
    pub fn spread(&self, measure: impl Fn(&End) -> f64) -> [f64; 3] {
        let values = self.ends.iter().flatten().filter(|_| !self.diverged()).map(measure);
        quantiles(values, [0.0, 0.5, 1.0])
    }

    /// The median `measure` over the seeds: NaN if any diverged.
    pub fn median(&self, measure: impl Fn(&End) -> f64) -> f64 {
        self.spread(measure)[1]
    }

    /// The median objective: infinite if any seed diverged.
    pub fn objective(&self) -> f64 {
        if self.diverged() { f64::INFINITY } else { self.median(|end| end.objective) }
    }
}

/// Where a run ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct End {
    /// The objective.
    pub objective: f64,
    /// The number of nonzero weights, or the rank.
    pub structure: usize,
    /// How many of the optimum's members it lacks, and how many others it has. A video has none.
    pub wrong: Option<[usize; 2]>,
    /// For low rank plus sparse, the share of S that is not zero.
    pub foreground: Option<f64>,
    /// On test rows: a classifier's accuracy, or a regression's root mean squared error.
    pub test: Option<f64>,
}

impl End {
    pub(super) fn new(objective: f64, structure: usize) -> Self {
        Self { objective, structure, wrong: None, foreground: None, test: None }
    }
}

/// One run, at about 100 evenly spaced steps.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Trace {
    /// The measures.
    pub records: Vec<Record>,
    /// For low rank plus sparse, the share of S that is not zero at each record.
    pub foreground: Vec<f64>,
}

impl Trace {
    /// The epoch of the first record after the structure's last change, if it then stayed for the
    /// last quarter of the run.
    pub fn settled_at(&self) -> Option<f64> {
        let last = self.records.last().filter(|last| 4 * last.last_change <= 3 * last.step)?;
        self.records
            .iter()
            .find(|record| record.step >= last.last_change)
            .map(|record| record.epoch)
    }
}

/// The values below which these `shares` of `values` lie, by linear interpolation: NaN of none.
pub fn quantiles<const N: usize>(
    values: impl IntoIterator<Item = f64>,
    shares: [f64; N],
) -> [f64; N] {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let Some(last) = values.len().checked_sub(1) else { return [f64::NAN; N] };
    shares.map(|share| {
        let at = share * last as f64;
        let (low, high) = (values[at.floor() as usize], values[at.ceil() as usize]);
        if low == high { low } else { low + at.fract() * (high - low) }
    })
}
