//! What happened when: the spells of motion, and the frames that are not to be trusted.

use super::tracks::{Moment, Stretch, Tracks};
use crate::model::raster::blobs::union;
use crate::model::raster::region::Shape;
use crate::model::separated::{Separated, View};
use image::{Rgb, RgbImage};
use serde::Serialize;
use std::ops::Range;

/// Seconds of stillness that end an event.
const PAUSE: f64 = 1.0;
/// The longer side of an event's picture has at most this many pixels.
const PICTURE_SIDE: usize = 320;
/// So many events keep their pictures: those with the most motion.
pub const PICTURES: usize = 200;
/// A frame with this share of foreground is in doubt.
const CROWDED: f32 = 0.5;

/// A spell of real motion. Frames count from 1, as the masks' files do.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    /// The time of its first frame, in seconds from the video's first.
    pub start: f64,
    /// The time of its last frame.
    pub end: f64,
    /// Its first frame.
    pub first_frame: usize,
    /// Its last frame.
    pub last_frame: usize,
    /// The left of the box around all of its motion, in pixels.
    pub x: usize,
    /// The top of that box.
    pub y: usize,
    /// The box's width.
    pub width: usize,
    /// The box's height.
    pub height: usize,
}

struct Spell {
    first: Moment,
    last: Moment,
    bounds: [usize; 4],
    /// The moving pixels in the picture.
    peak: usize,
    picture: Option<RgbImage>,
}

/// Watches each frame's result, and keeps the events of the whole video.
pub struct Timeline {
    shape: Shape,
    /// The size of the frames that boxes are given in.
    original: [usize; 2],
    tracks: Tracks,
    spells: Vec<Spell>,
    times: Vec<f64>,
    foreground: Vec<f32>,
    moving: Vec<Range<usize>>,
    crowded: Vec<Range<usize>>,
    cuts: Vec<usize>,
}

/// Adds `frame` to the last span, if it comes within `gap` frames of it, or else starts a new one.
fn extend(spans: &mut Vec<Range<usize>>, frame: usize, gap: usize) {
    match spans.last_mut() {
        Some(last) if frame <= last.end + gap => last.end = frame + 1,
        _ => spans.push(frame..frame + 1),
    }
}

/// A time as minutes and seconds, or with hours too: `1:05.2`.
pub fn clock(seconds: f64) -> String {
    let tenths = (10.0 * seconds).round() as u64;
    let (hours, minutes, rest) = (tenths / 36_000, tenths / 600 % 60, tenths % 600);
    let rest = format!("{:02}.{}", rest / 10, rest % 10);
    if hours > 0 { format!("{hours}:{minutes:02}:{rest}") } else { format!("{minutes}:{rest}") }
}

impl Timeline {
    /// For frames of `shape`.
    pub fn new(shape: Shape) -> Self {
        Self::reduced(shape, [shape.width, shape.height])
    }

    /// For frames that were reduced from the `original` width and height.
    pub fn reduced(shape: Shape, original: [usize; 2]) -> Self {
        let (tracks, spells, times, foreground, moving, crowded, cuts) = Default::default();
        Self { shape, original, tracks, spells, times, foreground, moving, crowded, cuts }
    }

