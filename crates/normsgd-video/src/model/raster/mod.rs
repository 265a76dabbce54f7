//! Images, and plain operations on them.

pub mod bitmap;
pub mod blobs;
pub mod grid;
pub mod pixels;
pub mod region;
pub mod thumbnail;
