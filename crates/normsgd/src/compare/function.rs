//! The comparison on the caller's own f and penalty.

use super::lent::Lent;
use super::picture::{Picture, Supports};
use super::search::{Found, Job, Run, Search};
use super::svrg::VarianceReduced;
use super::{Comparison, End, Grid, Place, Problem, Trace, count_wrong};
use crate::driver::{Driver, Iterate, Plan};
use crate::error::ensure;
use crate::minimize::Composite;
use crate::{
    Error, Method, Monitor, Objective, Options, Penalty, Result, Sampling, Schedule, Solution,
    Status, minimize_with,
};
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;
use std::sync::Mutex;

/// The records of a trace.
const RECORDS: u64 = 100;

/// The runs of [`function`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Runs {
    /// The noisy gradients of each run. By default 2,000, or ten epochs of a finite sum.
    pub steps: Option<u64>,
    /// Samples per step, if f is a finite sum.
    pub batch: usize,
    /// The middle of the grid. By default a pilot finds it.
    pub step: Option<f64>,
    /// Norm-SGD's λ. By default it is a twentieth of the run's steps, at the first step size.
    pub prox_step: Option<f64>,
    /// Whether to run the methods as the paper has them: with no metric, and with replacement.
    pub plain: bool,
    /// The first seed.
    pub seed: u64,
}

impl Default for Runs {
    fn default() -> Self {
        let Options { batch, seed, .. } = Options::default();
        Self { steps: None, batch, step: None, prox_step: None, plain: false, seed }
    }
}

/// What the runs share.
struct Bench<'a, F, P> {
    f: F,
    penalty: P,
    start: Vec<f64>,
    /// The objective there.
    first: f64,
    runs: Runs,
    steps: u64,
    /// The metric that [`minimize`](crate::minimize) finds at the start, and its first step.
    metric: Vec<f64>,
    stable_step: f64,
    /// The lowest objective so far, and its x.
    lowest: (f64, Vec<f64>),
    monitor: &'a dyn Monitor,
}

/// Compares the methods on f + `penalty` from `start`, with Prox-SVRG too if f is a finite sum.
///
/// f must give its value. The runs go one at a time, on the calling thread.
pub fn function(
    f: impl Objective + Send,
    penalty: impl Penalty + Send,
    start: &[f64],
    runs: &Runs,
    grid: &Grid,
    monitor: &dyn Monitor,
) -> Result<Comparison> {
    grid.check()?;
    Options { step: runs.step, prox_step: runs.prox_step, batch: runs.batch, ..Options::default() }
        .check()?;
    let samples = f.samples();
    let per_epoch = samples.div_ceil(runs.batch).max(1) as u64;
    let steps = runs.steps.unwrap_or(if samples == 0 { 2000 } else { (10 * per_epoch).max(200) });
    ensure!(steps > 0, "a comparison needs at least 1 step");
    let mut bench = Bench::new(f, penalty, start, *runs, steps, monitor)?;
    let mut stationary = bench.solve()?;
    let reference = bench.lowest.0;

    let bench = Mutex::new(bench);
    let run = |job| bench.lock().expect("a panic ends the comparison").run(job);
    // Prox-SVRG needs a pass before its first step.
    let reduces_variance = samples > 0 && steps > per_epoch + 1;
    let search =
        Search { run: &run, grid, centre: runs.step, threads: Some(1), reduces_variance, monitor };
    let Found { mut methods, batch, kept } = search.all()?;

    // A run may have found a deeper valley than the reference did.
    let mut bench = bench.into_inner().expect("a panic ends the comparison");
    if bench.lowest.0 < reference {
        stationary = bench.solve()?;
    }
    let (objective, x) = bench.lowest;
    let mut support =
        Vec::from_iter((0..).zip(bench.penalty.members(&x)).filter(|(_, m)| *m != 0.0));
    support.sort_by(|a, b| b.1.total_cmp(&a.1));
    let support = Vec::from_iter(support.into_iter().map(|(place, _)| (place, 0)));
    count_wrong(&mut methods, &support);
    Ok(Comparison {
        problem: Problem::Function {
            entries: start.len(),
            samples,
            start: bench.first,
            plain: runs.plain,
            stationary,
        },
        optimum: End {
            wrong: Some([0, 0]),
            ..End::new(objective, bench.penalty.structure(&x).size)
        },
        certified: false,
        epochs: steps as f64 / per_epoch as f64,
        batch,
        methods,
        picture: grid.trace.then(|| Picture::new(&support, &kept)),
    })
}

impl<'a, F: Objective, P: Penalty> Bench<'a, F, P> {
    fn new(
        mut f: F,
        mut penalty: P,
        start: &[f64],
        runs: Runs,
        steps: u64,
        monitor: &'a dyn Monitor,
    ) -> Result<Self> {
        // A run of no steps only measures f.
        let options =
            Options { steps: 0, batch: runs.batch, seed: runs.seed, ..Options::default() };
        let measured = crate::minimize(Lent(&mut f, runs.batch), &mut penalty, start, &options)?;
        let mut feasible = start.to_vec();
        if !penalty.value(start).is_finite() {
            feasible = measured.x;
        }
        let value =
            f.value(&feasible)?.ok_or(Error::Invalid("a comparison needs f's value".into()))?;
        let objective = value + penalty.value(&feasible);
        ensure!(objective.is_finite(), "the objective at the start is {objective}");
        Ok(Self {
            metric: measured.metric.filter(|_| !runs.plain).unwrap_or(vec![1.0; start.len()]),
            stable_step: measured.schedule.at(1),
            lowest: (objective, feasible.clone()),
            start: feasible,
            first: objective,
            f,
            penalty,
            runs,
            steps,
            monitor,
        })
    }

