//! How the camera moved between two images, by correlating their textures.
//!
//! A texture is the brightness less its surroundings, clipped. So the light hardly matters, and an
//! object in the way only weakens the peak.

use crate::model::raster::pixels::quantile;
use crate::model::raster::thumbnail::{LUMA, Shift, Thumbnail};
use normsgd::simd::vectorized;
use std::ops::Range;

/// A correlation of this much is a match.
const MATCH: f32 = 0.5;
/// The search reaches this share of the image's longer side.
pub const REACH: f32 = 0.125;
/// A zone whose texture has a smaller mean square shows no motion.
const PLAIN: f32 = 60.0;
/// Zones across and down, whose shifts must agree on the camera's motion.
const ZONES: [usize; 2] = [4, 3];

/// An image's texture at one size.
pub struct Texture {
    width: usize,
    values: Vec<i16>,
    energy: f32,
    /// The same at half the size, for searches.
    coarser: Option<Box<Texture>>,
}

/// In a thumbnail's pixels: the shift, and how far a zoom moves the corners.
pub type Motion = [f32; 3];

/// A zone's place from the centre, and its shift.
type Match = ([f32; 2], [f32; 2]);

impl Texture {
    /// With `levels` coarser sizes.
    pub fn new(thumbnail: &Thumbnail, levels: usize) -> Self {
        Self::of(&thumbnail.planes[LUMA], thumbnail.grid.width, levels)
    }

    fn of(luma: &[u8], width: usize, levels: usize) -> Self {
        let (mut values, len) = (vec![0; luma.len()], luma.len().saturating_sub(4 * width));
        let mut half = vec![0; if levels > 0 { luma.len() / 4 } else { 0 }];
        let energy = vectorized(
            #[inline(always)]
            || {
                if len > 0 {
                    let [up, left, centre, right, down] =
                        [0, 2 * width - 2, 2 * width, 2 * width + 2, 4 * width]
                            .map(|at| &luma[at..][..len]);
                    let out = &mut values[2 * width..][..len];
                    for i in 0..len {
                        let [up, left, centre, right, down] =
                            [up[i], left[i], centre[i], right[i], down[i]].map(i16::from);
                        out[i] = (4 * centre - up - left - right - down).clamp(-48, 48);
                    }
                    for row in values.chunks_exact_mut(width) {
                        row[..2].fill(0);
                        row[width - 2..].fill(0);
                    }
                }
                for (out, rows) in
                    half.chunks_exact_mut(width / 2).zip(luma.chunks_exact(2 * width))
                {
                    let pairs = rows.as_chunks().0.iter().zip(rows[width..].as_chunks().0);
                    for (out, ([a, b], [c, d])) in out.iter_mut().zip(pairs) {
                        *out = (([a, b, c, d].map(|&level| u16::from(level)).iter().sum::<u16>())
                            >> 2) as u8;
                    }
                }
                dot(&values, &values)
            },
        );
        let coarser = (levels > 0).then(|| Box::new(Self::of(&half, width / 2, levels - 1)));
        Self { width, values, energy, coarser }
    }

    fn height(&self) -> usize {
        self.values.len() / self.width
    }

    /// The correlation with `other` at a shift. A row's end wraps into the next, which costs little.
    pub fn correlation(&self, other: &Self, [dx, dy]: Shift) -> f32 {
        let offset = dy * self.width as isize + dx;
        let [a, b] = [-offset, offset].map(|skip| (skip.max(0) as usize).min(self.values.len()));
        let sum = vectorized(
            #[inline(always)]
            || dot(&self.values[a..], &other.values[b..]),
        );
        sum / (self.energy * other.energy + 1.0).sqrt()
    }

    /// Where `other` shows this image, if that is within a pixel or two of where it is here.
    pub fn find_near(&self, other: &Self) -> Option<[f32; 2]> {
        let score = |shift| self.correlation(other, shift);
        (score([0, 0]) > SHARP).then(|| climb([0, 0], CLIMB, score).0)
    }

