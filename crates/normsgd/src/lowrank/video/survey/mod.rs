//! A scene from a window of frames, cell by cell.

mod ghosts;
mod seams;

use super::cell::{BLOCK, Cell, Fit, SIDE, count, distance, limit, relit, within};
use super::lighting::Lighting;
use super::region::Region;
use super::scene::{Look, Scene};
use crate::parallel;
use crate::simd::{add_scaled, vectorized};

/// Frames of a window from which the scene is fitted.
const SAMPLES: usize = 64;
/// Whole windows for which an object must stand still to become background.
const PATIENCE: u8 = 3;

const DIRECTIONS: [(isize, isize); 4] = [(1, 0), (-1, 0), (0, 1), (0, -1)];

/// A scene, and what the next window needs to know of each of its cells.
pub struct Model {
    pub scene: Scene,
    cells: Vec<History>,
}

#[derive(Clone, Copy, Default)]
struct History {
    noise: f32,
    /// Windows for which the background has been hidden.
    hidden: u8,
    /// The share of the samples that show the background with no more than the sensor's noise.
    support: f32,
}

/// A cell's part of a model.
struct Piece {
    components: Vec<f32>,
    /// By block. A hidden cell keeps the ones it had.
    tolerances: Option<[[f32; 2]; 4]>,
    history: History,
}

/// The last window's model, with its looks in this window's frames.
#[derive(Clone, Copy)]
pub struct Earlier<'a> {
    pub model: &'a Model,
    pub looks: &'a [Look],
}

pub struct Survey<'a> {
    region: &'a Region,
    frames: &'a [&'a [u8]],
    lighting: &'a Lighting,
    samples: Vec<usize>,
    weights: Vec<&'a [f32]>,
}

/// `count` indices below `len`, or all of them, evenly spread.
fn spread(len: usize, count: usize) -> impl Iterator<Item = usize> {
    parallel::split(len, count.min(len)).map(|part| (part.start + part.end) / 2)
}

impl<'a> Survey<'a> {
    pub fn new(region: &'a Region, frames: &'a [&'a [u8]], lighting: &'a Lighting) -> Self {
        // Black frames agree with any background.
        let lit: Vec<usize> = (0..frames.len()).filter(|&t| lighting.weights[t][0] > 0.1).collect();
        let mut samples: Vec<usize> = spread(lit.len(), SAMPLES).map(|k| lit[k]).collect();
        samples.resize(samples.len().max(1), 0);
        let weights = samples.iter().map(|&t| &lighting.weights[t][..]).collect();
        Self { region, frames, lighting, samples, weights }
    }

    /// The model, and whether it continues the `earlier` one.
    pub fn model(&self, earlier: Option<Earlier>) -> (Model, bool) {
        let (across, down) = (self.across(), self.region.shape.height.div_ceil(SIDE));
        let scene = Scene::blank(self.region.frame, self.lighting.rank());
        let mut model = Model { scene, cells: vec![History::default(); across * down] };
        // A few rows of cells at a time, so that their pieces take little memory.
        for first in (0..down).step_by(32) {
            let rows = parallel::map(first..down.min(first + 32), |row| {
                let mut cell = self.cell();
                let pieces = (row * across..(row + 1) * across).map(|index| {
                    self.load(index, &mut cell);
                    self.choose(index, &cell, earlier)
                });
                pieces.collect::<Vec<_>>()
            });
            for (index, piece) in (first * across..).zip(rows.into_iter().flatten()) {
                self.store(index, &piece, earlier, &mut model);
            }
        }
        // When most of the background seems hidden, the camera has moved.
        if 2 * model.cells.iter().filter(|cell| cell.hidden > 0).count() > model.cells.len() {
            return self.model(None);
        }
        self.mend_seams(&mut model);
        self.remove_ghosts(&mut model);
        (model, earlier.is_some())
    }

    /// Keeps the earlier background of a cell that an object now hides most of the time.
    fn choose(&self, index: usize, cell: &Cell, earlier: Option<Earlier>) -> Piece {
        let likeliest = cell.likeliest();
        let Some(Earlier { model, looks }) = earlier else { return piece(cell, likeliest) };
        let History { noise, hidden, support } = model.cells[index];
        let mut images = vec![0.0; model.scene.rank() * cell.len];
        for (image, patch) in model.scene.images().zip(images.chunks_exact_mut(cell.len)) {
            self.gather(index, image, patch);
        }
        let (mut expected, mut errors) = (vec![0.0; cell.patches.len()], vec![0.0; cell.samples()]);
        vectorized(
            #[inline(always)]
            || {
                for (k, expected) in expected.chunks_exact_mut(cell.len).enumerate() {
                    for (image, &weight) in
                        images.chunks_exact(cell.len).zip(&looks[self.samples[k]].weights)
                    {
                        add_scaled(expected, weight, image);
                    }
                    errors[k] = distance(cell.patch(k), 1.0, expected);
                }
            },
        );
        let clear = within(&errors, limit(noise.max(self.lighting.noise)));
        let agreed = clear.iter().zip(&likeliest.clear).filter(|(old, new)| **old && **new).count();
        if 2 * agreed > count(&clear) {
            return piece(cell, likeliest);
        }
        let (components, _) = cell.regress(&expected, &vec![true; cell.samples()], noise);
        if relit(&likeliest.components[..cell.len], &components[..cell.len], noise) {
            piece(cell, likeliest)
        } else if count(&clear) >= cell.quorum() {
            piece(cell, cell.grow(clear, noise))
        } else if hidden < PATIENCE || count(&clear) > 0 {
            let hidden = if count(&clear) > 0 { 1 } else { hidden + 1 };
            Piece { components, tolerances: None, history: History { noise, hidden, support } }
        } else {
            piece(cell, likeliest)
        }
    }

    fn across(&self) -> usize {
        self.region.shape.width.div_ceil(SIDE)
    }

    fn cell(&self) -> Cell<'_> {
        let len = SIDE * SIDE * self.region.shape.channels;
        let patches = vec![0.0; len * self.samples.len()];
        Cell { patches, len, glare: Vec::new(), weights: &self.weights, lighting: self.lighting }
    }

