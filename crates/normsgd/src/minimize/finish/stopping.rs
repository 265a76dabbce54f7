//! When the finish stops, and whether that is convergence.

use super::{Finish, gradient};
use crate::minimize::geometry::Geometry;
use crate::minimize::optimality::{COARSEST, Residual, magnitudes, rounding, terms};
use crate::minimize::oracle::Oracle;
use crate::minimize::vector::{length, minus, plus, slope};
use crate::{Result, Status};

impl Finish {
    /// ∇f + v, which is a subgradient of the objective.
    pub(super) fn residual(&self) -> Vec<f64> {
        plus(&self.gradient, 1.0, &self.point.v)
    }

    pub(super) fn magnitudes(&self, start: &[f64], tol: f64) -> Vec<f64> {
        magnitudes(&magnitudes(&self.point.x, start, tol), &self.entry, tol)
    }

    /// Whether to stop here.
    pub(super) fn judge(
        &mut self,
        oracle: &mut dyn Oracle,
        geometry: &mut Geometry,
        start: &[f64],
        tol: f64,
    ) -> Result<Option<Status>> {
        // The squares of such a gradient are lost.
        let largest = self.gradient.iter().fold(0.0, |largest, g| g.abs().max(largest));
        if largest > 0.0 && largest < 1e-140 {
            return Ok(Some(Status::Stalled));
        }
        let (sizes, scales) = (self.magnitudes(start, tol), &geometry.scales);
        let terms = terms(geometry, self.step, &sizes, &self.gradient);
        let now = Residual { length: slope(&self.residual(), scales), terms };
        let (size, distance) = (length(&sizes, scales), length(&self.last_move, scales));

        // Over the least curvature, a subgradient's length bounds the distance to the solution.
        let error = now.length / self.model.flattest(scales).unwrap_or(0.0);
        // The size of x is no yardstick if most of it is an offset.
        let extent = size.min(length(&minus(&self.point.x, start), scales));
        let is_near =
            self.kept_structure && error <= 10.0 * tol * extent && distance <= tol.sqrt() * extent;
        self.progress.note(now.length, is_near);
        let (is_confirmed, idle) = (self.progress.is_confirmed(), self.progress.idle);
        let is_stuck = idle > 30 + self.steps / 3 && distance <= 1e-5 * size;
        let is_rounding =
            now.is_within(rounding(oracle)) && (idle >= 3 || distance <= rounding(oracle) * size);
        if !(is_confirmed || is_stuck || is_rounding) {
            return Ok(None);
        }

        let first = match &self.first {
            Some(first) => first,
            None => self.first.insert(gradient(oracle, geometry, self.presumed, start)?),
        };
        let first = Residual::at(oracle, geometry, self.step, start, first)?;
        let is_met = is_rounding && now.meets_at_last(first, tol.max(COARSEST))
            || is_stuck && now.meets_at_last(first, tol)
            || is_confirmed && now.meets(first, tol);
        if is_met && !self.is_sound {
            self.is_sound = self.passes_checks(oracle, geometry, start, tol.max(COARSEST))?;
        }
        Ok(if is_met && self.is_sound {
            Some(Status::Converged)
        } else {
            is_stuck.then_some(Status::Stalled)
        })
    }
}
