//! A run over a whole video.

use super::results::{Results, write_events};
use super::{Folder, Frames, Still, images};
use crate::{Separated, Separator, Timeline};
use normsgd::{Monitor, Progress, Silent, parallel};
use normsgd_io::{Error, Result};

/// A live stream's masks wait for a window, so its default one has at most this many frames.
const LIVE_WINDOW: usize = 300;

/// What a run over a whole video found.
pub struct Outcome {
    /// The events, and each frame's time.
    pub timeline: Timeline,
    /// A busy frame beside its results.
    pub still: Option<Still>,
    /// Whether `background.mp4` and `foreground.mp4` were written.
    pub videos: bool,
    /// Damage to the input, results that could not be written, and masks not to be trusted.
    pub warnings: Vec<String>,
}

/// Separates all of `frames`, and stages the results in `folder` for the caller to publish.
///
/// Those are the events, a picture of the empty scene and, if the separator draws backgrounds, the
/// masks and videos. A live stream's masks and events are published as they come.
pub fn separate(
    frames: Frames,
    separator: &mut Separator,
    folder: &mut Folder,
    monitor: &dyn Monitor,
) -> Result<Outcome> {
    let (format, live) = (frames.format(), frames.is_live());
    let (events, picture) = (folder.stage("events.csv")?, folder.stage("background.png")?);
    let mut results = if separator.settings().backgrounds {
        Results::new(folder, &format)?
    } else {
        Results::default()
    };
    let (mut still, mut busiest, mut published) = (None, -1.0, None);
    let (timeline, mut warnings) = follow(frames, separator, monitor, |done, timeline| {
        for one in done.iter().filter(|one| one.foreground < 0.5) {
            if one.foreground > 1.25 * busiest {
                (still, busiest) = (Some(Still::new(one, format.shape)), one.foreground);
            }
        }
        results.write(done, timeline.times())?;
        if live {
            folder.publish_frames()?;
            if let now = Some(timeline.events())
                && now != published
            {
                write_events(&events, now.as_deref().unwrap_or_default())?;
                folder.move_in("events.csv")?;
                published = now;
            }
        }
        Ok(())
    })?;
    write_events(&events, &timeline.events())?;
    if let Some(scene) = separator.main_scene() {
        images::write_png(&picture, &scene.picture(), format.shape)?;
    }
    let (failures, videos) = results.finish();
    warnings.extend(failures);
    Ok(Outcome { timeline, still, videos, warnings })
}

/// Separates all of `frames`, and hands them to `sink` a few at a time, with the timeline so far.
///
/// An interruption is the normal end of a live stream. The answer is the timeline, and warnings.
pub fn follow(
    mut frames: Frames,
    separator: &mut Separator,
    monitor: &dyn Monitor,
    mut sink: impl FnMut(&[Separated], &Timeline) -> Result<()> + Send,
) -> Result<(Timeline, Vec<String>)> {
    let mut timeline = Timeline::reduced(frames.shape(), frames.original());
    let (live, expected, model) = (frames.is_live(), frames.expected(), separator.settings().model);
    // Reading a frame and writing its results each count as half of its work.
    let report = |halves: usize| {
        let done =
            expected.map_or(0.0, |expected| (halves as f64 / (2 * expected) as f64).min(1.0));
        monitor.progress(Progress { stage: "separating", done });
    };
    let fitting = Fitting { monitor, shown: model.method.is_some() };
    let fitting: &dyn Monitor = if live { &Silent } else { &fitting };

    let most = if live && separator.settings().window.is_none() { LIVE_WINDOW } else { usize::MAX };
    let (mut window, mut read, size) = (Vec::<Vec<u8>>::new(), 0, separator.window().min(most));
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
        let times = frames.times();
        separator.separate(&window, window.len() - (read - written), fitting, |done| {
            done.iter().for_each(|one| timeline.watch(one, times[one.index]));
            report(read + done[0].index + done.len());
            sink(done, &timeline)
        })?;
        if monitor.interrupted() && (!live || read == 0) {
            return Err(Error::Interrupted);
        } else if read - written < size {
            break;
        }
    }
    let damage = if monitor.interrupted() { None } else { frames.finish()? };
    let warnings = damage.into_iter().chain(separator.warnings(&timeline)).collect();
    Ok((timeline, warnings))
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
