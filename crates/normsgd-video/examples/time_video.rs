//! Times the masks of frames in memory, for bench/video.py.
//!
//! `time_video FRAMES WIDTH HEIGHT CHANNELS MASKS` reads raw bytes, writes every tenth mask, and
//! prints the best of three times.

use normsgd::{Error, Silent};
use normsgd_video::{Separator, Settings, Shape};
use std::{env, fs, time::Instant};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = env::args().skip(1).collect();
    let [input, width, height, channels, output] = &args[..] else {
        return Err("usage: time_video FRAMES WIDTH HEIGHT CHANNELS MASKS".into());
    };
    let shape =
        Shape { width: width.parse()?, height: height.parse()?, channels: channels.parse()? };
    let bytes = fs::read(input)?;
    let frames: Vec<&[u8]> = bytes.chunks_exact(shape.bytes()).collect();
    let (mut best, mut masks) = (f64::INFINITY, Vec::new());
    for _ in 0..3 {
        masks.clear();
        let (start, settings) =
            (Instant::now(), Settings { backgrounds: false, ..Settings::default() });
        let mut separator = Separator::new(shape, None, &settings)?;
        for window in frames.chunks(separator.window()) {
            separator.separate(window, 0, &Silent, |done| {
                done.iter()
                    .filter(|one| one.index % 10 == 0)
                    .for_each(|one| masks.extend_from_slice(one.mask));
                Ok::<(), Error>(())
            })?;
        }
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{best}");
    Ok(fs::write(output, masks)?)
}
