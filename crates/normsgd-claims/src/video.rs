//! Claim 5: on video, Norm-SGD reaches a lower rank and a sparser foreground in less time.

use crate::markdown;
use anyhow::Result;
use normsgd::Silent;
use normsgd::compare::{self, End, Grid};
use normsgd::lowrank::{Matrix, Settings};
use normsgd_report::comparison_page;
use normsgd_report::text::{name, percent, rounded};
use normsgd_video::{Clip, Frames, Miniature};
use std::path::{Path, PathBuf};

pub fn run(videos: &[PathBuf], output: &Path) -> Result<()> {
    one("generated", Clip::new(40, 30, Miniature::FRAMES).into(), output)?;
    videos.iter().try_for_each(|path| {
        one(&path.file_name().unwrap_or_default().to_string_lossy(), Frames::open(path)?, output)
    })
}

fn one(subject: &str, frames: Frames, output: &Path) -> Result<()> {
    let video = Miniature::read(frames, Miniature::FRAMES, Miniature::PIXELS, &Silent)?;
    let matrix = Matrix::new(&video.levels[..], video.frames, video.pixels)?;
    let found = compare::lowrank(matrix, &Settings::default(), &Grid::default(), &Silent)?;
    std::fs::write(output.join(format!("{subject}.html")), comparison_page(subject, &found, None))?;

    let measures: [&dyn Fn(&End) -> f64; 3] =
        [&|end| end.structure as f64, &|end| end.foreground.unwrap_or(f64::NAN), &|end| {
            found.gap(end.objective)
        }];
    let cells = |label: &str, [rank, foreground, gap]: [f64; 3], seconds: String| {
        vec![label.into(), rank.to_string(), percent(foreground, 3), percent(gap, 2), seconds]
    };
    let ends = [0, 1, 2].map(|m| measures.map(|measure| found.methods[m].best().median(measure)));
    let seconds = [0, 1, 2].map(|m| found.methods[m].seconds());
    let rows =
        (0..3).map(|m| cells(name(found.methods[m].method), ends[m], rounded(seconds[m], 2)));
    let optimum = cells("Optimum", measures.map(|measure| measure(&found.optimum)), String::new());

    markdown::heading(&format!(
        "5. Video: {subject}, {} frames of {} pixels",
        video.frames, video.pixels
    ));
    markdown::table("Method | Rank | Foreground | Gap | Seconds", rows.chain([optimum]));
    markdown::verdicts([
        ("A lower rank than Prox-SGD", ends[0][0] < ends[1][0]),
        ("A sparser foreground than Prox-SGD", ends[0][1] < ends[1][1]),
        ("Less time than Prox-SGD", seconds[0] < seconds[1]),
        ("A lower objective than RDA", ends[0][2] < ends[2][2]),
    ]);
    Ok(())
}
