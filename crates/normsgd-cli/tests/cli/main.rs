//! The built program, run as users run it.

mod checkpoints;
mod commands;
mod libsvm;
mod matrix;
mod options;
mod pages;
mod released;
mod scratch;
mod separate;
mod streaming;
mod tables;
