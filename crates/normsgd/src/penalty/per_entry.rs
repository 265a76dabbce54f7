use super::{Step, check_len, entrywise};
use crate::method::Rule;
use crate::{Real, Result};

/// One value for all entries, or one each.
#[derive(Clone, Debug)]
pub enum PerEntry<V = f64> {
    All(V),
    Each(Vec<V>),
}

impl<V: Copy> PerEntry<V> {
    #[inline(always)]
    pub fn at(&self, i: usize) -> V {
        match self {
            Self::All(value) => *value,
            Self::Each(values) => values[i],
        }
    }

    /// xⱼ ← map(valueⱼ, zⱼ)
    #[inline(always)]
    pub fn map<T: Real>(&self, z: &[T], x: &mut [T], map: impl Fn(V, T) -> T) {
        match *self {
            Self::All(value) => entrywise(z, x, move |_, z| map(value, z)),
            Self::Each(ref values) => {
                let values = &values[..];
                entrywise(z, x, move |j, z| map(values[j], z));
            }
        }
    }

    /// A step whose prox is xⱼ ← prox(valueⱼ, zⱼ, Dⱼ).
    #[inline(always)]
    pub fn step<T: Real>(
        &self,
        rule: impl Rule,
        step: Step<T>,
        prox: impl Fn(V, T, T) -> T + Copy,
    ) {
        match *self {
            Self::All(value) => step.entrywise(rule, move |_, _, z, d| prox(value, z, d)),
            Self::Each(ref values) => {
                let values = &values[..step.z.len()];
                step.entrywise(rule, move |j, _, z, d| prox(values[j], z, d));
            }
        }
    }

    pub fn values(&self) -> &[V] {
        match self {
            Self::All(value) => std::slice::from_ref(value),
            Self::Each(values) => values,
        }
    }

    pub fn is_uniform(&self) -> bool
    where
        V: PartialEq,
    {
        self.values().windows(2).all(|pair| pair[0] == pair[1])
    }

    pub fn check(&self, what: &str, len: usize) -> Result<()> {
        match self {
            Self::All(_) => Ok(()),
            Self::Each(values) => check_len(what, values.len(), len),
        }
    }
}
