//! Which of two views is the background, where both last.
//!
//! An object has an outline. So where a background differs from a frame, the object is in whichever
//! of them has the stronger edges along the border of the difference. If that is the background, it
//! has taken in an object that stood still, and the frame shows its ghost.

use super::views::Views;
use crate::model::raster::bitmap::Bitmap;
use crate::model::raster::blobs::Blobs;
use crate::model::raster::grid::Grid;
use crate::model::raster::pixels::moved;
use crate::model::raster::thumbnail::{LUMA, Thumbnail};
use normsgd::parallel;

/// A difference of this many levels belongs to a blob.
const DIFFERENT: u8 = 16;
/// Where the tolerance is known, a difference must exceed it by this many.
const MARGIN: u8 = 4;
/// A ghost's outline is at most this strong in the frame, beside the background's.
const GHOST: f32 = 0.7;
/// What a ghost shows must recur about as well as what it replaces. A blurred frame does not.
const WORSE: f32 = 0.15;
/// Two views within this many levels show the same thing.
const SAME: f32 = 24.0;

/// A connected part of the difference between two images.
pub struct Difference {
    pub cells: Vec<usize>,
    /// The sum of the steps across its outline, in each image.
    pub edges: [f32; 2],
}

impl Difference {
    /// The mean of a term over the cells.
    pub fn mean(&self, term: impl Fn(usize) -> f32) -> f32 {
        self.cells.iter().map(|&cell| term(cell)).sum::<f32>() / self.cells.len() as f32
    }

    /// How much more of the outline the first image has.
    fn lead(&self) -> f32 {
        self.edges[0] - self.edges[1]
    }
}

/// Replaces the objects that `background` has taken in by what a sample shows behind them.
pub fn remove_ghosts(background: &mut Thumbnail, samples: &[Thumbnail], views: &Views) {
    let last = samples.len() - 1;
    let searched = Vec::from_iter([0, last].into_iter().chain((2..last).step_by(4)));
    // For each cell, the view that was most clearly an object, and how clearly. A scrap of outline
    // does not bring that view back.
    let (mut rejected, mut evidence) = (background.clone(), vec![0f32; views.best.len()]);
    // Those of a round are searched at once, and the next round finds what they leave.
    for round in 0..3 {
        let found = parallel::map(searched.iter().skip(round).step_by(3), |&k| {
            let bits = different(background, &samples[k], None);
            let mut found = outlines(&bits, &bits, [background, &samples[k]]);
            // An object that has crept off touches its own ghost, and their outlines cancel.
            let is_mixed = |blob: &Difference| {
                blob.cells.len() > 8
                    && blob.lead().abs() < (1.0 - GHOST) * blob.edges[0].max(blob.edges[1])
            };
            if found.iter().any(is_mixed) {
                for [a, b] in [[&*background, &samples[k]], [&samples[k], &*background]] {
                    let darker = a.planes[LUMA]
                        .iter()
                        .zip(&b.planes[LUMA])
                        .map(|(a, b)| a.saturating_sub(*b));
                    let parts = outlines(
                        &blobs_of(darker.collect(), a.grid),
                        &bits,
                        [background, &samples[k]],
                    );
                    found.extend(parts.into_iter().filter(|part| part.cells.len() > 4));
                }
            }
            Vec::from_iter(found.into_iter().map(|blob| (k, blob)))
        });
        let mut found = Vec::from_iter(found.into_iter().flatten());
        found.sort_by(|a, b| b.1.lead().abs().total_cmp(&a.1.lead().abs()));
        for (k, blob) in found {
            let [own, seen] = blob.edges;
            let against = |cell: usize| {
                if samples[k].distance_in(cell, &rejected) < SAME { evidence[cell] } else { 0.0 }
            };
            // Where no view lasts, as on water, an outline is chance.
            let lasts =
                3.0 * blob.mean(|cell| views.changes[cell] as f32) < 2.0 * samples.len() as f32;
            let is_ghost = lasts
                && seen < GHOST * own
                && blob.lead() > 0.5 * blob.mean(against)
                && blob.mean(|cell| views.unlike[cell][k] - views.unlike[cell][views.best[cell]])
                    < WORSE;
            for &cell in blob.cells.iter().filter(|_| is_ghost || own < GHOST * seen) {
                if blob.lead().abs() > evidence[cell] {
                    evidence[cell] = blob.lead().abs();
                    rejected.paste(cell, if is_ghost { background } else { &samples[k] });
                }
                if is_ghost {
                    background.paste(cell, &samples[k]);
                }
            }
        }
    }
}

