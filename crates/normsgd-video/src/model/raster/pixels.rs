//! Small steps on rows of pixels, written so that they vectorise.

/// `clamp`, in two vector instructions. NaN becomes `low`.
#[inline(always)]
pub fn within(value: f32, low: f32, high: f32) -> f32 {
    let value = if value > low { value } else { low };
    if value < high { value } else { high }
}

/// The nearest byte. Unlike `as`, it vectorises.
#[inline(always)]
pub fn byte(value: f32) -> u8 {
    (within(value, 0.0, 255.0) + 8_388_608.0).to_bits() as u8
}

/// Gives each channel of `pixels` a row of its own.
#[inline(always)]
pub fn split<const C: usize>(pixels: &[u8], mut rows: [&mut [u8]; C]) {
    let pixels = pixels.as_chunks::<C>().0;
    if let [red, green, blue] = &mut rows[..] {
        for (((red, green), blue), pixel) in
            red.iter_mut().zip(&mut **green).zip(&mut **blue).zip(pixels)
        {
            (*red, *green, *blue) = (pixel[0], pixel[1 % C], pixel[2 % C]);
        }
    } else {
        rows[0][..pixels.len()].copy_from_slice(pixels.as_flattened());
    }
}

/// The inverse of [`split`].
#[inline(always)]
pub fn join<const C: usize>(rows: [&[u8]; C], pixels: &mut [u8]) {
    let pixels = pixels.as_chunks_mut::<C>().0;
    let levels = rows[0].iter().zip(rows[1 % C]).zip(rows[2 % C]);
    for (pixel, ((&red, &green), &blue)) in pixels.iter_mut().zip(levels) {
        (pixel[2 % C], pixel[1 % C], pixel[0]) = (blue, green, red);
    }
}

/// `at + by`, or the nearest place below `len`.
#[inline(always)]
pub fn moved(at: usize, by: isize, len: usize) -> usize {
    at.saturating_add_signed(by).min(len - 1)
}

/// The columns of the scene that a frame with this shift shows, and where they start in the frame.
#[inline(always)]
pub fn overlap(width: usize, dx: isize) -> (std::ops::Range<usize>, usize) {
    let lost = dx.unsigned_abs().min(width - 1);
    if dx > 0 { (0..width - lost, lost) } else { (lost..width, 0) }
}

/// The value that `share` of `values` lie below, or 0 of none.
pub fn quantile(values: impl IntoIterator<Item = f32>, share: f32) -> f32 {
    let mut values = Vec::from_iter(values);
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    let place = last.min((share * values.len() as f32) as usize);
    *values.select_nth_unstable_by(place, f32::total_cmp).1
}

/// Blurs a grid of `width` columns by [1 2 1]/4 in both directions. The border repeats outwards.
#[inline(always)]
pub fn blur<const N: usize>(grid: &mut [[f32; N]], width: usize, spare: &mut Vec<[f32; N]>) {
    #[inline(always)]
    fn mix<const N: usize>(out: &mut [[f32; N]], [a, b, c]: [&[[f32; N]]; 3]) {
        let terms = a.as_flattened().iter().zip(b.as_flattened()).zip(c.as_flattened());
        for (out, ((a, b), c)) in out.as_flattened_mut().iter_mut().zip(terms) {
            *out = 0.25 * (a + c) + 0.5 * b;
        }
    }
    let (height, last) = (grid.len() / width, width - 1);
    spare.resize(grid.len(), [0.0; N]);
    for (out, row) in spare.chunks_exact_mut(width).zip(grid.chunks_exact(width)) {
        mix(&mut out[1..], [row, &row[1..], &row[2.min(width)..]]);
        mix(&mut out[..1], [row, row, &row[1.min(last)..]]);
        mix(&mut out[last..], [&row[last.saturating_sub(1)..], &row[last..], &row[last..]]);
    }
    for (y, out) in grid.chunks_exact_mut(width).enumerate() {
        let row = |by| &spare[moved(y, by, height) * width..];
        mix(out, [row(-1), row(0), row(1)]);
    }
}
