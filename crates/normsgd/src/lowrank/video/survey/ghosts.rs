//! Where an object stood for most of the time, the scene has taken it in, and its absence shows as
//! a ghost: a blob whose outline is in the scene and not in the frame.

use super::{DIRECTIONS, Model, Survey, piece, spread};
use crate::lowrank::video::blobs::Blobs;
use crate::lowrank::video::cell::SIDE;
use crate::lowrank::video::mask::{Backdrop, Masker};
use std::collections::BTreeSet;

/// Frames of a window that are searched for ghosts.
const GHOST_SAMPLES: usize = 12;

impl Survey<'_> {
    pub(super) fn remove_ghosts(&self, model: &mut Model) {
        let (mut masker, mut blobs, mut cell) =
            (Masker::new(self.region), Blobs::default(), self.cell());
        let (width, last) = (self.region.shape.width, self.samples.len() - 1);
        for sample in spread(self.samples.len(), GHOST_SAMPLES).chain([0, last]) {
            let frame = self.frames[self.samples[sample]];
            let backdrop = Backdrop {
                scene: &model.scene,
                weights: self.weights[sample],
                fading: None,
                unrest: 1.0,
            };
            let mask = masker.mask(frame, &backdrop, None);
            blobs.find(mask, width);
            let mut edges = vec![[0.0; 2]; blobs.runs.len()];
            for run in blobs.runs.iter().filter(|run| run.on) {
                for x in run.start..run.end {
                    self.add_outline(mask, (x, run.y), frame, &backdrop, &mut edges[run.blob]);
                }
            }
            let ghosts = blobs
                .runs
                .iter()
                .filter(|run| run.on && edges[run.blob][0] < 0.7 * edges[run.blob][1]);
            let cells = ghosts.flat_map(|run| {
                (run.start / SIDE..run.end.div_ceil(SIDE)).map(|x| run.y / SIDE * self.across() + x)
            });
            for index in cells.collect::<BTreeSet<_>>() {
                self.load(index, &mut cell);
                if let Some(fit) = cell.shown_by(sample, cell.quorum()) {
                    self.store(index, &piece(&cell, fit), None, model);
                }
            }
        }
    }

    /// If the pixel is on the mask's outline, adds the step across it: in the frame, and in the scene.
    fn add_outline(
        &self,
        mask: &[u8],
        (x, y): (usize, usize),
        frame: &[u8],
        backdrop: &Backdrop,
        edges: &mut [f32; 2],
    ) {
        let shape = self.region.shape;
        for (dx, dy) in DIRECTIONS {
            let moved = |by: isize| self.region.toward((x, y), (by * dx, by * dy));
            if mask[moved(1).1 * shape.width + moved(1).0] == 0 {
                // The mask's outline is only near the object's.
                let [inner, outer] = [moved(-3), moved(1)].map(|(x, y)| self.region.at(x, y));
                let [mut a, mut b] = [[0.0; 3]; 2];
                backdrop.write(&mut a[..shape.channels], inner);
                backdrop.write(&mut b[..shape.channels], outer);
                for c in 0..shape.channels {
                    edges[0] += f32::from(frame[inner + c].abs_diff(frame[outer + c]));
                    edges[1] += (a[c] - b[c]).abs();
                }
            }
        }
    }
}
