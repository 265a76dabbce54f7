//! A file or standard input, decompressed.

use crate::compression::Compression;
use crate::{Error, Result, cache};
use normsgd::{Monitor, Progress, buffer, parallel};
use positioned_io::ReadAt;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

type Bytes = Box<dyn Read + Send>;

/// The bytes of an input.
pub(crate) struct Input {
    pub origin: Origin,
    bytes: Bytes,
    is_plain_file: bool,
}

/// Which input is being read, and how far the reading has come.
#[derive(Clone)]
pub(crate) struct Origin {
    /// The name to use in messages.
    pub path: PathBuf,
    size: Option<u64>,
    consumed: Arc<AtomicU64>,
}

impl Origin {
    /// The share of the input that has been read, or 0 if its size is unknown.
    pub fn done(&self) -> f64 {
        self.size.map_or(0.0, |size| (self.consumed.load(Relaxed) as f64 / size as f64).min(1.0))
    }

    /// Whether the input may be large enough to repay starting threads.
    pub fn is_large(&self) -> bool {
        self.size.is_none_or(|size| size > 1 << 20)
    }

    /// Reports the progress, and fails if the monitor asks to stop.
    pub fn report(&self, monitor: &dyn Monitor) -> Result<()> {
        monitor.progress(Progress { stage: "reading", done: self.done() });
        if monitor.interrupted() { Err(Error::Interrupted) } else { Ok(()) }
    }
}

impl Input {
    /// Opens `path`, or standard input for `-`. The first bytes tell the compression.
    pub fn open(path: &Path) -> Result<Self> {
        let (path, size, bytes): (_, _, Bytes) = if path == Path::new("-") {
            (Path::new("standard input"), None, Box::new(io::stdin()))
        } else {
            let file = File::open(path).map_err(Error::io(path))?;
            (path, file.metadata().ok().map(|file| file.len()), Box::new(file))
        };
        let size = size.filter(|&size| size > 0);
        let origin = Origin { path: path.into(), size, consumed: Arc::default() };
        let bytes = Box::new(Counted(bytes, origin.consumed.clone()));
        let mut input = Self { origin, bytes, is_plain_file: false };
        let Some(compression) = Compression::of(&input.peek(6)?) else {
            return Ok(Self { is_plain_file: size.is_some(), ..input });
        };
        input.bytes = Box::new(compression.decode(input.bytes).map_err(Error::io(path))?);
        Ok(input)
    }

    /// Turns the bytes into UTF-8, from the encoding of a byte-order mark or else the named one.
    pub fn into_text(self, encoding: Option<&str>) -> Result<Self> {
        let named = |name: &str| {
            let unknown = format!("{name:?} is no known encoding; one is windows-1252");
            encoding_rs::Encoding::for_label_no_replacement(name.as_bytes())
                .ok_or_else(|| Error::invalid(&self.origin.path, unknown))
        };
        let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding.map(named).transpose()?);
        decoder.bom_override(true).utf8_passthru(true).strip_bom(true);
        Ok(Self { bytes: Box::new(decoder.build(self.bytes)), ..self })
    }

    /// What this input has been converted to.
    pub fn with_bytes(self, bytes: Vec<u8>) -> Self {
        Self { bytes: Box::new(Cursor::new(bytes)), is_plain_file: false, ..self }
    }

    /// The next `len` bytes, or all that are left. They stay unread.
    pub fn peek(&mut self, len: usize) -> Result<Vec<u8>> {
        let mut head = vec![0; len];
        let len = self.fill(&mut head)?;
        head.truncate(len);
        let rest = std::mem::replace(&mut self.bytes, Box::new(io::empty()));
        self.bytes = Box::new(Cursor::new(head.clone()).chain(rest));
        Ok(head)
    }

    /// The input as a file, for the formats that jump about in it. A stream is copied to disk.
    pub fn into_file(mut self) -> Result<File> {
        let io = Error::io(&self.origin.path);
        if self.is_plain_file {
            return File::open(&self.origin.path).map_err(io);
        }
        let (mut copy, _) = cache::temporary_file()?;
        io::copy(&mut self.bytes, &mut copy).map(|_| copy).map_err(io)
    }

    /// The next `len` items, read on all threads, if this is a plain file that has so many. Any
    /// bytes that were peeked at must have been read.
    pub fn next_items<T: bytemuck::Pod>(&self, len: usize) -> io::Result<Option<Vec<T>>> {
        const PIECE: usize = 4 << 20;
        let start = self.origin.consumed.load(Relaxed);
        let left = self
            .origin
            .size
            .filter(|_| self.is_plain_file)
            .map_or(0, |size| size.saturating_sub(start));
        if left / (size_of::<T>() as u64) < len as u64 {
            return Ok(None);
        }
        let (file, mut items) = (File::open(&self.origin.path)?, buffer::zeros(len));
        let pieces =
            (start..).step_by(PIECE).zip(bytemuck::cast_slice_mut(&mut items).chunks_mut(PIECE));
        let read = parallel::map(pieces, |(at, piece)| file.read_exact_at(at, piece));
        read.into_iter().collect::<io::Result<()>>().map(|()| Some(items))
    }

    /// Reads until `buffer` is full or the input ends, and returns the number of bytes.
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.bytes.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(len) => filled += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.raw_os_error().is_some() => {
                    return Err(Error::io(&self.origin.path)(error));
                }
                Err(error) => return Err(Error::invalid(&self.origin.path, error)),
            }
        }
        Ok(filled)
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer)
    }
}

struct Counted(Bytes, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&len| _ = self.1.fetch_add(len as u64, Relaxed))
    }
}
