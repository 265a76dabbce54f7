//! The problem as the tuner and the finish see it.

use super::vector::{minus, moved, zip};
use crate::Result;
use crate::real::norm;
use serde::{Deserialize, Serialize};

/// f and the weighted penalty, in double precision. Any concave part of the penalty belongs to f.
pub trait Oracle {
    /// A noisy gradient. One `draw` always gets the same batch and random numbers.
    fn noisy(&mut self, x: &[f64], draw: u64) -> Result<Vec<f64>>;

    /// The exact gradient, if it is given or f is a finite sum.
    fn exact(&mut self, x: &[f64]) -> Result<Option<Vec<f64>>>;

    /// f + φ, if it is known.
    fn objective(&mut self, x: &[f64]) -> Result<Option<f64>>;

    /// The prox by `step`, in a fitted `metric` or else the Euclidean one.
    fn prox(&mut self, z: &[f64], step: f64, metric: Option<&[f64]>) -> Result<Vec<f64>>;

    /// The nearest point that meets the constraints, outside which f may not be defined.
    fn feasible(&mut self, x: Vec<f64>, metric: &[f64]) -> Result<Vec<f64>>;

    fn fit_metric(&self, metric: &mut [f64]);

    fn members(&self, x: &[f64]) -> Vec<f64>;

    /// The relative precision of x.
    fn epsilon(&self) -> f64;

    fn weighting(&mut self) -> &mut Weighting;

    fn size(&self, x: &[f64]) -> usize {
        self.members(x).iter().filter(|&&magnitude| magnitude != 0.0).count()
    }
}

/// How a wanted size changes the penalty.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Weighting {
    /// The factor on φ.
    pub weight: f64,
    /// The log penalty's θ.
    pub knee: Option<f64>,
}

/// An x with a subgradient v of the penalty there. It is z = x + λDv in a form that holds for any λ
/// and D.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    pub x: Vec<f64>,
    pub v: Vec<f64>,
}

impl Point {
    pub fn zero(len: usize) -> Self {
        Self { x: vec![0.0; len], v: vec![0.0; len] }
    }

    /// The point whose prox by `step` is x.
    pub fn z(&self, step: f64, metric: &[f64]) -> Vec<f64> {
        moved(&self.x, step, metric, &self.v)
    }

    /// The prox of `z`.
    pub fn prox(oracle: &mut dyn Oracle, z: &[f64], step: f64, metric: &[f64]) -> Result<Self> {
        let x = oracle.prox(z, step, Some(metric))?;
        let v = zip(&minus(z, &x), metric, |s, d| s / (step * d));
        Ok(Self { x, v })
    }
}

/// ‖x − prox_φ(x − g)‖
pub fn natural_residual(oracle: &mut dyn Oracle, x: &[f64], g: &[f64]) -> Result<f64> {
    Ok(norm(minus(x, &oracle.prox(&minus(x, g), 1.0, None)?)))
}

/// The places of the members that only one of two structures has.
pub fn differing<'a>(a: &'a [f64], b: &'a [f64]) -> impl Iterator<Item = usize> + 'a {
    let has = |members: &[f64], i: usize| members.get(i).is_some_and(|&magnitude| magnitude != 0.0);
    (0..a.len().max(b.len())).filter(move |&i| has(a, i) != has(b, i))
}
