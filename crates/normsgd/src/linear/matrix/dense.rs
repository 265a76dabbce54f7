//! Dense rows.
//!
//! A pass is bound by memory. Taking four rows at once, and fetching the next block of rows while
//! the current one is added up from cache, nearly doubles its speed.

use super::row::{Float, Picks, Rows, Terms, factors_of};
use crate::Real;
use crate::simd::{level, prefetch};
use fearless_simd::{dispatch, prelude::*};
use std::{array::from_fn, borrow::Cow};

const ROWS: usize = 4;
const LANES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Dense<'a, V> {
    pub values: &'a [V],
    pub width: usize,
}

impl<'a, V> Dense<'a, V> {
    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [V] {
        &self.values[row * self.width..][..self.width]
    }

    /// The picks that go through vector code. The rest, if any, go one value at a time.
    fn in_tiles(&self, picks: Picks) -> usize {
        if self.width < LANES { 0 } else { picks.len() / ROWS * ROWS }
    }

    /// Each of four rows as whole chunks, and as a last chunk that may overlap them.
    #[inline(always)]
    fn tile(
        &self,
        picks: Picks,
        first: usize,
    ) -> ([&'a [[V; LANES]]; ROWS], [&'a [V; LANES]; ROWS]) {
        // The compiler does not inline `from_fn` here.
        let (chunks, last) = self.chunks(picks.at(first));
        let mut tile = ([chunks; ROWS], [last; ROWS]);
        for r in 1..ROWS {
            (tile.0[r], tile.1[r]) = self.chunks(picks.at(first + r));
        }
        tile
    }

    /// Where four picks start, which may lie past the last.
    #[inline(always)]
    fn ahead(&self, picks: Picks, first: usize) -> [&'a [V]; ROWS] {
        let mut rows = [self.values; ROWS];
        for (r, row) in rows.iter_mut().enumerate() {
            *row = &row[(picks.guess(first + r) * self.width).min(row.len())..];
        }
        rows
    }

    #[inline(always)]
    fn chunks(&self, row: usize) -> (&'a [[V; LANES]], &'a [V; LANES]) {
        let row = self.row(row);
        (
            &row.as_chunks().0[..(self.width - 1) / LANES],
            row.last_chunk().expect("a row fills a chunk"),
        )
    }

    /// The lanes of the last chunk that whole chunks have covered.
    fn overlap(&self) -> usize {
        self.width.next_multiple_of(LANES) - self.width
    }
}

#[inline(always)]
fn load<S: Simd, V: Real, T: Float>(simd: S, chunk: &[V; LANES]) -> T::Vector<S> {
    T::Vector::<S>::load_array(simd, from_fn(|lane| chunk[lane].to()))
}

impl<'a, V: Real> Dense<'a, V> {
    /// out ← scale × these columns of pick `i`
    #[inline(always)]
    pub fn gather<T: Real>(self, picks: Picks, i: usize, columns: &[u32], scale: T, out: &mut [T]) {
        self.prefetch(picks, i);
        let row = self.row(picks.at(i));
        if columns.len() == row.len() {
            return out.iter_mut().zip(row).for_each(|(out, a)| *out = scale * a.to::<T>());
        }
        // With no bounds check left, the loop becomes vector gathers.
        let Some(last) = row.len().checked_sub(1) else { return };
        for (out, &j) in out.iter_mut().zip(columns) {
            *out = scale * row[(j as usize).min(last)].to::<T>();
        }
    }