    /// Where `other` shows this image, and the correlation there. Both need the coarser sizes.
    pub fn find(&self, other: &Self) -> ([f32; 2], f32) {
        let score = |shift| self.correlation(other, shift);
        let start = match (&self.coarser, &other.coarser) {
            (Some(a), Some(b)) => a.find(b).0.map(|by| (2.0 * by).round() as isize),
            _ => {
                let reach = (REACH * self.width.max(self.height()).min(64) as f32).ceil() as isize;
                let shifts =
                    (-reach..=reach).flat_map(|dy| (-reach..=reach).map(move |dx| [dx, dy]));
                // Among the equal peaks of a repeating pattern, the nearest wins.
                let merit = |[dx, dy]: Shift| score([dx, dy]) - 0.01 * (dx.abs() + dy.abs()) as f32;
                let scored = shifts.map(|shift| (shift, merit(shift)));
                scored.max_by(|a, b| a.1.total_cmp(&b.1)).map_or([0, 0], |best| best.0)
            }
        };
        climb(start, CLIMB, score)
    }

    /// The shift and zoom from this image to `other`, if nearly all of its zones agree on them.
    pub fn motion(&self, other: &Self) -> Option<Motion> {
        let start = self.find_near(other).unwrap_or_else(|| self.find(other).0);
        let (start, size) = (start.map(|by| by.round() as isize), [self.width, self.height()]);
        let margin = start.map(|by| by.unsigned_abs() + CLIMB + 1);
        let [columns, rows] = [0, 1].map(|axis| {
            let parts =
                normsgd::parallel::split(size[axis].saturating_sub(2 * margin[axis]), ZONES[axis]);
            Vec::from_iter(parts.map(|part| part.start + margin[axis]..part.end + margin[axis]))
        });
        let (mut matched, mut textured) = (Vec::new(), 0);
        for (xs, ys) in rows.iter().flat_map(|ys| columns.iter().map(move |xs| (xs, ys))) {
            let energy = self.zone_dot(self, xs, ys, [0, 0], [0, 0]);
            if energy <= PLAIN * (xs.len() * ys.len()) as f32 {
                continue;
            }
            textured += 1;
            let norm = (energy * other.zone_dot(other, xs, ys, start, start) + 1.0).sqrt();
            let (shift, score) =
                climb(start, CLIMB, |shift| self.zone_dot(other, xs, ys, [0, 0], shift) / norm);
            // An edge at the zone's border tilts the peak, and does the same when nothing moves.
            let (tilt, _) =
                climb([0, 0], 0, |shift| self.zone_dot(self, xs, ys, [0, 0], shift) / energy);
            let shift = [0, 1].map(|axis| shift[axis] - tilt[axis]);
            let place = [(xs, 0), (ys, 1)]
                .map(|(at, axis)| (at.start + at.end) as f32 / 2.0 - size[axis] as f32 / 2.0);
            matched.extend((score > MATCH).then_some((place, shift)));
        }
        let pairs =
            matched.iter().enumerate().flat_map(|(i, a)| matched[..i].iter().map(move |b| (a, b)));
        let stretch = |((p, s), (q, t)): (&Match, &Match)| {
            let (x, y) = (p[0] - q[0], p[1] - q[1]);
            (x * (s[0] - t[0]) + y * (s[1] - t[1])) / (x * x + y * y)
        };
        let zoom = quantile(pairs.map(stretch), 0.5);
        let rest = |axis: usize| {
            matched.iter().map(move |(place, shift)| shift[axis] - zoom * place[axis])
        };
        let [dx, dy] = [0, 1].map(|axis| quantile(rest(axis), 0.5));
        let corner = zoom * (size[0] as f32).hypot(size[1] as f32) / 2.0;
        let slack = 0.4 + 0.15 * dx.hypot(dy).hypot(corner);
        let agrees = |(place, shift): &&Match| {
            (shift[0] - zoom * place[0] - dx).hypot(shift[1] - zoom * place[1] - dy) < slack
        };
        let (agreeing, others): (Vec<&Match>, Vec<&Match>) = matched.iter().partition(agrees);
        // One large object on a plain ground does not reach both sides, and leaves other zones still.
        let reaches =
            |side: f32| agreeing.iter().any(|(place, _)| side * place[0] > size[0] as f32 / 5.0);
        let still = others.iter().filter(|(_, [x, y])| x.hypot(*y) < 0.4).count();
        let enough = agreeing.len() >= 4.max(3 * others.len()).max(textured / 2 + 1);
        (enough && still < 3 && reaches(-1.0) && reaches(1.0)).then_some([dx, dy, corner])
    }

