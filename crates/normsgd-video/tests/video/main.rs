//! Video separation.

mod masks;
mod methods;
