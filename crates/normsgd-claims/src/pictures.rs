//! The README's two pictures, from generated data.

use crate::{markdown, planted};
use anyhow::{Context, Result};
use normsgd::Silent;
use normsgd::compare::{self, Grid};
use normsgd::linear::{Alpha, Settings};
use normsgd_report::{identification_picture, video_strip};
use normsgd_video::{self as video, Clip, Separator, Still};
use std::fs;
use std::path::Path;

pub fn run(output: &Path) -> Result<()> {
    let settings = Settings { alpha: Alpha::Value(0.02), ..Settings::default() };
    let found =
        compare::linear(&planted::data(4000, 60, 12)?, None, &settings, &Grid::default(), &Silent)?;
    fs::write(
        output.join("identification.svg"),
        identification_picture(&found).context("no picture")?,
    )?;

    let clip = Clip::new(224, 168, 300);
    let frames: Vec<_> = (0..clip.frames).map(|t| clip.frame(t).0).collect();
    let (mut separator, mut still) =
        (Separator::new(clip.shape, None, &video::Settings::default())?, None);
    separator.separate(&frames, 0, &Silent, |done| {
        // By this frame the crate has stood still for 80.
        let chosen = done.iter().find(|separated| separated.index == 180);
        chosen.inspect(|separated| still = Some(Still::new(separated, clip.shape)));
        anyhow::Ok(())
    })?;
    fs::write(output.join("video-strip.jpg"), video_strip(&still.context("no such frame")?))?;

    markdown::heading("Pictures");
    println!("identification.svg and video-strip.jpg are in {}.", output.display());
    Ok(())
}