    /// The product of a zone of this texture, moved by `own`, with `other`'s, moved by `shift`.
    fn zone_dot(
        &self,
        other: &Self,
        xs: &Range<usize>,
        ys: &Range<usize>,
        own: Shift,
        shift: Shift,
    ) -> f32 {
        let at = |y: usize, [dx, dy]: Shift| {
            y.wrapping_add_signed(dy) * self.width + xs.start.wrapping_add_signed(dx)
        };
        vectorized(
            #[inline(always)]
            || {
                let mut lanes = [0i32; 16];
                for y in ys.clone().step_by(2) {
                    let (a, b) = (&self.values[at(y, own)..], &other.values[at(y, shift)..]);
                    // Whole vectors, which run on a little into the next zone.
                    let pairs = a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0);
                    for (a, b) in pairs.take((xs.len() / 16).max(1)) {
                        (0..16).for_each(|i| lanes[i] += i32::from(a[i] * b[i]));
                    }
                }
                2.0 * lanes.iter().sum::<i32>() as f32
            },
        )
    }
}

#[inline(always)]
fn dot(a: &[i16], b: &[i16]) -> f32 {
    let mut total = 0.0;
    // No part's sum can overflow.
    for (a, b) in a.chunks(1 << 16).zip(b.chunks(1 << 16)) {
        total += a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>() as f32;
    }
    total
}

/// A correlation of this much needs no search.
const SHARP: f32 = 0.85;
/// The most steps from a first guess to a peak.
const CLIMB: usize = 3;

/// Walks up to `most` steps uphill from `at`, and returns the top of a parabola through the peak, and its score.
fn climb(mut at: Shift, most: usize, score: impl Fn(Shift) -> f32) -> ([f32; 2], f32) {
    let (mut best, mut steps) = (score(at), 0..most);
    loop {
        let near = [[-1, 0], [1, 0], [0, -1], [0, 1], [-1, -1], [1, 1], [1, -1], [-1, 1]];
        let near = near.map(|[dx, dy]| [at[0] + dx, at[1] + dy]);
        // Below a sharp peak, the corners need no look.
        let scores: [f32; 8] =
            std::array::from_fn(|i| if i < 4 || best < SHARP { score(near[i]) } else { 0.0 });
        let next = (0..8).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0);
        if scores[next] > 1.02 * best.max(0.0) && steps.next().is_some() {
            (at, best) = (near[next], scores[next]);
            continue;
        }
        let peak = [0, 1].map(|axis| {
            let [before, after] = [scores[2 * axis], scores[2 * axis + 1]];
            // Along a stripe, nothing can be told.
            let bend = 2.0 * best - before - after;
            let part = if bend > 0.05 * best.abs() { (after - before) / (2.0 * bend) } else { 0.0 };
            at[axis] as f32 + part.clamp(-0.5, 0.5)
        });
        return (peak, best);
    }
}

/// An image that frames are aligned to.
pub struct Template {
    texture: Texture,
    scale: f32,
}

impl Template {
    pub fn new(thumbnail: &Thumbnail) -> Self {
        Self { texture: Texture::new(thumbnail, 2), scale: thumbnail.grid.scale as f32 }
    }

    /// The shift of the frame that has this `thumbnail`. Without a clear match, it is none.
    pub fn shift(&self, thumbnail: &Thumbnail) -> Shift {
        let shift = self.texture.find_near(&Texture::new(thumbnail, 0)).unwrap_or_else(|| {
            let texture = Texture::new(thumbnail, 2);
            let (shift, score) = self.texture.find(&texture);
            let clear =
                score > MATCH / 2.0 && score > 1.1 * self.texture.correlation(&texture, [0, 0]);
            if clear { shift } else { [0.0; 2] }
        });
        shift.map(|by| (by * self.scale).round() as isize)
    }
}
