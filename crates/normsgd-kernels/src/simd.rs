//! Run-time choice of vector instructions.
//!
//! Kernels are plain loops that the compiler vectorises once per instruction set. They sum in a
//! fixed number of lanes and never fuse a multiply with an add, so each set gives the same bits.

use crate::Real;
use fearless_simd::Level;
use std::sync::LazyLock;

/// The number of partial sums in a vectorised reduction.
pub const LANES: usize = 16;

/// The best instruction set of this processor. `NORMSGD_SIMD=avx2` holds it to AVX2, for tests.
#[inline(always)]
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        if std::env::var_os("NORMSGD_SIMD").is_some_and(|name| name == "avx2") {
            return Level::new().as_avx2().map_or(Level::new(), Level::Avx2);
        }
        Level::new()
    });
    *LEVEL
}

/// Runs `kernel` compiled for the best instruction set of this processor.
///
/// Mark the closure, and whatever it calls, `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(kernel: impl FnOnce() -> R) -> R {
    fearless_simd::dispatch!(level(), simd => {
        let _ = simd;
        kernel()
    })
}

/// Σ aᵢ bᵢ, in the precision of `b`.
#[inline(always)]
pub fn dot<A: Real, T: Real>(a: &[A], b: &[T]) -> T {
    let (a_chunks, a_rest) = a.as_chunks::<LANES>();
    let (b_chunks, b_rest) = b[..a.len()].as_chunks::<LANES>();
    let mut lanes = [T::zero(); LANES];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANES {
            lanes[lane] += a[lane].to::<T>() * b[lane];
        }
    }
    let rest = a_rest.iter().zip(b_rest).fold(T::zero(), |sum, (a, &b)| sum + a.to::<T>() * b);
    if a_chunks.is_empty() { rest } else { total(lanes) + rest }
}

/// Adds up the lanes of a reduction, in a fixed order.
// Inlined, the tree of sums makes the compiler split the caller's loop into narrow vectors.
#[inline(never)]
pub fn total<T: Real>(lanes: [T; LANES]) -> T {
    let quarter = |i: usize| (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]);
    (quarter(0) + quarter(2)) + (quarter(1) + quarter(3))
}

/// out ← out + scale · a
#[inline(always)]
pub fn add_scaled<A: Real, T: Real>(out: &mut [T], scale: T, a: &[A]) {
    for (out, a) in out.iter_mut().zip(a) {
        *out += scale * a.to::<T>();
    }
}

/// Asks the processor to start loading the cache line of `values[at]`, which need not exist.
#[inline(always)]
pub fn prefetch<T>(values: &[T], at: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults or reads, and every x86-64 processor has the instruction.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(values.as_ptr().wrapping_add(at).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (values, at);
}

/// Whether single precision holds every value exactly.
pub fn fits_f32(values: &[f64]) -> bool {
    vectorized(
        #[inline(always)]
        || values.iter().fold(true, |all, &v| all & (f64::from(v as f32) == v)),
    )
}

/// Σ aᵢ
#[inline(always)]
pub fn sum<T: Real>(a: &[T]) -> T {
    let (chunks, rest) = a.as_chunks::<LANES>();
    let mut lanes = [T::zero(); LANES];
    chunks.iter().for_each(|chunk| (0..LANES).for_each(|lane| lanes[lane] += chunk[lane]));
    total(lanes) + rest.iter().copied().sum::<T>()
}
