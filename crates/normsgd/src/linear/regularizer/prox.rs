//! The penalty's prox, in any diagonal metric.

use super::terms::{Group, Regularizer};
use crate::penalty::{GroupLasso, soft_threshold};

/// An entry of a group's problem, in the variables s ∘ x: q/2 x² − a x, beside ν times the length.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    place: usize,
    /// 1/s
    unit: f64,
    a: f64,
    q: f64,
}

/// A group's minimiser, whose length is ρ: each place with its value.
pub(crate) struct Minimiser<'a> {
    members: std::slice::Iter<'a, Member>,
    nu: f64,
    rho: f64,
}

impl Iterator for Minimiser<'_> {
    type Item = (usize, f64);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (&Member { place, unit, a, q }, nu, rho) = (self.members.next()?, self.nu, self.rho);
        Some((place, unit * GroupLasso::entry(a, q, nu, rho)))
    }
}

impl Regularizer {
    /// Writes the minimiser of Σ (curvature/2 x² − linear x) + alpha × the penalty, where
    /// `quadratic(place, column)` gives the linear coefficient and the curvature.
    pub fn minimise(
        &self,
        alpha: f64,
        quadratic: impl Fn(usize, usize) -> (f64, f64),
        x: &mut [f64],
    ) {
        for (i, j) in self.all_entries(x.len()).filter(|&(_, j)| !self.is_grouped(j)) {
            let (linear, curvature) = quadratic(i, j);
            x[i] = self.terms(alpha, j).minimiser(linear, curvature);
        }
        let mut scratch = Vec::new();
        for group in &self.groups {
            self.minimise_group(alpha, group, &quadratic, &mut scratch)
                .for_each(|(i, value)| x[i] = value);
        }
    }

    /// [`Self::minimise`] for one group, in any diagonal metric.
    #[inline(always)]
    pub fn minimise_group<'a>(
        &self,
        alpha: f64,
        group: &Group,
        quadratic: impl Fn(usize, usize) -> (f64, f64),
        scratch: &'a mut Vec<Member>,
    ) -> Minimiser<'a> {
        scratch.clear();
        for (place, j) in self.entries(group) {
            let ((linear, curvature), terms) = (quadratic(place, j), self.terms(alpha, j));
            let unit = self.unscaled(j, 1.0);
            let (a, q) = (
                terms.bounded(soft_threshold(linear, terms.l1)) * unit,
                (curvature + terms.l2) * unit * unit,
            );
            scratch.push(Member { place, unit, a, q });
        }
        let nu = self.strength(alpha, group);
        let rho = GroupLasso::length(scratch.iter().map(|member| (member.a, member.q)), nu);
        Minimiser { rho, nu, members: scratch.iter() }
    }
}
