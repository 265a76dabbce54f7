//! The two floating-point types.

use std::{fmt::Debug, iter::Sum};

/// `f32` or `f64`.
pub trait Real:
    num_traits::Float
    + num_traits::NumAssign
    + faer::traits::RealField
    + bytemuck::Pod
    + Sum
    + Default
    + Debug
    + Send
    + Sync
{
    /// Rounds `value` to this type.
    fn of(value: f64) -> Self;

    /// Widens to `f64`.
    fn f64(self) -> f64;

    /// Converts to either type.
    #[inline(always)]
    fn to<T: Real>(self) -> T {
        T::of(self.f64())
    }
}

impl Real for f32 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn f64(self) -> f64 {
        self.into()
    }
}

impl Real for f64 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn f64(self) -> f64 {
        self
    }
}

/// The Euclidean norm, summed in `f64`.
pub fn norm<T: Real>(values: impl IntoIterator<Item = T>) -> f64 {
    values.into_iter().map(|v| v.f64() * v.f64()).sum::<f64>().sqrt()
}
