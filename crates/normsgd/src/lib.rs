//! Minimise f(x) + φ(x) from noisy gradients of f, by Norm-SGD (Qiu, Jiang and Milzarek).
//!
//! Prox-SGD's zeros never stay zero. Norm-SGD finds the solution's structure (its support, rank or
//! active constraints) after finitely many steps, and keeps it.
//!
//! ```
//! use normsgd::{Options, Rng, minimize, penalty::L1, rand::RngExt};
//!
//! // f(x) = ½‖x − target‖², seen through noise.
//! let target = [3.0, 0.5, -2.0];
//! let gradient = |x: &[f64], rng: &mut Rng, g: &mut [f64]| {
//!     (0..3).for_each(|j| g[j] = x[j] - target[j] + rng.random_range(-1.0..1.0));
//! };
//! let x = minimize(gradient, L1::new(1.0)?, &[0.0; 3], &Options::default())?.x;
//! assert_eq!(x[1], 0.0);
//! assert!((x[0] - 2.0).abs() < 0.2 && (x[2] + 1.0).abs() < 0.2);
//! # Ok::<(), normsgd::Error>(())
//! ```
//!
//! [`linear`] builds sparse linear models on the same methods.

pub mod compare;
pub mod driver;
mod error;
pub mod linear;
pub mod lowrank;
pub mod method;
mod minimize;
mod monitor;
mod objective;
pub mod parallel;
pub mod penalty;
mod sampler;
mod schedule;
pub mod size;
mod status;
mod subspace;
mod trace;

pub use error::{Error, Result};
pub use method::Method;
pub use minimize::{Moving, Options, Solution, minimize, minimize_with, resume, resume_with};
pub use monitor::{Monitor, Progress, Silent};
use normsgd_kernels::real;
pub use normsgd_kernels::{buffer, simd};
pub use objective::Objective;
pub use penalty::{Penalty, Structure};
pub use rand;
pub use real::Real;
pub use sampler::{Rng, Sampling};
pub use schedule::Schedule;
pub use status::Status;
pub use trace::{Measures, Record};
