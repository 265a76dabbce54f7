//! The low-level parts of `normsgd`: vector instructions, large buffers and threads.
//!
//! They know nothing of optimisation. Use them through the `normsgd` crate, which re-exports them.

pub mod buffer;
pub mod parallel;
pub mod real;
pub mod simd;

pub use real::Real;
