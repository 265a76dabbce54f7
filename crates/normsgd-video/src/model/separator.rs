//! A video of any length, a window at a time.

use super::background::estimate::{Estimator, Model, places};
use super::background::scene::Scene;
use super::camera::motion::Template;
use super::camera::registration::Registration;
use super::camera::shots::{Camera, Shot, shots};
use super::events::timeline::Timeline;
use super::mask::segmenter::{Background, Segmenter};
use super::raster::grid::Grid;
use super::raster::region::{Region, Shape};
use super::separated::{Separated, Summary, View};
use super::settings::Settings;
use crate::ensure;
use normsgd::lowrank::Decomposition;
use normsgd::{Error, Monitor, Result, Status, parallel};
use std::ops::Range;

/// The default window has this many frames,
const WINDOW: usize = 600;
/// or as many as fit in this many bytes.
const WINDOW_BYTES: usize = 512 << 20;
/// The shortest window, which is also the one used with a saved scene.
const MIN_WINDOW: usize = 8;
/// The fewest and the most frames that are handed over at a time,
const BATCH: [usize; 2] = [8, 64];
/// and the pixels that they should hold.
const BATCH_PIXELS: usize = 2 << 20;
/// A background that moves in more than this share of the frame gets a warning.
const DYNAMIC: f64 = 0.25;

