//! What a cast shadow looks like in this scene.
//!
//! Under one sun or lamp, every shadow darkens the ground by about the same share. A dark object
//! may do so too, but only a shadow lets the ground's texture through. That is too faint to see in
//! one place, and plain over all the places of one depth.

use crate::model::raster::grid::CELL;
use crate::model::raster::thumbnail::{LUMA, Thumbnail};
use std::array::from_fn;

/// Depths are counted in this many bins.
const BINS: usize = 16;
/// The least mean correlation of a shadow's texture with the ground's.
const LIKENESS: f32 = 0.11;
/// Three standard deviations of one cell's correlation by chance.
const CHANCE: f32 = 0.75;
/// How much lighter a shadow is at its rim, and how much darker at its core.
const SPREAD: [f32; 2] = [0.14, 0.07];
/// A shadow's contrast is the ground's, dimmed, to within this share of the ground's level.
const SMOOTH: f32 = 0.025;
const AREA: usize = CELL * CELL;

/// The cast shadows of a scene.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Shadow {
    /// The least and the most of the light that it takes away.
    pub depths: [f32; 2],
    /// Each channel's loss, over the mean loss. Skylight leaves a shadow blue.
    pub tint: [f32; 3],
}

#[derive(Clone, Copy, Default)]
struct Bin {
    cells: f32,
    /// The sum of the cells' correlations with the background.
    likeness: f32,
    losses: [f32; 3],
}

impl Bin {
    fn plus(self, other: &Self) -> Self {
        let losses = from_fn(|c| self.losses[c] + other.losses[c]);
        Self { cells: self.cells + other.cells, likeness: self.likeness + other.likeness, losses }
    }
}

/// From the cells of `samples` that are not `clear`.
pub fn learn(background: &Thumbnail, samples: &[Thumbnail], clear: &[Vec<bool>]) -> Option<Shadow> {
    let (grid, mut bins, mut covered) = (background.grid, [Bin::default(); BINS], 0.0);
    let pixels = |image: &Thumbnail, plane: usize, cell: usize| -> [f32; AREA] {
        let rows = grid.rows_of(cell).map(|row| &image.planes[plane][row]);
        from_fn(|i| rows[i / CELL][i % CELL].into())
    };
    let known = [0, 1, 2].map(|c| background.means(c, CELL));
    // A cell counts once at each depth, or an object that stands still would be a crowd of witnesses.
    let mut counted = vec![[false; BINS]; grid.cells()];
    for (sample, clear) in samples.iter().zip(clear).step_by(2) {
        let seen = [0, 1, 2].map(|c| sample.means(c, CELL));
        for cell in (0..grid.cells()).filter(|&cell| !clear[cell]) {
            covered += 1.0;
            let losses: [f32; 3] = from_fn(|c| 1.0 - seen[c][cell] / (known[c][cell] + 1.0));
            let depth = losses.iter().sum::<f32>() / 3.0;
            let at = ((depth * BINS as f32) as usize).min(BINS - 1);
            if depth < 0.125
                || counted[cell][at]
                || losses.iter().any(|loss| (loss - depth).abs() > 0.15 * depth + 0.02)
            {
                continue;
            }
            let [a, b] = [sample, background].map(|image| pixels(image, LUMA, cell));
            // The test must not ask whether the two patterns match, or it would find its own bias.
            let mean = |levels: &[f32; AREA]| levels.iter().sum::<f32>() / AREA as f32;
            let spread = |levels: [f32; AREA]| {
                let centre = mean(&levels);
                mean(&levels.map(|level| (level - centre).abs()))
            };
            if (spread(a) - (1.0 - depth) * spread(b)).abs() > SMOOTH * mean(&b) {
                continue;
            }
            let steps = (0..AREA - CELL)
                .map(|i| (i, i + CELL))
                .chain((0..AREA).filter(|i| i % CELL > 0).map(|i| (i - 1, i)));
            let [mut ab, mut aa, mut bb] = [0.0, 1.0, 1.0];
            for (i, j) in steps {
                let (a, b) = (a[i] - a[j], b[i] - b[j]);
                (ab, aa, bb) = (ab + a * b, aa + a * a, bb + b * b);
            }
            counted[cell][at] = true;
            let bin = &mut bins[at];
            bin.cells += 1.0;
            bin.likeness += ab / (aa * bb).sqrt();
            bin.losses = from_fn(|c| bin.losses[c] + losses[c]);
        }
    }
    // The depths at which the most of the ground's texture shows through.
    let pooled = bins.array_windows::<3>().map(|near| near.iter().fold(Bin::default(), Bin::plus));
    let is_shadow = |bin: &Bin| {
        bin.likeness > LIKENESS * bin.cells + CHANCE * bin.cells.sqrt()
            && bin.cells > 0.005 * covered
    };
    let Bin { cells, losses, .. } =
        pooled.filter(is_shadow).max_by(|a, b| a.likeness.total_cmp(&b.likeness))?;
    let depth = losses.iter().sum::<f32>() / (3.0 * cells);
    // A soft shadow has other depths too, which are plain to see on their own.
    let is_plain = |&at: &usize| {
        bins[at].likeness > 2.0 * LIKENESS * bins[at].cells + CHANCE * bins[at].cells.sqrt()
    };
    let peak = (depth * BINS as f32) as usize;
    let first = (0..peak).rev().take_while(is_plain).last().unwrap_or(peak);
    let last = (peak + 1..BINS).take_while(is_plain).last().unwrap_or(peak);
    let [lightest, darkest] = [peak - first, last - peak].map(|bins| bins as f32 / BINS as f32);
    Some(Shadow {
        depths: [
            depth - SPREAD[0].max(lightest + 0.5 / BINS as f32),
            depth + SPREAD[1].max(darkest + 0.5 / BINS as f32),
        ],
        tint: losses.map(|loss| loss / (cells * depth)),
    })
}
