//! Readers and model files.

mod libsvm;
mod model_file;
mod support;
