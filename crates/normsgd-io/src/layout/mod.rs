//! Matrices in NumPy's and SciPy's other layouts, rearranged row by row.
//!
//! These functions use threads when called inside [`normsgd::parallel::with_threads`].

mod repeats;
mod transpose;

pub use repeats::summed;
pub use transpose::{compressed, coordinates, dense};

pub(crate) use transpose::interleave;
