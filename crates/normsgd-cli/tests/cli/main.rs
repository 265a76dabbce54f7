//! The built program, run as users run it.

mod commands;
mod libsvm;
mod options;
mod pages;
mod scratch;
mod separate;
mod tables;
