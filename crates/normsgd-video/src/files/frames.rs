//! The frames of a video, a stream, a stack or a folder of images.

use super::decoder::Decoder;
use super::format::Format;
use super::images::{self, Sequence};
use super::stack::is_tiff;
use crate::{Clip, Shape};
use normsgd::{Monitor, parallel};
use normsgd_io::{Error, Result};
use std::fs;
use std::path::Path;

/// The most pixels of a video that is opened for its events alone.
const EVENT_PIXELS: usize = 640 * 360;

/// Frames of one size, read in order.
pub struct Frames {
    source: Source,
    format: Format,
    /// The time of each frame that has been read.
    times: Vec<f64>,
}

enum Source {
    Video { decoder: Box<Decoder>, live: bool },
    Images(Sequence),
    Generated(Clip),
}

impl From<Clip> for Frames {
    fn from(clip: Clip) -> Self {
        Self { source: Source::Generated(clip), format: Format::new(clip.shape), times: Vec::new() }
    }
}

impl Frames {
    /// Opens a folder of images, a TIFF stack, a file that ffmpeg decodes, or standard input if
    /// `path` is `-`.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_within(path, None)
    }

    /// [`open`](Self::open), but a large video is reduced as it is decoded. Events need no more.
    pub fn open_reduced(path: &Path) -> Result<Self> {
        Self::open_within(path, Some(EVENT_PIXELS))
    }

    fn open_within(path: &Path, most: Option<usize>) -> Result<Self> {
        let video = |decoder: Decoder, live| Self {
            format: decoder.format,
            source: Source::Video { decoder: decoder.into(), live },
            times: Vec::new(),
        };
        if path == Path::new("-") {
            return Ok(video(Decoder::open(None, Path::new("standard input"), most)?, true));
        }
        let kind = fs::metadata(path).map_err(Error::io(path))?;
        let files = match kind.is_dir() {
            true => images::list(path)?,
            false if kind.is_file() && is_tiff(path) => vec![path.into()],
            false => return Ok(video(Decoder::open(Some(path), path, most)?, !kind.is_file())),
        };
        let sequence = Sequence::new(files)?.ok_or_else(|| {
            Error::invalid(path, "this folder has no images (PNG, JPEG, BMP, GIF, TIFF or PNM)")
        })?;
        Ok(Self {
            format: Format::new(sequence.shape),
            source: Source::Images(sequence),
            times: Vec::new(),
        })
    }

    /// Times the frames at so many a second, whatever their source says.
    pub fn at_rate(mut self, rate: f64) -> Result<Self> {
        check_rate(rate)?;
        (self.format.rate, self.format.passthrough) = (rate, None);
        Ok(self)
    }

    /// The size of each frame.
    pub fn shape(&self) -> Shape {
        self.format.shape
    }

    /// Frames per second, on average.
    pub fn rate(&self) -> f64 {
        self.format.rate
    }

    /// The time of each frame that has been read, in seconds from the first.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The source's own width and height, before any reduction.
    pub fn original(&self) -> [usize; 2] {
        self.format.original
    }

    /// A plane of the [`original`](Self::original) size, such as a region of interest, at the frames'.
    pub fn reduce(&self, plane: &[u8]) -> Vec<u8> {
        let Format { shape, original: [width, height], .. } = self.format;
        let place = |at: usize| {
            at / shape.width * height / shape.height * width
                + at % shape.width * width / shape.width
        };
        (0..shape.pixels()).map(|at| plane[place(at)]).collect()
    }

    pub(super) fn format(&self) -> Format {
        self.format
    }

    /// About how many frames there are in all. A video's header may be wrong, or not say.
    pub fn expected(&self) -> Option<usize> {
        match &self.source {
            Source::Video { decoder, .. } => {
                decoder.seconds.map(|s| (s * decoder.format.rate).clamp(1.0, 1e9) as usize)
            }
            Source::Images(sequence) => Some(sequence.expected),
            Source::Generated(clip) => Some(clip.frames),
        }
    }

    /// Whether the frames come from a pipe, and so may never end.
    pub fn is_live(&self) -> bool {
        matches!(self.source, Source::Video { live: true, .. })
    }

    /// How many frames are best read at a time.
    pub fn batch(&self) -> usize {
        if matches!(self.source, Source::Video { .. }) { 1 } else { 16 }
    }

    /// Reads the next frames into `frames`, and returns their number. It is short only at the end,
    /// or if `monitor` interrupts the wait for a video.
    pub fn read(&mut self, frames: &mut [Vec<u8>], monitor: &dyn Monitor) -> Result<usize> {
        let start = self.times.len();
        let count = match &mut self.source {
            Source::Video { decoder, .. } => {
                let mut count = 0;
                while let Some(frame) = frames.get_mut(count)
                    && let Some(time) = decoder.read(frame, monitor)?
                {
                    self.times.extend(self.format.passthrough.map(|_| time));
                    count += 1;
                }
                count
            }
            Source::Images(sequence) => sequence.read(frames)?,
            Source::Generated(clip) => {
                parallel::map(frames.iter_mut().zip(start..clip.frames), |(frame, t)| {
                    *frame = clip.frame(t).0
                })
                .len()
            }
        };
        self.times.extend((self.times.len()..start + count).map(|t| t as f64 / self.format.rate));
        Ok(count)
    }

    /// Call it after the last frame. It returns a warning if a video was damaged but readable.
    pub fn finish(self) -> Result<Option<String>> {
        match self.source {
            Source::Video { decoder, .. } => decoder.finish(),
            _ => Ok(None),
        }
    }
}

/// Refuses a number of frames a second that no video can have.
pub fn check_rate(rate: f64) -> normsgd::Result<()> {
    crate::ensure!(
        (1e-4..=5e4).contains(&rate),
        "rate must be between 0.0001 and 50000 frames a second, not {rate}"
    );
    Ok(())
}
