//! The background of one small square, fitted to the sampled frames in which it is clear.

mod likeness;
mod tolerances;

pub use likeness::relit;

use super::lighting::Lighting;
use likeness::resembles;
use normsgd::lowrank::regression::solve;
use normsgd::simd::{LANES, add_scaled, dot, total, vectorized};

/// Pixels along a cell's side.
pub const SIDE: usize = 8;
pub const AREA: usize = SIDE * SIDE;
/// Pixels along the side of a block, for which the noise is measured. A cell has four.
pub const BLOCK: usize = SIDE / 2;
/// Rounds of fitting and choosing the clear samples.
const ROUNDS: usize = 6;
/// In a light not yet seen, a sample that shows the same pattern may be so many standard errors off.
const DOUBTS: f32 = 6.0;

/// One channel of a cell. A patch is a plane for each channel.
pub type Plane = [f32; AREA];
/// Some of the samples, a bit each.
pub type Set = u64;

/// One square of each sampled frame, with that frame's lighting.
pub struct Cell<'a> {
    /// The squares as the frames have them, and as patches.
    pub bytes: Vec<u8>,
    pub patches: Vec<Plane>,
    pub channels: usize,
    weights: &'a [&'a [f32]],
    /// The same, component by component.
    columns: Vec<f64>,
    lighting: &'a Lighting,
}

/// One account of a cell's background.
pub struct Fit {
    /// A patch for each component of the lighting.
    pub components: Vec<Plane>,
    /// Each sample's distance from it, in levels.
    errors: Vec<f32>,
    pub clear: Set,
    /// The median error of the clear samples.
    pub noise: f32,
    /// The largest error of a clear sample.
    limit: f32,
}

/// The most that a clear sample's error can be.
pub fn limit(noise: f32) -> f32 {
    2.0 * noise + 1.0
}

fn set(tests: impl Iterator<Item = bool>) -> Set {
    tests.enumerate().fold(0, |set, (sample, test)| set | Set::from(test) << sample)
}

fn members(mut set: Set) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let first = (set != 0).then_some(set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        first
    })
}

pub fn within(errors: &[f32], limit: f32) -> Set {
    set(errors.iter().map(|&error| error <= limit))
}

/// For each share, the size that so many of the others in `among` lie below.
fn quantiles<const N: usize>(sizes: &[f32], among: Set, shares: [f32; N]) -> [f32; N] {
    let (mut bits, len) = ([0; Set::BITS as usize], among.count_ones() as usize);
    bits.iter_mut().zip(members(among)).for_each(|(bits, k)| *bits = sizes[k].to_bits());
    bits[..len].sort_unstable();
    shares.map(|share| f32::from_bits(bits[(share * len as f32) as usize]))
}

/// Channel `c` of the weighted sum of the `terms`' patches.
#[inline(always)]
fn blend(
    patches: &[Plane],
    channels: usize,
    c: usize,
    terms: impl Iterator<Item = (usize, f32)>,
) -> Plane {
    let mut sum = [0.0; AREA];
    for (patch, weight) in terms {
        add_scaled(&mut sum, weight, &patches[patch * channels + c]);
    }
    sum
}

