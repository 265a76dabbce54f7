//! The user's f and penalty with the current z and x, as the driver and the tuner see them.

use super::Options;
use super::oracle::{Oracle, Point, Weighting, natural_residual};
use super::vector::{all_finite, converted, minus, plus};
use crate::driver::Iterate;
use crate::error::ensure;
use crate::method::Rule;
use crate::penalty::Step;
use crate::real::norm;
use crate::simd::add_scaled;
use crate::trace::merit;
use crate::{Measures, Objective, Penalty, Real, Result, Rng, Structure, buffer};
use rand::{RngExt, SeedableRng};

/// A pass over a finite sum asks for this many batches at once.
const BATCHES_AT_ONCE: usize = 32;

pub(crate) struct Composite<T, F, P> {
    pub f: F,
    pub penalty: P,
    pub z: Vec<T>,
    pub x: Vec<T>,
    /// The last step's gradient.
    pub(super) g: Vec<T>,
    pub(super) metric: Option<Vec<T>>,
    pub(super) weighting: Weighting,
    /// The noisy gradients that were not a step's.
    pub(super) probes: u64,
    /// The merit's L. If it is not known, it is estimated when first needed.
    pub lipschitz: Option<f64>,
    /// Whether a trace keeps which members x has.
    pub traces_members: bool,
    batch: usize,
    seed: u64,
}

/// ∇f(x): the given one, or else that of a finite sum from all its terms.
pub(crate) fn pass<T: Real>(
    f: &mut dyn Objective<T>,
    x: &[T],
    batch: usize,
) -> Result<Option<Vec<T>>> {
    let (given, samples) = (given_gradient(f, x)?, f.samples());
    if given.is_some() || samples == 0 {
        return Ok(given);
    }
    let rows: Vec<u32> = (0..samples as u32).collect();
    let (mut part, mut sum) = (vec![T::zero(); x.len()], vec![0.0; x.len()]);
    let mut rng = Rng::seed_from_u64(0);
    for rows in rows.chunks(batch.saturating_mul(BATCHES_AT_ONCE)) {
        f.gradient(x, rows, &mut rng, &mut part)?;
        add_scaled(&mut sum, rows.len() as f64 / samples as f64, &part);
    }
    Ok(Some(converted(&sum)))
}

fn given_gradient<T: Real>(f: &mut dyn Objective<T>, x: &[T]) -> Result<Option<Vec<T>>> {
    let gradient = f.full_gradient(x)?;
    let fits = gradient.as_ref().is_none_or(|gradient| gradient.len() == x.len());
    ensure!(fits, "the full gradient must have the length of x");
    Ok(gradient)
}

impl<T: Real, F: Objective<T>, P: Penalty<T>> Composite<T, F, P> {
    pub fn new(f: F, penalty: P, z: &[T], x: &[T], options: &Options) -> Self {
        let [z, x]: [Vec<T>; 2] = [z, x].map(converted);
        Self {
            f,
            penalty,
            g: buffer::zeros(x.len()),
            z,
            x,
            metric: None,
            weighting: Weighting { weight: 1.0, knee: None },
            probes: 0,
            lipschitz: None,
            traces_members: false,
            batch: options.batch,
            seed: options.seed,
        }
    }

    /// x and its subgradient, given the multiple of φ whose prox gave it.
    pub(super) fn point(&self, prox_step: f64) -> Point {
        let scale = |j: usize| prox_step * self.metric.as_ref().map_or(1.0, |d| d[j].f64());
        let v = (0..self.x.len()).map(|j| (self.z[j] - self.x[j]).f64() / scale(j)).collect();
        Point { x: converted(&self.x), v }
    }

    /// Moves to `point`, in a new metric and with a new λ.
    pub(super) fn place(&mut self, point: &Point, prox_step: f64, metric: &[f64]) {
        self.set_metric(metric);
        (self.z, self.x) = (converted(&point.z(prox_step, metric)), converted(&point.x));
    }

    pub fn set_metric(&mut self, metric: &[f64]) {
        self.metric = metric.iter().any(|&d| d != 1.0).then(|| converted(metric));
    }

    /// The exact gradient at x, if it is given.
    pub(super) fn given_gradient(&mut self) -> Result<Option<Vec<f64>>> {
        Ok(given_gradient(&mut self.f, &self.x)?.map(|g| self.completed(&self.x, g)))
    }

    /// f's `gradient` with that of the penalty's concave part.
    fn completed(&self, x: &[T], mut gradient: Vec<T>) -> Vec<f64> {
        if let Weighting { weight, knee: Some(knee) } = self.weighting {
            self.penalty.add_concave(x, weight, knee, &mut gradient);
        }
        converted(&gradient)
    }

    /// f's largest curvature at x, by the power method on differences from its `gradient` there.
    fn curvature(&mut self, gradient: &[f64]) -> Result<f64> {
        let (x, mut rng) = (converted(&self.x), Rng::seed_from_u64(0));
        let (ones, reach) = (vec![1.0; x.len()], 1e-2 * norm(x.iter().copied()).max(1.0));
        let mut direction: Vec<f64> = x.iter().map(|_| rng.random_range(-1.0..1.0)).collect();
        let mut largest = 0.0_f64;
        for _ in 0..5 {
            let scale = reach / norm(direction.iter().copied());
            if !scale.is_normal() {
                break;
            }
            let there = self.feasible(plus(&x, scale, &direction), &ones)?;
            direction = minus(&self.exact(&there)?.unwrap_or_default(), gradient);
            largest = largest.max(norm(direction.iter().copied()) / norm(minus(&there, &x)));
        }
        Ok(largest)
    }
}

