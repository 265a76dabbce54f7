//! Self-contained HTML pages of what `normsgd` found. This crate solves nothing.
//!
//! A page has no scripts, and loads nothing but the videos that it plays.
//! Each plot can be saved as SVG, and its numbers as CSV.

mod comparison;
mod fit;
mod page;
mod plot;
mod separation;
mod table;
pub mod text;

pub use comparison::{comparison_page, identification_picture, method_name, verdict};
pub use fit::fit_page;
pub use separation::{separation_page, video_strip};
