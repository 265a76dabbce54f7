//! What Norm-SGD identifies.

use crate::Real;
use crate::simd::vectorized;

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

    /// This structure, told apart by `other` too, whose members do not count.
    pub fn refined(self, other: Self) -> Self {
        Self { size: self.size, ..self.and(other) }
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
