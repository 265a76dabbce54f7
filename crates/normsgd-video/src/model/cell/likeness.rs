//! Whether two patches show the same thing in different light.

use super::{AREA, Plane, SIDE, limit};
use normsgd::simd::{dot, sum, vectorized};

/// Levels from here up may have been clipped.
const WHITE: f32 = 245.0;

/// Whether another light explains nearly all of the `distance` from `a` to `b`, up to `noise`.
pub fn resembles(a: &[Plane], b: &[Plane], noise: f32, distance: f32) -> bool {
    let left = (mismatch(a, b) - noise) / distance;
    // Clipping changes the pattern too.
    left <= 0.1
        || (left <= 0.3
            && [a, b].iter().any(|patch| patch.as_flattened().iter().any(|&level| level >= WHITE)))
}

/// The distance from `a` to `b` in the light that suits it best: its tint, brightness and contrast.
fn mismatch(a: &[Plane], b: &[Plane]) -> f32 {
    let mut planes = [[0.0; 5]; 3];
    vectorized(
        #[inline(always)]
        || {
            for ((out, a), b) in planes.iter_mut().zip(a).zip(b) {
                *out =
                    [sum(a), sum(b), dot(a, a), dot(a, b), dot(b, b)].map(|sum| sum / AREA as f32);
            }
        },
    );
    let planes = &planes[..a.len()];
    let mean = |term: &dyn Fn([f32; 5]) -> f32| {
        planes.iter().copied().map(term).sum::<f32>() / a.len() as f32
    };
    let gain = mean(&|[a, ..]| a + 1.0) / mean(&|[_, b, ..]| b + 1.0);
    let tint = |a: f32, b: f32| ((a + 1.0) / (b + 1.0) / gain).clamp(0.75, 1.25);
    let (mean_a, mean_b) = (mean(&|[a, ..]| a), mean(&|[a, b, ..]| tint(a, b) * b));
    let aa = mean(&|[_, _, aa, ..]| aa) - mean_a * mean_a;
    let ab = mean(&|[a, b, _, ab, _]| tint(a, b) * ab) - mean_a * mean_b;
    let bb = mean(&|[a, b, .., bb]| tint(a, b).powi(2) * bb) - mean_b * mean_b;
    let contrast = (ab / bb.max(1e-3)).clamp(0.5, 2.0);
    (aa - 2.0 * contrast * ab + contrast * contrast * bb).max(0.0).sqrt()
}

/// Whether `a` is `b` in another light, up to `noise`. Plain patches must be about as bright.
pub fn relit(a: &[Plane], b: &[Plane], noise: f32) -> bool {
    let steps = b
        .iter()
        .flat_map(|b| b.iter().zip(&b[2 * SIDE..]))
        .map(|(above, below)| (above - below).powi(2));
    let texture = (steps.sum::<f32>() / (b.len() * (AREA - 2 * SIDE)) as f32).sqrt();
    let gain = dot(a.as_flattened(), b.as_flattened()) / dot(b.as_flattened(), b.as_flattened());
    (texture > 2.0 * limit(noise) || (0.75..1.33).contains(&gain)) && mismatch(a, b) <= noise + 1.0
}
