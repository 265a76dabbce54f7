//! The search over step sizes, which is the same for every method and every kind of problem.

use super::{End, Grid, Results, Trace, Trial};
use crate::driver::Plan;
use crate::error::ensure;
use crate::{Method, Monitor, Progress, Result};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::thread;
use strum::VariantArray;

/// A range of step sizes grows by at most this many.
const MOST_EXTENSIONS: usize = 8;
/// Each run under way holds its own copy of the working data.
const MOST_AT_ONCE: usize = 8;

/// What to run. An absent step or λ is the problem's default.
#[derive(Clone, Copy)]
pub(super) struct Job {
    pub method: Method,
    pub step: Option<f64>,
    pub prox_step: Option<f64>,
    /// Added to the problem's seed.
    pub seed: u64,
    pub traced: bool,
    pub threads: Option<usize>,
}

pub(super) struct Run<K> {
    pub plan: Plan,
    pub end: Option<End>,
    pub trace: Trace,
    /// What else the problem keeps of a traced run.
    pub kept: Option<K>,
}

pub(super) struct Search<'a, K> {
    pub run: &'a (dyn Fn(Job) -> Result<Run<K>> + Sync),
    pub grid: &'a Grid,
    /// The middle of the grid, if the caller chose it.
    pub centre: Option<f64>,
    pub threads: Option<usize>,
    pub monitor: &'a dyn Monitor,
}

pub(super) struct Found<K> {
    pub methods: Vec<Results>,
    pub batch: usize,
    /// From each method's first traced run.
    pub kept: Vec<K>,
}

/// For each method, the trial at step size 10^(k / per_decade).
type Table = [BTreeMap<i32, Trial>; 3];

/// Hears of interruptions and reports nothing: one run among many has no progress of its own.
pub(super) struct Muted<'a>(pub &'a dyn Monitor);

impl Monitor for Muted<'_> {
    fn interrupted(&self) -> bool {
        self.0.interrupted()
    }
}

