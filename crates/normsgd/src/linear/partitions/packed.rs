//! Long vectors in binary formats: one string of bytes, with a bit for each zero.
//!
//! serde would write them a number at a time, and weights, Gram matrices and a part's sums over
//! rare columns are mostly zeros. The words are the length and then, for each run of 64 values,
//! a mask and the nonzeros.

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const RUN: usize = u64::BITS as usize;

pub fn serialize<S: Serializer>(values: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
    if serializer.is_human_readable() {
        return values.serialize(serializer);
    }
    let mut words = crate::buffer::zeros::<u64>(2 + values.len() + values.len() / RUN);
    words[0] = (values.len() as u64).to_le();
    let mut next = 1;
    for run in values.chunks(RUN) {
        let (head, mut mask) = (next, 0);
        next += 1;
        for (place, value) in run.iter().enumerate() {
            let kept = value.to_bits() != 0;
            words[next] = value.to_bits().to_le();
            (mask, next) = (mask | u64::from(kept) << place, next + usize::from(kept));
        }
        words[head] = mask.to_le();
    }
    serializer.serialize_bytes(bytemuck::cast_slice(&words[..next]))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
    if deserializer.is_human_readable() {
        return Vec::deserialize(deserializer);
    }
    deserializer.deserialize_bytes(Packed)
}

struct Packed;

impl Visitor<'_> for Packed {
    type Value = Vec<f64>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("packed numbers")
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Vec<f64>, E> {
        unpack(bytes).ok_or_else(|| E::invalid_length(bytes.len(), &self))
    }
}

fn unpack(bytes: &[u8]) -> Option<Vec<f64>> {
    let mut words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    let len = usize::try_from(words.next()?).ok().filter(|len| len / RUN <= words.len())?;
    let mut values = crate::buffer::zeros(len);
    for run in values.chunks_mut(RUN) {
        let mut mask = words.next()?;
        while mask != 0 {
            *run.get_mut(mask.trailing_zeros() as usize)? = f64::from_bits(words.next()?);
            mask &= mask - 1;
        }
    }
    Some(values)
}
