//! Generated clips for the tests of `normsgd separate`.

use crate::scratch::Scratch;
use normsgd_video::{Clip, Frames};
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

pub const WIDTH: usize = 97;
pub const HEIGHT: usize = 71;

pub fn clip(frames: usize) -> Clip {
    Clip::new(WIDTH, HEIGHT, frames)
}

pub fn ppm(pixels: &[u8], width: usize) -> Vec<u8> {
    [format!("P6 {width} {} 255\n", pixels.len() / 3 / width).as_bytes(), pixels].concat()
}

/// A folder `in` of frames whose names sort wrongly as plain text.
pub fn with_images(frames: usize) -> Scratch {
    let scratch = Scratch::with(&[]);
    fs::create_dir(scratch.path("in")).unwrap();
    for t in 0..frames {
        scratch.write(&format!("in/frame{t}.ppm"), ppm(&clip(frames).frame(t).0, WIDTH));
    }
    scratch
}

/// The same, and the frames as a lossless `clip.avi`. It says so if there is no ffmpeg.
pub fn with_video(frames: usize) -> Option<Scratch> {
    if Command::new("ffmpeg").arg("-version").output().is_err() {
        // Written directly, so that the test harness does not hide it.
        io::stderr().write_all(b"skipped: ffmpeg is not installed\n").unwrap();
        return None;
    }
    let scratch = with_images(frames);
    ffmpeg(&scratch, "-r 12 -i in/frame%d.ppm -c:v ffv1 clip.avi");
    Some(scratch)
}

pub fn ffmpeg(scratch: &Scratch, line: &str) {
    let mut command = Command::new("ffmpeg");
    command.current_dir(scratch.path("")).args(["-v", "error", "-nostdin"]).args(line.split(' '));
    assert!(command.status().unwrap().success());
}

pub fn read_all(path: &Path) -> Vec<Vec<u8>> {
    let (mut frames, mut all) = (Frames::open(path).unwrap(), vec![Vec::new(); 400]);
    let count = frames.read(&mut all, &normsgd::Silent).unwrap();
    all.truncate(count);
    all
}

pub fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// With 255 as foreground, up to 50 as background, and the rest unscored.
pub fn f_measure(masks: &[Vec<u8>], truth: &[Vec<u8>]) -> f64 {
    assert_eq!(masks.len(), truth.len());
    let (masks, truth) = (masks.concat(), truth.concat());
    let count = |test: fn(u8, u8) -> bool| {
        masks.iter().zip(&truth).filter(|(m, t)| test(**m, **t)).count() as f64
    };
    let hits = count(|mask, truth| mask == 255 && truth == 255);
    let errors = count(|mask, truth| if mask == 255 { truth <= 50 } else { truth == 255 });
    2.0 * hits / (2.0 * hits + errors)
}

#[track_caller]
pub fn assert_masks(scratch: &Scratch, frames: usize) {
    let truth: Vec<_> = (0..frames).map(|t| clip(frames).frame(t).1).collect();
    let score = f_measure(&read_all(&scratch.path("out/masks")), &truth);
    assert!(score > 0.95, "{score}");
}

/// The last column that any mask marks.
pub fn rightmost(scratch: &Scratch) -> Option<usize> {
    let masks = read_all(&scratch.path("out/masks")).concat();
    (0..masks.len()).filter(|&pixel| masks[pixel] > 0).map(|pixel| pixel % WIDTH).max()
}

/// The rows of `out/events.csv`.
pub fn events(scratch: &Scratch) -> Vec<[f64; 8]> {
    let text = scratch.read("out/events.csv");
    let rows = text.strip_prefix("start,end,first_frame,last_frame,x,y,width,height\n").unwrap();
    let numbers = |row: &str| Vec::from_iter(row.split(',').map(|cell| cell.parse().unwrap()));
    rows.lines().map(|row| numbers(row).try_into().unwrap()).collect()
}
