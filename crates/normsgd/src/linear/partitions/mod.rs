//! Data in parts, on disk or on other machines, for the same solver as data in memory.
//!
//! The solver sends each part a [`Request`] and sees only the sum of their [`Answer`]s. Parts keep
//! no state between requests, so one that is lost can simply be asked again. Requests, answers and
//! transforms can be sent with any self-describing serde format.

mod packed;
mod parts;
mod request;
mod rounds;
mod source;

pub use parts::{Layout, Partitions};
pub use request::{Answer, Request, Transform};
pub(super) use rounds::{RoundsRecord, descend};
pub(super) use source::Partitioned;
