//! A cell that is hidden most of the time may have been given an object, or a smear of several.
//! It then does not join up with its neighbours, while a rare view of the true background does.

use super::{Model, Survey, piece};
use crate::model::cell::{AREA, Cell, Plane, SIDE};
use std::collections::BinaryHeap;

/// A cell that is clear in this share of the samples is not in doubt.
const SURE: f32 = 0.9;
/// The fewest samples that must show a view that joins up.
const QUORUM: usize = 2;

const DIRECTIONS: [(isize, isize); 4] = [(1, 0), (-1, 0), (0, 1), (0, -1)];

/// A byte on a cell's border: its place in the cell's patch, and the scene's level just outside.
type Border = Vec<(usize, f32)>;

/// The mean step from `patch`, seen at `gain`, to what lies outside it.
fn seam(border: &Border, patch: &[Plane], gain: f32) -> f32 {
    let steps =
        border.iter().map(|&(at, outside)| (patch.as_flattened()[at] - gain * outside).abs());
    steps.sum::<f32>() / (gain * border.len() as f32)
}

impl Survey<'_> {
    /// Works inwards from the sure cells, taking first those with most settled neighbours.
    pub(super) fn mend_seams(&self, model: &mut Model) {
        let mut settled: Vec<bool> = model.cells.iter().map(|cell| cell.support >= SURE).collect();
        let entry = |index: usize, settled: &[bool], model: &Model| {
            let sides = self.neighbours(index).filter(|&(next, _)| settled[next]).count();
            (sides, model.cells[index].support.to_bits(), index)
        };
        let unsure = (0..settled.len()).filter(|&index| !settled[index]);
        let mut queue: BinaryHeap<_> = unsure.map(|index| entry(index, &settled, model)).collect();
        let mut cell = self.cell();
        while let Some((sides, _, index)) = queue.pop() {
            if std::mem::replace(&mut settled[index], true) {
                continue;
            }
            if sides >= 2 && self.place(index)[2..] == [SIDE, SIDE] {
                self.mend(index, &settled, &mut cell, model);
            }
            let unsure = self.neighbours(index).filter(|&(next, _)| !settled[next]);
            queue.extend(unsure.map(|(next, _)| entry(next, &settled, model)));
        }
    }

    fn mend(&self, index: usize, settled: &[bool], cell: &mut Cell, model: &mut Model) {
        let (border, texture) = self.border(index, settled, &model.scene.components);
        let smooth = 1.5 * texture + self.lighting.noise;
        let current = seam(&border, &self.patches(index, model.scene.images().take(1)), 1.0);
        if current <= smooth {
            return;
        }
        self.load(index, cell);
        let mut views: Vec<_> = (0..cell.samples())
            .map(|k| (seam(&border, cell.patch(k), self.weights[k][0]), k))
            .collect();
        views.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut fits =
            views.iter().take(3).filter_map(|&(_, sample)| cell.shown_by(sample, QUORUM));
        if let Some(fit) =
            fits.find(|fit| seam(&border, &fit.components, 1.0) <= smooth.min(0.7 * current))
        {
            self.replace(index, &piece(cell, fit), model);
        }
    }

    /// The cell's border with its settled neighbours, and the mean step between pixels just outside it.
    fn border(&self, index: usize, settled: &[bool], image: &[f32]) -> (Border, f32) {
        let ([left, top, ..], shape) = (self.place(index), self.region.shape);
        let (mut border, mut steps) = (Vec::with_capacity(4 * SIDE * shape.channels), 0.0);
        for (_, (dx, dy)) in self.neighbours(index).filter(|&(next, _)| settled[next]) {
            for along in 0..SIDE {
                let [x, y] = [dx, dy].map(|d| [0, along, SIDE - 1][(d + 1) as usize]);
                let [near, far] =
                    [1, 2].map(|by| self.region.toward((left + x, top + y), (by * dx, by * dy)));
                let [near, far] = [near, far].map(|(x, y)| self.region.at(x, y));
                for c in 0..shape.channels {
                    border.push((c * AREA + y * SIDE + x, image[near + c]));
                    steps += (image[near + c] - image[far + c]).abs();
                }
            }
        }
        let texture = steps / border.len() as f32;
        (border, texture)
    }

    /// The cells that share a side with this one, and their directions.
    fn neighbours(&self, index: usize) -> impl Iterator<Item = (usize, (isize, isize))> {
        let (across, down) = (self.across(), self.region.shape.height.div_ceil(SIDE));
        DIRECTIONS.into_iter().filter_map(move |(dx, dy)| {
            let x = (index % across).checked_add_signed(dx).filter(|&x| x < across)?;
            let y = (index / across).checked_add_signed(dy).filter(|&y| y < down)?;
            Some((y * across + x, (dx, dy)))
        })
    }
}
