//! Numbers from text, correctly rounded.
//!
//! Eight digits are joined at a time in one word. The usual short fields need no branch, so that
//! vector instructions parse several at once, and what is unusual goes to a library.

use std::ops::Range;

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

/// Turns `0` to `9` into 0 to 9, by an exclusive or.
const ZEROS: u64 = EACH_BYTE * b'0' as u64;

/// Added to a small whole number, it leaves that in the lowest bits: a quick cast either way.
const SHIFT: f64 = (1_u64 << 52) as f64;

/// Gives `values` the number in each field of `text`, or NaN if it needs a closer look. A field
/// starts one byte after the one before it `ends`.
///
/// It reads a minus sign at most and then up to eight digits, of which one may be the `point`. Digits
/// that start with 0 may be a code, and an id before a colon is nothing but digits.
///
/// Call it inside [`normsgd::simd::vectorized`].
#[inline(always)]
pub(crate) fn short_floats(text: &[u8], ends: &[u32], point: u8, values: &mut Vec<f64>) {
    const BATCH: usize = 64;
    values.resize(ends.len(), 0.0);
    let (mut words, mut frames, mut start) = ([0; BATCH], [0; BATCH], 0);
    for (ends, values) in ends.chunks(BATCH).zip(values.chunks_mut(BATCH)) {
        for ((word, frame), &end) in words.iter_mut().zip(&mut frames).zip(ends) {
            let end = end as usize;
            *word = word_before(text, end).unwrap_or(0);
            *frame =
                ((end - start) as u64) << 16 | u64::from(text[end]) << 8 | u64::from(text[start]);
            start = end + 1;
        }
        for ((value, &word), &frame) in values.iter_mut().zip(&words).zip(&frames) {
            let is = |shift: u32, byte: u8| frame >> shift & 0xff == u64::from(byte);
            *value = short_float(word, frame >> 16, is(0, b'-'), is(8, b':'), point);
        }
    }
}

/// The number in the last `len` bytes of `word`, or NaN. Its sign may lie before the word.
#[inline(always)]
fn short_float(word: u64, len: u64, negative: bool, is_id: bool, point: u8) -> f64 {
    let len = len.wrapping_sub(negative.into());
    let spare = len.wrapping_neg() % 8 * 8;
    let lead = (word ^ ZEROS) >> spare;
    let (word, at_point) = (lead << spare, non_digits(lead << spare));
    let (point_byte, has_point) = ((at_point << 8).wrapping_sub(at_point), at_point != 0);
    let is_number = (len > has_point.into())
        & (len <= 8)
        & (at_point & at_point.wrapping_sub(1) == 0)
        & ((word ^ (EACH_BYTE * u64::from(point ^ b'0'))) & point_byte == 0);
    let is_doubtful = ((lead & 0xf0ff == 0) & (len > 1)) | (is_id & (negative | has_point));

    // The digits before the point move up one byte, into its place.
    let before = if has_point { at_point - 1 } else { 0 };
    let digits = value_of((word & before) << 8 | word & !(before | point_byte));
    let factor = |bytes: u64, factor: f64| if at_point & bytes != 0 { factor } else { 1.0 };
    let scale = factor(0x00ff_00ff_00ff_00ff, 1e1)
        * factor(0x0000_ffff_0000_ffff, 1e2)
        * factor(0x0000_0000_ffff_ffff, 1e4);
    // Both operands are exact, so the one rounding is the right one.
    let value = (f64::from_bits(SHIFT.to_bits() | digits) - SHIFT) / scale;
    if is_number & !is_doubtful { signed(value, negative) } else { f64::NAN }
}

