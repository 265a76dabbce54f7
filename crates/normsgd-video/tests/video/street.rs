//! A generated street with a tree in the wind, which the tests shake, relight and walk through.

use normsgd::rand::{RngExt, SeedableRng};
use normsgd::{Error, Rng, Silent};
use normsgd_video::{Separator, Settings, Shape, Timeline};

pub const SHAPE: Shape = Shape { width: 160, height: 120, channels: 3 };

/// Smooth noise between 0 and 1, with bumps about a unit wide.
pub fn noise(x: f32, y: f32, seed: u32) -> f32 {
    let corner = |dx: i32, dy: i32| {
        let [x, y] = [x.floor() as i32 + dx, y.floor() as i32 + dy].map(|at| at as u32);
        let hash = (x.wrapping_mul(0x9e37_79b1)
            ^ y.wrapping_mul(0x85eb_ca6b)
            ^ seed.wrapping_mul(0x27d4_eb2f))
        .wrapping_mul(0xc2b2_ae35);
        ((hash ^ hash >> 15).wrapping_mul(0x2c1b_3c6d) >> 8) as f32 / 16_777_216.0
    };
    let (u, v) = (x - x.floor(), y - y.floor());
    (corner(0, 0) * (1.0 - u) + corner(1, 0) * u) * (1.0 - v)
        + (corner(0, 1) * (1.0 - u) + corner(1, 1) * u) * v
}

/// The colour of the ground at a place.
pub fn ground(x: f32, y: f32, seed: u32) -> [f32; 3] {
    let level =
        70.0 + 70.0 * noise(x / 17.0, y / 17.0, seed) + 45.0 * noise(x / 3.0, y / 3.0, seed + 1);
    [level, 0.95 * level, 0.8 * level + 20.0 * noise(x / 29.0, y / 29.0, seed + 2)]
}

/// The ground, with a tree's leaves against the sky at the top left. They sway in gusts.
pub fn windy(x: f32, y: f32, t: usize) -> [f32; 3] {
    if x > 70.0 || y > 50.0 {
        return ground(x, y, 0);
    }
    let time = t as f32;
    let gust = 1.0 + 5.0 * noise(time / 60.0, 0.0, 3).powi(2);
    let [dx, dy] =
        [4, 5].map(|seed| gust * (2.0 * noise(time / 5.0 + x / 40.0, y / 30.0, seed) - 1.0));
    let leaf = (8.0 * noise((x + dx) / 4.0, (y + dy) / 4.0, 6) - 3.2).clamp(0.0, 1.0);
    [[200.0, 50.0], [215.0, 95.0], [235.0, 40.0]].map(|[sky, green]| sky + leaf * (green - sky))
}

/// Whether a walker who enters at frame `start` covers a place. He takes 60 frames to cross.
pub fn walker(x: f32, y: f32, t: usize, start: usize) -> bool {
    let left = 3.0 * (t as f32 - start as f32) - 16.0;
    (left..left + 16.0).contains(&x) && (64.0..104.0).contains(&y)
}

pub const COAT: [f32; 3] = [150.0, 30.0, 40.0];

/// A frame with a little noise.
pub fn film(t: usize, colour: impl Fn(f32, f32) -> [f32; 3]) -> Vec<u8> {
    let mut rng = Rng::seed_from_u64(t as u64);
    let levels = (0..SHAPE.pixels())
        .flat_map(|at| colour((at % SHAPE.width) as f32, (at / SHAPE.width) as f32));
    levels.map(|level| (level + rng.random_range(-3.0..4.0)) as u8).collect()
}

pub fn truth(frames: usize, covers: impl Fn(f32, f32, usize) -> bool) -> Vec<Vec<u8>> {
    let mask = |t| {
        (0..SHAPE.pixels())
            .map(|at| {
                255 * u8::from(covers((at % SHAPE.width) as f32, (at / SHAPE.width) as f32, t))
            })
            .collect()
    };
    (0..frames).map(mask).collect()
}

/// The masks and the timeline, at 25 frames a second.
pub fn watch(frames: &[Vec<u8>], window: Option<usize>) -> (Vec<Vec<u8>>, Timeline) {
    let mut separator =
        Separator::new(SHAPE, None, &Settings { window, ..Settings::default() }).unwrap();
    let (mut masks, mut timeline) = (Vec::new(), Timeline::new(SHAPE));
    let result = separator.separate_all(frames, &Silent, |done| {
        masks.extend(done.iter().map(|one| one.mask.to_vec()));
        done.iter().for_each(|one| timeline.watch(one, one.index as f64 / 25.0));
        Ok::<(), Error>(())
    });
    result.unwrap();
    (masks, timeline)
}
