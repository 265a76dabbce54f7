//! Events, from the objects in the masks.

pub mod timeline;
mod tracks;
