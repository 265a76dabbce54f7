//! Video separation.

use crate::convert::{Result, invalid};
use crate::job::{self, Reporter};
use normsgd::{Monitor, Progress, buffer, lowrank};
use normsgd_video::{
    self as video, Frames, Levels, Separated, Separator, Settings, Shape, Timeline,
};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray4, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use pythonize::pythonize;
use std::path::PathBuf;

#[derive(FromPyObject)]
pub enum Source<'py> {
    /// Frames, rows, columns and channels, in that order in memory.
    Frames(PyReadonlyArray4<'py, u8>),
    Path(PathBuf),
}

#[derive(FromPyObject)]
pub enum Roi<'py> {
    /// Row by row, with the width.
    Pixels(PyReadonlyArray1<'py, u8>, usize),
    Path(PathBuf),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options<'py> {
    roi: Option<Roi<'py>>,
    rate: Option<f64>,
    window: Option<usize>,
    masks: bool,
    backgrounds: bool,
    background: Option<PathBuf>,
    threads: Option<usize>,
}

/// The frames' masks and backgrounds, one after another, if they are wanted.
struct Layers([Option<Vec<u8>>; 2]);

impl Layers {
    fn new(options: &Options, shape: Shape, frames: usize) -> Result<Self> {
        let sizes = [(options.masks, shape.pixels()), (options.backgrounds, shape.bytes())];
        let sizes = sizes.map(|(wanted, size)| wanted.then(|| size.saturating_mul(frames)));
        let total = sizes.iter().flatten().fold(0, |sum, &size| size.saturating_add(sum));
        if Vec::<u8>::new().try_reserve_exact(total).is_err() {
            return invalid(format!(
                "the results would take {} GB; pass backgrounds=False or events_only=True",
                total >> 30
            ));
        }
        let room = |size| {
            let mut bytes = buffer::zeros(size);
            bytes.clear();
            bytes
        };
        Ok(Self(sizes.map(|size| size.map(room))))
    }

    fn keep(&mut self, done: &[Separated]) {
        normsgd::parallel::map(self.0.iter_mut().enumerate(), |(layer, bytes)| {
            match (layer, bytes) {
                (0, Some(masks)) => {
                    done.iter().for_each(|one| masks.extend(one.mask.iter().map(|on| on & 1)))
                }
                (_, Some(backgrounds)) => {
                    done.iter().for_each(|one| backgrounds.extend_from_slice(one.background))
                }
                _ => {}
            }
        });
    }
}

impl Options<'_> {
    /// For frames of `shape`, which `frames` may have reduced.
    fn separator(&self, shape: Shape, frames: Option<&Frames>) -> Result<Separator> {
        let [width, height] = frames.map_or([shape.width, shape.height], Frames::original);
        let roi = match &self.roi {
            None => None,
            Some(Roi::Path(path)) => Some(video::read_roi(path, Shape { width, height, ..shape })?),
            Some(Roi::Pixels(pixels, columns))
                if (*columns, pixels.len()) == (width, width * height) =>
            {
                Some(pixels.as_slice()?.to_vec())
            }
            Some(_) => {
                return invalid(format!("roi must have the shape of a frame, ({height}, {width})"));
            }
        };
        let roi = roi.map(|roi| frames.map(|frames| frames.reduce(&roi)).unwrap_or(roi));
        let model = lowrank::Settings { threads: self.threads, ..Default::default() };
        let settings = Settings { window: self.window, backgrounds: self.backgrounds, model };
        let separator = Separator::new(shape, roi.as_deref(), &settings)?;
        Ok(match &self.background {
            Some(path) => separator.against(video::load_scene(path)?)?,
            None => separator,
        })
    }
}

/// Writes the `scene` of a result.
#[pyfunction]
pub fn save_background(path: PathBuf, scene: &[u8]) -> Result<()> {
    Ok(normsgd_io::write_atomically(&path, |out| out.write_all(scene))?)
}

/// The summary's fields, with the events, the warnings and the flat arrays.
#[pyfunction]
pub fn separate_video<'py>(
    py: Python<'py>,
    source: Source,
    options: Options,
    reporter: Reporter,
) -> Result<Bound<'py, PyAny>> {
    let (shape, separator, mut layers, timeline, warnings);
    match source {
        Source::Frames(array) => {
            let [count, height, width, channels] =
                array.shape().try_into().expect("it has four axes");
            let rate = options.rate.unwrap_or(video::DEFAULT_RATE);
            video::check_rate(rate)?;
            shape = Shape { width, height, channels };
            let (mut running, mut watched) =
                (options.separator(shape, None)?, Timeline::new(shape));
            let frames = Vec::from_iter(array.as_slice()?.chunks_exact(shape.bytes()));
            layers = Layers::new(&options, shape, count)?;
            job::watched(py, &reporter, false, |monitor: &dyn Monitor| {
                running.separate_all(&frames, monitor, |done| {
                    done.iter().for_each(|one| watched.watch(one, one.index as f64 / rate));
                    monitor.progress(Progress {
                        stage: "separating",
                        done: watched.times().len() as f64 / count as f64,
                    });
                    layers.keep(done);
                    Ok(())
                })
            })?;
            (warnings, separator, timeline) = (running.warnings(&watched), running, watched);
        }
        Source::Path(path) => {
            let whole = options.masks || options.background.is_some();
            let mut frames = py
                .detach(|| if whole { Frames::open(&path) } else { Frames::open_reduced(&path) })?;
            if let Some(rate) = options.rate {
                frames = frames.at_rate(rate)?;
            }
            shape = frames.shape();
            let mut running = options.separator(shape, Some(&frames))?;
            layers = Layers::new(&options, shape, frames.expected().unwrap_or(0))?;
            (timeline, warnings) = job::watched(py, &reporter, false, |monitor| {
                Ok(video::follow(frames, &mut running, monitor, |done, _| {
                    layers.keep(done);
                    Ok(())
                })?)
            })?;
            separator = running;
        }
    }
    let (fields, extra) = (pythonize(py, separator.summary())?, PyDict::new(py));
    let [masks, backgrounds] = layers.0.map(|bytes| bytes.map(|bytes| bytes.into_pyarray(py)));
    extra.set_item("shape", (shape.height, shape.width, shape.channels))?;
    extra.set_item("masks", masks)?;
    extra.set_item("backgrounds", backgrounds)?;
    extra.set_item(
        "picture",
        separator.main_scene().map(|scene| scene.picture().into_pyarray(py)),
    )?;
    extra.set_item(
        "scene",
        separator.scene().map(|scene| PyBytes::new(py, &video::scene_file(scene))),
    )?;
    extra.set_item("events", pythonize(py, &timeline.events())?)?;
    extra.set_item("times", timeline.times().to_vec().into_pyarray(py))?;
    extra.set_item(
        "camera_motion",
        Vec::from_iter(timeline.camera_motion().iter().map(|span| (span.start, span.end))),
    )?;
    extra.set_item("warnings", warnings)?;
    fields.call_method1("update", (extra,))?;
    Ok(fields)
}

/// Turns the frames of one video into bytes, as those of a file are.
#[pyclass]
#[derive(Default)]
pub struct FrameLevels(Levels);

#[pymethods]
impl FrameLevels {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn bytes<'py>(
        &mut self,
        values: PyReadonlyArray1<'py, f32>,
    ) -> Result<Bound<'py, PyArray1<u8>>> {
        Ok(self.0.bytes(values.as_slice()?).into_pyarray(values.py()))
    }
}
