//! The empty scene, estimated from samples of a shot's frames.

mod dynamic;
pub mod estimate;
mod ghosts;
mod moments;
pub mod palette;
pub mod scene;
pub mod shadow;
mod unoccluded;
pub mod views;
