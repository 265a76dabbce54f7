//! An exact weighted median that needs no gathering: a radix selection, one digit a round.

use super::targets::Targets;
use crate::Result;
use serde::{Deserialize, Serialize};

const DIGIT_BITS: u32 = 8;
const SIGN: u64 = 1 << 63;

/// The weight of the rows by the next digit of y less its offset, or of its distance from `centre`, among those
/// whose earlier digits are `prefix`. After it comes the weighted sum of the same.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Histogram {
    centre: Option<f64>,
    prefix: u64,
    digit: u32,
}

impl Histogram {
    pub fn of(&self, targets: &Targets) -> Vec<f64> {
        let (mut bins, mut sum) = (vec![0.0; 1 << DIGIT_BITS], 0.0);
        for (i, &y) in targets.y.iter().enumerate().map(|(m, y)| (m / targets.width, y)) {
            let y = y - targets.offset(i).unwrap_or(0.0);
            let (value, weight) =
                (self.centre.map_or(y, |centre| (y - centre).abs()), targets.weight(i));
            // These bits sort as the values do.
            let key = (if value < 0.0 { !value.to_bits() } else { value.to_bits() | SIGN })
                >> (64 - DIGIT_BITS * (self.digit + 1));
            if key >> DIGIT_BITS == self.prefix {
                bins[key as usize % (1 << DIGIT_BITS)] += weight;
            }
            sum += weight * value;
        }
        bins.push(sum);
        bins
    }
}

/// The lower median and the mean of y, or of its distance from `centre`, over rows of this
/// `total` weight. `count` adds up a histogram over them.
pub(super) fn median_and_mean(
    centre: Option<f64>,
    total: f64,
    count: impl Fn(Histogram) -> Result<Vec<f64>>,
) -> Result<(f64, f64)> {
    let (mut prefix, mut below, mut mean) = (0, 0.0, 0.0);
    for digit in 0..64 / DIGIT_BITS {
        let mut bins = count(Histogram { centre, prefix, digit })?;
        mean = bins.pop().unwrap_or(0.0) / total;
        let mut chosen = 0;
        for (bin, weight) in (0..).zip(bins).filter(|&(_, weight)| weight > 0.0) {
            chosen = bin;
            if below + weight >= (0.5 - 1e-10) * total {
                break;
            }
            below += weight;
        }
        prefix = prefix << DIGIT_BITS | chosen;
    }
    Ok((f64::from_bits(if prefix & SIGN == 0 { !prefix } else { prefix ^ SIGN }), mean))
}