impl<K: Send> Search<'_, K> {
    pub fn all(&self) -> Result<Found<K>> {
        let Grid { decades, per_decade, seeds, .. } = *self.grid;
        let defaults = Method::VARIANTS.iter().map(|&method| job(method, None));
        let (untuned, batch) = self.trials("default steps", defaults, seeds)?;
        let centre = match self.centre {
            Some(step) => step.log10(),
            None => self.pilot(untuned[0].step)?,
        };
        let first = ((centre - f64::from(decades) / 2.0) * f64::from(per_decade)).round() as i32;
        let table = self.sweep(first..=first + (decades * per_decade) as i32, per_decade, seeds)?;

        let mut found = Found { methods: Vec::new(), batch, kept: Vec::new() };
        for ((&method, trials), untuned) in Method::VARIANTS.iter().zip(table).zip(untuned) {
            let trials: Vec<Trial> = trials.into_values().collect();
            let factors = self.grid.prox_factors.iter().filter(|_| method == Method::NormSgd);
            let prox_trials = factors.map(|&factor| {
                let jobs = trials.iter().map(|trial| Job {
                    prox_step: Some(factor * trial.prox_step),
                    ..job(method, Some(trial.step))
                });
                Ok((factor, self.trials("varying λ", jobs, seeds)?.0))
            });
            let prox_trials = prox_trials.collect::<Result<_>>()?;
            let results = Results { method, trials, prox_trials, untuned, traces: Vec::new() };
            ensure!(!results.best().diverged(), "{method} diverged at every step size");
            found.methods.push(results);
        }
        if self.grid.trace {
            self.trace(&mut found)?;
        }
        Ok(found)
    }

    /// The mean over the methods of the best power of ten, found with one seed from `step` on.
    fn pilot(&self, step: f64) -> Result<f64> {
        let power = step.log10().round() as i32;
        let table = self.sweep(power - 1..=power + 1, 1, 1)?;
        Ok(table.iter().map(|trials| f64::from(best(trials))).sum::<f64>() / table.len() as f64)
    }

    /// Tries the steps of `range`, and more for all methods while any does best at an end of it.
    fn sweep(&self, range: RangeInclusive<i32>, per_decade: u32, seeds: u32) -> Result<Table> {
        let (mut table, (mut low, mut high)) = (Table::default(), range.clone().into_inner());
        let mut next: Vec<i32> = range.collect();
        for _ in 0..=MOST_EXTENSIONS {
            let places =
                || next.iter().flat_map(|&k| (0..Method::VARIANTS.len()).map(move |m| (m, k)));
            let step = |k| 10f64.powf(f64::from(k) / f64::from(per_decade));
            let jobs = places().map(|(m, k)| job(Method::VARIANTS[m], Some(step(k))));
            for ((m, k), trial) in places().zip(self.trials("trying steps", jobs, seeds)?.0) {
                table[m].insert(k, trial);
            }
            next.clear();
            for (end, outwards) in [(&mut low, -1), (&mut high, 1)] {
                if table.iter().any(|trials| best(trials) == *end) {
                    *end += outwards;
                    next.push(*end);
                }
            }
        }
        Ok(table)
    }

    /// Runs each job with every seed, several runs at a time. It also returns their batch size.
    fn trials(
        &self,
        stage: &'static str,
        jobs: impl Iterator<Item = Job>,
        seeds: u32,
    ) -> Result<(Vec<Trial>, usize)> {
        let seeded = |job| (0..seeds.into()).map(move |seed| Job { seed, ..job });
        let jobs: Vec<Job> = jobs.flat_map(seeded).collect();
        let cores = self.threads.or(thread::available_parallelism().ok().map(usize::from));
        let workers = cores.unwrap_or(1).min(MOST_AT_ONCE);
        let threads = cores.map(|cores| cores / workers);

        // Plain threads, because a pool's thread would start further runs while it waited for one.
        let (queue, done) = (Mutex::new(jobs.iter().enumerate()), Mutex::new(BTreeMap::new()));
        let take = || queue.lock().ok()?.next().filter(|_| !self.monitor.interrupted());
        let work = || {
            while let Some((index, &job)) = take() {
                self.monitor.progress(Progress { stage, done: index as f64 / jobs.len() as f64 });
                let run = (self.run)(Job { threads, ..job });
                done.lock().expect("inserting cannot panic").insert(index, run);
            }
        };
        thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(work))));
        ensure!(!self.monitor.interrupted(), "interrupted");

        let runs = done.into_inner().expect("inserting cannot panic").into_values();
        let runs: Vec<Run<K>> = runs.collect::<Result<_>>()?;
        let trial = |runs: &[Run<K>]| Trial {
            step: runs[0].plan.schedule.at(1),
            prox_step: runs[0].plan.prox_step,
            ends: runs.iter().map(|run| run.end).collect(),
        };
        let batch = runs.first().map_or(0, |run| run.plan.batch);
        Ok((runs.chunks(seeds as usize).map(trial).collect(), batch))
    }

    /// These runs are timed, so they go one at a time, and the methods take turns.
    fn trace(&self, found: &mut Found<K>) -> Result<()> {
        for seed in 0..self.grid.seeds {
            let done = f64::from(seed) / f64::from(self.grid.seeds);
            self.monitor.progress(Progress { stage: "tracing", done });
            for results in &mut found.methods {
                let best = job(results.method, Some(results.best().step));
                let (seed, threads) = (seed.into(), self.threads);
                let run = (self.run)(Job { seed, traced: true, threads, ..best })?;
                ensure!(!self.monitor.interrupted(), "interrupted");
                results.traces.push(run.trace);
                found.kept.extend(run.kept.filter(|_| seed == 0));
            }
        }
        Ok(())
    }
}

fn job(method: Method, step: Option<f64>) -> Job {
    Job { method, step, prox_step: None, seed: 0, traced: false, threads: None }
}

/// The place of the lowest objective. If all diverged it is the first, so the search goes down.
fn best(trials: &BTreeMap<i32, Trial>) -> i32 {
    let best = trials.iter().min_by(|a, b| a.1.objective().total_cmp(&b.1.objective()));
    *best.expect("a grid is never empty").0
}
