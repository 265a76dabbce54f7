//! A generated video, separated and scored against its true masks.

use crate::console::Console;
use normsgd::parallel;
use normsgd_video::{self as video, Clip, Folder, Separator, Settings};
use std::io::Write;
use std::path::Path;
use std::time::Instant;

pub fn run(output: Option<&Path>, console: &Console) -> anyhow::Result<()> {
    let clip = Clip::new(192, 144, 300);
    let drawn = parallel::with_threads(None, || parallel::map(0..clip.frames, |t| clip.frame(t)))?;
    let (frames, truth): (Vec<_>, Vec<_>) = drawn.into_iter().unzip();
    let new_separator = || Separator::new(clip.shape, None, &Settings::default());

    let (start, mut separator, mut masks) = (Instant::now(), new_separator()?, Vec::new());
    separator.separate(&frames, 0, console, |done| {
        done.iter().for_each(|one| masks.extend_from_slice(one.mask));
        anyhow::Ok(())
    })?;
    anyhow::ensure!(masks.len() == clip.frames * clip.shape.pixels(), "interrupted");
    let (seconds, truth) = (start.elapsed().as_secs_f64(), truth.concat());
    let count = |mask: &[u8]| mask.iter().filter(|&&on| on > 0).count() as f64;
    let hits = masks.iter().zip(&truth).filter(|&(mask, truth)| mask & truth > 0).count() as f64;

    console.clear();
    let (mut out, shape) = (crate::console::stdout(), clip.shape);
    writeln!(
        out,
        "\nVideo: {} frames of {}×{}. The light changes, three balls roll by, and a crate",
        clip.frames, shape.width, shape.height
    )?;
    writeln!(out, "stands still for a third of the time.\n")?;
    writeln!(out, "Separated in {seconds:.2} s, at rank {}.", separator.summary().rank)?;
    let (recall, precision) = (100.0 * hits / count(&truth), 100.0 * hits / count(&masks));
    writeln!(
        out,
        "The masks find {recall:.1}% of the moving pixels, and {precision:.1}% of what they mark is right."
    )?;

    let Some(output) = output else {
        return Ok(writeln!(out, "To watch it, run: normsgd demo -o demo")?);
    };
    let mut folder = Folder::open(output, &[])?;
    let outcome = video::separate(clip.into(), &mut new_separator()?, &mut folder, console)?;
    outcome.warnings.iter().for_each(|warning| console.warn(warning));
    folder.publish()?;
    console.clear();
    Ok(writeln!(out, "The events, masks and videos are in {}.", output.display())?)
}
