//! A window's frames, split where the camera moves or the picture changes at a stroke.

use super::motion::{Motion, REACH, Texture};
use crate::model::raster::grid::{CELL, Grid};
use crate::model::raster::pixels::quantile;
use crate::model::raster::thumbnail::Thumbnail;
use normsgd::parallel;
use std::ops::Range;

/// One in so many frames is a probe.
const LAG: usize = 4;
/// The least motion between two probes that can be measured, in a thumbnail's pixels.
const LEAST_MOTION: f32 = 0.12;
/// A zoom that moves the corners by this many of those pixels cannot be aligned.
const ZOOM: f32 = 1.5;
/// The views before and after a pan are those this many probes from it.
const LOOK_AROUND: usize = 4;
/// A cut changes a third of the frame by this share of its level,
const CUT: f32 = 0.12;
/// within this many probes.
const CUT_PROBES: usize = 3;

pub struct Shot {
    pub frames: Range<usize>,
    pub camera: Camera,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Camera {
    Fixed,
    /// It stays around one view, which this frame shows best.
    Shaking(usize),
    /// It pans or zooms.
    Moving,
}

/// The mean colour of each square of four cells.
struct Colours([Vec<f32>; 3]);

impl Colours {
    fn new(thumbnail: &Thumbnail) -> Self {
        Self([0, 1, 2].map(|c| thumbnail.means(c, 2 * CELL)))
    }

