//! Solving a subproblem.
//!
//! Coordinate descent, or a proximal gradient step, finds out which entries of x are 0. Between
//! those, a linear solve minimises over the others, where the problem is smooth.

use super::constants::{
    BACKTRACKS, INNER_ROUNDS, MAX_SWEEPS, SHORT_STEP, STABLE, STEP_FACTOR, STIFFENINGS,
};
use super::costs;
use super::face::Face;
use super::hessian::{Gram, Hessian};
use super::subproblem::Subproblem;
use crate::Result;
use crate::simd::{add_scaled, dot, vectorized};

impl Subproblem<'_> {
    /// Moves x until its distance from optimality has fallen by the factor `reduction`, and
    /// returns Δ for the centred columns.
    pub fn solve(&mut self, reduction: f64) -> Result<Vec<f64>> {
        let goal = reduction * self.distance();
        let majorisers = self.hessian.stored().map(|gram| self.majorisers(gram));
        let mut stiffness = 1.0;
        for round in 0..INNER_ROUNDS[usize::from(majorisers.is_some())] {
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
        distance <= goal
            || !distance.is_finite()
            || self.is_outside_radius()
            || self.monitor.interrupted()
    }

    /// One proximal gradient step, stiffened until it descends.
    fn proximal_step(&mut self, stiffness: &mut f64) -> Result<()> {
        for _ in 0..STIFFENINGS {
            let next = self.proximal_point(*stiffness);
            let step = self.step_to(&next);
            let bent = self.product(&step)?;
            let seen = dot(&step, &bent) / self.squared_length(&step);
            let descends = seen < STABLE * *stiffness;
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
        for sweep in 0..MAX_SWEEPS {
            let moved = self.sweep(gram, majorisers);
            let used = self.x.iter().filter(|&&x| x != 0.0).count();
            let factorisation = costs::factorisation_in_sweeps(used, self.x.len());
            let still_needed = (moved / goal).ln() / (last / moved).ln();
            let slow =
                sweep >= 3 && !(0.0..factorisation - f64::from(sweep)).contains(&still_needed);
            if moved <= goal
                || self.is_outside_radius()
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
            return self.search(&face, &direction, bent, BACKTRACKS.by_products);
        };
        let has_groups = !self.penalty.groups.is_empty();
        if has_groups
            && self.search(&face, &face.factorised(self, gram, true), None, BACKTRACKS.of_groups)?
        {
            return Ok(true);
        }
        self.search(&face, &face.factorised(self, gram, false), None, BACKTRACKS.by_gram)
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
                true if length < SHORT_STEP => first_zero,
                true => first_zero.max(length / STEP_FACTOR),
                false => length / STEP_FACTOR,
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
