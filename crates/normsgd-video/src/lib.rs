//! Video from a fixed camera as a background, a mask for each frame, and events.
//!
//! A [`Separator`] works on frames in memory, and a [`Timeline`] makes events of its results.
//! [`separate`] feeds them from [`Frames`] and writes a [`Folder`] of results.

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
