//! Square filters on images of bytes.

use crate::simd::vectorized;

/// Combines each pixel's square neighbourhood into `out`. The border repeats outwards.
///
/// `combine` must not depend on the order of its operands, as the columns are combined first.
pub fn square(
    image: &[u8],
    width: usize,
    radius: usize,
    out: &mut [u8],
    combine: impl Fn(u8, u8) -> u8,
) {
    // Whole vectors, so that no loop has a slow tail.
    const CHUNK: usize = 64;
    let (height, padded) = (image.len() / width, width.next_multiple_of(CHUNK));
    let (mut columns, mut row) = (vec![0; padded + 2 * radius], vec![0; padded]);
    let mut starts = vec![0; 2 * radius + 1];
    vectorized(
        #[inline(always)]
        || {
            for (y, out) in out.chunks_exact_mut(width).enumerate() {
                for (dy, start) in starts.iter_mut().enumerate() {
                    *start = (y + dy).saturating_sub(radius).min(height - 1) * width;
                }
                fold::<CHUNK>(image, &starts, &mut columns[radius..][..padded], &combine);
                let (first, last) = (columns[radius], columns[radius + width - 1]);
                columns[..radius].fill(first);
                columns[radius + width..][..radius].fill(last);
                starts.iter_mut().enumerate().for_each(|(dx, start)| *start = dx);
                fold::<CHUNK>(&columns, &starts, &mut row, &combine);
                out.copy_from_slice(&row[..width]);
            }
        },
    );
}

/// Combines the stretches of `values` that begin at `starts`. Past its end, `values` is zero.
#[inline(always)]
fn fold<const N: usize>(
    values: &[u8],
    starts: &[usize],
    out: &mut [u8],
    combine: impl Fn(u8, u8) -> u8,
) {
    let chunk = |start: usize| match values[start..].first_chunk::<N>() {
        Some(chunk) => *chunk,
        None => std::array::from_fn(|i| values.get(start + i).copied().unwrap_or(0)),
    };
    for (i, out) in out.as_chunks_mut::<N>().0.iter_mut().enumerate() {
        let mut result = chunk(starts[0] + i * N);
        for start in &starts[1..] {
            let next = chunk(start + i * N);
            (0..N).for_each(|lane| result[lane] = combine(result[lane], next[lane]));
        }
        *out = result;
    }
}
