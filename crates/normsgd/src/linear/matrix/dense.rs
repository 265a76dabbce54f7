//! Dense rows.
//!
//! A pass is bound by memory. Taking four rows at once, and fetching the next block of rows while
//! the current one is added up from cache, nearly doubles its speed.

use super::row::{Float, Picks, Rows, Terms};
use crate::Real;
use crate::simd::prefetch;
use fearless_simd::{Level, dispatch, prelude::*};
use std::array::from_fn;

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
        let rows: [&[V]; ROWS] = from_fn(|r| self.row(picks.at(first + r)));
        let chunks = (self.width - 1) / LANES;
        (
            from_fn(|r| &rows[r].as_chunks().0[..chunks]),
            from_fn(|r| rows[r].last_chunk().expect("a row fills a chunk")),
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

impl<V: Real> Dense<'_, V> {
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
            let ahead: [usize; ROWS] =
                from_fn(|r| picks.guess(tile * ROWS + lead + r) * self.width);
            let mut sums = [w_last; ROWS];
            for r in 0..ROWS {
                sums[r] = w_last * load::<S, V, T>(simd, last[r]);
            }
            for (c, w) in w.iter().enumerate() {
                for r in 0..ROWS {
                    if r < fetched {
                        prefetch(self.values, ahead[r] + c * LANES);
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
    fn tiled_terms<S: Simd, T: Float, F: Terms<M>, const M: usize>(
        self,
        simd: S,
        picks: Picks,
        factors: [&[T]; 2],
        runs: [&mut [[T; LANES]]; M],
    ) -> [[T; LANES]; M] {
        let zero = load::<S, T, T>(simd, &[T::zero(); LANES]);
        let mut last_sums = [[T::zero(); LANES]; M];
        for first in (0..self.in_tiles(picks)).step_by(ROWS) {
            let ((chunks, last), mut vectors) = (self.tile(picks, first), [[zero; 2]; ROWS]);
            for (r, vectors) in vectors.iter_mut().enumerate() {
                *vectors = [
                    load::<S, T, T>(simd, &[factors[0][first + r]; LANES]),
                    load::<S, T, T>(simd, &[factors[1][first + r]; LANES]),
                ];
            }
            let ahead: [usize; ROWS] =
                from_fn(|r| picks.guess(first + picks.len() + r) * self.width);
            for c in 0..=(self.width - 1) / LANES {
                let is_last = c == (self.width - 1) / LANES;
                let mut terms = [[zero; M]; ROWS];
                for r in 0..ROWS {
                    prefetch(self.values, ahead[r] + c * LANES);
                    let a = load::<S, V, T>(simd, if is_last { last[r] } else { &chunks[r][c] });
                    terms[r] = F::of(a, a.abs(), vectors[r]);
                }
                for m in 0..M {
                    let sums = if is_last { &mut last_sums[m] } else { &mut runs[m][c] };
                    *sums = (load::<S, T, T>(simd, sums)
                        + ((terms[0][m] + terms[1][m]) + (terms[2][m] + terms[3][m])))
                        .to_array();
                }
            }
        }
        last_sums
    }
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
            dispatch!(Level::new(), simd => self.tiled_dots(simd, picks, w, tiled));
        }
    }

    fn add_terms<T: Float, F: Terms<M>, const M: usize>(
        self,
        picks: Picks,
        factors: [&[T]; 2],
        sums: &mut [T],
    ) {
        let (width, tiled) = (self.width, self.in_tiles(picks));
        for i in tiled..picks.len() {
            for m in 0..M {
                let (sums, factors) =
                    (&mut sums[m * width..][..width], [factors[0][i], factors[1][i]]);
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
        let last_sums = dispatch!(Level::new(), simd => self.tiled_terms::<_, T, F, M>(simd, picks, factors, runs));
        for (run, last) in sums.chunks_exact_mut(width).zip(last_sums) {
            crate::simd::add_scaled(
                &mut run[width - LANES + self.overlap()..],
                T::one(),
                &last[self.overlap()..],
            );
        }
    }
}