/// The blobs in which two images differ by more than the pixels' `tolerances`.
pub fn differences(a: &Thumbnail, b: &Thumbnail, tolerances: &[u8]) -> Vec<Difference> {
    let mut bits = different(a, b, Some(tolerances));
    (0..2).for_each(|_| bits.avoid(1, &mut Vec::new()));
    outlines(&bits, &bits, [a, b])
}

fn different(a: &Thumbnail, b: &Thumbnail, tolerances: Option<&[u8]>) -> Bitmap {
    let mut distances = a.distances(b);
    for (distance, tolerance) in distances.iter_mut().zip(tolerances.unwrap_or_default()) {
        *distance = distance.saturating_sub(*tolerance).saturating_add(DIFFERENT - MARGIN);
    }
    blobs_of(distances, a.grid)
}

/// The pixels around which most `distances` are large.
fn blobs_of(mut distances: Vec<u8>, Grid { width, height, .. }: Grid) -> Bitmap {
    distances.iter_mut().for_each(|distance| *distance = u8::from(*distance >= DIFFERENT));
    let mut bits = Bitmap::new(width, height);
    Bitmap::threshold([(&mut bits, 4)], 1, |y| &distances[y * width..][..width]);
    bits
}

/// The blobs of `bits`, with the steps from each to the pixels around it that are not `changed`.
fn outlines(bits: &Bitmap, changed: &Bitmap, images: [&Thumbnail; 2]) -> Vec<Difference> {
    let (grid @ Grid { width, height, .. }, mut blobs) = (images[0].grid, Blobs::default());
    blobs.find(bits);
    let mut found = Vec::from_iter(
        blobs.runs.iter().map(|_| Difference { cells: Vec::new(), edges: [1.0; 2] }),
    );
    for run in &blobs.runs {
        let (left, y) = (run.bits.start % bits.pitch, run.bits.start / bits.pitch);
        let (xs, Difference { cells, edges }) = (left..left + run.bits.len(), &mut found[run.blob]);
        let mut cross = |x: usize, [dx, dy]: [isize; 2]| {
            // The blob's outline is only near the object's.
            let [inner, outer] =
                [-1, 1].map(|by| (moved(x, by * dx, width), moved(y, by * dy, height)));
            if !changed.holds(outer.0, outer.1) {
                let [inner, outer] = [inner, outer].map(|(x, y)| y * width + x);
                for (edges, image) in edges.iter_mut().zip(images) {
                    let steps = image.planes[..LUMA]
                        .iter()
                        .map(|plane| plane[inner].abs_diff(plane[outer]));
                    *edges += steps.map(f32::from).sum::<f32>();
                }
            }
        };
        cross(xs.start, [-1, 0]);
        cross(xs.end - 1, [1, 0]);
        for dy in [-1, 1] {
            let next = moved(y, dy, height);
            xs.clone().filter(|&x| !changed.holds(x, next)).for_each(|x| cross(x, [0, dy]));
        }
        cells.extend(grid.cell_at(xs.start, y)..=grid.cell_at(xs.end - 1, y));
    }
    found.retain_mut(|Difference { cells, .. }| {
        cells.sort_unstable();
        cells.dedup();
        !cells.is_empty()
    });
    found
}
