//! The frames of a video, a stream or a folder of images.

use super::ffmpeg::Decoder;
use super::images;
use crate::{Clip, Shape};
use normsgd::{Monitor, parallel};
use normsgd_io::{Error, Result};
use std::fs;
use std::path::{Path, PathBuf};

/// Frames per second, where the source does not say.
const DEFAULT_RATE: f64 = 25.0;

/// Frames of one size, read in order.
pub struct Frames {
    source: Source,
    shape: Shape,
    read: usize,
}

enum Source {
    Video { decoder: Decoder, live: bool },
    Images(Vec<PathBuf>),
    Generated(Clip),
}

impl From<Clip> for Frames {
    fn from(clip: Clip) -> Self {
        Self { source: Source::Generated(clip), shape: clip.shape, read: 0 }
    }
}

impl Frames {
    /// Opens a folder of images, a file that ffmpeg decodes, or standard input if `path` is `-`.
    pub fn open(path: &Path) -> Result<Self> {
        let video = |decoder: Decoder, live| Self {
            shape: decoder.shape,
            source: Source::Video { decoder, live },
            read: 0,
        };
        if path == Path::new("-") {
            return Ok(video(Decoder::open(None, Path::new("standard input"))?, true));
        }
        let kind = fs::metadata(path).map_err(Error::io(path))?;
        if !kind.is_dir() {
            return Ok(video(Decoder::open(Some(path), path)?, !kind.is_file()));
        }
        let files = images::list(path)?;
        let first = files.first().ok_or_else(|| {
            Error::invalid(path, "this folder has no images (PNG, JPEG, BMP, TIFF or PNM)")
        })?;
        let (_, shape) = images::open(first)?;
        Ok(Self { source: Source::Images(files), shape, read: 0 })
    }

    /// The size of each frame.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Frames per second.
    pub fn rate(&self) -> f64 {
        match &self.source {
            Source::Video { decoder, .. } => decoder.rate.unwrap_or(DEFAULT_RATE),
            _ => DEFAULT_RATE,
        }
    }

    /// About how many frames there are in all. A video's header may be wrong, or not say.
    pub fn expected(&self) -> Option<usize> {
        match &self.source {
            Source::Video { decoder, .. } => {
                decoder.seconds.map(|s| (s * self.rate()).clamp(1.0, 1e9) as usize)
            }
            Source::Images(files) => Some(files.len()),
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
        let (start, shape) = (self.read, self.shape);
        let count = match &mut self.source {
            Source::Video { decoder, .. } => {
                let mut count = 0;
                while count < frames.len() && decoder.read(&mut frames[count], monitor)? {
                    count += 1;
                }
                count
            }
            Source::Images(files) => {
                let read =
                    parallel::map(frames.iter_mut().zip(&files[start..]), |(frame, path)| {
                        images::read(path, shape, "the first").map(|pixels| *frame = pixels)
                    });
                read.into_iter().collect::<Result<Vec<()>>>()?.len()
            }
            Source::Generated(clip) => {
                parallel::map(frames.iter_mut().zip(start..clip.frames), |(frame, t)| {
                    *frame = clip.frame(t).0
                })
                .len()
            }
        };
        self.read += count;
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
