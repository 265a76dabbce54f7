//! The duality gap.
//!
//! With S eliminated, the objective is Σ Huber(M − L) + ν₁‖L‖_*. Any Y with entries within ±ν₂ and
//! spectral norm at most ν₁ bounds it from below by ⟨Y, M⟩ − ½‖Y‖². Ours is clip(M − L), scaled down.

use super::factors::Svd;
use super::tiles::Data;
use super::tuning::Penalties;
use crate::Result;
use crate::penalty::soft_threshold;
use crate::subspace::Subspace;

/// The most passes spent on the spectral norm of Y.
const POWER_STEPS: usize = 30;

#[derive(Clone, Copy, Debug)]
pub struct Certificate {
    pub objective: f64,
    /// A lower bound on the optimum.
    pub bound: f64,
}

/// Y = clip(M − L) at one entry, with that entry's terms of Σ Huber, ⟨Y, M⟩ and ‖Y‖².
#[inline(always)]
pub fn dual_entry(l: f32, residual: f32, l1: f32) -> (f32, [f32; 3]) {
    let y = if residual < -l1 { -l1 } else { residual };
    let y = if y > l1 { l1 } else { y };
    (y, [y * (residual - 0.5 * y), y * (l + residual), y * y])
}

impl Certificate {
    /// From the sums of [`dual_entry`], ‖L‖_* and the spectral norm of Y.
    pub fn new(sums: [f64; 3], nuclear_norm: f64, dual_norm: f64, nuclear: f64) -> Self {
        let ([huber, inner, square], scale) = (sums, (nuclear / dual_norm).min(1.0));
        let bound = scale * inner - 0.5 * scale * scale * square;
        Self { objective: huber + nuclear * nuclear_norm, bound }
    }

    /// The gap, relative to the objective.
    pub fn gap(&self) -> f64 {
        if self.objective > 0.0 { (1.0 - self.bound / self.objective).max(0.0) } else { 0.0 }
    }

    /// Certifies `l`. The power method finds the norm of Y from `subspace` on, to well within `tol`,
    /// or until the gap is known to be above `give_up`.
    pub fn of(
        data: &Data,
        penalties: Penalties,
        l: &Svd,
        subspace: &Subspace,
        tol: f64,
        give_up: f64,
    ) -> Result<Self> {
        let (mut subspace, l1, mut last) = (subspace.clone(), penalties.l1 as f32, 0.0);
        let mut passes = 0..POWER_STEPS;
        loop {
            let y = data.project(&subspace, |tile| {
                tile.map(data, &l.factors, move |l, residual| dual_entry(l, residual, l1))
            })?;
            let norm = y.ritz.values[0];
            let certificate = Self::new(y.sums, l.nuclear_norm(), norm, penalties.nuclear);
            // The estimates only grow, and matter only above ν₁.
            let far_below = last > 0.0 && norm + 30.0 * (norm - last) < penalties.nuclear;
            let steady = norm - last <= (0.03 * tol).max(1e-6) * norm;
            if steady || far_below || certificate.gap() > give_up || passes.next().is_none() {
                return Ok(certificate);
            }
            last = norm;
            subspace.advance(&y.ritz, y.ritz.rank(0.98 * penalties.nuclear).max(l.values.len()));
        }
    }
}

/// The share of the entries at which S = soft(M − L, ν₂) is not zero.
pub fn sparse_share(data: &Data, l: &Svd, l1: f64) -> f64 {
    let [count] = data.sum(|tile| {
        tile.map(data, &l.factors, move |l, residual| {
            (l, [if soft_threshold(residual, l1 as f32) == 0.0 { 0.0 } else { 1.0 }])
        })
    });
    count / (data.matrix.rows() * data.matrix.columns()) as f64
}
