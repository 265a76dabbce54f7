//! What a run records about itself.

use serde::{Deserialize, Serialize};

/// How good a point is. A measure is absent when f's value or exact gradient is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    /// ψ(x) = f(x) + φ(x)
    pub objective: Option<f64>,
    /// ‖F(z)‖, with F(z) = ∇f(x) + (z − x)/λ. Only Norm-SGD has one.
    pub normal_map: Option<f64>,
    /// The natural residual at λ = 1: ‖x − prox_φ(x − ∇f(x))‖.
    pub residual: Option<f64>,
    /// ψ(x) + (ξλ/2)‖F(z)‖², with ξ = 1/(2 + 2λ²L²).
    pub merit: Option<f64>,
}

/// The merit function of [`Measures::merit`], for a gradient with Lipschitz constant `lipschitz`.
pub(crate) fn merit(objective: f64, normal_map: f64, lambda: f64, lipschitz: f64) -> f64 {
    let xi = 1.0 / (2.0 + 2.0 * (lambda * lipschitz).powi(2));
    objective + xi * lambda / 2.0 * normal_map.powi(2)
}

/// One line of a trace.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Steps taken.
    pub step: u64,
    /// Passes over the samples.
    pub epoch: f64,
    /// Time spent stepping, without the time spent tracing.
    pub seconds: f64,
    /// The measures at this step.
    #[serde(flatten)]
    pub measures: Measures,
    /// The size of the structure: nonzeros, live groups, rank or active constraints.
    pub structure: usize,
    /// The last step that changed the structure.
    pub last_change: u64,
}