    /// A run of [`minimize`](crate::minimize), and where it ended.
    fn tuned(&mut self, start: &[f64], options: &Options) -> Result<(Solution, Option<End>)> {
        let (f, monitor) = (Lent(&mut self.f, self.runs.batch), self.monitor);
        let stop = |_: &[f64], _| {
            if monitor.interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let found = minimize_with(f, &mut self.penalty, start, options, stop)?;
        let end = if found.status == Status::Diverged { None } else { self.end(&found.x)? };
        Ok((found, end))
    }

    /// Solves the problem from the lowest point so far, and returns whether that converged.
    fn solve(&mut self) -> Result<bool> {
        let Runs { batch, seed, .. } = self.runs;
        let steps = Options::default().steps.max(self.steps.saturating_mul(5));
        let (found, end) = self
            .tuned(&self.lowest.1.clone(), &Options { steps, batch, seed, ..Options::default() })?;
        let end = end.ok_or_else(|| Error::Numerical(found.message()))?;
        // Rounding may put a stationary point just above one with the wrong structure.
        let rounding = 1e-9 * (self.first - end.objective).abs() + 1e-14 * end.objective.abs();
        let is_best =
            found.status == Status::Converged && end.objective <= self.lowest.0 + rounding;
        if is_best {
            self.lowest = (end.objective, found.x);
        }
        Ok(is_best)
    }

    fn end(&mut self, x: &[f64]) -> Result<Option<End>> {
        let objective = self.f.value(x)?.unwrap_or(f64::NAN) + self.penalty.value(x);
        if objective < self.lowest.0 {
            self.lowest = (objective, x.to_vec());
        }
        Ok(objective.is_finite().then(|| End::new(objective, self.penalty.structure(x).size)))
    }

    fn places(&self, x: &[f64]) -> Vec<Place> {
        (0..).zip(self.penalty.members(x)).filter(|(_, m)| *m != 0.0).map(|(i, _)| (i, 0)).collect()
    }

    fn run(&mut self, job: Job) -> Result<Run<Supports>> {
        let (Runs { batch, plain, .. }, samples) = (self.runs, self.f.samples());
        let (Job { method, variance_reduced, .. }, seed) =
            (job, self.runs.seed.wrapping_add(job.seed));
        let sampling = if plain { Sampling::Replacement } else { Sampling::Reshuffled };
        let per_epoch = samples.div_ceil(batch).max(1) as u64;
        let (step, tenth) = (job.step.unwrap_or(self.stable_step), self.steps as f64 / 10.0);
        let (schedule, steps) = match method {
            _ if variance_reduced => {
                (Schedule::constant(step), VarianceReduced::steps_within(self.steps, per_epoch))
            }
            Method::Rda => (Schedule::starting_at(step, tenth, 0.5), self.steps),
            _ => (Schedule::starting_at(step, tenth, 1.0), self.steps),
        };
        let prox_step =
            job.prox_step.or(self.runs.prox_step).unwrap_or(step * (tenth / 2.0).max(2.0));
        let trace_every = job.traced.then_some(steps.div_ceil(RECORDS));
        let plan = Plan {
            method,
            schedule,
            prox_step,
            samples,
            batch,
            sampling,
            seed,
            tol: None,
            trace_every,
        };
        let options =
            Options { method, steps, batch, sampling, seed, tol: 0.0, ..Options::default() };
        if job.step.is_none() && !variance_reduced {
            let (found, end) = self.tuned(&self.start.clone(), &options)?;
            return Ok(Run {
                plan,
                end,
                members: self.places(&found.x),
                trace: Trace::default(),
                kept: None,
            });
        }

        let f =
            VarianceReduced::new(Lent(&mut self.f, batch), variance_reduced.then_some(per_epoch));
        let mut point = Composite::new(f, &mut self.penalty, &self.start, &self.start, &options);
        point.set_metric(&self.metric);
        point.traces_members = true;
        point.lipschitz = Some(self.stable_step.recip());
        let mut driver = Driver::new(plan)?;
        // The caller's functions never see a point that has overflowed.
        let is_lost = |x: &[f64]| !x.iter().all(|x| x.abs() < 1e100);
        let status = driver.run(&mut point, steps, |point, _| {
            match is_lost(&point.x) || self.monitor.interrupted() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        })?;
        let has_ended = status == Status::EpochLimit && point.is_finite();
        if has_ended {
            driver.record_last(&mut point)?;
        }
        let (x, mut records) = (point.x, driver.trace().to_vec());
        for record in records.iter_mut().filter(|_| variance_reduced) {
            record.epoch = VarianceReduced::cost(record.step, per_epoch) as f64 / per_epoch as f64;
        }
        let possible = driver.supports().iter().map(|bits| 8 * bits.len() as u32).max();
        Ok(Run {
            plan,
            end: if has_ended { self.end(&x)? } else { None },
            members: if has_ended { self.places(&x) } else { Vec::new() },
            trace: Trace { records, foreground: Vec::new() },
            kept: possible.map(|count| Supports::new(driver.supports(), (0..count).collect(), 1)),
        })
    }
}
