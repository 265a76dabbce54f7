//! The smooth problem that remains once the zeros and signs are fixed, and its Newton step.

use super::constants::{CG_DAMAGE, CG_ITERATIONS, RIDGES};
use super::hessian::Gram;
use super::inverse::Inverse;
use super::subproblem::Subproblem;
use crate::Result;
use crate::simd::{add_scaled, dot};
use faer::Mat;
use std::ops::Range;

/// A live group's norm bends as strength × (S² − uuᵀ).
struct LiveGroup {
    members: Range<usize>,
    length: f64,
    strength: f64,
    u: Vec<f64>,
}

/// Its vectors have one entry for each of `places`.
#[derive(Default)]
pub(super) struct Face {
    /// The entries of x that are free to move.
    places: Vec<usize>,
    /// The corners, at 0 or at a bound, between which each must stay.
    pieces: Vec<[f64; 2]>,
    /// The negative gradient.
    downhill: Vec<f64>,
    /// The diagonal part of the penalty's Hessian.
    bend: Vec<f64>,
    groups: Vec<LiveGroup>,
}

impl Face {
    pub fn new(sub: &Subproblem) -> Self {
        let Subproblem { penalty, alpha, x, slope, .. } = sub;
        let mut face = Self::default();
        let add = |face: &mut Self, i: usize, j: usize, group_bend: f64| {
            let terms = penalty.terms(*alpha, j);
            if let Some(piece) = terms.smooth_piece(x[i]) {
                face.places.push(i);
                face.pieces.push(piece);
                face.downhill
                    .push(-slope[i] - terms.l1.copysign(x[i]) - (terms.l2 + group_bend) * x[i]);
                face.bend.push(terms.l2 + group_bend);
            }
        };
        penalty
            .all_entries(x.len())
            .filter(|&(_, j)| !penalty.is_grouped(j))
            .for_each(|(i, j)| add(&mut face, i, j, 0.0));
        for group in &penalty.groups {
            let (length, first, nu) =
                (penalty.length(group, x), face.places.len(), penalty.strength(*alpha, group));
            if length > 0.0 {
                penalty.entries(group).for_each(|(i, j)| {
                    add(&mut face, i, j, nu * penalty.scale(j).powi(2) / length)
                });
                let u = face.places[first..]
                    .iter()
                    .map(|&i| penalty.scale(i / penalty.outputs).powi(2) * x[i] / length);
                face.groups.push(LiveGroup {
                    members: first..face.places.len(),
                    length,
                    strength: nu / length,
                    u: u.collect(),
                });
            }
        }
        face
    }

    pub fn scatter(&self, values: &[f64], len: usize) -> Vec<f64> {
        let mut full = vec![0.0; len];
        self.places.iter().zip(values).for_each(|(&i, &value)| full[i] = value);
        full
    }

    /// The corner that entry `m` meets in this direction.
    fn corner(&self, m: usize, direction: f64) -> f64 {
        self.pieces[m][usize::from(direction > 0.0)]
    }

    /// Where entry `m` stops if a `step` takes it, or its group, to a corner.
    fn stop(&self, sub: &Subproblem, m: usize, step: f64) -> f64 {
        let is_grouped = sub.penalty.is_grouped(self.places[m] / sub.penalty.outputs);
        if is_grouped { 0.0 } else { self.corner(m, step) }
    }

    /// The entries that `direction` takes to a corner within one step, each with the length that does.
    fn crossings(&self, x: &[f64], direction: &[f64]) -> impl Iterator<Item = (f64, usize)> {
        let length =
            move |m: usize| (self.corner(m, direction[m]) - x[self.places[m]]) / direction[m];
        let crosses = move |&m: &usize| {
            let next = x[self.places[m]] + direction[m];
            direction[m] != 0.0 && (next < self.pieces[m][0] || next > self.pieces[m][1])
        };
        (0..self.places.len()).filter(crosses).map(move |m| (length(m), m))
    }