/// The number in `text[field]`, if it is written as programs write one in full: up to 19 digits with
/// a `point` among the first eight, and perhaps an exponent such as `e-05`.
#[inline(always)]
pub(crate) fn long_float(text: &[u8], field: Range<usize>, point: u8) -> Option<f64> {
    /// By n, 10ⁿ or else a factor that overflows.
    const TENS: [u64; 25] = {
        let (mut tens, mut n) = ([u64::MAX; 25], 0);
        while n < 20 {
            (tens[n], n) = (10_u64.pow(n as u32), n + 1);
        }
        tens
    };
    let negative = *text.get(field.start)? == b'-';
    let (start, mut end, mut exponent) = (field.start + usize::from(negative), field.end, 0);
    let head = word_before(text, start + 8)? ^ ZEROS;
    let whole = non_digits(head).trailing_zeros() as usize / 8;
    if !(1..8).contains(&whole) || text[start + whole] != point {
        return None;
    }
    if let [b'e' | b'E', sign @ (b'+' | b'-'), tens @ b'0'..=b'9', ones @ b'0'..=b'9'] =
        *text[..end].last_chunk()?
    {
        let size = isize::from(10 * (tens - b'0') + (ones - b'0'));
        (end, exponent) = (end - 4, if sign == b'-' { -size } else { size });
    }
    let decimals = end.checked_sub(start + whole + 1)?;
    let [high, middle, low] = last_words(&text[..end], decimals, ZEROS)?;
    if non_digits(high) | non_digits(middle) | non_digits(low) != 0 {
        return None;
    }
    let times_ten = |word, n: usize| u128::from(value_of(word)) * u128::from(TENS[n]);
    let digits = times_ten(head << (64 - 8 * whole), decimals)
        + times_ten(high, 16)
        + u128::from(value_of(middle) * TENS[8] + value_of(low));
    let digits = u64::try_from(digits).ok().filter(|digits| (1..u64::MAX).contains(digits))?;
    Some(signed(over_ten_to(digits, decimals.checked_add_signed(-exponent)?)?, negative))
}

/// digits / 10ⁿ, unless n is large or the quotient lies too near a tie between two floats.
#[inline(always)]
fn over_ten_to(digits: u64, n: usize) -> Option<f64> {
    /// By n, the leading 63 bits of 10⁻ⁿ and the place of their point.
    const RECIPROCALS: [(u64, u32); 28] = {
        let (mut reciprocals, mut n) = ([(0, 0); 28], 0);
        while n < 28 {
            let shift = 62 + 5_u128.pow(n).next_power_of_two().ilog2();
            reciprocals[n as usize] = (((1 << shift) / 5_u128.pow(n)) as u64, shift + n);
            n += 1;
        }
        reciprocals
    };
    let (&(reciprocal, point), spare) = (RECIPROCALS.get(n)?, digits.leading_zeros());
    // Each of two truncations loses less than 1.
    let below = ((u128::from(digits << spare) * u128::from(reciprocal)) >> 64) as i64;
    let scale = f64::from_bits(u64::from(1023 + 64 - point - spare) << 52);
    (below as f64 == (below + 2) as f64).then_some(below as f64 * scale)
}

/// The finite number in `text[field]`.
#[inline(never)]
pub(crate) fn float(text: &[u8], field: Range<usize>) -> Option<f64> {
    long_float(text, field.clone(), b'.').or_else(|| any_float(&text[field]))
}

/// The finite number that `text` spells.
#[inline(never)]
pub(crate) fn any_float(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok().filter(|value: &f64| value.is_finite())
}

/// The finite number that `text` spells with a decimal comma.
pub(crate) fn comma_float(text: &[u8]) -> Option<f64> {
    let mut room = [0; 40];
    let copy = room.get_mut(..text.len()).filter(|_| !text.contains(&b'.'))?;
    copy.iter_mut()
        .zip(text)
        .for_each(|(copy, &byte)| *copy = if byte == b',' { b'.' } else { byte });
    any_float(copy)
}

/// An id that [`short_floats`] has read.
#[inline(always)]
pub(crate) fn small_whole(id: f64) -> u64 {
    (id + SHIFT).to_bits() - SHIFT.to_bits()
}

/// The whole number that `text` spells with digits alone.
#[inline(never)]
pub(crate) fn whole(text: &[u8]) -> Option<u64> {
    let push = |value: u64, &byte| {
        value.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into())
    };
    text.iter().try_fold(0, push).filter(|_| !text.is_empty())
}

#[inline(always)]
fn signed(value: f64, negative: bool) -> f64 {
    f64::from_bits(value.to_bits() | u64::from(negative) << 63)
}

