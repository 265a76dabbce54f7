//! Video from a fixed camera as a background and a mask for each frame.
//!
//! A [`Separator`] works on frames in memory. [`separate`] feeds it from [`Frames`] and writes a
//! [`Folder`] of results.

mod files;
mod model;

pub use files::*;
pub use model::*;

/// Returns [`normsgd::Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(normsgd::Error::Invalid(format!($($message)+)).into());
        }
    };
}
pub(crate) use ensure;
