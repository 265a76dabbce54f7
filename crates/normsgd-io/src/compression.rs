//! Compressed data: one stream or several in a row, perhaps padded with zeros.

use std::io::{BufRead, BufReader, Error, ErrorKind, Read, Result};

/// The window of `zstd --long=31`, which is the largest there is.
const ZSTD_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

#[derive(Clone, Copy)]
pub(crate) enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Compression {
    /// The compression of data that starts with these six bytes.
    pub fn of(magic: &[u8]) -> Option<Self> {
        match magic {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0] => Some(Self::Xz),
            // The second form is a skippable frame, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// The data in `bytes`. A stream's checksum is tested only when it is read to its end.
    pub fn decode(self, bytes: impl Read + Send) -> Result<impl Read + Send> {
        let first = Stream::open(self, BufReader::with_capacity(128 << 10, bytes))?;
        Ok(Streams { compression: self, current: Some(first) })
    }
}

enum Stream<R: BufRead> {
    Gzip(Box<flate2::bufread::GzDecoder<R>>),
    Bzip2(bzip2::bufread::BzDecoder<R>),
    Xz(liblzma::bufread::XzDecoder<R>),
    Zstd(zstd::Decoder<'static, R>),
}

impl<R: BufRead> Stream<R> {
    fn open(compression: Compression, bytes: R) -> Result<Self> {
        Ok(match compression {
            Compression::Gzip => Self::Gzip(flate2::bufread::GzDecoder::new(bytes).into()),
            Compression::Bzip2 => Self::Bzip2(bzip2::bufread::BzDecoder::new(bytes)),
            Compression::Xz => Self::Xz(liblzma::bufread::XzDecoder::new(bytes)),
            Compression::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(bytes)?.single_frame();
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Self::Zstd(decoder)
            }
        })
    }

    fn decoder(&mut self) -> &mut dyn Read {
        match self {
            Self::Gzip(decoder) => decoder,
            Self::Bzip2(decoder) => decoder,
            Self::Xz(decoder) => decoder,
            Self::Zstd(decoder) => decoder,
        }
    }

    /// The bytes after its end.
    fn rest(self) -> R {
        match self {
            Self::Gzip(decoder) => decoder.into_inner(),
            Self::Bzip2(decoder) => decoder.into_inner(),
            Self::Xz(decoder) => decoder.into_inner(),
            Self::Zstd(decoder) => decoder.finish(),
        }
    }
}

/// The libraries' own readers of several streams take padding for a damaged stream.
struct Streams<R: BufRead> {
    compression: Compression,
    current: Option<Stream<R>>,
}

impl<R: BufRead> Read for Streams<R> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        while let Some(mut stream) = self.current.take() {
            let read = stream.decoder().read(buffer);
            if !matches!(read, Ok(0)) || buffer.is_empty() {
                self.current = Some(stream);
                return read.map_err(damaged);
            }
            let mut rest = stream.rest();
            if skip_zeros(&mut rest)? {
                self.current = Some(Stream::open(self.compression, rest)?);
            }
        }
        Ok(0)
    }
}

/// Skips the zeros with which tapes and archivers fill a block, and says whether anything follows.
fn skip_zeros(bytes: &mut impl BufRead) -> Result<bool> {
    loop {
        let buffered = match bytes.fill_buf() {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            buffered => buffered?,
        };
        match buffered.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!buffered.is_empty()),
            zeros => bytes.consume(zeros),
        }
    }
}

/// An error that is not the system's is the decoder's.
fn damaged(error: Error) -> Error {
    if error.raw_os_error().is_some() {
        return error;
    }
    let message = format!("the compressed data is damaged or cut short ({error})");
    Error::new(ErrorKind::InvalidData, message)
}
