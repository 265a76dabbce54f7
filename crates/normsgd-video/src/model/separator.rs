//! A video of any length, a window at a time.

use super::canvas::{Canvas, draw};
use super::lighting::Lighting;
use super::region::{Region, Shape};
use super::scene::{Look, Scene};
use super::survey::{Earlier, Model, Survey};
use super::votes::Backdrop;
use crate::ensure;
use normsgd::lowrank::{self, Decomposition, Matrix, fit_from};
use normsgd::simd::vectorized;
use normsgd::{Error, Monitor, Result, Status, parallel};
use serde::{Deserialize, Serialize};

/// The default window has this many frames,
const WINDOW: usize = 300;
/// or as many as fit in this many bytes.
const WINDOW_BYTES: usize = 512 << 20;
/// The shortest window, which is also the one used with a saved scene.
const MIN_WINDOW: usize = 8;
/// Frames over which one window's background fades into the next.
const FADE: usize = 32;
/// The unrest at which a scene does not describe a frame.
const UNFAMILIAR: f32 = 2.0;
/// The fewest and the most frames that are handed over at a time,
const BATCH: [usize; 2] = [8, 64];
/// and the pixels that they should hold.
const BATCH_PIXELS: usize = 2 << 20;

/// The settings of a [`Separator`]. The defaults need no tuning.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Frames in a window: by default 300, or as many as fit in 512 MB.
    pub window: Option<usize>,
    /// Whether to draw each frame's background as well as its mask.
    pub backgrounds: bool,
    /// The settings of each window's robust PCA, in 8-bit levels.
    pub model: lowrank::Settings,
}

impl Default for Settings {
    fn default() -> Self {
        Self { window: None, backgrounds: true, model: lowrank::Settings::default() }
    }
}

/// One frame's result.
#[derive(Clone, Copy)]
pub struct Separated<'a> {
    /// The frame's place in the video, from 0.
    pub index: usize,
    /// The frame itself.
    pub frame: &'a [u8],
    /// A byte per pixel: 255 in the foreground, and 0 elsewhere.
    pub mask: &'a [u8],
    /// The frame without its foreground. It is empty unless [`Settings::backgrounds`] is set.
    pub background: &'a [u8],
}

impl Separated<'_> {
    /// Writes the frame with everything but its foreground black.
    pub fn foreground(&self, out: &mut Vec<u8>) {
        out.resize(self.frame.len(), 0);
        vectorized(
            #[inline(always)]
            || match self.frame.len() / self.mask.len() {
                1 => cut_out::<1>(self.frame, self.mask, out),
                _ => cut_out::<3>(self.frame, self.mask, out),
            },
        );
    }
}

#[inline(always)]
fn cut_out<const C: usize>(frame: &[u8], mask: &[u8], out: &mut [u8]) {
    for ((out, pixel), mask) in
        out.as_chunks_mut::<C>().0.iter_mut().zip(frame.as_chunks::<C>().0).zip(mask)
    {
        (0..C).for_each(|c| out[c] = pixel[c] & mask);
    }
}

/// A video's results so far. Against a saved scene nothing is solved, so there is no objective or gap.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// `Converged`, or why a window's method stopped short.
    pub status: Status,
    /// The sum of the windows' convex objectives.
    pub objective: Option<f64>,
    /// The largest relative duality gap of a window.
    pub gap: Option<f64>,
    /// The largest rank of a window.
    pub rank: usize,
    /// The share of the region's pixels that are foreground.
    pub foreground: f64,
    /// Frames separated.
    pub frames: usize,
    /// Windows fitted.
    pub windows: usize,
}

/// Separates a video from a fixed camera into a background and masks.
pub struct Separator {
    region: Region,
    settings: Settings,
    saved: Option<Scene>,
    model: Option<Model>,
    decomposition: Option<Decomposition>,
    summary: Summary,
    /// Each frame's bytes at the region's grid.
    grids: Vec<u8>,
    canvases: Vec<Canvas>,
}

