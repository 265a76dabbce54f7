//! The rows of the data: a trait for any layout, and the two that are built in.

mod dense;
mod design;
mod dispatch;
mod gram;
mod products;
mod row;
mod select;
mod sparse;
mod storage;

pub use design::{Design, Form};
pub(super) use design::{HeldDesign, on_block};
pub(super) use gram::{sparse_costs, tile_cost};
pub(super) use products::{Moments, moments_from};
pub use row::Picks;
pub use storage::{Matrix, Values};
