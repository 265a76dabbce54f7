//! The arithmetic of tuning and finishing, which is in double precision.

use crate::simd::{self, LANES, total, vectorized};
use crate::{Real, buffer};

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    vectorized(
        #[inline(always)]
        || simd::dot(a, b),
    )
}

/// a ← a + scale · b
pub fn add(a: &mut [f64], scale: f64, b: &[f64]) {
    vectorized(
        #[inline(always)]
        || simd::add_scaled(a, scale, b),
    );
}

/// The `values` in a buffer that is quick to touch for the first time, however large.
fn collected<T: Real>(values: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut vector = buffer::zeros(values.len());
    vector.iter_mut().zip(values).for_each(|(entry, value)| *entry = value);
    vector
}

pub fn zip(a: &[f64], b: &[f64], combine: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    collected(a.iter().zip(b).map(|(&a, &b)| combine(a, b)))
}

pub fn minus(a: &[f64], b: &[f64]) -> Vec<f64> {
    zip(a, b, |a, b| a - b)
}

/// a + scale · b
pub fn plus(a: &[f64], scale: f64, b: &[f64]) -> Vec<f64> {
    zip(a, b, |a, b| a + scale * b)
}

/// x + step · D g
pub fn moved(x: &[f64], step: f64, metric: &[f64], g: &[f64]) -> Vec<f64> {
    collected(x.iter().zip(metric).zip(g).map(|((x, d), g)| x + step * d * g))
}

/// Σ term(aⱼ, bⱼ)
fn sum<T: Real>(a: &[T], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    vectorized(
        #[inline(always)]
        || {
            let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
            let mut lanes = [0.0; LANES];
            for (a, b) in a.iter().zip(b) {
                (0..LANES).for_each(|lane| lanes[lane] += term(a[lane].f64(), b[lane]));
            }
            total(lanes) + a_rest.iter().zip(b_rest).map(|(a, &b)| term(a.f64(), b)).sum::<f64>()
        },
    )
}

/// The length of a move in x, under the metric D: √(Σ sⱼ²/Dⱼ).
pub fn length(s: &[f64], metric: &[f64]) -> f64 {
    sum(s, metric, |s, d| s / d * s).sqrt()
}

/// The length of a gradient, under the metric D: √(Σ gⱼ² Dⱼ).
pub fn slope<T: Real>(g: &[T], metric: &[f64]) -> f64 {
    sum(g, metric, |g, d| g * d * g).sqrt()
}

pub fn converted<A: Real, B: Real>(values: &[A]) -> Vec<B> {
    collected(values.iter().map(|value| value.to()))
}

/// The middle value, or the upper of the middle two.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

pub fn all_finite<T: Real>(values: &[T]) -> bool {
    crate::simd::vectorized(
        #[inline(always)]
        || values.iter().fold(true, |all, value| all & value.is_finite()),
    )
}
