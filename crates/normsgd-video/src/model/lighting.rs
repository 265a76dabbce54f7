//! The components of a decomposition that describe the light.
//!
//! An object that stands still earns a component of its own, which the SVD mixes with the light's.
//! Most pixels know nothing of it, so statistics that ignore a minority of the pixels unmix them.

use super::region::Region;
use faer::Mat;
use normsgd::Result;
use normsgd::lowrank::Decomposition;
use normsgd::subspace::{product, singular_from_gram};

/// The most components that a scene has.
const MAX_RANK: usize = 8;
/// A component is light if it shows in this share of the frame,
const COVERAGE: f64 = 0.5;
/// or in this share, as a gain with no edges.
const LOCAL_COVERAGE: f64 = 0.1;
/// Darker entries, such as a black border, say little about the light.
const DARK: f64 = 0.25;

/// Whether the gain `image` / `base` changes more on slopes, as light does, than in jumps, as at an
/// object's outline. Changes that are small beside `size` are noise.
fn is_gradual(lines: &[[usize; 3]], image: &[f64], base: &[f64], size: f64) -> bool {
    let (mut slopes, mut jumps) = (0.0, 0.0);
    for line in lines {
        let [a, b, c] = line.map(|i| image[i] / base[i]);
        let level = line.iter().fold(f64::INFINITY, |least, &i| base[i].abs().min(least));
        let [slope, bend] = [(a - c) / 2.0, b - (a + c) / 2.0].map(|change| level * change.abs());
        *(if 2.0 * bend < slope { &mut slopes } else { &mut jumps }) +=
            (slope.max(bend) - 0.02 * size).max(0.0);
    }
    // An object that lingers while the light changes adds its jumps to the light's component.
    slopes > 0.75 * jumps
}

/// The middle of the shortest interval that holds half of the values. Unlike the median, it stays
/// put when a large object pulls nearly half of them one way.
fn mode(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let width = |half: &&[f64]| half[half.len() - 1] - half[0];
    let halves = values.windows(values.len() / 2 + 1);
    halves.min_by(|a, b| width(a).total_cmp(&width(b))).map_or(0.0, |half| half[half.len() / 2])
}

/// How the background varies in time.
pub struct Lighting {
    /// For each frame, a weight per component. The first is the overall gain. Each has mean square 1.
    pub weights: Vec<Vec<f32>>,
    /// For each component, the typical size of its image, in levels.
    pub sizes: Vec<f32>,
    /// The standard deviation of the noise, in levels.
    pub noise: f32,
}

impl Lighting {
    pub fn new(found: &Decomposition, frames: usize, region: &Region) -> Result<Self> {
        let (rank, noise) = (found.rank(), found.noise as f32);
        if rank == 0 {
            return Ok(Self { weights: vec![vec![1.0]; frames], sizes: vec![255.0], noise });
        }
        let (columns, root) = (found.background.columns, (frames as f64).sqrt());
        // Each entry's history, in levels, in the coordinates of U.
        let history = |j: usize, r: usize| {
            f64::from(found.background.components[r * columns + j]) * found.singular_values[r]
                / root
        };
        let mean = (0..columns).map(|j| history(j, 0).abs()).sum::<f64>() / columns as f64;
        let lit: Vec<_> = (0..columns).filter(|&j| history(j, 0).abs() >= DARK * mean).collect();
        let mut rest = Mat::from_fn(lit.len(), rank, |i, r| history(lit[i], r));

        let ratio = |r| mode(rest.row_iter().map(|entry| entry[r] / entry[0]).collect());
        let mut direction = Mat::from_fn(rank, 1, |r, _| ratio(r));
        direction /= direction.norm_l2();
        let mut lighting = Self { weights: vec![Vec::new(); frames], sizes: Vec::new(), noise };
        let mut lines = None;
        let base = product(rest.as_ref(), direction.as_ref());
        for _ in 0..rank.min(MAX_RANK) {
            let image = product(rest.as_ref(), direction.as_ref());
            let mut sizes: Vec<f64> = image.col(0).iter().map(|value| value.abs()).collect();
            let [wide, local] = [COVERAGE, LOCAL_COVERAGE].map(|share| {
                let place = ((1.0 - share) * sizes.len() as f64) as usize;
                *sizes.select_nth_unstable_by(place, f64::total_cmp).1
            });
            // A large object's component is faint everywhere else, but not zero.
            let spread = if wide > 0.1 * local { wide } else { 0.0 };
            let least = found.noise * (2.0 / root).max(0.25);
            let is_light = !lighting.sizes.is_empty() && local >= 2.0 * least && {
                let lines = lines.get_or_insert_with(|| region.grid_lines(&lit));
                is_gradual(lines, image.col_as_slice(0), base.col_as_slice(0), local)
            };
            let size = if is_light { wide.max(local / 2.0) } else { spread };
            if lighting.sizes.is_empty() || size >= least {
                lighting.sizes.push(size as f32);
                for (weights, scores) in
                    lighting.weights.iter_mut().zip(found.scores.chunks_exact(rank))
                {
                    let terms = scores.iter().zip(direction.col(0).iter());
                    weights
                        .push((root * terms.map(|(&u, d)| f64::from(u) * d).sum::<f64>()) as f32);
                }
            }
            // The next direction is the one that most entries point along, however far.
            rest -= product(image.as_ref(), direction.transpose());
            let lengths: Vec<f64> =
                rest.row_iter().map(|entry| entry.norm_l2().max(1e-9)).collect();
            let unit = Mat::from_fn(lit.len(), rank, |i, r| rest[(i, r)] / lengths[i]);
            let (_, axes) = singular_from_gram(product(unit.transpose(), unit.as_ref()).as_ref())?;
            direction = axes.subcols(0, 1).to_owned();
        }
        Ok(lighting)
    }

    pub fn rank(&self) -> usize {
        self.sizes.len()
    }
}
