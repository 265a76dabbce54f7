//! The arithmetic of tuning and finishing, which is in double precision.

use crate::Real;
use crate::simd::{self, vectorized};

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

pub fn zip(a: &[f64], b: &[f64], combine: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    a.iter().zip(b).map(|(&a, &b)| combine(a, b)).collect()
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
    x.iter().zip(metric).zip(g).map(|((x, d), g)| x + step * d * g).collect()
}

/// The length of a move in x, under the metric D: √(Σ sⱼ²/Dⱼ).
pub fn length(s: &[f64], metric: &[f64]) -> f64 {
    dot(s, &zip(s, metric, |s, d| s / d)).sqrt()
}

/// The length of a gradient, under the metric D: √(Σ gⱼ² Dⱼ).
pub fn slope(g: &[f64], metric: &[f64]) -> f64 {
    dot(g, &zip(g, metric, |g, d| g * d)).sqrt()
}

pub fn converted<A: Real, B: Real>(values: &[A]) -> Vec<B> {
    values.iter().map(|value| value.to()).collect()
}

/// The middle value, or the upper of the middle two.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
