//! The three methods.
//!
//! Each keeps a point z, moves it entry by entry against a noisy gradient, and takes x as a prox
//! of z. A [`Rule`] is one such step. It knows nothing of storage, so a plain loop and a fused
//! kernel run the same formula.

mod norm_sgd;
mod prox_sgd;
mod rda;

pub use {norm_sgd::NormSgd, prox_sgd::ProxSgd, rda::Rda};

use crate::Real;
use serde::{Deserialize, Serialize};

/// A stochastic proximal method.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Method {
    /// See [`NormSgd`].
    #[default]
    NormSgd,
    /// See [`ProxSgd`].
    ProxSgd,
    /// See [`Rda`].
    Rda,
    /// Norm-SGD with all the help that there is: its iterates are averaged, and exact gradients
    /// finish it.
    Auto,
}

impl Method {
    /// The methods of the paper.
    pub const STOCHASTIC: [Self; 3] = [Self::NormSgd, Self::ProxSgd, Self::Rda];

    /// The method whose steps this one takes.
    pub fn rule(self) -> Self {
        if self == Self::Auto { Self::NormSgd } else { self }
    }
}

/// One step of a method: z ← `advance(z, x, g)`, then x ← prox_{tφ}(z) with t = `prox_step()`.
pub trait Rule: Copy + Send + Sync {
    /// One entry of the next z.
    fn advance<T: Real>(self, z: T, x: T, g: T) -> T;

    /// The multiple of φ whose prox gives the next x.
    fn prox_step(self) -> f64;
}
