//! The problem of one proximal Newton step: min over x of gᵀΔ + ½ΔᵀHΔ + penalty(x), Δ = x − w.

use super::constants::TRUST_RADIUS;
use super::hessian::Hessian;
use crate::linear::problem::Outline;
use crate::linear::regularizer::Regularizer;
use crate::simd::{add_scaled, dot};
use crate::{Monitor, Result};

pub(super) struct Subproblem<'a> {
    pub penalty: &'a Regularizer,
    pub alpha: f64,
    pub hessian: &'a dyn Hessian,
    pub w: Vec<f64>,
    pub x: Vec<f64>,
    /// How far x may go. With a nonconvex loss this problem may have no minimum.
    pub radius: f64,
    /// g + HΔ
    pub slope: Vec<f64>,
    /// The products taken so far.
    pub products: usize,
    pub monitor: &'a dyn Monitor,
}

impl<'a> Subproblem<'a> {
    pub fn new(
        problem: &'a Outline,
        alpha: f64,
        hessian: &'a dyn Hessian,
        w: &[f64],
        mut gradient: Vec<f64>,
        monitor: &'a dyn Monitor,
    ) -> Self {
        hessian.centring().centre(&mut gradient);
        let (penalty, w) = (&problem.penalty, w.to_vec());
        let mut sub = Self {
            penalty,
            alpha,
            hessian,
            x: w.clone(),
            w,
            slope: gradient,
            radius: f64::INFINITY,
            products: 0,
            monitor,
        };
        if !problem.criterion.loss.is_convex() {
            sub.radius = TRUST_RADIUS * sub.distance();
        }
        sub
    }

    pub fn is_outside_radius(&self) -> bool {
        self.radius.is_finite() && self.squared_length(&self.step_to(&self.w)) > self.radius.powi(2)
    }

    /// Where a proximal gradient step leads, in the metric `stiffness` × the diagonal.
    pub fn proximal_point(&self, stiffness: f64) -> Vec<f64> {
        let (diagonal, mut next) = (self.hessian.diagonal(), vec![0.0; self.x.len()]);
        let quadratic = |i: usize, _| {
            (stiffness * diagonal[i] * self.x[i] - self.slope[i], stiffness * diagonal[i])
        };
        self.penalty.minimise(self.alpha, quadratic, &mut next);
        next
    }

    pub fn step_to(&self, next: &[f64]) -> Vec<f64> {
        next.iter().zip(&self.x).map(|(next, x)| next - x).collect()
    }

    pub fn squared_length(&self, step: &[f64]) -> f64 {
        step.iter().zip(self.hessian.diagonal()).map(|(step, h)| h * step * step).sum()
    }

    pub fn distance(&self) -> f64 {
        self.squared_length(&self.step_to(&self.proximal_point(1.0))).sqrt()
    }

    pub fn product(&mut self, v: &[f64]) -> Result<Vec<f64>> {
        self.products += 1;
        self.hessian.product(v)
    }

    /// Moves to `next` if that lowers the objective. `bent` is H(next − x).
    pub fn try_move(&mut self, next: Vec<f64>, step: &[f64], bent: &[f64]) -> bool {
        let change = dot(&self.slope, step)
            + 0.5 * dot(step, bent)
            + self.penalty.change(self.alpha, &self.x, &next);
        if change < 0.0 {
            self.x = next;
            add_scaled(&mut self.slope, 1.0, bent);
        }
        change < 0.0
    }
}