    /// The relative change that a third of the squares exceed.
    fn change(&self, other: &Self) -> f32 {
        let change = |i: usize| {
            let colours = self.0.iter().zip(&other.0).map(|(a, b)| (a[i], b[i]));
            colours.fold(0.0, |most, (a, b)| ((a - b).abs() / (a.max(b) + 20.0)).max(most))
        };
        quantile((0..self.0[0].len()).map(change), 2.0 / 3.0)
    }
}

/// The shots, in order.
pub fn shots(grid: Grid, frames: &[&[u8]]) -> Vec<Shot> {
    let mut places = Vec::from_iter((0..frames.len() - 1).step_by(LAG));
    places.push(frames.len() - 1);
    // A part at a time, so that few textures are held at once.
    let parts = parallel::map((0..places.len()).step_by(10), |start| {
        let (mut thumbnail, mut last) = (Thumbnail::blank(grid), None::<Texture>);
        let (mut colours, mut motions) = (Vec::new(), Vec::new());
        for &t in places[start..].iter().take(11) {
            thumbnail.reduce(frames[t], [0, 0]);
            let texture = Texture::new(&thumbnail, 2);
            motions.extend(last.map(|last| last.motion(&texture)));
            colours.extend((colours.len() < 10).then(|| Colours::new(&thumbnail)));
            last = Some(texture);
        }
        (colours, motions)
    });
    let (colours, motions): (Vec<Vec<_>>, Vec<Vec<_>>) = parts.into_iter().unzip();
    let (colours, motions) = (Vec::from_iter(colours.into_iter().flatten()), motions.concat());

    let mut pans = pans(grid, &motions);
    // A bus that fills the picture looks like a pan, but the view after it is the one before it.
    pans.retain(|(links, zooms)| {
        let ends =
            [links.start.saturating_sub(LOOK_AROUND), motions.len().min(links.end + LOOK_AROUND)];
        let [before, after] =
            ends.map(|probe| Texture::new(&Thumbnail::new(grid, frames[places[probe]], [0, 0]), 0));
        *zooms || before.correlation(&after, [0, 0]) < 0.3
    });
    let mut edges = vec![0, frames.len()];
    let frames_of = |links: &Range<usize>| match links.end == motions.len() {
        true => places[links.start]..frames.len(),
        false => places[links.start]..places[links.end],
    };
    let moving = Vec::from_iter(pans.iter().map(|(links, _)| frames_of(links)));
    edges.extend(moving.iter().flat_map(|frames| [frames.start, frames.end]));
    for probes in cuts(&colours, &motions) {
        let (first, last) = (places[probes.start], places[probes.end]);
        let colours = parallel::map(&frames[first..=last], |frame| {
            Colours::new(&Thumbnail::new(grid, frame, [0, 0]))
        });
        // The frame from which on the picture is more like the new one than the old.
        let (old, new) = (&colours[0], &colours[last - first]);
        edges.push(
            first + colours.iter().position(|now| now.change(new) < now.change(old)).unwrap_or(0),
        );
    }
    edges.sort_unstable();
    edges.dedup();
    let shot = |&[start, end]: &[usize; 2]| {
        let links =
            start.div_ceil(LAG)..motions.len().min((end - 1) / LAG).max(start.div_ceil(LAG));
        let camera = match moving.iter().any(|frames| frames.contains(&start)) {
            true => Camera::Moving,
            false => steadiest(motions.get(links.clone()).unwrap_or_default())
                .map_or(Camera::Fixed, |link| Camera::Shaking(places[links.start + link])),
        };
        Shot { frames: start..end, camera }
    };
    edges.array_windows().map(shot).collect()
}

fn size([dx, dy, zoom]: Motion) -> f32 {
    dx.hypot(dy).hypot(zoom)
}

/// The runs of links over which the camera keeps going one way, farther than can be aligned,
/// and whether each is a zoom.
fn pans(grid: Grid, motions: &[Option<Motion>]) -> Vec<(Range<usize>, bool)> {
    let reach = REACH * grid.width.max(grid.height) as f32;
    let (mut pans, mut start) = (Vec::new(), 0);
    while start < motions.len() {
        let (mut total, mut end, mut steps) = ([0.0; 3], start, 0);
        for (link, motion) in motions.iter().enumerate().skip(start) {
            match motion.filter(|&motion| size(motion) > LEAST_MOTION) {
                Some(motion)
                    if (0..3).map(|i| motion[i] * total[i]).sum::<f32>()
                        >= 0.5 * size(motion) * size(total) =>
                {
                    (total, end, steps) =
                        ([0, 1, 2].map(|i| total[i] + motion[i]), link + 1, steps + 1);
                }
                // A quick move blurs some links beyond measuring.
                None if steps > 0 && link < end + 2 => {}
                _ => break,
            }
        }
        let travel = total[0].hypot(total[1]);
        let zooms = total[2].abs() > ZOOM.max(0.5 * travel);
        if steps >= 3 && (travel > reach || zooms) {
            // It starts and stops somewhere in the links next to these.
            pans.push((start.saturating_sub(1)..motions.len().min(end + 1), zooms));
        }
        start = end.max(start + 1);
    }
    pans
}

/// The probes before and after each lasting change that is far quicker than those around it.
fn cuts(colours: &[Colours], motions: &[Option<Motion>]) -> Vec<Range<usize>> {
    let steps = Vec::from_iter(colours.array_windows().map(|[a, b]| a.change(b)));
    let (mut cuts, last) = (Vec::<Range<usize>>::new(), steps.len());
    for span in 1..=CUT_PROBES.min(last) {
        for (start, end) in (0..=last - span).map(|start| (start, start + span)) {
            let flanks = steps[start.saturating_sub(1)..start].iter().chain(steps[end..].first());
            let least = CUT.max(5.0 * flanks.fold(0.0, |most: f32, &step| most.max(step)));
            let is_shake = motions[start..end].iter().flatten().any(|&motion| size(motion) > 1.0);
            if steps[start..end].iter().sum::<f32>() > least
                && !is_shake
                && !cuts.iter().any(|cut| cut.start < end && start < cut.end)
                && colours[start].change(&colours[end]) > least
            {
                cuts.push(start..end);
            }
        }
    }
    cuts
}

/// The link around which the camera moves least, unless it never moves.
fn steadiest(motions: &[Option<Motion>]) -> Option<usize> {
    motions.iter().flatten().find(|&&[dx, dy, _]| dx.hypot(dy) > 0.3)?;
    let unrest = |link: usize| {
        let near = [link.saturating_sub(1), link];
        near.map(|link| motions[link].map_or(10.0, size)).iter().sum::<f32>()
    };
    (0..motions.len()).min_by(|&a, &b| unrest(a).total_cmp(&unrest(b)))
}
