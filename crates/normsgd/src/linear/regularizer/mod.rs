//! The penalty of a linear model, at alpha = 1.
//!
//! With r the L1 ratio, vⱼ a column's penalty weight and sⱼ its scale, column j alone adds
//! vⱼ (r sⱼ|wⱼ| + (1 − r)/2 sⱼ²wⱼ²). In a group only the share τ of its first term stays, and the
//! group adds r (1 − τ) √(Σ vⱼ²) ‖s ∘ w‖₂. Intercepts count as one more column, with v = 0.
//!
//! The proxes of an entry and of a group are those of [`crate::penalty`].

mod dual;
mod options;
mod prox;
mod terms;
mod value;

pub(super) use options::PenaltyOptions;
pub use options::Standardize;
pub(super) use terms::Regularizer;
