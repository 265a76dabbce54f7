//! A shot's scene, from samples of its frames and from the scene before it.

use super::ghosts::{differences, remove_ghosts};
use super::moments::{Earlier, Sample, moments};
use super::scene::Scene;
use super::unoccluded::clear;
use super::{palette, shadow};
use crate::model::light::gains::{Light, Reference};
use crate::model::light::patterns::{Patterns, SAMPLES};
use crate::model::light::robust_pca::lights;
use crate::model::raster::grid::Grid;
use crate::model::raster::thumbnail::{Shift, Thumbnail};
use normsgd::lowrank::{Decomposition, Settings};
use normsgd::{Monitor, Result, parallel};
use std::ops::Range;

/// One in so many of a shot's frames is a sample,
const SAMPLE_EVERY: usize = 5;
/// but no fewer than this.
const LEAST_SAMPLES: usize = 24;
/// Frames for which an object must hide a cell to become background: 90 s at 25 a second.
const PATIENCE: usize = 2250;

/// A scene, and what the next window needs to know of it.
pub struct Model {
    pub scene: Scene,
    pub reference: Reference,
    cells: Vec<History>,
    /// The latest samples, from this window back, and the cells that are clear in each.
    recent: (Vec<Thumbnail>, Vec<Vec<bool>>),
}

#[derive(Clone, Copy)]
struct History {
    /// How poorly the background recurred when it was chosen.
    cost: f32,
    /// Frames for which another view has stood in front of it.
    hidden: usize,
}

impl From<Scene> for Model {
    fn from(scene: Scene) -> Self {
        Self {
            reference: Reference::new(scene.thumbnail()),
            scene,
            cells: Vec::new(),
            recent: Default::default(),
        }
    }
}

/// The places of the samples among `frames` frames.
pub fn places(frames: usize) -> impl Iterator<Item = usize> {
    let count = (frames / SAMPLE_EVERY).clamp(LEAST_SAMPLES, SAMPLES).min(frames);
    // Even steps could all fall on one phase of a motion that repeats.
    let place = move |(k, part): (usize, Range<usize>)| match k + 1 == count {
        true => part.end - 1,
        false => part.start + ((k as f64 * 0.618).fract() * part.len() as f64) as usize,
    };
    parallel::split(frames, count).enumerate().map(place)
}

pub struct Estimator<'a> {
    pub grid: Grid,
    /// The samples, each with its shift.
    pub samples: Vec<(&'a [u8], Shift)>,
    pub earlier: Option<&'a Model>,
    /// The frames since the earlier model.
    pub elapsed: usize,
}

impl<'a> Estimator<'a> {
    /// The model, each sample's light in it, and the robust PCA.
    pub fn run(
        &self,
        settings: &Settings,
        monitor: &dyn Monitor,
    ) -> Result<(Model, Vec<Light>, Decomposition)> {
        let grid = self.grid;
        let mut samples =
            parallel::map(&self.samples, |&(frame, shift)| Thumbnail::new(grid, frame, shift));
        let patterns = Patterns::new(&samples);
        let (lights, found) = lights(grid, &patterns, settings, monitor)?;
        parallel::map(samples.iter_mut().zip(&lights), |(sample, light)| light.apply(sample, true));

        let (views, mut background) =
            (patterns.views(Some((&samples, &lights))), Thumbnail::blank(grid));
        (0..grid.cells()).for_each(|cell| background.paste(cell, &samples[views.best[cell]]));
        remove_ghosts(&mut background, &samples, &views);
        let mut cells = Vec::from_iter(views.costs.iter().map(|&cost| History { cost, hidden: 0 }));
        let earlier =
            self.earlier.and_then(|earlier| self.remember(earlier, &mut background, &mut cells));

        // With a background to measure against, the light is known in colour and in more detail.
        let reference = Reference::new(background);
        let lights = parallel::map(samples.iter_mut().zip(&lights), |(sample, first)| {
            let light = reference.measure(sample, [1.0; 3]);
            light.apply(sample, true);
            light.times(first)
        });
        let background = &reference.thumbnail;
        let clear = clear(background, &samples, &views, |cell| cells[cell].hidden > 0);
        let recent = self.with_earlier_samples(&reference, (samples, clear), earlier.as_ref());
        let shadow = shadow::learn(background, &recent.0, &recent.1).unwrap_or_default();
        let palettes = palette::learn(background, &recent.0, &recent.1);
        let samples = self.samples.iter().zip(&lights).zip(&recent.1);
        let samples = samples.map(|((&(frame, shift), light), clear)| Sample {
            frame,
            shift,
            light: light.spread(grid.scale),
            clear,
        });
        let (planes, tolerances) = moments(grid, &Vec::from_iter(samples), earlier.as_ref());
        let scene = Scene { shape: grid.frame, planes, tolerances, shadow, palettes };
        Ok((Model { cells, recent, ..scene.into() }, lights, found))
    }

    /// A short window may see no gust and no shadow, so earlier samples make up its number.
    fn with_earlier_samples(
        &self,
        reference: &Reference,
        (mut samples, mut clear): (Vec<Thumbnail>, Vec<Vec<bool>>),
        earlier: Option<&Earlier>,
    ) -> (Vec<Thumbnail>, Vec<Vec<bool>>) {
        if let Some((earlier, Earlier { holds, .. })) = self.earlier.zip(earlier) {
            let light = reference.measure(&earlier.reference.thumbnail, [1.0; 3]);
            let room = SAMPLES - samples.len();
            let still_clear =
                |clear: &Vec<bool>| clear.iter().zip(holds).map(|(a, b)| a & b).collect();
            clear.extend(earlier.recent.1.iter().take(room).map(still_clear));
            samples.extend(parallel::map(earlier.recent.0.iter().take(room), |sample| {
                let mut sample = sample.clone();
                light.apply(&mut sample, true);
                sample
            }));
        }
        (samples, clear)
    }

    /// Keeps the earlier background wherever an object now stands in front of it.
    fn remember(
        &self,
        earlier: &'a Model,
        background: &mut Thumbnail,
        cells: &mut [History],
    ) -> Option<Earlier<'a>> {
        let light = earlier.reference.measure(background, [1.0; 3]);
        let mut known = earlier.reference.thumbnail.clone();
        light.apply(&mut known, false);
        let tolerances = self.grid.sample(&earlier.scene.tolerances[0]);
        let (mut holds, mut hidden) = (vec![true; cells.len()], Vec::new());
        for blob in differences(&known, background, &tolerances) {
            let waited = blob.mean(|cell| earlier.cells[cell].hidden as f32) as usize;
            // The new view is an object if it has the outline, or if it recurs less well.
            let worse = blob.mean(|cell| cells[cell].cost - earlier.cells[cell].cost);
            if (blob.edges[1] / blob.edges[0]).ln() + 2.0 * worse > 0.0 && waited < PATIENCE {
                hidden.extend(blob.cells.iter().map(|&cell| (cell, waited + self.elapsed)));
            } else {
                blob.cells.iter().for_each(|&cell| holds[cell] = false);
            }
        }
        // When most of the background seems hidden, it is the view that has changed.
        if 2 * hidden.len() > cells.len() {
            return None;
        }
        for (cell, hidden) in hidden {
            background.paste(cell, &known);
            (cells[cell], holds[cell]) = (History { hidden, ..earlier.cells[cell] }, true);
        }
        Some(Earlier { scene: &earlier.scene, light: light.spread(self.grid.scale), holds })
    }
}