impl Separator {
    /// For frames of `shape`. `roi` limits the work to the pixels at which it is 128 or more.
    pub fn new(shape: Shape, roi: Option<&[u8]>, settings: &Settings) -> Result<Self> {
        settings.model.check()?;
        ensure!(
            settings.window.is_none_or(|window| window >= MIN_WINDOW),
            "window must be at least {MIN_WINDOW} frames"
        );
        let summary = Summary {
            status: Status::Converged,
            objective: None,
            gap: None,
            rank: 0,
            foreground: 0.0,
            frames: 0,
            windows: 0,
        };
        let (region, settings, grids) = (Region::new(shape, roi)?, *settings, Vec::new());
        Ok(Self {
            region,
            settings,
            saved: None,
            model: None,
            decomposition: None,
            summary,
            grids,
            canvases: Vec::new(),
        })
    }

    /// Separates all frames against `scene`, and fits nothing but each frame's lighting.
    pub fn against(mut self, scene: Scene) -> Result<Self> {
        scene.check()?;
        let [saved, seen] = [scene.shape, self.region.frame].map(|shape| {
            format!(
                "{}×{} {}",
                shape.width,
                shape.height,
                if shape.channels == 1 { "grey" } else { "colour" }
            )
        });
        ensure!(saved == seen, "the background is {saved}, but the frames are {seen}");
        self.summary.rank = scene.rank();
        Ok(Self { saved: Some(scene), ..self })
    }

    /// The number of frames that [`separate`](Self::separate) should get at a time.
    pub fn window(&self) -> usize {
        let fitting = (WINDOW_BYTES / self.region.frame.bytes()).clamp(MIN_WINDOW, WINDOW);
        self.settings.window.unwrap_or(if self.saved.is_some() { MIN_WINDOW } else { fitting })
    }

    /// The settings in force.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The results so far.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The background of the last window.
    pub fn scene(&self) -> Option<&Scene> {
        self.saved.as_ref().or(self.model.as_ref().map(|model| &model.scene))
    }

    /// The robust PCA of the last window, whose columns are a grid of pixels.
    pub fn decomposition(&self) -> Option<&Decomposition> {
        self.decomposition.as_ref()
    }

    /// Separates the next window, and hands its frames to `sink` in order, a few at a time.
    ///
    /// The first `repeated` frames were in the last window. They help the fit, so that a video's
    /// short end need not stand alone, and are not handed over again. When `monitor` interrupts,
    /// the rest of the window is dropped and the summary's status says so.
    pub fn separate<E: From<Error> + Send>(
        &mut self,
        frames: &[impl AsRef<[u8]>],
        repeated: usize,
        monitor: &dyn Monitor,
        mut sink: impl FnMut(&[Separated]) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let frames: Vec<&[u8]> = frames.iter().map(AsRef::as_ref).collect();
        let mut failure = Ok(());
        parallel::with_threads(self.settings.model.threads, || {
            self.run(&frames, repeated, monitor, &mut |done| {
                failure = sink(done);
                failure.is_ok()
            })
        })??;
        failure
    }

