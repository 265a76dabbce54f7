//! Any smooth f with any penalty.

use crate::driver::{Driver, Iterate, Plan};
use crate::error::{ensure, positive};
use crate::method::Rule;
use crate::objective::lipschitz;
use crate::real::norm;
use crate::simd::vectorized;
use crate::trace::merit;
use crate::{
    Measures, Method, Objective, Penalty, Real, Record, Result, Rng, Sampling, Schedule, Status,
    Structure, buffer,
};
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;

/// The settings of [`minimize`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The method.
    pub method: Method,
    /// The step sizes. By default they start at 1/(2L), with L estimated at the start, and decay.
    pub schedule: Option<Schedule>,
    /// The first step size of the default schedule, in place of 1/(2L).
    pub step: Option<f64>,
    /// Norm-SGD's λ. By default it is four times the first step.
    pub prox_step: Option<f64>,
    /// The most steps to take.
    pub steps: u64,
    /// Samples per step, if f is a finite sum.
    pub batch: usize,
    /// How batches are drawn.
    pub sampling: Sampling,
    /// Stop once the natural residual is this small. It needs f's exact gradient.
    pub tol: f64,
    /// The seed of all randomness.
    pub seed: u64,
    /// Record the measures every so many steps.
    pub trace_every: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            method: Method::default(),
            schedule: None,
            step: None,
            prox_step: None,
            steps: 10_000,
            batch: 1,
            sampling: Sampling::default(),
            tol: 1e-6,
            seed: 0,
            trace_every: None,
        }
    }
}

/// Where [`minimize`] ended.
#[derive(Clone, Debug)]
pub struct Solution<T = f64> {
    /// The last iterate.
    pub x: Vec<T>,
    /// The point of which `x` is the prox.
    pub z: Vec<T>,
    /// Why the run stopped.
    pub status: Status,
    /// Steps taken.
    pub steps: u64,
    /// The structure of `x`.
    pub structure: Structure,
    /// The records that [`Options::trace_every`] asked for.
    pub trace: Vec<Record>,
}

/// Minimises f + `penalty` from `start`, which is z₀ for Norm-SGD and x₀ for the other methods.
pub fn minimize<T: Real>(
    f: impl Objective<T>,
    penalty: impl Penalty<T>,
    start: &[T],
    options: &Options,
) -> Result<Solution<T>> {
    minimize_with(f, penalty, start, options, |_, _| ControlFlow::Continue(()))
}

/// [`minimize`] with a callback, which gets x and the step count after each step and may stop the run.
pub fn minimize_with<T: Real>(
    mut f: impl Objective<T>,
    mut penalty: impl Penalty<T>,
    start: &[T],
    options: &Options,
    mut callback: impl FnMut(&[T], u64) -> ControlFlow<()>,
) -> Result<Solution<T>> {
    let Options { method, batch, sampling, seed, trace_every, .. } = *options;
    ensure!(start.iter().all(|v| v.is_finite()), "the starting point must be finite");
    penalty.check(start.len())?;
    let decaying =
        |step| Schedule::starting_at(step, 30.0, if method == Method::Rda { 0.5 } else { 0.75 });
    let schedule = match (options.schedule, options.step) {
        (Some(schedule), step) => {
            ensure!(step.is_none(), "give a step or a schedule, not both");
            schedule
        }
        (None, Some(step)) => decaying(positive("step", step)?),
        (None, None) => decaying(0.5 / lipschitz(&mut f, start, batch)?),
    };
    let prox_step = options.prox_step.unwrap_or(4.0 * schedule.at(1));
    let (samples, tol) = (f.samples(), Some(options.tol));
    let mut driver = Driver::new(Plan {
        method,
        schedule,
        prox_step,
        samples,
        batch,
        sampling,
        seed,
        tol,
        trace_every,
    })?;

    let [mut z, mut x, g] = [start.len(); 3].map(buffer::zeros);
    z.copy_from_slice(start);
    x.copy_from_slice(start);
    if method == Method::NormSgd {
        penalty.prox(&z, prox_step, &mut x)?;
    }
    let mut point = Composite { f, penalty, z, x, g, batch, lipschitz: None };
    let status = driver.run(&mut point, options.steps, |point, step| callback(&point.x, step))?;
    let (steps, structure) = (driver.steps(), point.structure());
    let trace = driver.finish(&mut point)?;
    Ok(Solution { x: point.x, z: point.z, status, steps, structure, trace })
}

struct Composite<T, F, P> {
    f: F,
    penalty: P,
    z: Vec<T>,
    x: Vec<T>,
    g: Vec<T>,
    batch: usize,
    /// Estimated when the merit first needs it.
    lipschitz: Option<f64>,
}

impl<T: Real, F: Objective<T>, P: Penalty<T>> Iterate for Composite<T, F, P> {
    fn step(&mut self, batch: &[u32], rng: &mut Rng, rule: impl Rule) -> Result<()> {
        self.f.gradient(&self.x, batch, rng, &mut self.g)?;
        let entries = self.z.iter_mut().zip(&self.x).zip(&self.g);
        vectorized(
            #[inline(always)]
            move || {
                for ((z, &x), &g) in entries {
                    *z = rule.advance(*z, x, g);
                }
            },
        );
        self.penalty.prox(&self.z, rule.prox_step(), &mut self.x)
    }

    fn structure(&self) -> Structure {
        self.penalty.structure(&self.x)
    }

    fn measure(&mut self, prox_step: Option<f64>) -> Result<Measures> {
        let objective = self.f.value(&self.x)?.map(|f| f + self.penalty.value(&self.x));
        let mut measures = Measures { objective, ..Measures::default() };
        let Some(gradient) = self.f.full_gradient(&self.x)? else { return Ok(measures) };
        ensure!(gradient.len() == self.x.len(), "the full gradient must have the length of x");

        let moved: Vec<T> = self.x.iter().zip(&gradient).map(|(&x, &g)| x - g).collect();
        self.penalty.prox(&moved, 1.0, &mut self.g)?;
        measures.residual = Some(norm(self.x.iter().zip(&self.g).map(|(&x, &next)| x - next)));

        if let Some(lambda) = prox_step {
            let entries = gradient.iter().zip(&self.z).zip(&self.x);
            let normal_map = norm(entries.map(|((&g, &z), &x)| g + (z - x) / T::of(lambda)));
            measures.normal_map = Some(normal_map);
            if objective.is_some() && self.lipschitz.is_none() {
                self.lipschitz = Some(lipschitz(&mut self.f, &self.x, self.batch)?);
            }
            measures.merit =
                objective.zip(self.lipschitz).map(|(psi, l)| merit(psi, normal_map, lambda, l));
        }
        Ok(measures)
    }

    fn is_finite(&self) -> bool {
        self.z.iter().fold(true, |all, z| all & z.is_finite())
    }
}
