//! The problem of one proximal Newton step: min over x of gᵀΔ + ½ΔᵀHΔ + penalty(x), Δ = x − w.
//!
//! Proximal steps find out which entries of x are 0. Between them, a linear solve minimises over
//! the others, where the problem is smooth.

use super::face::Face;
use super::hessian::{Gram, Hessian};

use crate::linear::problem::Outline;
use crate::linear::regularizer::Regularizer;
use crate::simd::{add_scaled, dot, vectorized};
use crate::{Monitor, Result};

pub(super) struct Subproblem<'a> {
    pub penalty: &'a Regularizer,
    pub alpha: f64,
    pub hessian: &'a dyn Hessian,
    w: Vec<f64>,
    pub x: Vec<f64>,
    /// How far x may go. With a nonconvex loss this problem may have no minimum.
    radius: f64,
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
            sub.radius = 30.0 * sub.distance();
        }
        sub
    }

    /// Moves x until its distance from optimality has fallen by the factor `reduction`, and
    /// returns Δ for the centred columns.
    pub fn solve(&mut self, reduction: f64) -> Result<Vec<f64>> {
        let goal = reduction * self.distance();
        let majorisers = self.hessian.stored().map(|gram| self.majorisers(gram));
        let mut stiffness = 1.0;
        for round in 0..if majorisers.is_some() { 30 } else { 10 } {
            match self.hessian.stored().zip(majorisers.as_deref()) {
                Some((gram, majorisers)) => self.sweep_while_quick(gram, majorisers, goal),
                None => self.proximal_step(&mut stiffness)?,
            }
            if self.is_done(goal) || (!self.face_step(goal)? && round >= 2) || self.is_done(goal) {
                break;
            }
        }
        Ok(self.x.iter().zip(&self.w).map(|(x, w)| x - w).collect())
    }

    fn is_done(&self, goal: f64) -> bool {
        let distance = self.distance();
        distance <= goal || !distance.is_finite() || self.is_astray() || self.monitor.interrupted()
    }

    fn is_astray(&self) -> bool {
        self.radius.is_finite() && self.squared_length(&self.step_to(&self.w)) > self.radius.powi(2)
    }

    /// Where a proximal gradient step leads, in the metric `stiffness` × the diagonal.
    fn proximal_point(&self, stiffness: f64) -> Vec<f64> {
        let (diagonal, mut next) = (self.hessian.diagonal(), vec![0.0; self.x.len()]);
        let quadratic = |i: usize, _| {
            (stiffness * diagonal[i] * self.x[i] - self.slope[i], stiffness * diagonal[i])
        };
        self.penalty.minimise(self.alpha, quadratic, &mut next);
        next
    }

    fn step_to(&self, next: &[f64]) -> Vec<f64> {
        next.iter().zip(&self.x).map(|(next, x)| next - x).collect()
    }

    fn squared_length(&self, step: &[f64]) -> f64 {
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
    fn try_move(&mut self, next: Vec<f64>, step: &[f64], bent: &[f64]) -> bool {
        let change = dot(&self.slope, step)
            + 0.5 * dot(step, bent)
            + self.penalty.change(self.alpha, &self.x, &next);
        if change < 0.0 {
            self.x = next;
            add_scaled(&mut self.slope, 1.0, bent);
        }
        change < 0.0
    }

    /// One proximal gradient step, stiffened until it descends.
    fn proximal_step(&mut self, stiffness: &mut f64) -> Result<()> {
        for _ in 0..10 {
            let next = self.proximal_point(*stiffness);
            let step = self.step_to(&next);
            let bent = self.product(&step)?;
            let seen = dot(&step, &bent) / self.squared_length(&step);
            let descends = seen < 1.8 * *stiffness;
            *stiffness = seen.max(0.5 * *stiffness).max(1.0);
            if descends || !seen.is_finite() {
                self.try_move(next, &step, &bent);
                break;
            }
        }
        Ok(())
    }

    /// For each group, a multiple of its diagonal that bounds its block of H (Gershgorin).
    fn majorisers(&self, gram: &Gram) -> Vec<f64> {
        let roots: Vec<f64> = gram.diagonal().iter().map(|h| h.sqrt()).collect();
        let bound = |group| {
            let places = self.penalty.entries(group).map(|(i, _)| i);
            let row_sum = |i: usize| {
                places.clone().map(|k| gram.row(i)[k].abs() / roots[k]).sum::<f64>() / roots[i]
            };
            places.clone().map(row_sum).fold(1.0, f64::max)
        };
        self.penalty.groups.iter().map(bound).collect()
    }

    /// Sweeps until the goal is met, or would take longer to meet than a factorisation.
    fn sweep_while_quick(&mut self, gram: &Gram, majorisers: &[f64], goal: f64) {
        let mut last = f64::INFINITY;
        for sweep in 0..100 {
            let moved = self.sweep(gram, majorisers);
            let used = self.x.iter().filter(|&&x| x != 0.0).count() as f64;
            // Sweeps slow down as the matrix outgrows the cache.
            let len = self.x.len() as f64;
            let factorisation = 4.0 + used * used / len / (10.0 + len / 100.0);
            let still_needed = (moved / goal).ln() / (last / moved).ln();
            let slow =
                sweep >= 3 && !(0.0..factorisation - f64::from(sweep)).contains(&still_needed);
            if moved <= goal
                || self.is_astray()
                || (slow && f64::from(sweep) >= factorisation / 4.0)
                || self.monitor.interrupted()
            {
                break;
            }
            last = moved;
        }
    }

    /// One pass of coordinate descent. It returns how far x moved.
    fn sweep(&mut self, gram: &Gram, majorisers: &[f64]) -> f64 {
        let Self { penalty, alpha, x, slope, .. } = self;
        let (h, mut moved, mut block) = (gram.diagonal(), 0.0, Vec::new());
        vectorized(
            #[inline(always)]
            || {
                let singles = penalty.all_entries(x.len()).filter(|&(_, j)| !penalty.is_grouped(j));
                for (i, j) in singles {
                    let next = penalty.terms(*alpha, j).minimiser(h[i] * x[i] - slope[i], h[i]);
                    moved += set(gram, i, next, x, slope);
                }
                for (group, bound) in penalty.groups.iter().zip(majorisers) {
                    let quadratic = |i: usize, _| (bound * h[i] * x[i] - slope[i], bound * h[i]);
                    for (i, next) in penalty.minimise_group(*alpha, group, quadratic, &mut block) {
                        moved += set(gram, i, next, x, slope);
                    }
                }
            },
        );
        moved.sqrt()
    }

    /// A Newton step on the nonzero entries, cut back where it would take one through 0.
    fn face_step(&mut self, goal: f64) -> Result<bool> {
        let face = Face::new(self);
        let Some(gram) = self.hessian.stored() else {
            let (direction, bent) = face.conjugate_gradients(self, goal)?;
            return self.search(&face, &direction, bent, 12);
        };
        Ok(!self.penalty.groups.is_empty()
            && self.search(&face, &face.factorised(self, gram, true), None, 2)?
            || self.search(&face, &face.factorised(self, gram, false), None, 30)?)
    }

    /// Moves along `direction` as far as descends. `bent` is H × `direction`, if that is known.
    fn search(
        &mut self,
        face: &Face,
        direction: &[f64],
        bent: Option<Vec<f64>>,
        tries: usize,
    ) -> Result<bool> {
        let first_zero = face.first_corner(&self.x, direction);
        let mut length = (self.radius
            / self.squared_length(&face.scatter(direction, self.x.len())).sqrt())
        .min(1.0);
        for _ in 0..tries {
            let (next, clipped) = face.project(self, direction, length);
            let step = self.step_to(&next);
            let bent = match &bent {
                Some(bent) if !clipped => bent.iter().map(|bent| length * bent).collect(),
                _ => self.product(&step)?,
            };
            if self.try_move(next, &step, &bent) {
                return Ok(true);
            }
            length = match length > first_zero {
                true if length < 0.05 => first_zero,
                true => first_zero.max(length / 3.0),
                false => length / 3.0,
            };
        }
        Ok(false)
    }
}

/// Sets one entry of x, updates the slope, and returns the squared length of the move.
#[inline(always)]
fn set(gram: &Gram, i: usize, next: f64, x: &mut [f64], slope: &mut [f64]) -> f64 {
    let step = next - std::mem::replace(&mut x[i], next);
    if step != 0.0 {
        add_scaled(slope, step, gram.row(i));
    }
    gram.diagonal()[i] * step * step
}