    fn run(
        &mut self,
        frames: &[&[u8]],
        repeated: usize,
        monitor: &dyn Monitor,
        sink: &mut dyn FnMut(&[Separated]) -> bool,
    ) -> Result<()> {
        let bytes = self.region.frame.bytes();
        ensure!(
            frames.iter().all(|frame| frame.len() == bytes),
            "each frame must have {bytes} bytes"
        );
        if repeated >= frames.len() {
            return Ok(());
        }
        let grid = &self.region.grid;
        self.grids.resize(frames.len() * grid.len(), 0);
        parallel::map(self.grids.chunks_mut(grid.len()).zip(frames), |(out, frame)| {
            out.iter_mut().zip(grid).for_each(|(out, &at)| *out = frame[at]);
        });
        let last = if self.saved.is_none() { self.fit(frames, monitor)? } else { None };

        let Self { region, settings, saved, model, summary, grids, canvases, .. } = self;
        let scene =
            saved.as_ref().or(model.as_ref().map(|model| &model.scene)).expect("just fitted");
        let mut looks = scene.looks(region, &grids[repeated * region.grid.len()..]);
        let mut images = Vec::from_iter(scene.images());
        if let Some((scene, earlier)) = &last {
            images.extend(scene.images());
            fade(&mut looks, &earlier[repeated..], FADE.min(frames.len() / 2));
        }
        let frames = Vec::from_iter(frames[repeated..].iter().copied().zip(&looks));
        for batch in frames.chunks((BATCH_PIXELS / region.frame.pixels()).clamp(BATCH[0], BATCH[1]))
        {
            if monitor.interrupted() {
                summary.status = Status::Interrupted;
                break;
            }
            let used = batch.iter().fold(0, |most, (_, look)| look.weights.len().max(most));
            let backdrop = Backdrop { images: images[..used].to_vec(), ..scene.backdrop() };
            let drawn = draw(canvases, region, &backdrop, batch, settings.backgrounds);
            let done =
                (summary.frames..).zip(batch).zip(&*drawn).map(|((index, (frame, _)), canvas)| {
                    Separated { index, frame, mask: &canvas.mask, background: &canvas.background }
                });
            if !sink(&done.collect::<Vec<_>>()) {
                break;
            }
            for canvas in drawn {
                summary.frames += 1;
                summary.foreground += (canvas.count as f64 / region.count as f64
                    - summary.foreground)
                    / summary.frames as f64;
            }
        }
        Ok(())
    }

    /// Fits the window's model. It returns the last scene and its looks, if that one carries on.
    fn fit(
        &mut self,
        frames: &[&[u8]],
        monitor: &dyn Monitor,
    ) -> Result<Option<(Scene, Vec<Look>)>> {
        let (region, columns) = (&self.region, self.region.grid.len());
        let last = self.model.take().map(|model| (model.scene.looks(region, &self.grids), model));
        let start = last.as_ref().map(|(looks, Model { scene, .. })| {
            let weights = Vec::from_iter(looks.iter().flat_map(|look| &look.weights).copied());
            (weights, scene.on_grid(region))
        });
        let start = start.as_ref().map(|(weights, components)| (&weights[..], &components[..]));
        let matrix = Matrix::new(&self.grids[..], frames.len(), columns)?;
        let found = fit_from(matrix, start, &self.settings.model, monitor)?;
        ensure!(found.status != Status::Diverged, "the method {}", found.status);

        let lighting = Lighting::new(&found, frames.len(), region)?;
        // After a cut or a new lamp, the last scene is no guide.
        let calm = |looks: &[Look]| looks.iter().filter(|look| look.unrest < UNFAMILIAR).count();
        let last = last.filter(|(looks, _)| 8 * calm(looks) > looks.len());
        let earlier = last.as_ref().map(|(looks, model)| Earlier { model, looks });
        let (model, continues) =
            Survey::new(region, frames, &lighting).model(earlier, &mut self.canvases);

        let summary = &mut self.summary;
        summary.status =
            if found.status == Status::Converged { summary.status } else { found.status };
        summary.objective = Some(summary.objective.unwrap_or(0.0) + found.objective);
        (summary.gap, summary.rank) =
            (Some(summary.gap.unwrap_or(0.0).max(found.gap)), summary.rank.max(found.rank()));
        summary.windows += 1;
        (self.model, self.decomposition) = (Some(model), Some(found));
        Ok(last.filter(|_| continues).map(|(looks, model)| (model.scene, looks)))
    }
}

/// Mixes the `earlier` scene into the first `frames` looks, with its weights after their own.
fn fade(looks: &mut [Look], earlier: &[Look], frames: usize) {
    for (t, (look, earlier)) in looks.iter_mut().zip(earlier).take(frames).enumerate() {
        if earlier.unrest < UNFAMILIAR {
            let share = (t + 1) as f32 / (frames + 1) as f32;
            look.weights.iter_mut().for_each(|weight| *weight *= share);
            look.weights.extend(earlier.weights.iter().map(|weight| weight * (1.0 - share)));
        }
    }
}
