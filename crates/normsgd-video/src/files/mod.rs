//! Video frames in, and a folder of masks and videos out.

mod ffmpeg;
mod folder;
mod frames;
mod images;
mod matrix;
mod results;
mod sample;
mod scene;
mod yuv;

pub use folder::Folder;
pub use frames::Frames;
pub use images::{list as image_files, read_roi};
pub use matrix::separate_matrix;
pub use sample::{Miniature, Still, Stills};
pub use scene::{load_scene, save_scene};

use crate::{Separated, Separator};
use normsgd::{Monitor, Progress, Silent, parallel};
use normsgd_io::{Error, Result};
use results::Results;

/// Separates all of `frames`, and stages the masks and videos in `folder` for the caller to publish.
///
/// `watch` sees each frame's result. A live stream's masks are published as they come, and an
/// interruption is its normal end. The answer is a list of warnings.
pub fn separate(
    mut frames: Frames,
    separator: &mut Separator,
    folder: &mut Folder,
    monitor: &dyn Monitor,
    mut watch: impl FnMut(&Separated) + Send,
) -> Result<Vec<String>> {
    let mut results = Results::new(folder, frames.shape(), frames.rate())?;
    let (live, expected, model) = (frames.is_live(), frames.expected(), separator.settings().model);
    // Reading a frame and writing its results each count as half of its work.
    let report = |halves: usize| {
        let done =
            expected.map_or(0.0, |expected| (halves as f64 / (2 * expected) as f64).min(1.0));
        monitor.progress(Progress { stage: "separating", done });
    };
    let fitting = Fitting { monitor, shown: model.method.is_some() };
    let fitting: &dyn Monitor = if live { &Silent } else { &fitting };

    let (mut window, mut read, size) = (Vec::<Vec<u8>>::new(), 0, separator.window());
    loop {
        let written = read;
        parallel::with_threads(model.threads, || {
            while read - written < size && !monitor.interrupted() {
                let (start, end) = (read - written, size.min(read - written + frames.batch()));
                let kept = window.len();
                window.resize(kept.max(end), Vec::new());
                let count = frames.read(&mut window[start..end], monitor)?;
                window.truncate(kept.max(start + count));
                read += count;
                report(read + written);
                if start + count < end {
                    break;
                }
            }
            Ok::<(), Error>(())
        })??;
        // A short end goes after what is left of the window before it.
        window.rotate_left(read - written);
        separator.separate(&window, window.len() - (read - written), fitting, |done| {
            done.iter().for_each(&mut watch);
            results.write(done)?;
            report(read + done[0].index + done.len());
            if live { folder.publish_frames() } else { Ok(()) }
        })?;
        if monitor.interrupted() && (!live || read == 0) {
            return Err(Error::Interrupted);
        } else if read - written < size {
            break;
        }
    }
    let damage = if monitor.interrupted() { None } else { frames.finish()? };
    Ok(damage.into_iter().chain(results.finish()?).collect())
}

/// The monitor of one window's fit, whose progress is worth showing only if it is slow.
struct Fitting<'a> {
    monitor: &'a dyn Monitor,
    shown: bool,
}

impl Monitor for Fitting<'_> {
    fn progress(&self, progress: Progress) {
        if self.shown {
            self.monitor.progress(Progress { stage: "fitting", ..progress });
        }
    }

    fn interrupted(&self) -> bool {
        self.monitor.interrupted()
    }
}
