//! A mask at a bit per pixel, which makes its filters 64 pixels wide.

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x64};
use normsgd::simd::vectorized;
use std::ops::Range;

/// The pixels in a word.
const WORD: usize = 64;
/// The largest radius of a filter. Each row ends in at least so many clear bits.
pub const MAX_RADIUS: usize = 3;

/// Pixel (x, y) is bit `y * pitch + x`.
#[derive(Clone)]
pub struct Bitmap {
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
    pub words: Vec<u64>,
}

impl Bitmap {
    pub fn new(width: usize, height: usize) -> Self {
        let pitch = (width + MAX_RADIUS).next_multiple_of(WORD);
        Self { width, height, pitch, words: vec![0; height * pitch / WORD] }
    }

    /// Sets the pixels of each bitmap at which the bytes of the square around them add up to more
    /// than its limit. `row` gives a row of bytes, and the border repeats outwards.
    pub fn threshold<'a, const N: usize>(
        mut bitmaps: [(&mut Self, u8); N],
        radius: usize,
        row: impl Fn(usize) -> &'a [u8],
    ) {
        let Self { width, height, pitch, .. } = *bitmaps[0].0;
        let mut columns = vec![0u8; pitch + 2 * radius];
        let mut sums = vec![0u8; width];
        let row = |y: usize| row(y.saturating_sub(radius).min(height - 1));
        for y in 0..2 * radius {
            sums.iter_mut().zip(row(y)).for_each(|(sum, byte)| *sum += byte);
        }
        dispatch!(Level::new(), simd => {
            for y in 0..height {
                let outputs = sums.iter_mut().zip(&mut columns[radius..]);
                for ((sum, column), (old, new)) in outputs.zip(row(y).iter().zip(row(y + 2 * radius))) {
                    (*column, *sum) = (*sum + new, *sum + new - old);
                }
                for dx in 0..radius {
                    columns[dx] = columns[radius];
                    columns[radius + width + dx] = columns[radius + width - 1];
                }
                for x in (0..width).step_by(WORD) {
                    let mut sum = u8x64::splat(simd, 0);
                    for shifted in columns[x..][..WORD + 2 * radius].windows(WORD) {
                        sum += u8x64::from_slice(simd, shifted);
                    }
                    for (bitmap, limit) in &mut bitmaps {
                        let above = sum.simd_gt(u8x64::splat(simd, *limit)).to_bitmask();
                        bitmap.words[(y * pitch + x) / WORD] = above & low_bits(width - x);
                    }
                }
            }
        });
    }

    /// Writes row `y` as 255 and 0.
    pub fn write_row(&self, y: usize, out: &mut [u8]) {
        let words = &self.words[y * self.pitch / WORD..];
        dispatch!(Level::new(), simd => {
            let [on, off] = [255, 0].map(|level| u8x64::splat(simd, level));
            let (whole, rest) = out.as_chunks_mut::<WORD>();
            for (out, &word) in whole.iter_mut().zip(words) {
                *out = mask8x64::from_bitmask(simd, word).select(on, off).into();
            }
            let last: [u8; WORD] = mask8x64::from_bitmask(simd, words[whole.len()]).select(on, off).into();
            rest.copy_from_slice(&last[..rest.len()]);
        });
    }

    /// Keeps only the pixels that `other` has too, and counts them.
    pub fn intersect(&mut self, other: &Self) -> usize {
        self.merge(0, &other.words, |word, other| word & other);
        vectorized(
            #[inline(always)]
            || self.words.iter().map(|word| word.count_ones() as usize).sum(),
        )
    }

    pub fn invert(&mut self) {
        let (last, kept) = (self.width / WORD, low_bits(self.width % WORD));
        self.words.iter_mut().for_each(|word| *word = !*word);
        for row in self.words.chunks_exact_mut(self.pitch / WORD) {
            row[last] &= kept;
            row[last + 1..].iter_mut().for_each(|word| *word = 0);
        }
    }

    /// Clears the pixels within `radius` of a set one, and sets the others. Twice is a closing.
    pub fn avoid(&mut self, radius: usize, spare: &mut Vec<u64>) {
        let row = self.pitch / WORD;
        for _ in 0..radius {
            spare.clone_from(&self.words);
            self.merge(1, spare, |word, left| word | word << 1 | word >> 1 | left >> 63);
            self.words[0] |= spare[0] << 1 | spare[0] >> 1;
            self.merge(0, &spare[1..], |word, right| word | right << 63);
            spare.clone_from(&self.words);
            self.merge(row, spare, |word, above| word | above);
            self.merge(0, &spare[row..], |word, below| word | below);
        }
        self.invert();
    }

    fn merge(&mut self, start: usize, others: &[u64], merge: impl Fn(u64, u64) -> u64) {
        let pairs = self.words[start..].iter_mut().zip(others);
        vectorized(
            #[inline(always)]
            || pairs.for_each(|(word, &other)| *word = merge(*word, other)),
        );
    }

    pub fn holds(&self, x: usize, y: usize) -> bool {
        self.words[(y * self.pitch + x) / WORD] >> (x % WORD) & 1 == 1
    }

    pub fn any(&self, bits: Range<usize>) -> bool {
        parts(bits).any(|(at, part)| self.words[at] & part != 0)
    }

    pub fn flip(&mut self, bits: Range<usize>) {
        parts(bits).for_each(|(at, part)| self.words[at] ^= part);
    }

    /// The stretches of set bits, in order.
    pub fn each_run(&self, mut visit: impl FnMut(Range<usize>)) {
        let (mut carry, mut start) = (0, None);
        for (at, &word) in self.words.iter().enumerate() {
            let mut edges = word ^ (word << 1 | carry);
            carry = word >> 63;
            while edges != 0 {
                let edge = at * WORD + edges.trailing_zeros() as usize;
                edges &= edges - 1;
                match start.take() {
                    Some(start) => visit(start..edge),
                    None => start = Some(edge),
                }
            }
        }
    }
}

#[inline(always)]
fn low_bits(count: usize) -> u64 {
    !u64::MAX.unbounded_shl(count.min(WORD) as u32)
}

/// The words that hold `bits`, each with its part of them.
fn parts(bits: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (bits.start / WORD..bits.end.div_ceil(WORD)).map(move |at| {
        (at, low_bits(bits.end - at * WORD) & !low_bits(bits.start.saturating_sub(at * WORD)))
    })
}
