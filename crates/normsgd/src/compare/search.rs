//! The search over step sizes, which is the same for every method and every kind of problem.

use super::{End, Grid, Place, Results, Trace, Trial};
use crate::driver::Plan;
use crate::error::ensure;
use crate::{Method, Monitor, Progress, Result};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::thread;

/// A range of step sizes grows by at most this many.
const MOST_EXTENSIONS: usize = 8;
/// Each run under way holds its own copy of the working data.
const MOST_AT_ONCE: usize = 8;

/// What to run. An absent step or λ is the problem's default.
#[derive(Clone, Copy)]
pub(super) struct Job {
    pub method: Method,
    pub variance_reduced: bool,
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
    /// Those of the structure at the end.
    pub members: Vec<Place>,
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
    /// Whether Prox-SVRG takes part.
    pub reduces_variance: bool,
    pub monitor: &'a dyn Monitor,
}

pub(super) struct Found<K> {
    pub methods: Vec<Results>,
    pub batch: usize,
    /// From each method's typical traced run.
    pub kept: Vec<K>,
}

/// For each method, the trial at step size 10^(k / per_decade).
type Table = Vec<BTreeMap<i32, Trial>>;

/// Hears of interruptions and reports nothing: one run among many has no progress of its own.
pub(super) struct Muted<'a>(pub &'a dyn Monitor);

impl Monitor for Muted<'_> {
    fn interrupted(&self) -> bool {
        self.0.interrupted()
    }
}

impl<K: Send> Search<'_, K> {
    /// A job for each method, with its default steps.
    fn contenders(&self) -> Vec<Job> {
        let svrg = Job { variance_reduced: true, ..job(Method::ProxSgd) };
        Method::STOCHASTIC
            .map(job)
            .into_iter()
            .chain(self.reduces_variance.then_some(svrg))
            .collect()
    }

    pub fn all(&self) -> Result<Found<K>> {
        let Grid { decades, per_decade, seeds, .. } = *self.grid;
        let (untuned, batch) =
            self.trials("default steps", self.contenders().into_iter(), seeds)?;
        let centre = match self.centre {
            Some(step) => step.log10(),
            None => self.pilot(untuned[0].step)?,
        };
        let first = ((centre - f64::from(decades) / 2.0) * f64::from(per_decade)).round() as i32;
        let table = self.sweep(first..=first + (decades * per_decade) as i32, per_decade, seeds)?;

        let mut found = Found { methods: Vec::new(), batch, kept: Vec::new() };
        for ((job, trials), untuned) in self.contenders().into_iter().zip(table).zip(untuned) {
            let Job { method, variance_reduced, .. } = job;
            let trials: Vec<Trial> = trials.into_values().collect();
            let factors = self.grid.prox_factors.iter().filter(|_| method == Method::NormSgd);
            let prox_trials = factors.map(|&factor| {
                let jobs = trials.iter().map(|trial| Job {
                    prox_step: Some(factor * trial.prox_step),
                    step: Some(trial.step),
                    ..job
                });
                Ok((factor, self.trials("varying λ", jobs, seeds)?.0))
            });
            let prox_trials = prox_trials.collect::<Result<_>>()?;
            let results = Results {
                method,
                variance_reduced,
                trials,
                prox_trials,
                untuned,
                traces: Vec::new(),
            };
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
        let (contenders, (mut low, mut high)) = (self.contenders(), range.clone().into_inner());
        let mut table = vec![BTreeMap::new(); contenders.len()];
        let mut next: Vec<i32> = range.collect();
        for _ in 0..=MOST_EXTENSIONS {
            let places = || next.iter().flat_map(|&k| (0..contenders.len()).map(move |m| (m, k)));
            let step = |k| 10f64.powf(f64::from(k) / f64::from(per_decade));
            let jobs = places().map(|(m, k)| Job { step: Some(step(k)), ..contenders[m] });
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
                if run.is_err() {
                    queue.lock().expect("taking cannot panic").by_ref().for_each(drop);
                }
                done.lock().expect("inserting cannot panic").insert(index, run);
            }
        };
        thread::scope(|scope| {
            (1..workers).for_each(|_| drop(scope.spawn(work)));
            work();
        });
        ensure!(!self.monitor.interrupted(), "interrupted");

        let runs = done.into_inner().expect("inserting cannot panic").into_values();
        let runs: Vec<Run<K>> = runs.collect::<Result<_>>()?;
        let trial = |runs: &[Run<K>]| Trial {
            step: runs[0].plan.schedule.at(1),
            prox_step: runs[0].plan.prox_step,
            ends: runs.iter().map(|run| run.end).collect(),
            members: runs.iter().map(|run| run.members.clone()).collect(),
        };
        let batch = runs.first().map_or(0, |run| run.plan.batch);
        Ok((runs.chunks(seeds as usize).map(trial).collect(), batch))
    }

    /// These runs are timed, so they go one at a time, and the methods take turns.
    fn trace(&self, found: &mut Found<K>) -> Result<()> {
        let mut kept = BTreeMap::new();
        for seed in 0..self.grid.seeds {
            let done = f64::from(seed) / f64::from(self.grid.seeds);
            self.monitor.progress(Progress { stage: "tracing", done });
            for (m, (results, job)) in found.methods.iter_mut().zip(self.contenders()).enumerate() {
                let (step, threads) = (Some(results.best().step), self.threads);
                let run =
                    (self.run)(Job { step, seed: seed.into(), traced: true, threads, ..job })?;
                ensure!(!self.monitor.interrupted(), "interrupted");
                results.traces.push(run.trace);
                if seed as usize == results.best().typical() {
                    kept.insert(m, run.kept);
                }
            }
        }
        found.kept = kept.into_values().flatten().collect();
        Ok(())
    }
}

fn job(method: Method) -> Job {
    Job {
        method,
        variance_reduced: false,
        step: None,
        prox_step: None,
        seed: 0,
        traced: false,
        threads: None,
    }
}

/// The place of the lowest objective. If all diverged it is the first, so the search goes down.
fn best(trials: &BTreeMap<i32, Trial>) -> i32 {
    let best = trials.iter().min_by(|a, b| a.1.objective().total_cmp(&b.1.objective()));
    *best.expect("a grid is never empty").0
}
