//! What can go wrong before or during a run.

/// An error from this library.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or an input that cannot be used. The message names it.
    #[error("{0}")]
    Invalid(String),
    /// A matrix decomposition failed.
    #[error("{0}")]
    Numerical(String),
    /// The caller's own gradient, penalty or data source failed.
    #[error(transparent)]
    External(#[from] Box<dyn std::error::Error + Send + Sync>),
}

/// A result with this library's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::Error::Invalid(format!($($message)+))),
        }
    };
}
pub(crate) use ensure;

pub(crate) fn nonnegative(name: &str, value: f64) -> Result<f64> {
    ensure!(
        value.is_finite() && value >= 0.0,
        "{name} must be a finite number, 0 or more, not {value}"
    );
    Ok(value)
}

pub(crate) fn positive(name: &str, value: f64) -> Result<f64> {
    ensure!(
        value.is_finite() && value > 0.0,
        "{name} must be a finite number above 0, not {value}"
    );
    Ok(value)
}
