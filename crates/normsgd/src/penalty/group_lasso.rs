use super::{Penalty, Structure, check_len, soft_threshold};
use crate::error::nonnegative;
use crate::real::norm;
use crate::{Real, Result};
use std::collections::BTreeMap;

/// φ(x) = ν₁‖x‖₁ + ν Σ_g √|g| ‖x_g‖₂: the group lasso or, with ν₁ > 0, the sparse group lasso.
///
/// Its prox thresholds each entry by λν₁, then shortens each group by λν√|g|. Its structure is the
/// set of live groups or, with ν₁ > 0, the support.
#[derive(Clone, Debug)]
pub struct GroupLasso {
    groups: Vec<Vec<usize>>,
    nu: f64,
    l1: f64,
}

impl GroupLasso {
    /// The group lasso. Entries of x with the same label form a group.
    pub fn new(labels: &[usize], nu: f64) -> Result<Self> {
        Self::sparse(labels, nu, 0.0)
    }

    /// The sparse group lasso, with ν₁ = `l1`.
    pub fn sparse(labels: &[usize], nu: f64, l1: f64) -> Result<Self> {
        let mut groups = BTreeMap::<usize, Vec<usize>>::new();
        for (j, &label) in labels.iter().enumerate() {
            groups.entry(label).or_default().push(j);
        }
        let (nu, l1) = (nonnegative("the group weight", nu)?, nonnegative("the L1 weight", l1)?);
        Ok(Self { groups: groups.into_values().collect(), nu, l1 })
    }

    /// The factor that shortens a vector of the given length by `by`.
    #[inline(always)]
    pub(crate) fn shortening(length: f64, by: f64) -> f64 {
        if length > by { 1.0 - by / length } else { 0.0 }
    }

    fn weight(&self, group: &[usize]) -> f64 {
        self.nu * (group.len() as f64).sqrt()
    }
}

impl<T: Real> Penalty<T> for GroupLasso {
    fn value(&self, x: &[T]) -> f64 {
        let groups = self.groups.iter().map(|g| self.weight(g) * norm(g.iter().map(|&j| x[j])));
        groups.sum::<f64>() + self.l1 * x.iter().map(|x| x.f64().abs()).sum::<f64>()
    }

    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        for group in &self.groups {
            group.iter().for_each(|&j| x[j] = soft_threshold(z[j], T::of(lambda * self.l1)));
            let factor =
                Self::shortening(norm(group.iter().map(|&j| x[j])), lambda * self.weight(group));
            group.iter().for_each(|&j| x[j] *= T::of(factor));
        }
        Ok(())
    }

    fn structure(&self, x: &[T]) -> Structure {
        if self.l1 > 0.0 {
            return Structure::support(x);
        }
        Structure::of(self.groups.iter().map(|group| group.iter().any(|&j| !x[j].is_zero())))
    }

    fn check(&self, len: usize) -> Result<()> {
        check_len("groups", self.groups.iter().map(Vec::len).sum(), len)
    }
}