impl<T: Real, F: Objective<T>, P: Penalty<T>> Iterate for Composite<T, F, P> {
    #[inline(always)]
    fn step(&mut self, batch: &[u32], rng: &mut Rng, rule: impl Rule) -> Result<()> {
        let Self { f, penalty, z, x, g, metric, weighting, .. } = self;
        f.gradient(x, batch, rng, g)?;
        if let Some(knee) = weighting.knee {
            penalty.add_concave(x, weighting.weight, knee, g);
        }
        penalty.step(rule, weighting.weight, Step { metric: metric.as_deref(), gradient: g, z, x })
    }

    fn structure(&self) -> Structure {
        self.penalty.structure(&self.x)
    }

    fn support(&self) -> Vec<u8> {
        if !self.traces_members {
            return Vec::new();
        }
        let byte = |members: &[f64]| {
            members.iter().rev().fold(0, |bits, &m| bits << 1 | u8::from(m != 0.0))
        };
        self.penalty.members(&self.x).chunks(8).map(byte).collect()
    }

    fn measure(&mut self, prox_step: Option<f64>) -> Result<Measures> {
        let weight = self.weighting.weight;
        let objective = self.f.value(&self.x)?.map(|f| f + weight * self.penalty.value(&self.x));
        let mut measures = Measures { objective, ..Measures::default() };
        let Some(gradient) = self.given_gradient()? else { return Ok(measures) };
        let x = converted(&self.x);
        measures.residual = Some(natural_residual(self, &x, &gradient)?);

        if let Some(lambda) = prox_step {
            let normal_map = norm(plus(&gradient, 1.0, &self.point(lambda).v));
            measures.normal_map = Some(normal_map);
            if objective.is_some() && self.lipschitz.is_none() {
                self.lipschitz = Some(self.curvature(&gradient)?);
            }
            measures.merit =
                objective.zip(self.lipschitz).map(|(psi, l)| merit(psi, normal_map, lambda, l));
        }
        Ok(measures)
    }

    fn is_finite(&self) -> bool {
        all_finite(&self.z)
    }
}

impl<T: Real, F: Objective<T>, P: Penalty<T>> Oracle for Composite<T, F, P> {
    fn noisy(&mut self, x: &[f64], draw: u64) -> Result<Vec<f64>> {
        // A stream of its own for each draw, apart from those of the steps at any nearby seed.
        let mut rng = Rng::seed_from_u64(self.seed ^ (!draw).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let samples = self.f.samples() as u32;
        let batch: Vec<u32> = match self.batch < samples as usize {
            true => (0..self.batch).map(|_| rng.random_range(0..samples)).collect(),
            false => (0..samples).collect(),
        };
        let (x, mut gradient) = (converted(x), buffer::zeros(x.len()));
        self.probes += 1;
        self.f.gradient(&x, &batch, &mut rng, &mut gradient)?;
        Ok(self.completed(&x, gradient))
    }

    fn exact(&mut self, x: &[f64]) -> Result<Option<Vec<f64>>> {
        let x = converted(x);
        Ok(pass(&mut self.f, &x, self.batch)?.map(|gradient| self.completed(&x, gradient)))
    }

    fn objective(&mut self, x: &[f64]) -> Result<Option<f64>> {
        if self.weighting.knee.is_some() {
            return Ok(None);
        }
        let x = converted(x);
        Ok(self.f.value(&x)?.map(|f| f + self.weighting.weight * self.penalty.value(&x)))
    }

    fn prox(&mut self, z: &[f64], step: f64, metric: Option<&[f64]>) -> Result<Vec<f64>> {
        let (z, mut x) = (converted(z), buffer::zeros(z.len()));
        let step = step * self.weighting.weight;
        match metric.filter(|metric| metric.iter().any(|&d| d != 1.0)) {
            Some(metric) => self.penalty.prox_in(&converted(metric), &z, step, &mut x)?,
            None => self.penalty.prox(&z, step, &mut x)?,
        }
        Ok(converted(&x))
    }

    fn feasible(&mut self, x: Vec<f64>, metric: &[f64]) -> Result<Vec<f64>> {
        match self.penalty.facts().is_finite() {
            true => Ok(x),
            // As its step vanishes, a prox becomes the projection on the domain.
            false => self.prox(&x, 1e-30, Some(metric)),
        }
    }

    fn fit_metric(&self, metric: &mut [f64]) {
        self.penalty.fit_metric(metric);
    }

    fn members(&self, x: &[f64]) -> Vec<f64> {
        self.penalty.members(&converted(x))
    }

    fn epsilon(&self) -> f64 {
        T::epsilon().f64()
    }

    fn weighting(&mut self) -> &mut Weighting {
        &mut self.weighting
    }
}
