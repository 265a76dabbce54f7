//! The files of a separation: the masks and videos as they come, then the events and the picture.

use super::encoder::{Encoder, MAX_SIDE};
use super::ffmpeg::HOW_TO_INSTALL;
use super::folder::{Folder, frame_name};
use super::format::Format;
use super::images::write_png;
use crate::{Event, Separated, Shape};
use normsgd::parallel;
use normsgd_io::{Result, write_atomically};
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
enum Layer {
    Mask,
    Background,
    Foreground,
}

enum Target {
    Video(Box<Encoder>),
    Images,
    /// A video that could not be written, and why. The other results are worth having without it.
    Failed(String),
}

struct Track {
    layer: Layer,
    target: Target,
    path: PathBuf,
    shape: Shape,
    scratch: Vec<u8>,
}

#[derive(Default)]
pub struct Results {
    tracks: Vec<Track>,
    warning: Option<String>,
}

impl Results {
    pub fn new(folder: &mut Folder, format: &Format) -> Result<Self> {
        let (shape, mut warning) = (format.shape, None);
        let track =
            |layer, target, path, shape| Track { layer, target, path, shape, scratch: Vec::new() };
        let mut tracks = vec![track(
            Layer::Mask,
            Target::Images,
            folder.stage("masks/")?,
            Shape { channels: 1, ..shape },
        )];
        for (layer, stem) in [(Layer::Background, "background"), (Layer::Foreground, "foreground")]
        {
            let (name, fits) = (format!("{stem}.mp4"), shape.width.max(shape.height) <= MAX_SIDE);
            let path = folder.stage(&name)?;
            let encoder = if fits {
                Encoder::create(&path, &folder.path().join(name), format)?
            } else {
                None
            };
            tracks.push(match encoder {
                Some(encoder) => track(layer, Target::Video(encoder.into()), path, shape),
                None => {
                    let what = "so the background and foreground are images";
                    warning = Some(match fits {
                        true => {
                            format!("ffmpeg was not found, {what}; for videos, {HOW_TO_INSTALL}")
                        }
                        false => {
                            format!("a video's sides can have at most {MAX_SIDE} pixels, {what}")
                        }
                    });
                    track(layer, Target::Images, folder.stage(&format!("{stem}/"))?, shape)
                }
            });
        }
        Ok(Self { tracks, warning })
    }

    /// `times` has those of all frames so far.
    pub fn write(&mut self, done: &[Separated], times: &[f64]) -> Result<()> {
        let written = parallel::map(&mut self.tracks, |track| {
            done.iter().try_for_each(|one| track.write(one, times[one.index]))
        });
        written.into_iter().collect()
    }

    /// Ends the videos. It returns warnings, and whether the videos are there.
    pub fn finish(self) -> (Vec<String>, bool) {
        let (mut warnings, mut videos) = (Vec::from_iter(self.warning), 0);
        for Track { target, path, .. } in self.tracks {
            let failure = match target {
                Target::Video(encoder) => {
                    encoder.finish().inspect(|()| videos += 1).err().map(|error| error.to_string())
                }
                Target::Images => None,
                Target::Failed(cause) => Some(cause),
            };
            if let Some(cause) = failure {
                let _ = fs::remove_file(path);
                warnings.push(format!("{cause}; the other results are complete"));
            }
        }
        (warnings, videos == 2)
    }
}

impl Track {
    fn write(&mut self, one: &Separated, time: f64) -> Result<()> {
        let pixels = match self.layer {
            Layer::Mask => one.mask,
            Layer::Background => one.background,
            Layer::Foreground => {
                one.foreground(&mut self.scratch);
                &self.scratch
            }
        };
        match &mut self.target {
            Target::Video(encoder) => {
                if let Err(error) = encoder.write(pixels, time) {
                    self.target = Target::Failed(error.to_string());
                }
                Ok(())
            }
            Target::Images => write_png(&self.path.join(frame_name(one.index)), pixels, self.shape),
            Target::Failed(_) => Ok(()),
        }
    }
}

pub fn write_events(path: &Path, events: &[Event]) -> Result<()> {
    write_atomically(path, |out| {
        writeln!(out, "start,end,first_frame,last_frame,x,y,width,height")?;
        events.iter().try_for_each(
            |&Event { start, end, first_frame, last_frame, x, y, width, height }| {
                let [start, end] = [start, end].map(|time| (time * 1e6).round() / 1e6);
                writeln!(out, "{start},{end},{first_frame},{last_frame},{x},{y},{width},{height}")
            },
        )
    })
}
