//! The light in a frame, relative to the scene.

pub mod gains;
pub mod robust_pca;
