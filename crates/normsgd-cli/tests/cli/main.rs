//! The built program, run as users run it.

mod checkpoints;
mod clips;
mod commands;
mod folders;
mod glm;
mod libsvm;
mod matrix;
mod options;
mod outputs;
mod pages;
mod released;
mod scratch;
mod separate;
mod streaming;
mod tables;
mod terminal;
mod validation;
mod video_formats;
