//! A scene from a window of frames, cell by cell.

mod ghosts;
mod seams;

use super::canvas::Canvas;
use super::cell::{AREA, BLOCK, Cell, Fit, Plane, SIDE, limit, relit, within};
use super::lighting::Lighting;
use super::region::{Region, Shape};
use super::scene::{Look, Scene};
use super::votes::split;
use normsgd::parallel;
use normsgd::simd::vectorized;

/// The scene is fitted to one in so many of a window's frames,
const SAMPLE_EVERY: usize = 4;
/// within these bounds. A set of samples is the bits of a word.
const SAMPLES: [usize; 2] = [32, 64];
/// Whole windows for which an object must stand still to become background.
const PATIENCE: u8 = 3;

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
    /// With each pixel's channels together, as in the scene.
    components: Vec<f32>,
    /// By block. A hidden cell keeps the ones it had.
    tolerances: Option<[[f32; 2]; 4]>,
    history: History,
}

/// Some rows of a model's cells, from cell `first` and pixel `origin` on.
struct Rows<'a> {
    first: usize,
    origin: usize,
    images: Vec<&'a mut [f32]>,
    tolerances: &'a mut [[f32; 2]],
    cells: &'a mut [History],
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
        let count = (lit.len() / SAMPLE_EVERY).clamp(SAMPLES[0], SAMPLES[1]);
        let mut samples: Vec<usize> = spread(lit.len(), count).map(|k| lit[k]).collect();
        samples.resize(samples.len().max(1), 0);
        let weights = samples.iter().map(|&t| &lighting.weights[t][..]).collect();
        Self { region, frames, lighting, samples, weights }
    }

    /// The model, and whether it continues the `earlier` one.
    pub fn model(&self, earlier: Option<Earlier>, canvases: &mut Vec<Canvas>) -> (Model, bool) {
        let (across, down) = (self.across(), self.region.shape.height.div_ceil(SIDE));
        let scene = Scene::blank(self.region.frame, self.lighting.rank());
        let mut model = Model { scene, cells: vec![History::default(); across * down] };
        parallel::map(self.rows(&mut model, 1), |mut row| {
            let mut cell = self.cell();
            for index in row.first..row.first + across {
                self.load(index, &mut cell);
                self.store(index, &self.choose(index, &cell, earlier), earlier, &mut row);
            }
        });
        // When most of the background seems hidden, the camera has moved.
        if 2 * model.cells.iter().filter(|cell| cell.hidden > 0).count() > model.cells.len() {
            return self.model(None, canvases);
        }
        self.mend_seams(&mut model);
        self.remove_ghosts(&mut model, canvases);
        (model, earlier.is_some())
    }

    /// Keeps the earlier background of a cell that an object now hides most of the time.
    fn choose(&self, index: usize, cell: &Cell, earlier: Option<Earlier>) -> Piece {
        let likeliest = cell.likeliest();
        let Some(Earlier { model, looks }) = earlier else { return piece(cell, likeliest) };
        let History { noise, hidden, support } = model.cells[index];
        let images = self.patches(index, model.scene.images());
        let weights = |sample: usize| &looks[self.samples[sample]].weights[..];
        let clear = within(&cell.errors(&images, weights), limit(noise.max(self.lighting.noise)));
        if 2 * (clear & likeliest.clear).count_ones() > clear.count_ones() {
            return piece(cell, likeliest);
        }
        let components = cell.carried_over(&images, weights, noise);
        if relit(&likeliest.components[..cell.channels], &components[..cell.channels], noise) {
            piece(cell, likeliest)
        } else if clear.count_ones() as usize >= cell.quorum() {
            piece(cell, cell.grow(clear, noise))
        } else if hidden < PATIENCE || clear != 0 {
            let hidden = if clear != 0 { 1 } else { hidden + 1 };
            Piece {
                components: joined(&components, cell.channels),
                tolerances: None,
                history: History { noise, hidden, support },
            }
        } else {
            piece(cell, likeliest)
        }
    }

    fn across(&self) -> usize {
        self.region.shape.width.div_ceil(SIDE)
    }

    fn cell(&self) -> Cell<'_> {
        Cell::new(self.region.shape.channels, &self.weights, self.lighting)
    }

    /// A cell's corner in the region's box, and its width and height there.
    #[inline(always)]
    fn place(&self, index: usize) -> [usize; 4] {
        let (x, y) = (index % self.across() * SIDE, index / self.across() * SIDE);
        [x, y, SIDE.min(self.region.shape.width - x), SIDE.min(self.region.shape.height - y)]
    }

    fn load(&self, index: usize, cell: &mut Cell) {
        self.gather(
            index,
            self.samples.iter().map(|&t| self.frames[t]),
            &mut cell.bytes,
            &mut cell.patches,
        );
    }

    /// A cell's patch of each of a scene's `images`.
    fn patches<'b>(
        &self,
        index: usize,
        images: impl ExactSizeIterator<Item = &'b [f32]>,
    ) -> Vec<Plane> {
        let mut patches = vec![[0.0; AREA]; images.len() * self.region.shape.channels];
        self.gather(index, images, &mut vec![0.0; patches.len() * AREA], &mut patches);
        patches
    }

    /// Copies a cell out of each image, as `pixels` and as `patches`. One that the box's edge cuts
    /// repeats itself.
    fn gather<'b, T: Copy + Into<f32> + 'b>(
        &self,
        index: usize,
        images: impl Iterator<Item = &'b [T]>,
        pixels: &mut [T],
        patches: &mut [Plane],
    ) {
        let ([x, y, width, height], channels) = (self.place(index), self.region.shape.channels);
        let starts: [usize; SIDE] = std::array::from_fn(|dy| self.region.at(x, y + dy % height));
        vectorized(
            #[inline(always)]
            || {
                for (image, pixels) in images.zip(pixels.chunks_exact_mut(AREA * channels)) {
                    for (dy, &start) in starts.iter().enumerate() {
                        let (from, to) = (&image[start..], &mut pixels[dy * SIDE * channels..]);

                        match (width, channels) {
                            (SIDE, 1) => to[..SIDE].copy_from_slice(&from[..SIDE]),
                            (SIDE, _) => to[..3 * SIDE].copy_from_slice(&from[..3 * SIDE]),
                            _ => (0..SIDE * channels)
                                .for_each(|i| to[i] = from[i % (width * channels)]),
                        }
                    }
                }
                for (pixels, patch) in
                    pixels.chunks_exact(AREA * channels).zip(patches.chunks_exact_mut(channels))
                {
                    split(pixels, patch);
                }
            },
        );
    }

    /// Cuts `model` into parts of `count` rows of cells.
    fn rows<'b>(&self, model: &'b mut Model, count: usize) -> Vec<Rows<'b>> {
        let (Model { scene, cells }, Shape { width, channels, .. }) = (model, self.region.frame);
        let (skip, len) = (self.region.top * width, count * SIDE * width);
        let images = scene.components.chunks_mut(self.region.frame.bytes());
        let mut images =
            Vec::from_iter(images.map(|image| image[skip * channels..].chunks_mut(len * channels)));
        let parts =
            cells.chunks_mut(count * self.across()).zip(scene.tolerances[skip..].chunks_mut(len));
        let rows = parts.enumerate().map(|(i, (cells, tolerances))| Rows {
            first: i * count * self.across(),
            origin: skip + i * len,
            images: images.iter_mut().filter_map(Iterator::next).collect(),
            tolerances,
            cells,
        });
        rows.collect()
    }

    /// Gives a cell another background.
    fn replace(&self, index: usize, piece: &Piece, model: &mut Model) {
        self.store(index, piece, None, &mut self.rows(model, self.region.shape.height)[0]);
    }

    fn store(&self, index: usize, piece: &Piece, earlier: Option<Earlier>, rows: &mut Rows) {
        let ([x, y, width, height], channels) = (self.place(index), self.region.frame.channels);
        for dy in 0..height {
            let (pixel, len) = (self.region.row(y + dy, 1).start + x, width * channels);
            for (image, patch) in
                rows.images.iter_mut().zip(piece.components.chunks_exact(AREA * channels))
            {
                image[(pixel - rows.origin) * channels..][..len]
                    .copy_from_slice(&patch[dy * SIDE * channels..][..len]);
            }
            for (dx, out) in rows.tolerances[pixel - rows.origin..][..width].iter_mut().enumerate()
            {
                match (piece.tolerances, earlier) {
                    (Some(blocks), _) => *out = blocks[dy / BLOCK * 2 + dx / BLOCK],
                    (None, Some(earlier)) => *out = earlier.model.scene.tolerances[pixel + dx],
                    (None, None) => {}
                }
            }
        }
        rows.cells[index - rows.first] = piece.history;
    }
}

fn piece(cell: &Cell, fit: Fit) -> Piece {
    let support = if cell.is_sharp(&fit) {
        fit.clear.count_ones() as f32 / cell.samples() as f32
    } else {
        0.0
    };
    let (tolerances, history) =
        (Some(cell.tolerances(&fit)), History { noise: fit.noise, hidden: 0, support });
    Piece { components: joined(&fit.components, cell.channels), tolerances, history }
}

fn joined(patches: &[Plane], channels: usize) -> Vec<f32> {
    let mut levels = patches.as_flattened().to_vec();
    if channels == 3 {
        let pixels = levels.as_chunks_mut::<3>().0.chunks_exact_mut(AREA);
        for (pixels, [red, green, blue]) in pixels.zip(patches.as_chunks().0) {
            (0..AREA).for_each(|at| pixels[at] = [red[at], green[at], blue[at]]);
        }
    }
    levels
}
