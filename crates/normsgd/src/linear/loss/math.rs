//! exp and log without branches or library calls, so that loops over them vectorise.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

/// Adding this to a number below 2⁵¹ leaves its nearest integer in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

#[inline(always)]
pub fn max(a: f64, b: f64) -> f64 {
    if a < b { b } else { a }
}

/// Σ cₖ xᵏ, as two interleaved chains of Horner's rule.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, c: [f64; N]) -> f64 {
    let (mut even, mut odd, square) = (c[N - 2], c[N - 1], x * x);
    for pair in (0..N / 2 - 1).rev() {
        (even, odd) = (even * square + c[2 * pair], odd * square + c[2 * pair + 1]);
    }
    even + x * odd
}

/// 1/k!, from k = `first` on.
const fn taylor<const N: usize>(first: usize) -> [f64; N] {
    let (mut c, mut term, mut k) = ([0.0; N], 1.0, 0);
    while k < first + N {
        if k >= first {
            c[k - first] = term;
        }
        k += 1;
        term /= k as f64;
    }
    c
}

/// eˣ − 1 − x, given eˣ. Near 0 those terms cancel, so it takes the series.
#[inline(always)]
pub fn exp_excess(x: f64, exp: f64) -> f64 {
    if x.abs() <= 0.25 { x * x * polynomial(x, const { taylor::<12>(2) }) } else { exp - 1.0 - x }
}

/// eˣ. Below −300 it stays at e⁻³⁰⁰, which keeps slow subnormal numbers out of later products.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // ln 2 in two parts, the first short enough that its product with n is exact.
    const HIGH: f64 = f64::from_bits(LN_2.to_bits() >> 21 << 21);
    const LOW: f64 = (LN_2 - HIGH) + 2.319_046_813_846_299_6e-17;
    let clamped = max(x, -300.0);
    let shifted = clamped * LOG2_E + ROUNDER;
    let n = shifted - ROUNDER;
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    let result = power * polynomial(clamped - n * HIGH - n * LOW, const { taylor::<14>(0) });
    if x > 709.0 { f64::INFINITY } else { result }
}

/// ln((1 + s)/(1 − s)), for |s| ≤ 3 − 2√2.
#[inline(always)]
fn log_ratio(s: f64) -> f64 {
    s * polynomial::<10>(s * s, std::array::from_fn(|k| 2.0 / (2 * k + 1) as f64))
}

/// ln(1 + t), for t between 0 and 1.
#[inline(always)]
pub fn ln_1p(t: f64) -> f64 {
    let halved = if t > SQRT_2 - 1.0 { 1.0 } else { 0.0 };
    halved * LN_2 + log_ratio((t - halved) / (t + 2.0 + halved))
}

/// ln x, for a positive normal x.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    let exponent = f64::from_bits(ROUNDER.to_bits() | (x.to_bits() >> 52)) - (ROUNDER + 1023.0);
    let mantissa = f64::from_bits((x.to_bits() << 12 >> 12) | 1f64.to_bits());
    exponent * LN_2 + ln_1p(mantissa - 1.0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn they_match_the_standard_library() {
        let close = |ours: f64, std: f64, scale: f64| {
            assert!((ours - std).abs() <= 1e-15 * scale, "{ours} {std}")
        };
        for i in 0..100_000 {
            let t = f64::from(i) / 99_999.0;
            let x = 1000.0 * t - 299.0;
            close(super::exp(x), x.exp(), x.exp());
            close(super::ln(x.exp()), x.exp().ln(), x.abs().max(1.0));
            close(
                super::exp_excess(t / 2.0 - 0.25, f64::NAN),
                (t / 2.0 - 0.25).exp_m1() - (t / 2.0 - 0.25),
                0.1,
            );
            close(super::ln_1p(t.powi(5)), t.powi(5).ln_1p(), t.powi(5));
        }
        assert_eq!((super::exp(0.0), super::exp(1e9)), (1.0, f64::INFINITY));
        assert!(super::exp(f64::NAN).is_nan());
    }
}
