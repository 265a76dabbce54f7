//! Video separation.

mod events;
mod masks;
mod methods;
mod outdoors;
mod street;