    /// Sees the next frame's result, and its time in seconds.
    pub fn watch(&mut self, separated: &Separated, time: f64) {
        let now = Moment { frame: self.times.len(), time };
        self.times.push(time);
        self.foreground.push(separated.foreground);
        match separated.view {
            View::Same => {}
            View::New if self.moving.last().is_some_and(|span| span.end == now.frame) => {}
            View::New => self.cuts.push(now.frame),
            View::Moving => extend(&mut self.moving, now.frame, 0),
        }
        if separated.view != View::Same {
            self.tracks = Tracks::default();
        }
        if separated.foreground > CROWDED {
            extend(&mut self.crowded, now.frame, 25);
        }

        let stretches = self.tracks.follow(separated.objects, separated.shift, now, self.shape);
        let Some(first) =
            stretches.iter().map(|stretch| stretch.since).min_by_key(|since| since.frame)
        else {
            return;
        };
        let bounds =
            stretches.iter().map(|stretch| stretch.bounds).reduce(union).unwrap_or_default();
        let mut spell = Spell { first, last: now, bounds, peak: 0, picture: None };
        while let Some(earlier) =
            self.spells.pop_if(|earlier| !spell.first.is_past(earlier.last, PAUSE))
        {
            spell.first =
                if earlier.first.frame < spell.first.frame { earlier.first } else { spell.first };
            spell.bounds = union(spell.bounds, earlier.bounds);
            if earlier.peak > spell.peak {
                (spell.peak, spell.picture) = (earlier.peak, earlier.picture);
            }
        }
        let (area, is_new) = (stretches.iter().map(|stretch| stretch.area).sum(), spell.peak == 0);
        if area > spell.peak + spell.peak / 2 {
            (spell.peak, spell.picture) = (area, Some(self.picture(separated.frame, &stretches)));
        }
        if is_new && self.spells.len() >= PICTURES {
            let shown = self.spells.iter_mut().filter(|spell| spell.picture.is_some());
            shown.min_by_key(|spell| spell.peak).into_iter().for_each(|least| least.picture = None);
        }
        self.spells.push(spell);
    }

    /// The frame, reduced, with a box around each thing that moves.
    fn picture(&self, frame: &[u8], stretches: &[Stretch]) -> RgbImage {
        let (mut image, step) = self.shape.reduce(frame, PICTURE_SIDE);
        for [left, top, right, bottom] in stretches.iter().map(|stretch| stretch.bounds) {
            let [left, top, right, bottom] =
                [left, top, right - 1, bottom - 1].map(|at| (at / step) as u32);
            let across = (left..=right).flat_map(|x| [(x, top), (x, bottom)]);
            for (x, y) in across.chain((top..=bottom).flat_map(|y| [(left, y), (right, y)])) {
                image.put_pixel(x, y, Rgb([255, 200, 0]));
            }
        }
        image
    }

    /// The events so far, in order. The last may still be going on.
    pub fn events(&self) -> Vec<Event> {
        let size = [self.shape.width, self.shape.height];
        let event = |&Spell { first, last, bounds, .. }: &Spell| {
            let [x, y] = [0, 1].map(|axis| bounds[axis] * self.original[axis] / size[axis]);
            let [right, bottom] =
                [0, 1].map(|axis| (bounds[axis + 2] * self.original[axis]).div_ceil(size[axis]));
            let (start, end, first_frame, last_frame) =
                (first.time, last.time, first.frame + 1, last.frame + 1);
            Event {
                start,
                end,
                first_frame,
                last_frame,
                x,
                y,
                width: right - x,
                height: bottom - y,
            }
        };
        self.spells.iter().map(event).collect()
    }

    /// For each event, its busiest frame, unless [`PICTURES`] others have more motion.
    pub fn pictures(&self) -> impl Iterator<Item = Option<&RgbImage>> {
        self.spells.iter().map(|spell| spell.picture.as_ref())
    }

    /// Each frame's time in seconds.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// Each frame's share of foreground.
    pub fn foreground(&self) -> &[f32] {
        &self.foreground
    }

    /// The spans of frames, from 0, in which the camera pans or zooms. Their masks are empty.
    pub fn camera_motion(&self) -> &[Range<usize>] {
        &self.moving
    }

    /// The frames, from 0, at which a cut or a sudden change of light began a new background.
    pub fn cuts(&self) -> &[usize] {
        &self.cuts
    }

    /// Where the masks and events are not to be trusted, a sentence each.
    pub fn warnings(&self) -> Vec<String> {
        let list = |spans: &[Range<usize>]| {
            let span = |span: &Range<usize>| {
                format!("{} to {}", clock(self.times[span.start]), clock(self.times[span.end - 1]))
            };
            let mut words = Vec::from_iter(spans.iter().take(4).map(span));
            words.extend((spans.len() > 4).then(|| format!("{} more times", spans.len() - 4)));
            (!words.is_empty()).then(|| words.join(", "))
        };
        let moving = list(&self.moving).map(|spans| {
            format!("the camera moves from {spans}, so those frames have empty masks and no events")
        });
        let crowded = list(&self.crowded).map(|spans| {
            format!("over half of the picture is foreground from {spans}; check that the camera and the light held still")
        });
        moving.into_iter().chain(crowded).collect()
    }
}
