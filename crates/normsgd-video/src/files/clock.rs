//! A video's format and its frames' times, from ffmpeg's log.

use super::format::{DEFAULT_RATE, Format};
use crate::Shape;
use std::sync::mpsc::Receiver;
use std::time::Duration;

/// A fact from ffmpeg's log.
pub enum Fact {
    /// The option that makes this version keep each frame's time.
    Passthrough(&'static str),
    Rate(f64),
    Seconds(f64),
    /// The seconds in a step of the frames' stamps.
    Tick(f64),
    Frame(Stamp),
}

#[derive(Clone, Copy)]
pub struct Stamp {
    index: usize,
    ticks: Option<i64>,
    aspect: [usize; 2],
    size: [usize; 2],
}

pub fn fact(line: &str) -> Option<Fact> {
    let after = |key: &str| line.split_once(key)?.1.split([' ', ',']).find(|word| !word.is_empty());
    let pair = |key: &str, mark: char| {
        let (a, b) = after(key)?.split_once(mark)?;
        Some([a.parse::<usize>().ok()?, b.parse().ok()?]).filter(|pair| !pair.contains(&0))
    };
    if line.starts_with("n:") {
        let (index, ticks) = (after("n:")?.parse().ok()?, after(" pts:")?.parse().ok());
        Some(Fact::Frame(Stamp {
            index,
            ticks,
            aspect: pair(" sar:", '/').unwrap_or([1, 1]),
            size: pair(" s:", 'x')?,
        }))
    } else if line.starts_with("config in time_base:") {
        pair("time_base:", '/').map(|[a, b]| Fact::Tick(a as f64 / b as f64))
    } else if let Some(version) = line.strip_prefix("libavformat") {
        let mut parts = version.split('.').map(|part| part.trim().parse::<u32>().ok());
        // That is ffmpeg 5.1, which renamed the option.
        Some(Fact::Passthrough(if (parts.next()??, parts.next()??) < (59, 27) {
            "-vsync"
        } else {
            "-fps_mode"
        }))
    } else if line.starts_with("Duration: ") {
        let mut parts = after("Duration: ")?.split(':');
        parts
            .try_fold(0.0, |sum, part| Some(60.0 * sum + part.parse::<f64>().ok()?))
            .map(Fact::Seconds)
    } else if line.starts_with("Stream #") && line.contains(": Video: ") {
        let rate = |unit| {
            line.split(", ")
                .find_map(|part| part.strip_suffix(unit)?.replace('k', "e3").parse().ok())
        };
        rate(" fps").or(rate(" tbr")).filter(|&rate| rate > 0.0).map(Fact::Rate)
    } else {
        None
    }
}

/// Turns the frames' stamps into times that start at 0 and always rise.
pub struct Clock {
    facts: Receiver<Fact>,
    tick: f64,
    /// The latest stamp from the log.
    stamp: Option<Stamp>,
    index: usize,
    /// The last frame's time, and the last stamp that was used with its time.
    time: Option<f64>,
    origin: Option<(i64, f64)>,
}

/// A frame is logged before it is sent, so its line is there or on its way.
const LOG_DELAY: Duration = Duration::from_secs(1);

impl Clock {
    /// Reads the log up to the first frame. It returns the format of frames of `shape`, and the
    /// video's length in seconds if that is stated.
    pub fn start(facts: Receiver<Fact>, shape: Shape) -> (Self, Format, Option<f64>) {
        let (mut format, mut rate, mut seconds) = (Format::new(shape), None, None);
        let mut clock = Self { facts, tick: 0.0, stamp: None, index: 0, time: None, origin: None };
        while let Some(fact) =
            clock.stamp.is_none().then(|| clock.facts.recv_timeout(LOG_DELAY).ok()).flatten()
        {
            match fact {
                Fact::Passthrough(option) => {
                    format.passthrough = format.passthrough.or(Some(option))
                }
                Fact::Rate(value) => rate = rate.or(Some(value)),
                Fact::Seconds(value) => seconds = Some(value),
                Fact::Tick(value) => clock.tick = value,
                Fact::Frame(stamp) => {
                    (format.aspect, format.original, clock.stamp) =
                        (stamp.aspect, stamp.size, Some(stamp))
                }
            }
        }
        format.rate = rate.unwrap_or(DEFAULT_RATE);
        (clock, format, seconds)
    }

    /// The next frame's time. One whose stamp is missing or goes back comes `period` after the last.
    pub fn next(&mut self, period: f64) -> f64 {
        while self.stamp.is_some_and(|stamp| stamp.index < self.index) {
            match self.facts.recv_timeout(LOG_DELAY) {
                Ok(Fact::Frame(stamp)) => self.stamp = Some(stamp),
                Ok(_) => {}
                Err(_) => break,
            }
        }
        let ticks =
            self.stamp.filter(|stamp| stamp.index == self.index).and_then(|stamp| stamp.ticks);
        let stamped = ticks
            .zip(self.origin)
            .map(|(ticks, (from, time))| time + ticks.saturating_sub(from) as f64 * self.tick);
        let time = stamped.filter(|&time| Some(time) > self.time).unwrap_or_else(|| {
            let time = self.time.map_or(0.0, |last| last + period);
            self.origin = ticks.map(|ticks| (ticks, time)).or(self.origin);
            time
        });
        (self.index, self.time) = (self.index + 1, Some(time));
        time
    }
}