/// Separates a video from a fixed camera into a background and masks.
pub struct Separator {
    region: Region,
    settings: Settings,
    model: Option<Model>,
    /// Whether the model is a saved one, which never changes.
    saved: bool,
    /// The frames that have shown the present scene, and the earlier scene that most frames showed.
    held: usize,
    longest: Option<(usize, Scene)>,
    decomposition: Option<Decomposition>,
    summary: Summary,
    /// The share of the last frame that showed the scene.
    explained: f32,
    segmenters: Vec<Segmenter>,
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
        let (region, settings) = (Region::new(shape, roi)?, *settings);
        Ok(Self {
            region,
            settings,
            saved: false,
            held: 0,
            longest: None,
            model: None,
            decomposition: None,
            summary,
            explained: 0.0,
            segmenters: Vec::new(),
        })
    }

    /// Separates all frames against `scene`, and fits nothing but each frame's lighting.
    pub fn against(mut self, scene: Scene) -> Result<Self> {
        let [saved, seen] = [scene.shape, self.region.frame].map(|shape| {
            format!(
                "{}×{} {}",
                shape.width,
                shape.height,
                if shape.channels == 1 { "grey" } else { "colour" }
            )
        });
        ensure!(saved == seen, "the background is {saved}, but the frames are {seen}");
        self.summary.rank = 1;
        Ok(Self { saved: true, model: Some(scene.into()), ..self })
    }

    /// The number of frames that [`separate`](Self::separate) should get at a time.
    pub fn window(&self) -> usize {
        let fitting = (WINDOW_BYTES / self.region.frame.bytes()).clamp(MIN_WINDOW, WINDOW);
        self.settings.window.unwrap_or(if self.saved { MIN_WINDOW } else { fitting })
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
        self.model.as_ref().map(|model| &model.scene)
    }

    /// The background of the view that lasted longest.
    pub fn main_scene(&self) -> Option<&Scene> {
        let longer = self.longest.as_ref().filter(|longest| longest.0 > self.held);
        longer.map(|longest| &longest.1).or(self.scene())
    }

    /// Where the masks and the `timeline` of them are not to be trusted, a sentence each.
    pub fn warnings(&self, timeline: &Timeline) -> Vec<String> {
        let dynamic = self.main_scene().map(Scene::dynamic).filter(|&share| share > DYNAMIC);
        let dynamic = dynamic.map(|share| {
            let place = format!("{:.0}% of the picture", 100.0 * share);
            format!("the background itself moves in {place}, where an object of its colours can be missed")
        });
        timeline.warnings().into_iter().chain(dynamic).collect()
    }

    /// The robust PCA of the last window, whose rows are samples and whose columns are patches.
    pub fn decomposition(&self) -> Option<&Decomposition> {
        self.decomposition.as_ref()
    }

    /// Separates a whole video that is in memory, a window at a time.
    pub fn separate_all<E: From<Error> + Send>(
        &mut self,
        frames: &[impl AsRef<[u8]>],
        monitor: &dyn Monitor,
        mut sink: impl FnMut(&[Separated]) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        for done in (0..frames.len()).step_by(self.window()).take_while(|_| !monitor.interrupted())
        {
            let end = frames.len().min(done + self.window());
            let start = end.saturating_sub(self.window());
            self.separate(&frames[start..end], done - start, monitor, &mut sink)?;
        }
        Ok(())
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
        if self.saved {
            let model = self.model.as_ref().expect("it was given");
            let plan = Plan {
                template: Some(Template::new(&model.reference.thumbnail)),
                ..Plan::default()
            };
            self.draw(&frames[repeated..], Some(plan), monitor, sink);
            return Ok(());
        }
        self.summary.windows += 1;
        for shot in shots(Grid::new(self.region.frame), frames) {
            let new = shot.frames.start.max(repeated)..shot.frames.end;
            if new.is_empty() {
                continue;
            }
            let plan = match shot.camera {
                Camera::Moving => None,
                _ => Some(self.fit(frames, &shot, new.clone(), monitor)?),
            };
            if !self.draw(&frames[new], plan, monitor, sink) {
                break;
            }
        }
        Ok(())
    }

    /// Fits a shot's model, for the frames of it that are `new`.
    fn fit(
        &mut self,
        frames: &[&[u8]],
        shot: &Shot,
        new: Range<usize>,
        monitor: &dyn Monitor,
    ) -> Result<Plan> {
        let grid = Grid::new(self.region.frame);
        let places = Vec::from_iter(places(shot.frames.len()).map(|t| shot.frames.start + t));
        let samples = Vec::from_iter(places.iter().map(|&t| frames[t]));
        let last = self.model.take();
        let earlier = last.as_ref().map(|model| (&model.reference, self.explained));
        let Registration { shifts, continues } =
            Registration::new(grid, frames, (shot, new.start), &samples, earlier);
        let shaking = shot.camera != Camera::Fixed || shifts.iter().any(|&shift| shift != [0, 0]);
        let samples = samples.into_iter().zip(shifts).collect();
        let estimator = Estimator {
            grid,
            samples,
            earlier: last.as_ref().filter(|_| continues),
            elapsed: new.len(),
        };
        let (model, lights, found) = estimator.run(&self.settings.model, monitor)?;

        let cut = last.is_some() && !continues;
        if let Some(last) = last.filter(|_| cut) {
            let held = std::mem::take(&mut self.held);
            if self.longest.as_ref().is_none_or(|longest| held > longest.0) {
                self.longest = Some((held, last.scene));
            }
        }
        self.held += new.len();
        // A frame that hides the scene is taken to have the light of the nearest that does not.
        let known = Vec::from_iter(
            places.iter().zip(&lights).filter_map(|(&t, light)| Some((t, light.overall?))),
        );
        let nearest = |t: usize| {
            known.iter().min_by_key(|(place, _)| place.abs_diff(t)).map_or([1.0; 3], |near| near.1)
        };
        let template = shaking.then(|| Template::new(&model.reference.thumbnail));

        let summary = &mut self.summary;
        summary.status =
            if found.status == Status::Converged { summary.status } else { found.status };
        summary.objective = Some(summary.objective.unwrap_or(0.0) + found.objective);
        (summary.gap, summary.rank) =
            (Some(summary.gap.unwrap_or(0.0).max(found.gap)), summary.rank.max(found.rank()));
        (self.model, self.decomposition) = (Some(model), Some(found));
        Ok(Plan { template, usual: new.map(nearest).collect(), cut })
    }

    /// Draws `frames` against the model, and says whether to go on. A moving camera has no `plan`.
    fn draw(
        &mut self,
        frames: &[&[u8]],
        plan: Option<Plan>,
        monitor: &dyn Monitor,
        sink: &mut dyn FnMut(&[Separated]) -> bool,
    ) -> bool {
        let Self { region, settings, model, summary, segmenters, explained, .. } = self;
        let background =
            plan.as_ref().zip(model.as_ref()).map(|(plan, Model { scene, reference, .. })| {
                Background { scene, reference, template: plan.template.as_ref() }
            });
        let size = (BATCH_PIXELS / region.frame.pixels()).clamp(BATCH[0], BATCH[1]);
        for (start, batch) in (0..).step_by(size).zip(frames.chunks(size)) {
            if monitor.interrupted() {
                summary.status = Status::Interrupted;
                return false;
            }
            segmenters.resize_with(segmenters.len().max(batch.len()), || Segmenter::new(region));
            let drawn = &mut segmenters[..batch.len()];
            parallel::map((start..).zip(drawn.iter_mut().zip(batch)), |(t, (segmenter, frame))| {
                match (&background, &plan) {
                    (Some(background), Some(Plan { usual, .. })) => {
                        let usual = usual.get(t).copied().unwrap_or([1.0; 3]);
                        segmenter.draw(region, background, (frame, usual), settings.backgrounds);
                    }
                    _ => segmenter.clear(frame, settings.backgrounds),
                }
            });
            let done =
                drawn.iter().zip(batch).enumerate().map(|(i, (segmenter, frame))| Separated {
                    index: summary.frames + i,
                    frame,
                    mask: &segmenter.mask,
                    background: &segmenter.background,
                    objects: &segmenter.objects,
                    shift: segmenter.shift,
                    foreground: (segmenter.count as f64 / region.count as f64) as f32,
                    view: match &plan {
                        None => View::Moving,
                        Some(plan) if plan.cut && start + i == 0 => View::New,
                        Some(_) => View::Same,
                    },
                });
            if !sink(&done.collect::<Vec<_>>()) {
                return false;
            }
            for segmenter in drawn {
                summary.frames += 1;
                summary.foreground += (segmenter.count as f64 / region.count as f64
                    - summary.foreground)
                    / summary.frames as f64;
                *explained = segmenter.explained;
            }
        }
        true
    }
}

/// How a shot's frames are to be drawn.
#[derive(Default)]
struct Plan {
    /// Set if they need aligning.
    template: Option<Template>,
    /// Each one's light, should it hide the scene.
    usual: Vec<[f32; 3]>,
    /// Whether the scene is a new one.
    cut: bool,
}