#[inline(always)]
fn word_before(text: &[u8], end: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*text.get(..end)?.last_chunk()?))
}

/// The last `len` bytes of `text` at the end of three words, after an exclusive or with `flip`.
#[inline(always)]
pub(crate) fn last_words(text: &[u8], len: usize, flip: u64) -> Option<[u64; 3]> {
    let keep = [[0; 24], [0xff; 24]].as_flattened().get(len..)?.first_chunk()?;
    let (tail, word) = (text.last_chunk()?, |bytes: &[u8; 24], k: usize| {
        u64::from_le_bytes(bytes.as_chunks().0[k])
    });
    let part = |k| (word(tail, k) ^ flip) & word(keep, k);
    Some([part(0), part(1), part(2)])
}

/// A 1 in each byte that is above 9.
#[inline(always)]
fn non_digits(word: u64) -> u64 {
    (word.wrapping_add(EACH_BYTE * 0x76) | word) >> 7 & EACH_BYTE
}

/// Joins eight digits into pairs, then fours, then one number. The lowest byte leads.
#[inline(always)]
fn value_of(digits: u64) -> u64 {
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    (fours & 0xffff) * 10_000 + (fours >> 32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use normsgd::Rng;
    use normsgd::rand::{RngExt, SeedableRng};

    /// Checks each parser against the standard library, and says which quick ones read the field.
    fn check(text: &[u8], field: Range<usize>) -> [bool; 2] {
        let spelled = String::from_utf8_lossy(&text[field.clone()]);
        let expected = spelled.parse().ok().filter(|value: &f64| value.is_finite());
        let bits = |value: Option<f64>| value.map(f64::to_bits);
        assert_eq!(bits(float(text, field.clone())), bits(expected), "{spelled}");
        let id = spelled.parse().ok().filter(|_| !spelled.starts_with('+'));
        assert_eq!(whole(&text[field.clone()]), id, "{spelled}");

        let mut values = Vec::new();
        short_floats(text, &[field.start as u32 - 1, field.end as u32], b'.', &mut values);
        let short = Some(values[1]).filter(|value| !value.is_nan());
        let expected = if text[field.end] == b':' { id.map(|id| id as f64) } else { expected };
        assert!(short.is_none() || bits(short) == bits(expected), "{spelled}");
        [short.is_some(), long_float(text, field, b'.').is_some()]
    }

    #[test]
    fn any_field_is_read_as_the_standard_library_reads_it() {
        let (others, rng) = (b"0000....--+ee/:, \xb0\xff", &mut Rng::seed_from_u64(0));
        let mut read = [0, 0];
        for _ in 0..500_000 {
            let digits = rng.random_range(0.3..1.0);
            let text = [0; 64].map(|_| match rng.random_bool(digits) {
                true => rng.random_range(b'0'..=b'9'),
                false => others[rng.random_range(0..others.len())],
            });
            let (start, longest) = (rng.random_range(1..30), rng.random_range(1..34));
            let found = check(&text, start..start + rng.random_range(0..=longest));
            (0..2).for_each(|k| read[k] += usize::from(found[k]));
        }
        assert!(read[0] > 50_000 && read[1] > 5_000, "{read:?}");
    }

    #[test]
    fn printed_numbers_and_near_ties_are_rounded_correctly() {
        let (rng, mut quick) = (&mut Rng::seed_from_u64(0), 0);
        for _ in 0..100_000 {
            let value = rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-9..8));
            let (digits, exponent) = (rng.random_range(0..26), rng.random_range(-20..20));
            let tie = (1 << 53 | rng.random::<u64>() >> 11 | 1) * 100 + rng.random_range(0..3) - 1;
            for spelled in [
                format!("{value}"),
                format!("{value:.digits$}e{exponent:+03}"),
                format!("{}.{:016}e+14", tie / 10_u64.pow(16), tie % 10_u64.pow(16)),
            ] {
                let text = format!("{spelled:>60},       ");
                quick += usize::from(check(text.as_bytes(), 60 - spelled.len()..60)[1]);
            }
        }
        assert!(quick > 100_000, "{quick}");
    }
}
