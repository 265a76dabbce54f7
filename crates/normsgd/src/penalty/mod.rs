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
use crate::simd::vectorized;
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
    /// The set of the `items` that are members, judged by their position and themselves.
    pub fn of<A>(items: &[A], is_member: impl Fn(usize, &A) -> bool) -> Self {
        vectorized(
            #[inline(always)]
            || {
                let mut set = Self::default();
                for (first, items) in (0..).step_by(64).zip(items.chunks(64)) {
                    let mut bits = 0_u64;
                    for (i, item) in items.iter().enumerate() {
                        bits |= u64::from(is_member(first + i, item)) << i;
                    }
                    set = set.and(Self { size: bits.count_ones() as usize, hash: bits });
                }
                set
            },
        )
    }

    /// The set of the nonzeros of `x`.
    pub fn support<T: Real>(x: &[T]) -> Self {
        Self::of(x, |_, x| !x.is_zero())
    }

    /// A structure that is only a number, such as a rank.
    pub fn count(size: usize) -> Self {
        Self { size, hash: size as u64 }
    }

    /// This structure followed by another.
    pub fn and(self, other: Self) -> Self {
        let mix = |hash: u64| {
            let product = u128::from(hash) * 0x9e37_79b9_7f4a_7c15;
            product as u64 ^ (product >> 64) as u64
        };
        Self { size: self.size + other.size, hash: mix(mix(self.hash) ^ other.hash) }
    }
}

/// xⱼ ← map(j, zⱼ)
#[inline(always)]
fn entrywise<T: Real>(z: &[T], x: &mut [T], map: impl Fn(usize, T) -> T) {
    vectorized(
        #[inline(always)]
        move || {
            for (j, (x, &z)) in x.iter_mut().zip(z).enumerate() {
                *x = map(j, z);
            }
        },
    );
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

/// One value for all entries, or one each.
#[derive(Clone, Debug)]
enum PerEntry<V = f64> {
    All(V),
    Each(Vec<V>),
}

impl<V: Copy> PerEntry<V> {
    #[inline(always)]
    fn at(&self, i: usize) -> V {
        match self {
            Self::All(value) => *value,
            Self::Each(values) => values[i],
        }
    }

    /// xⱼ ← map(valueⱼ, zⱼ)
    #[inline(always)]
    fn map<T: Real>(&self, z: &[T], x: &mut [T], map: impl Fn(V, T) -> T) {
        match *self {
            Self::All(value) => entrywise(z, x, move |_, z| map(value, z)),
            Self::Each(ref values) => {
                let values = &values[..];
                entrywise(z, x, move |j, z| map(values[j], z));
            }
        }
    }

    fn check(&self, what: &str, len: usize) -> Result<()> {
        match self {
            Self::All(_) => Ok(()),
            Self::Each(values) => check_len(what, values.len(), len),
        }
    }
}
