//! Penalties from the data's own scale and noise.

use super::factors::{Factors, Svd};
use super::tiles::Data;
use super::{Matrix, Settings};
use crate::error::ensure;
use crate::{Result, Rng};
use faer::Mat;
use rand::{RngExt, SeedableRng};

/// Entries from which the scale and the noise are estimated.
const SAMPLE: usize = 8192;
/// The least noise assumed in 8-bit data: codecs freeze still parts, which then measure none.
const BYTE_NOISE: f64 = 2.0;
/// The standard deviation of a normal variable over its median absolute value.
pub const MAD_TO_SD: f64 = 1.4826;

/// The weights of the two norms, in the data's unit.
#[derive(Clone, Copy, Debug)]
pub struct Penalties {
    pub nuclear: f64,
    pub l1: f64,
}

/// What L leaves of the inliers.
#[derive(Clone, Copy)]
pub struct Remainder {
    /// Its largest singular value, as far as the subspace shows it,
    pub next: f64,
    /// and the sum of its squares.
    pub square: f64,
}

/// Follows the noise down as L comes to explain the data, for as long as that may raise the rank.
pub struct Tuner {
    entries: Vec<(usize, usize, f64)>,
    shape: (f64, f64),
    /// The share of the entries that is not missing.
    pub observed: f64,
    spread: f64,
    floor: f64,
    given: [Option<f64>; 2],
    pub noise: f64,
    /// The noise for which the penalties are set.
    pub level: f64,
    pub penalties: Penalties,
}

/// The median of the absolute values.
pub fn median_size(values: impl IntoIterator<Item = f32>) -> f32 {
    // Sizes are in the order of their bits, which compare faster.
    let mut bits = Vec::from_iter(values.into_iter().map(|value| value.abs().to_bits()));
    let middle = bits.len() / 2;
    if bits.is_empty() { 0.0 } else { f32::from_bits(*bits.select_nth_unstable(middle).1) }
}

/// The median, or 0 of no values.
fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

/// Observed entries with their places, and the share of all entries that is observed.
fn sample(matrix: &Matrix) -> (Vec<(usize, usize, f64)>, f64) {
    let (columns, len) = (matrix.columns(), matrix.rows() * matrix.columns());
    let (mut rng, mut entries, mut tried) = (Rng::seed_from_u64(0), Vec::new(), 0);
    while entries.len() < SAMPLE && tried < len {
        let at = if len <= SAMPLE { tried } else { rng.random_range(0..len) };
        let (row, column) = (at / columns, at % columns);
        entries.extend(Some((row, column, matrix.at(row, column))).filter(|e| !e.2.is_nan()));
        tried += 1;
    }
    let observed = entries.len() as f64 / tried as f64;
    (entries, observed)
}

impl<'a> Data<'a> {
    /// Takes as the unit a power of two near the size of a typical entry.
    pub fn new(matrix: Matrix<'a>) -> Result<Self> {
        let (entries, _) = sample(&matrix);
        ensure!(!entries.is_empty(), "every entry of the matrix is missing");
        let size = median(entries.iter().map(|e| e.2.abs()).filter(|v| v.is_normal()).collect());
        Ok(Self { matrix, unit: if size > 0.0 { size.log2().round().exp2() } else { 1.0 } })
    }

    /// L with a robust typical frame in every row: each column's median of three medians of three.
    pub fn typical_frame(&self) -> Factors {
        let (rows, columns) = (self.matrix.rows(), self.matrix.columns());
        let middle = |[a, b, c]: [Vec<f32>; 3]| -> Vec<f32> {
            let triples = a.iter().zip(&b).zip(&c);
            // `min` and `max` pass over NaN.
            triples.map(|((&a, &b), &c)| a.min(b).max(a.max(b).min(c))).collect()
        };
        let frame = middle([0, 1, 2].map(|group| {
            middle([0, 3, 6].map(|place| {
                let mut frame = vec![0.0; columns];
                self.matrix.load((2 * (group + place) + 1) * rows / 18, 0, self.unit, &mut frame);
                frame
            }))
        }));
        let right =
            Mat::from_fn(columns, 1, |j, _| if frame[j].is_finite() { frame[j] } else { 0.0 });
        Factors { left: Mat::ones(rows, 1), right }
    }
}

impl Tuner {
    pub fn new(data: &Data, start: &Svd, settings: &Settings) -> Self {
        Self::starting(
            data,
            start,
            [settings.nuclear, settings.l1].map(|nu| nu.map(|nu| nu / data.unit)),
            0.0,
        )
    }

    /// The tuner of the same problem on some of its columns.
    pub fn for_sample(&self, sample: &Data, start: &Svd) -> Self {
        let ([nuclear, l1], share) = (self.given, sample.matrix.columns() as f64 / self.shape.1);
        Self::starting(sample, start, [nuclear.map(|nu| nu * share.sqrt()), l1], self.floor)
    }

