//! The convex part φ of a problem: penalties and constraints with a cheap prox.

mod blocks;
mod bounds;
mod elastic_net;
mod group_lasso;
mod l1;
mod l1_ball;
mod l2_ball;
mod nuclear;
mod simplex;

pub use blocks::Blocks;
pub use bounds::Bounds;
pub use elastic_net::ElasticNet;
pub use group_lasso::GroupLasso;
pub use l1::{L1, soft_threshold};
pub use l1_ball::L1Ball;
pub use l2_ball::L2Ball;
pub use nuclear::Nuclear;
pub use simplex::Simplex;

use crate::error::ensure;
use crate::{Real, Result};

/// A convex function with a cheap proximal map.
pub trait Penalty<T: Real = f64> {
    /// φ(x), which is infinite outside a constraint.
    fn value(&self, x: &[T]) -> f64;

    /// Writes x = prox_{λφ}(z), the minimiser of φ(x) + ‖x − z‖²/(2λ).
    ///
    /// It takes `&mut self` to keep scratch space. A z that is not finite may give any x, but no panic.
    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()>;

    /// The structure of a point that [`prox`](Self::prox) gave. By default it is the support.
    fn structure(&self, x: &[T]) -> Structure {
        Structure::support(x)
    }

    /// Refuses a length of x that this penalty does not fit.
    fn check(&self, _len: usize) -> Result<()> {
        Ok(())
    }
}

impl<T: Real, P: Penalty<T> + ?Sized> Penalty<T> for Box<P> {
    fn value(&self, x: &[T]) -> f64 {
        (**self).value(x)
    }

    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        (**self).prox(z, lambda, x)
    }

    fn structure(&self, x: &[T]) -> Structure {
        (**self).structure(x)
    }

    fn check(&self, len: usize) -> Result<()> {
        (**self).check(len)
    }
}

/// A set of nonzeros, live groups, singular values or active constraints.
///
/// It keeps the set's size and a hash of its members, so two structures compare in constant time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Structure {
    /// The number of members.
    pub size: usize,
    hash: u64,
}

impl Structure {
    /// The set of the positions that are `true`.
    pub fn of(members: impl IntoIterator<Item = bool>) -> Self {
        let members = members.into_iter().enumerate().filter(|&(_, member)| member);
        members.fold(Self::default(), |set, (i, _)| set.and(Self { size: 1, hash: i as u64 + 1 }))
    }

    /// The set of the nonzeros of `x`.
    pub fn support<T: Real>(x: &[T]) -> Self {
        Self::of(x.iter().map(|x| !x.is_zero()))
    }

    /// A structure that is only a number, such as a rank.
    pub fn count(size: usize) -> Self {
        Self { size, hash: size as u64 }
    }

    /// This structure followed by another.
    pub fn and(self, other: Self) -> Self {
        let hash = (self.hash.rotate_left(26) ^ other.hash).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self { size: self.size + other.size, hash }
    }
}

/// How far, relatively, rounding may leave a sum of `len` projected entries from its bound.
fn slack<T: Real>(len: usize) -> f64 {
    T::epsilon().f64() * 16.0 * (len as f64).sqrt().max(4.0)
}

/// The value of a constraint.
fn indicator(feasible: bool) -> f64 {
    if feasible { 0.0 } else { f64::INFINITY }
}

fn check_len(what: &str, expected: usize, len: usize) -> Result<()> {
    ensure!(expected == len, "the penalty's {what} cover {expected} entries, but x has {len}");
    Ok(())
}

/// One number for all entries, or one each.
#[derive(Clone, Debug)]
enum PerEntry {
    All(f64),
    Each(Vec<f64>),
}

impl PerEntry {
    #[inline(always)]
    fn at(&self, i: usize) -> f64 {
        match self {
            Self::All(value) => *value,
            Self::Each(values) => values[i],
        }
    }

    fn check(&self, what: &str, len: usize) -> Result<()> {
        match self {
            Self::All(_) => Ok(()),
            Self::Each(values) => check_len(what, values.len(), len),
        }
    }
}