    /// The picked rows side by side in the precision `T`, copied unless they already lie so.
    pub fn block<T: Real>(self, picks: Picks) -> Cow<'a, [T]> {
        if !picks.is_list() && size_of::<V>() == size_of::<T>() {
            let values = &self.values[picks.at(0) * self.width..][..picks.len() * self.width];
            return bytemuck::cast_slice(values).into();
        }
        let mut block = Vec::with_capacity(picks.len() * self.width);
        for i in 0..picks.len() {
            self.prefetch(picks, i);
            block.extend(self.row(picks.at(i)).iter().map(|a| a.to::<T>()));
        }
        block.into()
    }

    #[inline(always)]
    fn tiled_dots<S: Simd, T: Float>(self, simd: S, picks: Picks, w: &[T], out: &mut [T]) {
        let mut w_last = *w[..self.width].last_chunk::<LANES>().expect("a row fills a chunk");
        w_last[..self.overlap()].fill(T::zero());
        let (w, w_last) =
            (&w.as_chunks::<LANES>().0[..(self.width - 1) / LANES], load::<S, T, T>(simd, &w_last));
        for (tile, out) in out.chunks_exact_mut(ROWS).enumerate() {
            let (chunks, last) = self.tile(picks, tile * ROWS);
            // Shuffled rows start where the processor cannot guess. Otherwise begin on the next block.
            let (lead, fetched) =
                if picks.is_list() { (ROWS, ROWS) } else { (picks.len(), ROWS / 2) };
            let ahead = self.ahead(picks, tile * ROWS + lead);
            let mut sums = [w_last; ROWS];
            for r in 0..ROWS {
                sums[r] = w_last * load::<S, V, T>(simd, last[r]);
            }
            for (c, w) in w.iter().enumerate() {
                for r in 0..ROWS {
                    if r < fetched {
                        prefetch(ahead[r], c * LANES);
                    }
                    sums[r] += load::<S, V, T>(simd, &chunks[r][c]) * load::<S, T, T>(simd, w);
                }
            }
            for r in 0..ROWS {
                let l = sums[r].to_array();
                out[r] = ((l[0] + l[4]) + (l[2] + l[6])) + ((l[1] + l[5]) + (l[3] + l[7]));
            }
        }
    }

    /// Adds to `runs`, and returns what belongs to the last chunk.
    #[inline(always)]
    fn tiled_terms<S: Simd, T: Float, F: Terms<N, M>, const N: usize, const M: usize>(
        self,
        simd: S,
        picks: Picks,
        factors: [&[T]; N],
        runs: [&mut [[T; LANES]]; M],
    ) -> [[T; LANES]; M] {
        let (zero, whole) = (load::<S, T, T>(simd, &[T::zero(); LANES]), (self.width - 1) / LANES);
        // This lets the compiler drop the bounds checks below.
        runs.iter().for_each(|run| assert!(run.len() == whole));
        let mut last_sums = [[T::zero(); LANES]; M];
        for first in (0..self.in_tiles(picks)).step_by(ROWS) {
            let ((chunks, last), mut vectors) = (self.tile(picks, first), [[zero; N]; ROWS]);
            for (r, vectors) in vectors.iter_mut().enumerate() {
                for n in 0..N {
                    vectors[n] = load::<S, T, T>(simd, &[factors[n][first + r]; LANES]);
                }
            }
            let ahead = self.ahead(picks, first + picks.len());
            for c in 0..whole {
                ahead.iter().for_each(|row| prefetch(row, c * LANES));
                let values = [&chunks[0][c], &chunks[1][c], &chunks[2][c], &chunks[3][c]];
                let terms = tile_terms::<S, V, T, F, N, M>(simd, values, &vectors);
                for m in 0..M {
                    runs[m][c] = (load::<S, T, T>(simd, &runs[m][c]) + terms[m]).to_array();
                }
            }
            ahead.iter().for_each(|row| prefetch(row, self.width - 1));
            let terms = tile_terms::<S, V, T, F, N, M>(simd, last, &vectors);
            for m in 0..M {
                last_sums[m] = (load::<S, T, T>(simd, &last_sums[m]) + terms[m]).to_array();
            }
        }
        last_sums
    }
}

/// The terms of one chunk, summed over four rows.
#[inline(always)]
fn tile_terms<S: Simd, V: Real, T: Float, F: Terms<N, M>, const N: usize, const M: usize>(
    simd: S,
    values: [&[V; LANES]; ROWS],
    factors: &[[T::Vector<S>; N]; ROWS],
) -> [T::Vector<S>; M] {
    let mut terms = [[factors[0][0]; M]; ROWS];
    for r in 0..ROWS {
        let a = load::<S, V, T>(simd, values[r]);
        terms[r] = F::of(a, a.abs(), factors[r]);
    }
    let [mut sums, b, c, d] = terms;
    for m in 0..M {
        sums[m] = (sums[m] + b[m]) + (c[m] + d[m]);
    }
    sums
}

impl<V: Real> Rows for Dense<'_, V> {
    type Value = V;

    #[inline(always)]
    fn entries(self, row: usize) -> impl Iterator<Item = (usize, V)> + Clone {
        self.row(row).iter().copied().enumerate()
    }

    #[inline(always)]
    fn prefetch(self, picks: Picks, i: usize) {
        if picks.is_list() {
            let start = picks.guess(i + 8) * self.width;
            (0..self.width.min(256))
                .step_by(64 / size_of::<V>())
                .for_each(|j| prefetch(self.values, start + j));
        }
    }

    fn dots<T: Float>(self, picks: Picks, w: &[T], out: &mut [T]) {
        let (tiled, rest) = out.split_at_mut(self.in_tiles(picks));
        for (i, out) in rest.iter_mut().enumerate() {
            *out = crate::simd::dot(self.row(picks.at(tiled.len() + i)), w);
        }
        if !tiled.is_empty() {
            dispatch!(level(), simd => self.tiled_dots(simd, picks, w, tiled));
        }
    }

    fn add_terms<T: Float, F: Terms<N, M>, const N: usize, const M: usize>(
        self,
        picks: Picks,
        factors: [&[T]; N],
        sums: &mut [T],
    ) {
        let (width, tiled) = (self.width, self.in_tiles(picks));
        for i in tiled..picks.len() {
            for m in 0..M {
                let (sums, factors) = (&mut sums[m * width..][..width], factors_of(factors, i));
                sums.iter_mut()
                    .zip(self.row(picks.at(i)))
                    .for_each(|(sum, a)| *sum += F::of(a.to(), a.to::<T>().abs(), factors)[m]);
            }
        }
        if tiled == 0 {
            return;
        }
        let mut runs = sums
            .chunks_exact_mut(width)
            .map(|run| &mut run.as_chunks_mut::<LANES>().0[..(width - 1) / LANES]);
        let runs: [&mut [[T; LANES]]; M] = from_fn(|_| runs.next().expect("there are M runs"));
        let last_sums = dispatch!(level(), simd => self.tiled_terms::<_, T, F, N, M>(simd, picks, factors, runs));
        for (run, last) in sums.chunks_exact_mut(width).zip(last_sums) {
            crate::simd::add_scaled(
                &mut run[width - LANES + self.overlap()..],
                T::one(),
                &last[self.overlap()..],
            );
        }
    }
}