    fn starting(data: &Data, start: &Svd, given: [Option<f64>; 2], floor: f64) -> Self {
        let (mut entries, observed) = sample(&data.matrix);
        entries.retain(|entry| entry.2.is_finite());
        entries.iter_mut().for_each(|entry| entry.2 /= data.unit);
        let centre = median(entries.iter().map(|entry| entry.2).collect());
        // Ties are left out, or data that is mostly one value would have no spread.
        let deviations = entries.iter().map(|entry| (entry.2 - centre).abs()).filter(|&d| d != 0.0);
        let spread =
            Some(MAD_TO_SD * median(deviations.collect())).filter(|&s| s > 0.0).unwrap_or(1.0);
        // The last bound keeps single precision's rounding far below the penalties.
        let mut floor = floor.max(1e-3 * spread).max(1e-4 * centre.abs());
        if data.matrix.is_bytes() {
            floor = floor.max(BYTE_NOISE.min(spread * data.unit / 8.0) / data.unit);
        }
        let (shape, penalties) = (
            (data.matrix.rows() as f64, data.matrix.columns() as f64),
            Penalties { nuclear: 0.0, l1: 0.0 },
        );
        let observed = observed.max(f64::EPSILON);
        let mut tuner = Self {
            entries,
            shape,
            observed,
            spread,
            floor,
            given,
            noise: 0.0,
            level: 0.0,
            penalties,
        };
        // A step moves an entry of L by at most ν₂, so start high if a minority of them is far off.
        let residuals = tuner.residuals(&start.factors);
        let capped = residuals.iter().map(|&r| f64::from(r).abs().min(4.0 * spread));
        let mean = capped.sum::<f64>() / residuals.len().max(1) as f64;
        tuner.set((MAD_TO_SD * f64::from(median_size(residuals))).max(mean / 2.0).max(floor), 1);
        tuner.noise = tuner.level;
        tuner
    }

    /// Whether the caller has left a penalty to be chosen.
    pub fn is_free(&self) -> bool {
        self.given.contains(&None)
    }

    /// Measures the noise around an `l` without shrinkage.
    pub fn measure(&mut self, l: &Factors) {
        let ((rows, columns), rank) = (self.shape, l.rank() as f64);
        // A fit takes its share of the noise with it.
        let free = 1.0 - rank * (rows + columns - rank) / (rows * columns * self.observed);
        if free >= 0.25 && 2.0 * rank < rows.min(columns) {
            let noise = MAD_TO_SD * f64::from(median_size(self.residuals(l))) / free.sqrt();
            self.noise = noise.clamp(self.floor, self.level);
        }
    }

    /// Whether `remainder` is more than white noise.
    pub fn has_structure(&self, remainder: Remainder) -> bool {
        let (rows, columns) = self.shape;
        let white = (remainder.square / (rows * columns)).sqrt() * (rows.sqrt() + columns.sqrt());
        remainder.next > 1.1 * white
    }

    /// Lowers the penalties to the noise, if that is by a factor of at least `least`, and says so.
    /// It lowers them by a factor of at most `most`.
    pub fn lower(&mut self, rank: usize, [least, most]: [f64; 2]) -> bool {
        let lower = self.is_free() && least * self.noise < self.level;
        if lower {
            self.set(self.noise.max(self.level / most), rank);
        }
        lower
    }

    /// About the convex solution, from an `l` without shrinkage.
    pub fn shrink(&self, l: &Svd) -> Svd {
        let weakest = l.values.last().copied().unwrap_or(0.0);
        l.grown(-(self.penalties.nuclear / self.observed).min(0.5 * weakest))
    }

    /// The smallest residual that may count as foreground.
    pub fn least_threshold(&self) -> f64 {
        4.0 * self.floor
    }

    /// The size of a residual that single precision cannot make much smaller.
    pub fn resolution(&self) -> f64 {
        0.01 * self.floor
    }

    /// Sets the penalties for this much noise around an L of this rank.
    pub fn set(&mut self, noise: f64, rank: usize) {
        let ((rows, columns), nuclear) = (self.shape, self.given[0].unwrap_or(self.nuclear(noise)));
        // Two standard deviations of what an inlier holds: the noise, and what shrinkage takes from L.
        let shrinkage = rank as f64 * (nuclear / self.observed).powi(2) / (rows * columns);
        let l1 = self.given[1].unwrap_or(2.0 * (noise.powi(2) + shrinkage).sqrt());
        (self.level, self.penalties) = (noise, Penalties { nuclear, l1 });
    }

    /// A component must stand above the noise's own singular values. It must also be visible,
    /// which keeps out the faint ones that describe a structured foreground.
    pub fn nuclear(&self, noise: f64) -> f64 {
        let ((rows, columns), observed) = (self.shape, self.observed);
        let above_noise = 1.2 * noise * (rows.sqrt() + columns.sqrt()) * observed.sqrt();
        above_noise.max((0.5 * noise).min(0.04 * self.spread) * (rows * columns).sqrt() * observed)
    }

    fn residuals(&self, l: &Factors) -> Vec<f32> {
        let at = |i, j| (0..l.rank()).map(|r| l.left[(i, r)] * l.right[(j, r)]).sum::<f32>();
        self.entries.iter().map(|&(i, j, value)| value as f32 - at(i, j)).collect()
    }
}
