//! The light in a frame, relative to the scene.

pub mod gains;
pub mod patterns;
pub mod robust_pca;
