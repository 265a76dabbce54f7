//! Where a shot lies: in the scene before it, or in a frame of its own.

use super::motion::{REACH, Template};
use super::shots::{Camera, Shot};
use crate::model::light::gains::Reference;
use crate::model::raster::grid::Grid;
use crate::model::raster::pixels::quantile;
use crate::model::raster::thumbnail::{Shift, Thumbnail};
use normsgd::parallel;

pub struct Registration {
    /// Each sample's shift.
    pub shifts: Vec<Shift>,
    /// Whether the shot shows the earlier scene.
    pub continues: bool,
}

impl Registration {
    /// For a shot whose `first` new frame follows one that showed this share of the `earlier` scene.
    pub fn new(
        grid: Grid,
        frames: &[&[u8]],
        (shot, first): (&Shot, usize),
        samples: &[&[u8]],
        earlier: Option<(&Reference, f32)>,
    ) -> Self {
        let thumbnail = |frame: &[u8]| Thumbnail::new(grid, frame, [0, 0]);
        let shifts =
            |template: &Template| parallel::map(samples, |frame| template.shift(&thumbnail(frame)));
        let middle = |shifts: &[Shift]| {
            [0, 1].map(|axis| quantile(shifts.iter().map(|shift| shift[axis] as f32), 0.5))
        };
        let unmoved = vec![[0, 0]; samples.len()];
        if let Some((reference, explained)) = earlier {
            let template = Template::new(&reference.thumbnail);
            let shift = template.shift(&thumbnail(frames[first]));
            let light = reference.measure(&Thumbnail::new(grid, frames[first], shift), [1.0; 3]);
            // After a change of light that the gains do not describe, less of the scene shows.
            let kept = if first == shot.frames.start && first > 0 {
                0.95 * explained
            } else {
                0.8 * explained - 0.05
            };
            if light.explained >= kept {
                let still = shot.camera == Camera::Fixed && shift == [0, 0];
                let shifts = if still { unmoved.clone() } else { shifts(&template) };
                // A camera that has settled somewhere else would leave a border that is never seen.
                let far = 0.25 * REACH * grid.frame.width.max(grid.frame.height) as f32;
                if middle(&shifts).iter().all(|by| by.abs() < far) {
                    return Self { shifts, continues: true };
                }
            }
        }
        let Camera::Shaking(steadiest) = shot.camera else {
            return Self { shifts: unmoved, continues: false };
        };
        let shifts = shifts(&Template::new(&thumbnail(frames[steadiest])));
        let [x, y] = middle(&shifts).map(|by| by as isize);
        Self { shifts: shifts.iter().map(|[dx, dy]| [dx - x, dy - y]).collect(), continues: false }
    }
}
