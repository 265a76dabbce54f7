//! Numbers from text. A field of up to eight characters is parsed as one word, with no branches.

use std::ops::Range;

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

/// The finite number in `text[field]`, correctly rounded.
#[inline(always)]
pub(crate) fn float(text: &[u8], field: Range<usize>) -> Option<f64> {
    match short_float(text, field.clone(), b'.') {
        None => any_float(&text[field]),
        short => short,
    }
}

/// The finite number that `text` spells, correctly rounded.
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

/// The whole number in `text[field]`.
#[inline(always)]
pub(crate) fn whole(text: &[u8], field: Range<usize>) -> Option<u64> {
    match word(text, field.clone()) {
        Some(digits) if non_digits(digits) == 0 => Some(value_of(digits)),
        _ => any_whole(&text[field]),
    }
}

#[inline(never)]
fn any_whole(text: &[u8]) -> Option<u64> {
    let push = |value: u64, &byte| {
        value.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into())
    };
    text.iter().try_fold(0, push).filter(|_| !text.is_empty())
}

/// The number in `text[field]`, if it is a minus sign at most and then eight digits or a `point`.
#[inline(always)]
pub(crate) fn short_float(text: &[u8], field: Range<usize>, point: u8) -> Option<f64> {
    // By the number of bytes after the point. A field with no point counts as 8.
    const SCALES: [f64; 9] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1.0];
    let negative = *text.get(field.start)? == b'-';
    let field = field.start + usize::from(negative)..field.end;
    let word = word(text, field.clone())?;
    let at_point = non_digits(word);
    let digits = word ^ at_point.wrapping_mul(u64::from(point ^ b'0'));
    let one_point_at_most = at_point & at_point.wrapping_sub(1) == 0;
    let has_digit = field.end - field.start > usize::from(at_point != 0);
    if !(one_point_at_most & has_digit & (digits & at_point.wrapping_mul(0xff) == 0)) {
        return None;
    }
    // The digits before the point move up one byte, into its place.
    let digits = digits + (digits & at_point.saturating_sub(1)) * 0xff;
    // Both operands are exact, so the one rounding is the right one.
    let value = value_of(digits) as i64 as f64 / SCALES[at_point.leading_zeros() as usize / 8];
    Some(f64::from_bits(value.to_bits() | u64::from(negative) << 63))
}

/// A field of 1 to 8 bytes in the top of a word, with `0` to `9` turned into 0 to 9.
#[inline(always)]
fn word(text: &[u8], field: Range<usize>) -> Option<u64> {
    let spare = (field.start + 8).wrapping_sub(field.end);
    let bytes = text.get(field.start..field.start + 8).filter(|_| spare < 8)?;
    let word = u64::from_le_bytes(bytes.try_into().ok()?);
    Some((word ^ (EACH_BYTE * u64::from(b'0'))) << (8 * spare))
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
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[cfg(test)]
mod tests {
    use super::*;
    use normsgd::Rng;
    use normsgd::rand::{RngExt, SeedableRng};

    #[test]
    fn any_field_is_read_as_the_standard_library_reads_it() {
        let alphabet = b"01234567890123456789012345678900..--+e/:, \xb0\xff";
        let mut rng = Rng::seed_from_u64(0);
        for _ in 0..500_000 {
            let text: [u8; 12] = [0; 12].map(|_| alphabet[rng.random_range(0..alphabet.len())]);
            let start = rng.random_range(0..6);
            let field = start..rng.random_range(start..=12);
            let spelled = String::from_utf8_lossy(&text[field.clone()]);
            let expected = spelled.parse().ok().filter(|value: &f64| value.is_finite());
            let bits = |value: Option<f64>| value.map(f64::to_bits);
            assert_eq!(bits(float(&text, field.clone())), bits(expected), "{spelled}");
            let expected = spelled.parse().ok().filter(|_| !spelled.starts_with('+'));
            assert_eq!(whole(&text, field), expected, "{spelled}");
        }
    }
}
