//! Which of a mask's objects really move.
//!
//! A leaf or a reflection that gets into the mask flickers where it is, and a clock's digits jump.
//! Only something that travels, step by step, is motion.

use crate::model::raster::blobs::{Object, union};
use crate::model::raster::region::Shape;
use crate::model::raster::thumbnail::Shift;

/// The most objects of a frame that are followed.
const OBJECTS: usize = 64;
/// The least step, as a share of the frame's diagonal.
const STEP: f32 = 0.005;
/// An object must travel farther than a branch swings: its own length, within these shares of the diagonal,
const TRAVEL: [f32; 2] = [0.07, 0.1];
/// in this many steps.
const STEPS: usize = 4;
/// One that is taller than any line of text, by this share of the frame's height, needs half of each.
const TALL: f32 = 0.15;
/// Seconds after which an object that has not moved must prove itself again.
const REST: f64 = 2.0;

/// A frame, and its time in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub frame: usize,
    pub time: f64,
}

impl Moment {
    /// Whether more than `seconds` have passed since `earlier`, and some frames too.
    pub fn is_past(self, earlier: Self, seconds: f64) -> bool {
        self.time - earlier.time > seconds && self.frame > earlier.frame + 2
    }
}

/// An object's motion up to the present frame.
pub struct Stretch {
    pub since: Moment,
    pub bounds: [usize; 4],
    pub area: usize,
}

#[derive(Clone)]
struct Track {
    object: Object,
    seen: Moment,
    /// Where and when it last made a step.
    anchor: [f32; 2],
    moved: Moment,
    /// When the motion that is not yet reported began, and the box around it.
    since: Moment,
    bounds: [usize; 4],
    /// Where it set out, how far it has got, and in how many steps.
    origin: [f32; 2],
    farthest: f32,
    steps: usize,
    /// The sum of the moves in which it kept its size.
    glide: [f32; 2],
    real: bool,
}

fn distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

fn length(object: &Object) -> f32 {
    let [left, top, right, bottom] = object.bounds;
    (right - left).max(bottom - top) as f32
}

impl Track {
    fn new(object: Object, now: Moment) -> Self {
        let (Object { centre, bounds, .. }, glide) = (object, [0.0; 2]);
        Self {
            object,
            seen: now,
            anchor: centre,
            moved: now,
            since: now,
            bounds,
            origin: centre,
            farthest: 0.0,
            steps: 0,
            glide,
            real: false,
        }
    }

    /// Whether `object` may be this one, a frame or two on.
    fn reaches(&self, object: &Object) -> bool {
        let (a, b, margin) =
            (self.object.bounds, object.bounds, length(object).min(length(&self.object)) as usize);
        (0..2).all(|axis| a[axis] < b[axis + 2] + margin && b[axis] < a[axis + 2] + margin)
    }

    fn follow(&mut self, object: Object, now: Moment, shape: Shape) -> Option<Stretch> {
        let diagonal = (shape.width as f32).hypot(shape.height as f32);
        let (last, step) =
            (std::mem::replace(&mut self.object, object), (STEP * diagonal).max(1.0));
        if now.is_past(self.moved, REST) {
            *self = Self::new(last, self.seen);
            self.object = object;
        }
        (self.seen, self.bounds) = (now, union(self.bounds, object.bounds));
        if 2 * object.area.max(last.area) < 3 * object.area.min(last.area) {
            self.glide = [0, 1].map(|i| self.glide[i] + object.centre[i] - last.centre[i]);
        }
        if self.real {
            if distance(object.centre, self.anchor) < step {
                return None;
            }
        } else {
            let gone = distance(object.centre, self.origin);
            if gone < self.farthest + step {
                // An object that has stood sets out with its first step.
                if self.steps == 0 && now.is_past(self.since, 0.5) {
                    self.since = now;
                }
                return None;
            }
            (self.farthest, self.steps) = (gone, self.steps + 1);
            let tall = (object.bounds[3] - object.bounds[1]) as f32 > TALL * shape.height as f32;
            let [near, far] = TRAVEL.map(|share| share * diagonal);
            let (travel, steps) = if tall {
                (far / 2.0, STEPS / 2)
            } else {
                (length(&object).clamp(near, far), STEPS)
            };
            self.real = self.steps >= steps && gone.min(distance(self.glide, [0.0; 2])) >= travel;
        }
        (self.anchor, self.moved) = (object.centre, now);
        self.real.then(|| Stretch {
            since: std::mem::replace(&mut self.since, now),
            bounds: std::mem::replace(&mut self.bounds, object.bounds),
            area: object.area,
        })
    }
}

#[derive(Default)]
pub struct Tracks(Vec<Track>);

impl Tracks {
    /// Follows the objects into the next frame, and returns the real motion that ends there.
    pub fn follow(
        &mut self,
        objects: &[Object],
        shift: Shift,
        now: Moment,
        shape: Shape,
    ) -> Vec<Stretch> {
        let (mut unmatched, mut stretches) = (std::mem::take(&mut self.0), Vec::new());
        for &object in objects.iter().take(OBJECTS) {
            // A shake is no travel.
            let object =
                Object { centre: [0, 1].map(|i| object.centre[i] - shift[i] as f32), ..object };
            let near = unmatched.iter().enumerate().filter(|(_, track)| track.reaches(&object));
            let unlike = |track: &Track| {
                distance(track.object.centre, object.centre)
                    + (length(&track.object) - length(&object)).abs()
            };
            let best = near.min_by(|a, b| unlike(a.1).total_cmp(&unlike(b.1))).map(|(at, _)| at);
            let mut track =
                best.map_or_else(|| Track::new(object, now), |at| unmatched.swap_remove(at));
            stretches.extend(track.follow(object, now, shape));
            self.0.push(track);
        }
        // A real object may pass behind a post. Anything else must be seen in nearly every frame.
        unmatched.retain(|track| {
            now.frame <= track.seen.frame + 1 || (track.real && !now.is_past(track.seen, 0.3))
        });
        self.0.extend(unmatched);
        stretches
    }
}