impl<'a> Cell<'a> {
    pub fn new(channels: usize, weights: &'a [&'a [f32]], lighting: &'a Lighting) -> Self {
        Self {
            bytes: vec![0; weights.len() * channels * AREA],
            patches: vec![[0.0; AREA]; weights.len() * channels],
            channels,
            weights,
            columns: (0..lighting.rank())
                .flat_map(|i| weights.iter().map(move |w| w[i].into()))
                .collect(),
            lighting,
        }
    }

    pub fn samples(&self) -> usize {
        self.weights.len()
    }

    fn all(&self) -> Set {
        Set::MAX >> (Set::BITS as usize - self.samples())
    }

    #[inline(always)]
    pub fn patch(&self, sample: usize) -> &[Plane] {
        &self.patches[sample * self.channels..][..self.channels]
    }

    /// The largest error that the sensor's noise explains.
    fn sharp(&self) -> f32 {
        1.4 * self.lighting.noise + 1.0
    }

    pub fn is_sharp(&self, fit: &Fit) -> bool {
        fit.noise <= self.sharp()
    }

    /// The fewest samples that can show a background.
    pub fn quorum(&self) -> usize {
        (self.samples() / 10).max(3)
    }

    /// The background that most samples show or, in busy places, the view that recurs most.
    pub fn likeliest(&self) -> Fit {
        let square =
            (0..self.samples()).fold(f32::MIN_POSITIVE, |sum, k| sum + self.weights[k][0].powi(2));
        let mean = self.combine(&self.patches, 1, |_| {
            (0..self.samples()).map(|k| (k, self.weights[k][0] / square))
        });
        let errors = self.errors(&mean, |sample| &self.weights[sample][..1]);
        let [half] = quantiles(&errors, self.all(), [0.5]);
        let majority =
            self.grow(within(&errors, half.max(self.sharp())), half.min(self.lighting.noise));
        if self.is_sharp(&majority) || self.samples() < 2 * self.quorum() {
            return majority;
        }
        let Some(mode) = self.mode() else { return majority };
        let sensor = 0.9 * self.lighting.noise.min(mode.noise);
        let excess = |fit: &Fit| fit.noise.powi(2) - sensor.powi(2);
        if 4.0 * excess(&mode) < excess(&majority) { mode } else { majority }
    }

    /// The background that `sample` shows, if `quorum` samples agree with it.
    pub fn shown_by(&self, sample: usize, quorum: usize) -> Option<Fit> {
        let noise = self.lighting.noise;
        // This cell has misled a fit already, so an object may be passing for a change of light.
        let fit =
            self.grow_within(within(&self.errors_from(sample), limit(noise) + noise), noise, 0.0);
        (fit.clear.count_ones() as usize >= quorum && fit.noise <= limit(1.5 * noise))
            .then_some(fit)
    }

    /// The view that recurs most closely, unless it is one phase of a motion that repeats.
    fn mode(&self) -> Option<Fit> {
        // A view that lasts for a quorum of samples cannot slip between these.
        let centres = (0..self.samples()).step_by(self.quorum().div_ceil(2));
        let errors = Vec::from_iter(centres.map(|sample| self.errors_from(sample)));
        let share = self.quorum() as f32 / self.samples() as f32;
        let tightest = errors.iter().fold(f32::INFINITY, |tightest, errors| {
            let tighter = within(errors, tightest).count_ones() as usize >= self.quorum();
            if tighter { quantiles(errors, self.all(), [share])[0].min(tightest) } else { tightest }
        });
        let clusters = errors.iter().map(|errors| within(errors, 1.25 * tightest + 1.5));
        let largest = clusters.max_by_key(|clear| clear.count_ones())?;
        // The steps of an escalator show other views again and again. A slow object shows each once.
        let returns = |view: Set| (view & !(view << 1)).count_ones();
        let mut views = errors.iter().map(|errors| within(errors, 1.5 * tightest + 1.5));
        let is_phase = 4 * (largest.count_ones() as usize) < self.samples()
            && views.any(|view| view & largest == 0 && returns(view) >= 3);
        (!is_phase).then(|| self.grow(largest, tightest))
    }

    /// Each sample's distance from this one, at its own gain.
    fn errors_from(&self, sample: usize) -> Vec<f32> {
        let scale = self.weights[sample][0].max(1e-3).recip();
        let view = self.combine(&self.patches, 1, |_| std::iter::once((sample, scale)));
        self.errors(&view, |sample| &self.weights[sample][..1])
    }

    /// The root mean square of what `components`, at each sample's `weights`, leave of its patch.
    pub fn errors<'b>(
        &self,
        components: &[Plane],
        weights: impl Fn(usize) -> &'b [f32],
    ) -> Vec<f32> {
        let mut squares = [[0.0; LANES]; Set::BITS as usize];
        vectorized(
            #[inline(always)]
            || {
                for (sample, squares) in squares[..self.samples()].iter_mut().enumerate() {
                    let (weights, mut lanes) = (weights(sample), [0.0; LANES]);
                    for (c, seen) in self.patch(sample).iter().enumerate() {
                        let expected = blend(
                            components,
                            self.channels,
                            c,
                            weights.iter().copied().enumerate(),
                        );
                        for (seen, expected) in
                            seen.as_chunks::<LANES>().0.iter().zip(expected.as_chunks::<LANES>().0)
                        {
                            (0..LANES).for_each(|i| lanes[i] += (seen[i] - expected[i]).powi(2));
                        }
                    }
                    *squares = lanes;
                }
            },
        );
        let mut errors =
            Vec::from_iter(squares[..self.samples()].iter().map(|&lanes| total(lanes)));
        let scale = ((self.channels * AREA) as f32).recip();
        errors.iter_mut().for_each(|error| *error = (*error * scale).sqrt());

        errors
    }

    /// `count` patches, each a weighted sum of some `patches`.
    fn combine<I: Iterator<Item = (usize, f32)>>(
        &self,
        patches: &[Plane],
        count: usize,
        terms: impl Fn(usize) -> I,
    ) -> Vec<Plane> {
        let mut sums = Vec::with_capacity(count * self.channels);
        vectorized(
            #[inline(always)]
            || {
                for i in 0..count {
                    for c in 0..self.channels {
                        sums.push(blend(patches, self.channels, c, terms(i)));
                    }
                }
            },
        );
        sums
    }

    /// Fits the `clear` samples, takes in the others that the fit explains, and repeats.
    pub fn grow(&self, clear: Set, noise: f32) -> Fit {
        self.grow_within(clear, noise, DOUBTS)
    }

    fn grow_within(&self, mut clear: Set, mut noise: f32, doubts: f32) -> Fit {
        let (samples, mut rounds) = (self.samples(), 1..ROUNDS);
        loop {
            let shares = self.shares(clear, noise);
            let components = self.combine(&self.patches, self.lighting.rank(), |i| {
                let shares = &shares[i * samples..];
                members(clear).map(|k| (k, shares[k] as f32))
            });
            let errors = self.errors(&components, |sample| self.weights[sample]);
            let [low, middle] = quantiles(&errors, clear, [0.2, 0.5]);
            // Sensor noise gives each sample nearly the same error, and leaves in the wind do not.
            let limit = limit(middle).min(1.2 * middle + 4.0 * (middle - low) + 1.5);

            let excused = |&k: &usize| {
                let terms = self.weights[k].iter().enumerate();
                let leverage: f32 =
                    terms.map(|(i, weight)| shares[i * samples + k] as f32 * weight).sum();
                let doubt = noise.max(1.0) * leverage.max(0.0).sqrt();
                errors[k] <= limit + doubt.min(limit)
                    || (errors[k] <= limit + doubts * doubt
                        && resembles(self.patch(k), &components[..self.channels], limit, errors[k]))
            };
            let near = within(&errors, limit);
            let next =
                members(self.all() & !near).filter(excused).fold(near, |set, k| set | 1 << k);
            // A few samples in many change nothing.
            if 16 * (next ^ clear).count_ones() <= clear.count_ones() || rounds.next().is_none() {
                return Fit { components, errors, clear: next, noise: middle, limit };
            }
            (clear, noise) = (next, middle);
        }
    }

    /// Ridge regression on the lighting of the `clear` samples: for each component, each one's share.
    fn shares(&self, clear: Set, noise: f32) -> Vec<f64> {
        let (samples, noise) = (self.samples(), noise.max(1.0));
        let (mut normal, mut shares) =
            (Vec::with_capacity(self.lighting.rank().pow(2)), self.columns.clone());
        vectorized(
            #[inline(always)]
            || {
                for (i, size) in self.lighting.sizes.iter().enumerate() {
                    let mut kept = [0.0; Set::BITS as usize];
                    for (k, (kept, &weight)) in
                        kept.iter_mut().zip(&self.columns[i * samples..]).enumerate()
                    {
                        *kept = if clear >> k & 1 == 1 { weight } else { 0.0 };
                    }
                    for column in self.columns.chunks_exact(samples).take(i + 1) {
                        normal.push(dot(column, &kept));
                    }
                    let ridge = (noise / if i == 0 { 1e3 } else { 2.0 * size }).powi(2);
                    *normal.last_mut().expect("just pushed") += f64::from(ridge);
                }
                solve(&mut normal, &mut shares, samples);
            },
        );
        shares
    }

    /// An earlier background, which each sample would show at its `weights`, in this lighting.
    pub fn carried_over<'b>(
        &self,
        earlier: &[Plane],
        weights: impl Fn(usize) -> &'b [f32],
        noise: f32,
    ) -> Vec<Plane> {
        let (shares, weights) = (self.shares(self.all(), noise), &weights);
        self.combine(earlier, self.lighting.rank(), |i| {
            let shares = shares[i * self.samples()..][..self.samples()].iter().enumerate();
            let sum = move |r: usize| {
                shares.clone().map(|(k, &share)| share as f32 * weights(k)[r]).sum()
            };
            (0..earlier.len() / self.channels).map(move |r| (r, sum(r)))
        })
    }
}
