//! Data readers, model files and video frames for `normsgd`.

mod atomic;
mod error;

pub use atomic::write_atomically;
pub use error::{Error, Result};
