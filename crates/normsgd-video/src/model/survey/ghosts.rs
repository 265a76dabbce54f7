//! Where an object stood for most of the time, the scene has taken it in, and its absence shows as
//! a ghost: a blob whose outline is in the scene and not in the frame.

use super::{Model, Survey, piece, spread};
use crate::model::canvas::{Canvas, draw};
use crate::model::cell::SIDE;
use crate::model::scene::{Look, Scene};
use normsgd::parallel;
use std::collections::{BTreeMap, BTreeSet};

/// One in so many samples is searched for ghosts.
const SPARSITY: usize = 5;

impl Survey<'_> {
    pub(super) fn remove_ghosts(&self, model: &mut Model, canvases: &mut Vec<Canvas>) {
        let (samples, last) = (self.samples.len(), self.samples.len() - 1);
        let mut searched = Vec::from_iter(spread(samples, samples.div_ceil(SPARSITY)));
        searched.extend([0, last]);
        // The second round finds what is left of a ghost that the first has cut down.
        for round in 0..2 {
            let samples = Vec::from_iter(searched.iter().copied().skip(round).step_by(2));
            let look = |&k: &usize| Look { weights: self.weights[k].to_vec(), unrest: 1.0 };
            let looks = Vec::from_iter(samples.iter().map(look));
            let frames =
                Vec::from_iter(samples.iter().map(|&k| self.frames[self.samples[k]]).zip(&looks));
            let drawn = draw(canvases, self.region, &model.scene.backdrop(), &frames, false);
            let ghosts = parallel::map(drawn.iter_mut().zip(&samples), |(canvas, &sample)| {
                self.ghosts(canvas, sample, &model.scene)
            });
            let mut witnesses = BTreeMap::<usize, Vec<usize>>::new();
            for (cells, &sample) in ghosts.into_iter().zip(&samples) {
                cells
                    .into_iter()
                    .for_each(|index| witnesses.entry(index).or_default().push(sample));
            }
            let witnesses = Vec::from_iter(witnesses);
            let refitted = parallel::map(witnesses.chunks(16), |witnesses| {
                let mut cell = self.cell();
                let pieces = witnesses.iter().filter_map(|(index, samples)| {
                    self.load(*index, &mut cell);
                    let fit = samples.iter().find_map(|&k| cell.shown_by(k, cell.quorum()))?;
                    Some((*index, piece(&cell, fit)))
                });
                pieces.collect::<Vec<_>>()
            });
            for (index, piece) in refitted.into_iter().flatten() {
                self.replace(index, &piece, model);
            }
        }
    }

    /// The cells that the ghosts in a sample's mask touch.
    fn ghosts(&self, canvas: &mut Canvas, sample: usize, scene: &Scene) -> BTreeSet<usize> {
        let Canvas { mask, bits, blobs, .. } = canvas;
        let (region, frame) = (self.region, self.frames[self.samples[sample]]);
        blobs.find(bits);
        let runs = blobs.runs.iter().map(|run| {
            let (x, y) = (run.bits.start % bits.pitch, run.bits.start / bits.pitch);
            (x..x + run.bits.len(), y, run.blob)
        });
        // The steps across each blob's outline: in the frame, and in the scene.
        let mut edges = vec![[0.0; 2]; blobs.runs.len()];
        for (xs, y, blob) in runs.clone() {
            let mut cross = |x: usize, (dx, dy): (isize, isize)| {
                // The mask's outline is only near the object's.
                let [inner, outer] = [-3, 1].map(|by| region.toward((x, y), (by * dx, by * dy)));
                if outer == (x, y) {
                    return;
                }
                let [inner, outer] = [inner, outer].map(|(x, y)| region.at(x, y));
                for (a, b) in (inner..).zip(outer..).take(region.shape.channels) {
                    let steps = scene
                        .images()
                        .zip(self.weights[sample])
                        .map(|(image, w)| w * (image[a] - image[b]));
                    edges[blob][0] += f32::from(frame[a].abs_diff(frame[b]));
                    edges[blob][1] += steps.sum::<f32>().abs();
                }
            };
            cross(xs.start, (-1, 0));
            cross(xs.end - 1, (1, 0));
            for dy in [-1, 1] {
                let next = &mask[region.row(region.toward((0, y), (0, dy)).1, 1)];
                xs.clone().filter(|&x| next[x] == 0).for_each(|x| cross(x, (0, dy)));
            }
        }
        let ghosts = runs.filter(|&(.., blob)| edges[blob][0] < 0.7 * edges[blob][1]);
        let cells = ghosts.flat_map(|(xs, y, _)| {
            (xs.start / SIDE..xs.end.div_ceil(SIDE)).map(move |x| y / SIDE * self.across() + x)
        });
        cells.collect()
    }
}
