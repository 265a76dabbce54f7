//! Times the library on frames in memory, for bench/video.py.
//!
//! `time_video masks|u8|f32|f64 FRAMES WIDTH HEIGHT CHANNELS OUT` reads raw bytes from FRAMES. It writes
//! the masks, or L as f32, to OUT, and prints the best of five times.

use normsgd::lowrank::video::{Separator, Settings, Shape};
use normsgd::lowrank::{self, Matrix, Values};
use normsgd::{Error, Silent};
use std::{env, fs, time::Instant};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = env::args().skip(1).collect();
    let [job, input, width, height, channels, out] = &args[..] else {
        return Err("usage: time_video masks|u8|f32|f64 FRAMES WIDTH HEIGHT CHANNELS OUT".into());
    };
    let shape =
        Shape { width: width.parse()?, height: height.parse()?, channels: channels.parse()? };
    let bytes = fs::read(input)?;
    let frames: Vec<&[u8]> = bytes.chunks_exact(shape.bytes()).collect();
    let (mut best, mut facts) = (f64::INFINITY, String::new());
    if job == "masks" {
        let mut masks = vec![0; frames.len() * shape.pixels()];
        for _ in 0..5 {
            let start = Instant::now();
            let settings = Settings { backgrounds: false, ..Settings::default() };
            let mut separator = Separator::new(shape, None, &settings)?;
            for window in frames.chunks(separator.window()) {
                separator.separate(window, 0, &Silent, |done| {
                    for one in done {
                        masks[one.index * shape.pixels()..][..shape.pixels()]
                            .copy_from_slice(one.mask);
                    }
                    Ok::<(), Error>(())
                })?;
            }
            best = best.min(start.elapsed().as_secs_f64());
            facts = format!(
                "rank {}, gap {:.1e}",
                separator.summary().rank,
                separator.summary().gap.unwrap_or(0.0)
            );
        }
        fs::write(out, masks)?;
    } else {
        let single: Vec<f32> = bytes.iter().map(|&level| level.into()).collect();
        let double: Vec<f64> = bytes.iter().map(|&level| level.into()).collect();
        let values: Values = match job.as_str() {
            "u8" => bytes[..].into(),
            "f32" => single[..].into(),
            _ => double[..].into(),
        };
        let matrix = Matrix::new(values, frames.len(), shape.bytes())?;
        // L and S are written out inside the timing, as the peers do it.
        let (mut low_rank, mut sparse) = (vec![0f32; bytes.len()], vec![0f32; bytes.len()]);
        for _ in 0..5 {
            let start = Instant::now();
            let found = lowrank::fit(matrix, &lowrank::Settings::default(), &Silent)?;
            normsgd::parallel::with_threads(None, || {
                found.background.low_rank(&found.weights(), &mut low_rank)?;
                found.background.sparse(matrix, &found.weights(), &mut sparse)
            })??;
            best = best.min(start.elapsed().as_secs_f64());
            facts = format!("rank {}, gap {:.1e}, {} steps", found.rank(), found.gap, found.steps);
        }
        fs::write(out, bytemuck::cast_slice(&low_rank))?;
    }
    println!("{best} {facts}");
    Ok(())
}
