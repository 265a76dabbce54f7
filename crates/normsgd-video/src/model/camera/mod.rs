//! How the camera moves: shake, pans, zooms and cuts.

pub mod motion;
pub mod registration;
pub mod shots;
