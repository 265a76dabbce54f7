//! The masks, and the videos of the background and the foreground.

use super::ffmpeg::{Encoder, HOW_TO_INSTALL};
use super::folder::{Folder, frame_name};
use super::images::write_png;
use crate::{Separated, Shape};
use normsgd::parallel;
use normsgd_io::Result;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq)]
enum Layer {
    Mask,
    Background,
    Foreground,
}

enum Target {
    Video(Encoder),
    Images(PathBuf),
}

struct Track {
    layer: Layer,
    target: Target,
    shape: Shape,
    scratch: Vec<u8>,
}

pub struct Results {
    tracks: Vec<Track>,
}

impl Results {
    pub fn new(folder: &mut Folder, shape: Shape, rate: f64) -> Result<Self> {
        let track = |layer, target, shape| Track { layer, target, shape, scratch: Vec::new() };
        let masks = Target::Images(folder.stage("masks/")?);
        let mut tracks = vec![track(Layer::Mask, masks, Shape { channels: 1, ..shape })];
        for (layer, stem) in [(Layer::Background, "background"), (Layer::Foreground, "foreground")]
        {
            let name = format!("{stem}.mp4");
            let target = match Encoder::create(
                &folder.stage(&name)?,
                &folder.path().join(name),
                shape,
                rate,
            )? {
                Some(encoder) => Target::Video(encoder),
                None => Target::Images(folder.stage(&format!("{stem}/"))?),
            };
            tracks.push(track(layer, target, shape));
        }
        Ok(Self { tracks })
    }

    pub fn write(&mut self, done: &[Separated]) -> Result<()> {
        let written = parallel::map(&mut self.tracks, |track| {
            done.iter().try_for_each(|one| track.write(one))
        });
        written.into_iter().collect()
    }

    /// Ends the videos. It returns a warning if they had to be written as images.
    pub fn finish(self) -> Result<Option<String>> {
        let mut warning = None;
        for Track { layer, target, .. } in self.tracks {
            match target {
                Target::Video(encoder) => encoder.finish()?,
                Target::Images(_) if layer == Layer::Mask => {}
                Target::Images(_) => {
                    let what = "ffmpeg was not found, so the background and foreground are images";
                    warning = Some(format!("{what}; for videos, {HOW_TO_INSTALL}"));
                }
            }
        }
        Ok(warning)
    }
}

impl Track {
    fn write(&mut self, one: &Separated) -> Result<()> {
        let pixels = match self.layer {
            Layer::Mask => one.mask,
            Layer::Background => one.background,
            Layer::Foreground => {
                one.foreground(&mut self.scratch);
                &self.scratch
            }
        };
        match &mut self.target {
            Target::Video(encoder) => encoder.write(pixels),
            Target::Images(folder) => {
                write_png(&folder.join(frame_name(one.index)), pixels, self.shape)
            }
        }
    }
}
