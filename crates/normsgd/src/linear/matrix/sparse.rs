//! Rows in CSR form.

use super::row::{Float, Picks, Rows, Terms, factors_of};
use crate::Real;
use crate::simd::{prefetch, vectorized};

#[derive(Clone, Copy)]
pub(super) struct Sparse<'a, V> {
    pub starts: &'a [usize],
    pub indices: &'a [u32],
    pub values: &'a [V],
}

impl<'a, V> Sparse<'a, V> {
    #[inline(always)]
    pub fn row(&self, row: usize) -> (&'a [u32], &'a [V]) {
        let entries = self.starts[row]..self.starts[row + 1];
        (&self.indices[entries.clone()], &self.values[entries])
    }
}

impl<V: Real> Rows for Sparse<'_, V> {
    type Value = V;

    #[inline(always)]
    fn entries(self, row: usize) -> impl Iterator<Item = (usize, V)> + Clone {
        let (indices, values) = self.row(row);
        indices.iter().zip(values).map(|(&j, &a)| (j as usize, a))
    }

    #[inline(always)]
    fn prefetch(self, picks: Picks, i: usize) {
        if picks.is_list() {
            prefetch(self.starts, picks.guess(i + 32));
            // The processor follows a longer row by itself.
            let (indices, values) = self.row(picks.guess(i + 12));
            let lines = (indices.len() / 16 + 2).min(16);
            (0..lines).for_each(|line| prefetch(indices, 16 * line));
            (0..lines * size_of::<V>() / 4)
                .for_each(|line| prefetch(values, 64 / size_of::<V>() * line));
        }
    }

    #[inline(never)]
    fn dots<T: Float>(self, picks: Picks, w: &[T], out: &mut [T]) {
        let term = |j: u32, a: V| a.to::<T>() * w[j as usize];
        for (i, out) in out.iter_mut().enumerate() {
            self.prefetch(picks, i);
            let (indices, values) = self.row(picks.at(i));
            let ((indices, more_indices), (values, more_values)) =
                (indices.as_chunks::<4>(), values.as_chunks::<4>());
            let mut sum = more_indices
                .iter()
                .zip(more_values)
                .fold(T::zero(), |sum, (&j, &a)| sum + term(j, a));
            for (j, a) in indices.iter().zip(values) {
                sum +=
                    (term(j[0], a[0]) + term(j[1], a[1])) + (term(j[2], a[2]) + term(j[3], a[3]));
            }
            *out = sum;
        }
    }

    #[inline(never)]
    fn add_terms<T: Float, F: Terms<N, M>, const N: usize, const M: usize>(
        self,
        picks: Picks,
        factors: [&[T]; N],
        sums: &mut [T],
    ) {
        let sums = sums.as_chunks_mut::<M>().0;
        if M == 1 {
            self.scatter::<T, F, N, M>(picks, factors, sums);
        } else {
            vectorized(
                #[inline(always)]
                || self.scatter::<T, F, N, M>(picks, factors, sums),
            );
        }
    }
}

impl<V: Real> Sparse<'_, V> {
    #[inline(always)]
    fn scatter<T: Float, F: Terms<N, M>, const N: usize, const M: usize>(
        self,
        picks: Picks,
        factors: [&[T]; N],
        sums: &mut [[T; M]],
    ) {
        for i in 0..picks.len() {
            let factors = factors_of(factors, i);
            // Sums that outgrow the cache are fetched two rows ahead.
            if M > 1 && size_of_val(sums) > 1 << 21 && i + 2 < picks.len() {
                self.row(picks.at(i + 2)).0.iter().for_each(|&j| prefetch(sums, j as usize));
            }
            for (j, a) in self.entries(picks.at(i)) {
                let (sums, a) = (&mut sums[j], a.to::<T>());
                let terms = F::of(a, a.abs(), factors);
                *sums = std::array::from_fn(|m| sums[m] + terms[m]);
            }
        }
    }
}