    /// The entries and groups that `direction` takes to a corner within one step, each with the length that does.
    fn corners(&self, x: &[f64], direction: &[f64]) -> impl Iterator<Item = (f64, Range<usize>)> {
        let groups = self.groups.iter().map(move |LiveGroup { members, u, .. }| {
            let length: f64 =
                self.places[members.clone()].iter().zip(u).map(|(&i, u)| u * x[i]).sum();
            (length / -dot(u, &direction[members.clone()]), members.clone())
        });
        let entries = self.crossings(x, direction).map(|(length, m)| (length, m..m + 1));
        groups.filter(|(length, _)| (0.0..1.0).contains(length)).chain(entries)
    }

    /// The length, up to 1, at which `direction` first takes an entry or a group to a corner.
    pub fn first_corner(&self, x: &[f64], direction: &[f64]) -> f64 {
        self.corners(x, direction).fold(1.0, |first, (length, _)| first.min(length))
    }

    /// x + length × direction, with each entry or group stopped at a corner that it passed, and whether any did.
    pub fn project(&self, sub: &Subproblem, direction: &[f64], length: f64) -> (Vec<f64>, bool) {
        let (mut next, mut clipped) = (sub.x.clone(), false);
        self.places.iter().zip(direction).for_each(|(&i, direction)| next[i] += length * direction);
        for (corner_at, m) in
            self.crossings(&sub.x, direction).filter(|&(corner_at, _)| corner_at <= length)
        {
            (next[self.places[m]], clipped) =
                (self.corner(m, direction[m]), clipped || corner_at < length);
        }
        for group in &self.groups {
            let places = &self.places[group.members.clone()];
            if places.iter().zip(&group.u).map(|(&i, u)| u * next[i]).sum::<f64>()
                < 1e-12 * group.length
            {
                places.iter().for_each(|&i| next[i] = 0.0);
                clipped = true;
            }
        }
        (next, clipped)
    }

    /// Whether stopping entries at their corners would undo much of the `gain` of a step.
    fn is_wrong_face(&self, sub: &Subproblem, step: &[f64], gain: f64) -> bool {
        let damage = |m: usize| {
            let i = self.places[m];
            sub.hessian.diagonal()[i] * (sub.x[i] + step[m] - self.stop(sub, m, step[m])).powi(2)
        };
        let crossed = self.corners(&sub.x, step).flat_map(|(_, members)| members);
        crossed.map(damage).sum::<f64>() > CG_DAMAGE * gain
    }

    /// The step by conjugate gradients, with the loss's Hessian times it.
    ///
    /// It stops early if entries change sign, since the face is then the wrong one.
    pub fn conjugate_gradients(
        &self,
        sub: &mut Subproblem,
        goal: f64,
    ) -> Result<(Vec<f64>, Option<Vec<f64>>)> {
        let inverse = self
            .places
            .iter()
            .zip(&self.bend)
            .map(|(&i, bend)| 1.0 / (sub.hessian.diagonal()[i] + bend));
        let inverse: Vec<f64> = inverse.collect();
        // The inverse of the diagonal and the groups' rank-one terms (Sherman and Morrison).
        let corrections = self.groups.iter().map(|LiveGroup { members, strength, u, .. }| {
            let scaled: Vec<f64> =
                u.iter().zip(&inverse[members.clone()]).map(|(u, inverse)| u * inverse).collect();
            (members, strength / (1.0 - strength * dot(&scaled, u)).max(1e-12), scaled)
        });
        let corrections: Vec<_> = corrections.collect();
        let precondition = |r: &[f64]| {
            let mut z: Vec<f64> = r.iter().zip(&inverse).map(|(r, inverse)| r * inverse).collect();
            for &(members, factor, ref scaled) in &corrections {
                add_scaled(
                    &mut z[members.clone()],
                    factor * dot(scaled, &r[members.clone()]),
                    scaled,
                );
            }
            z
        };
        let (mut step, mut bent_step) = (vec![0.0; self.places.len()], vec![0.0; sub.x.len()]);
        let mut residual = self.downhill.clone();
        let mut search = precondition(&residual);
        let mut size = dot(&residual, &search);
        let mut gain = 0.0;
        for iteration in 0..CG_ITERATIONS.1 {
            let is_wrong = iteration >= CG_ITERATIONS.0
                && iteration % 2 == 0
                && self.is_wrong_face(sub, &step, gain);
            if size <= 0.5 * goal * goal || is_wrong || sub.monitor.interrupted() {
                break;
            }
            let by_loss = sub.product(&self.scatter(&search, sub.x.len()))?;
            let mut bent: Vec<f64> = (0..search.len())
                .map(|m| by_loss[self.places[m]] + self.bend[m] * search[m])
                .collect();
            for LiveGroup { members, strength, u, .. } in &self.groups {
                add_scaled(
                    &mut bent[members.clone()],
                    -strength * dot(u, &search[members.clone()]),
                    u,
                );
            }
            let length = size / dot(&search, &bent);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            gain += length * size;
            add_scaled(&mut step, length, &search);
            add_scaled(&mut bent_step, length, &by_loss);
            add_scaled(&mut residual, -length, &bent);
            let mut next = precondition(&residual);
            let last = std::mem::replace(&mut size, dot(&residual, &next));
            add_scaled(&mut next, size / last, &search);
            search = next;
        }
        Ok((step, Some(bent_step)))
    }

