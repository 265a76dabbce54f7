//! Readers and model files.

mod arrays;
mod checksums;
mod libsvm;
mod model_file;
mod parquet;
mod support;
mod tables;
