//! Readers and model files.

mod arrays;
mod checksums;
mod libsvm;
mod meanings;
mod model_file;
mod parquet;
mod saving;
mod support;
mod tables;
mod workbooks;