    /// The step by a Cholesky factorisation. Each entry that reaches a corner on the way is pinned there,
    /// and the others go on. With `pin_groups` so is each group, which may fail to descend.
    pub fn factorised(&self, sub: &Subproblem, gram: &Gram, pin_groups: bool) -> Vec<f64> {
        let size = self.places.len();
        let Some(mut inverse) =
            RIDGES.into_iter().find_map(|ridge| Inverse::new(self.hessian(gram, ridge)))
        else {
            return vec![0.0; size];
        };
        let (mut x, mut ahead) = (sub.x.clone(), inverse.times(self.downhill.clone()));
        let mut pinned = vec![None; size];
        'path: while !sub.monitor.interrupted() {
            let corners = self.corners(&x, &ahead).filter(|(_, members)| {
                (pin_groups || members.len() == 1) && pinned[members.clone()].contains(&None)
            });
            let mut corners: Vec<_> = corners.collect();
            corners.sort_by(|a, b| a.0.total_cmp(&b.0));
            let length = corners.first().map_or(1.0, |&(length, _)| length);
            for (&i, ahead) in self.places.iter().zip(&mut ahead) {
                x[i] += length * *ahead;
                *ahead *= 1.0 - length;
            }
            let Some((_, members)) = corners.first() else { break };
            for m in members.clone() {
                if pinned[m].is_some() {
                    continue;
                }
                let stop = *pinned[m].insert(self.stop(sub, m, ahead[m]));
                let later = corners.iter().flat_map(|(_, members)| members.clone());
                let Some(column) = inverse.pin(m, later.filter(|&k| pinned[k].is_none())) else {
                    break 'path;
                };
                let overshoot = x[self.places[m]] + ahead[m] - stop;
                add_scaled(&mut ahead, -overshoot / column[m], column);
            }
        }
        // A hair too far, so that the projection puts the pinned entries exactly on their corners.
        let step = |(&i, pinned): (&usize, Option<f64>)| {
            pinned.map_or(x[i] - sub.x[i], |stop| {
                (stop - sub.x[i]) + 1e-15 * (stop.abs() + sub.x[i].abs()).copysign(stop - sub.x[i])
            })
        };
        self.places.iter().zip(pinned).map(step).collect()
    }

    /// The lower triangle of this face's Hessian, with its diagonal raised by the share `ridge`.
    fn hessian(&self, gram: &Gram, ridge: f64) -> Mat<f64> {
        let size = self.places.len();
        let mut matrix = Mat::<f64>::zeros(size, size);
        for (m, &i) in self.places.iter().enumerate() {
            let (column, row) = (&mut matrix.col_as_slice_mut(m)[m..], gram.row(i));
            column.iter_mut().zip(&self.places[m..]).for_each(|(entry, &k)| *entry = row[k]);
            column[0] = (column[0] + self.bend[m]) * (1.0 + ridge);
        }
        for LiveGroup { members, strength, u, .. } in &self.groups {
            for (m, along) in members.clone().zip(u) {
                add_scaled(&mut matrix.col_as_slice_mut(m)[members.clone()], -strength * along, u);
            }
        }
        matrix
    }
}
