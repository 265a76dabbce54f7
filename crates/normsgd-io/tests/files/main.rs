//! Readers and model files.

mod arrays;
mod libsvm;
mod model_file;
mod parquet;
mod support;
mod tables;
