//! Rows on disk, for data that does not fit in memory.
//!
//! A reader pushes rows to a [`Spool`], which cuts them into small segments on a [`Disk`]. The
//! segments are then dealt out to a few large parts, and the solver sees one part at a time.

mod disk;
mod item;
mod load;
mod parts;
mod spool;

pub(crate) use disk::{Array, Disk, temporary_file};
pub(crate) use item::Item;
pub(crate) use parts::{Parts, Plan};
pub(crate) use spool::{RowValues, Spool, bytes_of};
