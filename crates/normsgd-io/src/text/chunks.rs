//! Text cut into chunks of whole lines, which can be parsed apart.

use crate::input::Input;
use crate::{Error, Result, limits};
use normsgd::simd;

const CHUNK_BYTES: usize = 256 << 10;

/// Whole lines of text. The last one has its line end too.
#[derive(Clone, Default)]
pub(crate) struct Chunk {
    buffer: Vec<u8>,
    len: usize,
    first_line: u64,
    pub is_last: bool,
}

impl Chunk {
    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// The line of the file that holds the byte at `offset`.
    pub fn line_at(&self, offset: usize) -> u64 {
        self.first_line + line_ends(&self.text()[..self.len.min(offset + 1)])
    }
}

/// A source of chunks.
pub(crate) struct Chunks {
    input: Input,
    /// The start of a line that the last chunk did not finish.
    rest: Vec<u8>,
    line: u64,
    ended: bool,
}

impl Chunks {
    pub fn new(input: Input) -> Self {
        Self { input, rest: Vec::new(), line: 1, ended: false }
    }

    /// Fills `chunk`, or returns false at the end. `cut` finds the end of the last whole record.
    pub fn next(
        &mut self,
        chunk: &mut Chunk,
        cut: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<bool> {
        if self.ended {
            return Ok(false);
        }
        let mut len = self.rest.len();
        let mut size = chunk.buffer.len().max(len + CHUNK_BYTES / 2).max(CHUNK_BYTES);
        if chunk.buffer.len() < size {
            // A small input then never touches the rest.
            chunk.buffer = vec![0; size];
        }
        chunk.buffer[..len].copy_from_slice(&self.rest);
        chunk.len = loop {
            len += self.input.fill(&mut chunk.buffer[len..])?;
            if len < size {
                self.ended = true;
                chunk.buffer[len] = b'\n';
                len += 1;
                break len;
            }
            if let Some(end) = cut(&chunk.buffer) {
                break end;
            }
            if size >= limits::LINE_BYTES {
                let message = limits::line_too_long();
                return Err(Error::at_line(&self.input.origin.path, self.line, message));
            }
            size = limits::LINE_BYTES.min(2 * size);
            chunk.buffer.resize(size, 0);
        };
        self.rest.clear();
        self.rest.extend(&chunk.buffer[chunk.len..len]);
        (chunk.first_line, chunk.is_last) = (self.line, self.ended);
        self.line += line_ends(chunk.text()) + 1;
        Ok(true)
    }
}

/// The offset after the last line end. A final CR does not count, since an LF may follow it.
pub(crate) fn after_last_line(text: &[u8]) -> Option<usize> {
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    memchr::memrchr2(b'\n', b'\r', text).map(|at| at + 1)
}

/// The number of LF, CRLF and CR line ends before the last byte.
pub(crate) fn line_ends(text: &[u8]) -> u64 {
    let (bytes, next) = (text, text.get(1..).unwrap_or_default());
    simd::vectorized(
        #[inline(always)]
        || {
            let mut count = 0;
            for (bytes, next) in bytes.chunks(1 << 15).zip(next.chunks(1 << 15)) {
                let mut part = 0u16;
                for (&byte, &next) in bytes.iter().zip(next) {
                    part += u16::from((byte == b'\n') | ((byte == b'\r') & (next != b'\n')));
                }
                count += u64::from(part);
            }
            count
        },
    )
}
