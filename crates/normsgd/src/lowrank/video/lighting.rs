//! The components of a decomposition that spread over the frame.
//!
//! An object that stands still earns a component of its own, which the SVD mixes with the light's.
//! Most pixels know nothing of it, so statistics that ignore a minority of the pixels unmix them.

use crate::Result;
use crate::lowrank::Decomposition;
use crate::lowrank::tuning::median;
use crate::subspace::{product, singular_from_gram};
use faer::Mat;

/// The most components that a scene has.
const MAX_RANK: usize = 8;
/// A component is light if it shows in this share of the frame.
const COVERAGE: f64 = 0.4;
/// Darker entries, such as a black border, say little about the light.
const DARK: f64 = 0.25;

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
    pub fn new(found: &Decomposition, frames: usize) -> Result<Self> {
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

        let ratio = |r| median(rest.row_iter().map(|entry| entry[r] / entry[0]).collect());
        let mut direction = Mat::from_fn(rank, 1, |r, _| ratio(r));
        direction /= direction.norm_l2();
        let mut lighting = Self { weights: vec![Vec::new(); frames], sizes: Vec::new(), noise };
        for _ in 0..rank.min(MAX_RANK) {
            let image = product(rest.as_ref(), direction.as_ref());
            let mut sizes: Vec<f64> = image.col(0).iter().map(|value| value.abs()).collect();
            let place = ((1.0 - COVERAGE) * sizes.len() as f64) as usize;
            let size = *sizes.select_nth_unstable_by(place, f64::total_cmp).1;
            if !lighting.sizes.is_empty() && size < found.noise * (2.0 / root).max(0.25) {
                break;
            }
            lighting.sizes.push(size as f32);
            for (weights, scores) in
                lighting.weights.iter_mut().zip(found.scores.chunks_exact(rank))
            {
                let terms = scores.iter().zip(direction.col(0).iter());
                weights.push((root * terms.map(|(&u, d)| f64::from(u) * d).sum::<f64>()) as f32);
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
