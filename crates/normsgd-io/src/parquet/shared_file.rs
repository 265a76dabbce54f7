//! A file that several threads read at once.
//!
//! The parquet crate's own reader of a `File` shares one cursor among all its columns.

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};
use positioned_io::{Cursor, ReadAt};
use std::fs::File;
use std::io::{self, BufReader};
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct SharedFile(pub Arc<File>);

impl ReadAt for SharedFile {
    fn read_at(&self, start: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(start, buffer)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Cursor<Self>>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::new(Cursor::new_pos(self.clone(), start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if length as u64 > self.len().saturating_sub(start) {
            return Err(ParquetError::EOF("the file is damaged or cut short".into()));
        }
        let mut bytes = vec![0; length];
        self.read_exact_at(start, &mut bytes)?;
        Ok(bytes.into())
    }
}
