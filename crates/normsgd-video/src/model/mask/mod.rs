//! A frame's foreground.

pub mod segmenter;
mod votes;
