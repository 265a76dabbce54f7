//! Models that learn from batches of rows.

mod learn;
mod record;

pub use learn::Online;
