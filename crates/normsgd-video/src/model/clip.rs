//! A generated video whose true masks are known.

use crate::Shape;
use normsgd::Rng;
use rand::{RngExt, SeedableRng};

/// A tiled yard in changing light, with camera noise. Three balls roll across it, and a crate that
/// covers 3% of the frame slides in, stands still for the middle third of the clip, and leaves.
#[derive(Clone, Copy, Debug)]
pub struct Clip {
    /// The size of a frame.
    pub shape: Shape,
    /// The number of frames.
    pub frames: usize,
    /// The standard deviation of the noise, in levels.
    pub noise: f32,
}

impl Clip {
    /// A colour clip with little noise.
    pub fn new(width: usize, height: usize, frames: usize) -> Self {
        Self { shape: Shape { width, height, channels: 3 }, frames, noise: 2.0 }
    }

    /// Frame `t` and its true mask.
    pub fn frame(&self, t: usize) -> (Vec<u8>, Vec<u8>) {
        let Shape { width, height, channels } = self.shape;
        let (mut rng, time) = (Rng::seed_from_u64(t as u64), t as f32 / self.frames as f32);
        let (mut frame, mut mask) = (Vec::with_capacity(self.shape.bytes()), Vec::new());
        let (daylight, lamp) = (0.8 + 0.2 * (15.0 * time).cos(), 0.15 * (23.0 * time).sin());
        let aspect = width as f32 / height as f32;
        let balls = [0.0, 1.0, 2.0].map(|i: f32| {
            let along = ((2.0 + i) * time + 0.37 * i).fract();
            let x = if i == 1.0 { 1.1 - 1.2 * along } else { 1.2 * along - 0.1 };
            (x, 0.15 + 0.33 * i + 0.04 * (40.0 * time + i).sin())
        });
        let crate_x = 0.5 + 3.0 * (time - time.clamp(1.0 / 3.0, 2.0 / 3.0));
        for pixel in 0..self.shape.pixels() {
            let (x, y) =
                ((pixel % width) as f32 / width as f32, (pixel / width) as f32 / height as f32);
            let ball =
                balls.iter().position(|b| ((x - b.0) * aspect).powi(2) + (y - b.1).powi(2) < 0.005);
            let object = if (x - crate_x).abs() < 0.075 && (y - 0.62).abs() < 0.1 {
                Some(if (40.0 * y).fract() < 0.25 {
                    [70.0, 40.0, 20.0]
                } else {
                    [120.0, 70.0, 30.0]
                })
            } else {
                ball.map(|i| [[220.0, 50.0, 50.0], [40.0, 70.0, 190.0], [245.0, 235.0, 120.0]][i])
            };
            let (column, row) = (8.0 * x * aspect, 8.0 * y);
            let shade = (1.7 * column.floor() + 2.9 * row.floor().powi(2)).sin();
            let joint = if column.fract() < 0.08 || row.fract() < 0.08 { 0.8 } else { 1.0 };
            let colour =
                object.unwrap_or([150.0, 165.0, 160.0].map(|level| joint * (level + 18.0 * shade)));
            let light = daylight + lamp * (x - 0.5);
            for c in 0..channels {
                let level =
                    if channels == 1 { colour.iter().sum::<f32>() / 3.0 } else { colour[c] };
                let noise = self.noise * 6f32.sqrt() * (rng.random::<f32>() - rng.random::<f32>());
                frame.push((light * level + noise).round() as u8);
            }
            mask.push(if object.is_some() { 255 } else { 0 });
        }
        (frame, mask)
    }
}
