//! A method's step and a separable prox, in one pass over the entries.

use crate::Real;
use crate::method::Rule;
use crate::simd::vectorized;

/// What a step reads and writes.
pub struct Step<'a, T> {
    /// D, unless it is the identity.
    pub metric: Option<&'a [T]>,
    /// The noisy gradient at x.
    pub gradient: &'a [T],
    /// The point of which x is the prox.
    pub z: &'a mut [T],
    /// The iterate.
    pub x: &'a mut [T],
}

impl<T: Real> Step<'_, T> {
    /// Advances each zⱼ, and sets xⱼ ← prox(j, xⱼ, zⱼ, Dⱼ).
    #[inline(always)]
    pub(super) fn entrywise(self, rule: impl Rule, prox: impl Fn(usize, T, T, T) -> T + Copy) {
        // As arguments, the slices are known not to overlap.
        #[inline(always)]
        fn sweep<T: Real>(
            rule: impl Rule,
            gradient: &[T],
            z: &mut [T],
            x: &mut [T],
            metric: impl Iterator<Item = T>,
            prox: impl Fn(usize, T, T, T) -> T,
        ) {
            for (j, (((z, x), &g), d)) in z.iter_mut().zip(x).zip(gradient).zip(metric).enumerate()
            {
                *z = rule.advance(*z, *x, d * g);
                *x = prox(j, *x, *z, d);
            }
        }
        let Self { metric, gradient, z, x } = self;
        let ones = gradient.iter().map(|_| T::one());
        match metric {
            // Choosing an instruction set would cost more than it saves.
            None if z.len() < 32 => sweep(rule, gradient, z, x, ones, prox),
            None => vectorized(
                #[inline(always)]
                move || sweep(rule, gradient, z, x, ones, prox),
            ),
            Some(metric) => vectorized(
                #[inline(always)]
                move || sweep(rule, gradient, z, x, metric.iter().copied(), prox),
            ),
        }
    }
}