    /// A cell's corner in the region's box, and its width and height there.
    #[inline(always)]
    fn place(&self, index: usize) -> [usize; 4] {
        let (x, y) = (index % self.across() * SIDE, index / self.across() * SIDE);
        [x, y, SIDE.min(self.region.shape.width - x), SIDE.min(self.region.shape.height - y)]
    }

    fn load(&self, index: usize, cell: &mut Cell) {
        vectorized(
            #[inline(always)]
            || {
                for (&t, patch) in self.samples.iter().zip(cell.patches.chunks_exact_mut(cell.len))
                {
                    self.gather(index, self.frames[t], patch);
                }
                cell.find_glare();
            },
        );
    }

    /// Copies a cell out of an image. One that the box's edge cuts repeats itself.
    #[inline(always)]
    fn gather<T: Copy + Into<f32>>(&self, index: usize, image: &[T], patch: &mut [f32]) {
        let ([x, y, width, height], channels) = (self.place(index), self.region.shape.channels);
        for (dy, row) in patch.chunks_exact_mut(SIDE * channels).enumerate() {
            let line = y + if height == SIDE { dy } else { dy % height };
            let pixels = &image[self.region.at(x, line)..][..width * channels];
            if width == SIDE {
                for (out, values) in
                    row.as_chunks_mut::<SIDE>().0.iter_mut().zip(pixels.as_chunks().0)
                {
                    *out = values.map(T::into);
                }
            } else {
                row.iter_mut()
                    .zip(pixels.iter().cycle())
                    .for_each(|(out, &value)| *out = value.into());
            }
        }
    }

    fn store(&self, index: usize, piece: &Piece, earlier: Option<Earlier>, model: &mut Model) {
        let ([x, y, width, height], frame) = (self.place(index), self.region.frame);
        let (channels, Scene { components, tolerances, .. }) = (frame.channels, &mut model.scene);
        for dy in 0..height {
            let (start, len) = (self.region.at(x, y + dy), width * channels);
            let patches = piece.components.chunks_exact(SIDE * SIDE * channels);
            for (image, patch) in components.chunks_exact_mut(frame.bytes()).zip(patches) {
                image[start..][..len].copy_from_slice(&patch[dy * SIDE * channels..][..len]);
            }
            for (dx, pixel) in (start / channels..).take(width).enumerate() {
                match (piece.tolerances, earlier) {
                    (Some(blocks), _) => tolerances[pixel] = blocks[dy / BLOCK * 2 + dx / BLOCK],
                    (None, Some(earlier)) => {
                        tolerances[pixel] = earlier.model.scene.tolerances[pixel]
                    }
                    (None, None) => {}
                }
            }
        }
        model.cells[index] = piece.history;
    }
}

fn piece(cell: &Cell, fit: Fit) -> Piece {
    let support =
        if cell.is_sharp(&fit) { count(&fit.clear) as f32 / cell.samples() as f32 } else { 0.0 };
    let (tolerances, history) =
        (Some(cell.tolerances(&fit)), History { noise: fit.noise, hidden: 0, support });
    Piece { components: fit.components, tolerances, history }
}
