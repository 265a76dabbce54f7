//! The background of one small square, fitted to the sampled frames in which it is clear.

use super::lighting::Lighting;
use super::mask::differences;
use crate::lowrank::regression::solve;
use crate::simd::{LANES, add_scaled, dot, total, vectorized};

/// Pixels along a cell's side.
pub const SIDE: usize = 8;
/// Pixels along the side of a block, for which the noise is measured. A cell has four.
pub const BLOCK: usize = SIDE / 2;
/// Rounds of fitting and choosing the clear samples.
const ROUNDS: usize = 6;

/// One square of each sampled frame, with that frame's lighting.
pub struct Cell<'a> {
    pub patches: Vec<f32>,
    /// The bytes in a patch.
    pub len: usize,
    pub weights: &'a [&'a [f32]],
    pub lighting: &'a Lighting,
    /// The samples that a bright light has driven to white. They say nothing of the background.
    pub glare: Vec<bool>,
}

/// One account of a cell's background.
pub struct Fit {
    /// A patch for each component of the lighting.
    pub components: Vec<f32>,
    /// Each sample's distance from it, in levels.
    pub errors: Vec<f32>,
    pub clear: Vec<bool>,
    /// The median error of the clear samples.
    pub noise: f32,
    /// The largest error of a clear sample.
    limit: f32,
}

/// The most that a clear sample's error can be.
pub fn limit(noise: f32) -> f32 {
    2.0 * noise + 1.0
}

/// The root mean square of a − `scale` · b.
#[inline(always)]
pub fn distance(a: &[f32], scale: f32, b: &[f32]) -> f32 {
    let mut lanes = [0.0; LANES];
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        (0..LANES).for_each(|lane| lanes[lane] += (a[lane] - scale * b[lane]).powi(2));
    }
    (total(lanes) / a.len() as f32).sqrt()
}

/// The value that a share of the others lies below.
fn quantile(values: impl Iterator<Item = f32>, share: f32) -> f32 {
    let mut values: Vec<f32> = values.collect();
    let place = (share * values.len() as f32) as usize;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(place, f32::total_cmp).1 }
}

pub fn within(errors: &[f32], limit: f32) -> Vec<bool> {
    errors.iter().map(|&error| error <= limit).collect()
}

pub fn count(clear: &[bool]) -> usize {
    clear.iter().filter(|&&clear| clear).count()
}

impl Cell<'_> {
    pub fn samples(&self) -> usize {
        self.weights.len()
    }

    pub fn patch(&self, sample: usize) -> &[f32] {
        &self.patches[sample * self.len..][..self.len]
    }

    #[inline(always)]
    pub fn find_glare(&mut self) {
        /// Levels from here up may have been clipped.
        const WHITE: f32 = 250.0;
        let mut white = vec![0.0; self.samples()];
        for (white, patch) in white.iter_mut().zip(self.patches.chunks_exact(self.len)) {
            *white = patch.iter().map(|&level| u32::from(level >= WHITE)).sum::<u32>() as f32;
        }
        // The dimmest quarter shows what is white in any light.
        let dim = quantile(self.weights.iter().map(|weights| weights[0]), 0.25);
        let dimmest = white.iter().zip(self.weights).filter(|(_, weights)| weights[0] <= dim);
        let usual =
            dimmest.fold(0.0f32, |most, (&white, _)| most.max(white)) + self.len as f32 / 8.0;
        self.glare = white
            .iter()
            .zip(self.weights)
            .map(|(&white, weights)| white > usual && weights[0] > 1.05 * dim)
            .collect();
    }

    /// Whether a fit is about as close as the sensor's noise allows.
    pub fn is_sharp(&self, fit: &Fit) -> bool {
        fit.noise <= 1.4 * self.lighting.noise + 1.0
    }

    /// The fewest samples that can show a background.
    pub fn quorum(&self) -> usize {
        (self.samples() / 10).max(3)
    }

    /// The background that most samples show or, in busy places, the view that recurs most.
    pub fn likeliest(&self) -> Fit {
        let (mut mean, mut square) = (vec![0.0; self.len], f32::MIN_POSITIVE);
        vectorized(
            #[inline(always)]
            || {
                for (sample, weights) in
                    self.weights.iter().enumerate().filter(|&(k, _)| !self.glare[k])
                {
                    add_scaled(&mut mean, weights[0], self.patch(sample));
                    square += weights[0].powi(2);
                }
            },
        );
        let errors = self.errors_from(&mean, square);
        let half = quantile(errors.iter().copied().filter(|error| error.is_finite()), 0.5);
        let majority = self.grow(within(&errors, half), half.min(self.lighting.noise));
        if self.is_sharp(&majority) || self.samples() < 2 * self.quorum() {
            return majority;
        }
        let mode = self.mode();
        let sensor = 0.9 * self.lighting.noise.min(mode.noise);
        let excess = |fit: &Fit| fit.noise.powi(2) - sensor.powi(2);
        if 4.0 * excess(&mode) < excess(&majority) { mode } else { majority }
    }

    /// The background that `sample` shows, if `quorum` samples agree with it.
    pub fn shown_by(&self, sample: usize, quorum: usize) -> Option<Fit> {
        let noise = self.lighting.noise;
        let clear = within(&self.errors_of(sample), limit(noise) + noise);
        let fit = self.grow(clear, noise);
        (count(&fit.clear) >= quorum && fit.noise <= limit(1.5 * noise)).then_some(fit)
    }

    fn mode(&self) -> Fit {
        let errors: Vec<_> = (0..self.samples()).map(|sample| self.errors_of(sample)).collect();
        let share = self.quorum() as f32 / self.samples() as f32;
        let radii = errors.iter().map(|errors| quantile(errors.iter().copied(), share));
        let tightest = radii.fold(f32::INFINITY, f32::min);
        let clusters = errors.iter().map(|errors| within(errors, 1.25 * tightest + 1.5));
        self.grow(clusters.max_by_key(|clear| count(clear)).expect("there are samples"), tightest)
    }

    fn errors_of(&self, sample: usize) -> Vec<f32> {
        self.errors_from(self.patch(sample), self.weights[sample][0].max(1e-3))
    }

    /// Each sample's distance from `patch`, which was seen at the given gain.
    fn errors_from(&self, patch: &[f32], gain: f32) -> Vec<f32> {
        let mut errors = vec![0.0; self.samples()];
        vectorized(
            #[inline(always)]
            || {
                for (sample, error) in errors.iter_mut().enumerate() {
                    *error = distance(self.patch(sample), self.weights[sample][0] / gain, patch);
                }
            },
        );
        self.rule_out_glare(&mut errors);
        errors
    }

    fn rule_out_glare(&self, errors: &mut [f32]) {
        errors
            .iter_mut()
            .zip(&self.glare)
            .filter(|(_, glare)| **glare)
            .for_each(|(error, _)| *error = f32::INFINITY);
    }

    /// Fits the `clear` samples, takes in the others that the fit explains, and repeats.
    pub fn grow(&self, clear: Vec<bool>, noise: f32) -> Fit {
        let mut fit = Fit {
            components: Vec::new(),
            errors: vec![0.0; self.samples()],
            clear,
            noise,
            limit: 0.0,
        };
        let mut background = vec![0.0; self.len];
        for _ in 0..ROUNDS {
            let doubts;
            (fit.components, doubts) = self.regress(&self.patches, &fit.clear, fit.noise);
            vectorized(
                #[inline(always)]
                || {
                    for (sample, error) in fit.errors.iter_mut().enumerate() {
                        self.predict(&fit.components, sample, &mut background);
                        *error = distance(self.patch(sample), 1.0, &background);
                    }
                },
            );
            self.rule_out_glare(&mut fit.errors);
            let errors = fit
                .errors
                .iter()
                .zip(&fit.clear)
                .filter(|(error, clear)| **clear && error.is_finite());
            let [low, middle] =
                [0.2, 0.5].map(|share| quantile(errors.clone().map(|(&error, _)| error), share));
            // Sensor noise gives each sample nearly the same error, and leaves in the wind do not.
            (fit.noise, fit.limit) =
                (middle, limit(middle).min(1.2 * middle + 4.0 * (middle - low) + 1.5));
            // In a light not yet seen, a sample may be far off if it shows the same pattern.
            let limit = fit.limit;
            let is_clear = |(sample, (&error, doubt)): (usize, (&f32, f32))| {
                error <= limit + doubt
                    || (error <= limit + 6.0 * doubt
                        && mismatch(self.patch(sample), &fit.components[..self.len])
                            <= limit + 0.1 * error)
            };
            let clear: Vec<_> = fit.errors.iter().zip(doubts).enumerate().map(is_clear).collect();
            if clear == fit.clear {
                break;
            }
            fit.clear = clear;
        }
        fit
    }

    /// Ridge regression of the `clear` ones of `patches` on the lighting. It also returns, for each
    /// sample, the standard error of its background, which is large in a light not yet seen.
    pub fn regress(&self, patches: &[f32], clear: &[bool], noise: f32) -> (Vec<f32>, Vec<f32>) {
        let (rank, samples, noise) = (self.lighting.rank(), self.samples(), noise.max(1.0));
        let used = || self.weights.iter().zip(clear).filter(|(_, clear)| **clear).map(|(w, _)| w);
        let (mut normal, mut shares) = (Vec::new(), Vec::new());
        for (i, size) in self.lighting.sizes.iter().enumerate() {
            let ridge = (noise / if i == 0 { 1e3 } else { 2.0 * size }).powi(2);
            for j in 0..=i {
                let sum: f64 = used().map(|w| f64::from(w[i]) * f64::from(w[j])).sum();
                normal.push(sum + if i == j { ridge.into() } else { 0.0 });
            }
            shares.extend(self.weights.iter().map(|w| f64::from(w[i])));
        }
        solve(&mut normal, &mut shares, samples);
        let (mut components, mut doubts) = (vec![0.0; rank * self.len], vec![0.0; samples]);
        vectorized(
            #[inline(always)]
            || {
                for (i, component) in components.chunks_exact_mut(self.len).enumerate() {
                    for (k, patch) in patches.chunks_exact(self.len).enumerate() {
                        let share = shares[i * samples + k] as f32;
                        doubts[k] += share * self.weights[k][i];
                        if clear[k] {
                            add_scaled(component, share, patch);
                        }
                    }
                }
            },
        );
        doubts.iter_mut().for_each(|doubt| *doubt = noise * doubt.max(0.0).sqrt());
        (components, doubts)
    }

    #[inline(always)]
    pub fn predict(&self, components: &[f32], sample: usize, out: &mut [f32]) {
        let (first, rest) = components.split_at(self.len);
        let weights = self.weights[sample];
        out.iter_mut().zip(first).for_each(|(out, value)| *out = weights[0] * value);
        for (component, &weight) in rest.chunks_exact(self.len).zip(&weights[1..]) {
            add_scaled(out, weight, component);
        }
    }

    /// For each block, the squares of the changes in brightness and colour that its noise explains.
    pub fn tolerances(&self, fit: &Fit) -> [[f32; 2]; 4] {
        match self.len / (SIDE * SIDE) {
            1 => self.tolerances_of::<1>(fit),
            _ => self.tolerances_of::<3>(fit),
        }
    }

    fn tolerances_of<const C: usize>(&self, fit: &Fit) -> [[f32; 2]; 4] {
        /// The mask is a vote among pixels, so independent noise needs few standard deviations,
        const GRAIN: f32 = 1.8;
        /// and noise that moves a whole block, such as leaves, needs more.
        const SWAY: f32 = 3.0;
        /// Codecs leave errors of this many levels around moving objects, in brightness and colour.
        const FLOOR: [f32; 2] = [6.0, 4.0];
        /// Beyond this many, and the sensor's noise, what looks like sway is traffic that never clears.
        const CEILING: [f32; 2] = [40.0, 20.0];

        let (mut background, mut used) = (vec![0.0; self.len], 0.0f32);
        let (mut squares, mut sway) = ([[0.0f32; SIDE * SIDE]; 2], [0.0f32; 4]);
        let block_of = |pixel: usize| pixel / (SIDE * BLOCK) * 2 + pixel % SIDE / BLOCK;
        vectorized(
            #[inline(always)]
            || {
                for sample in
                    (0..self.samples()).filter(|&k| fit.errors[k] <= 2.0 * fit.limit - fit.noise)
                {
                    self.predict(&fit.components, sample, &mut background);
                    let seen = &self.patch(sample).as_chunks::<C>().0[..SIDE * SIDE];
                    let expected = &background.as_chunks::<C>().0[..SIDE * SIDE];
                    let mut brighter = [0.0; SIDE * SIDE];
                    for pixel in 0..SIDE * SIDE {
                        let (change, colour, _) = differences(seen[pixel], expected[pixel]);
                        brighter[pixel] = change;
                        squares[0][pixel] += change * change;
                        squares[1][pixel] += colour;
                    }
                    let mut sums = [0.0; 4];
                    (0..SIDE * SIDE).for_each(|pixel| sums[block_of(pixel)] += brighter[pixel]);
                    (0..4).for_each(|block| sway[block] += sums[block].powi(2));
                    used += 1.0;
                }
            },
        );
        let area = (BLOCK * BLOCK) as f32;
        let freedom = (used - self.lighting.rank() as f32).max(1.0);
        std::array::from_fn(|block| {
            let pixels = || (0..SIDE * SIDE).filter(|&pixel| block_of(pixel) == block);
            let grain =
                squares.map(|squares| pixels().map(|pixel| squares[pixel]).sum::<f32>() / area);
            // Colour is taken to sway in the same proportion as brightness.
            let swaying = sway[block] / (area * area) / grain[0].max(1e-6);
            let factor = (GRAIN.powi(2) + SWAY.powi(2) * swaying) / freedom;
            [0, 1].map(|kind| {
                let ceiling = CEILING[kind].hypot(2.0 * self.lighting.noise);
                (factor * grain[kind] + FLOOR[kind].powi(2)).min(ceiling * ceiling)
            })
        })
    }
}

/// The distance from `a` to `b` in the light that suits it best: its tint, brightness and contrast.
fn mismatch(a: &[f32], b: &[f32]) -> f32 {
    let (len, channels) = (a.len() as f32, a.len() / (SIDE * SIDE));
    let level = |patch: &[f32], c, step| {
        patch[c..].iter().step_by(step).sum::<f32>() * step as f32 / len + 1.0
    };
    let gain = level(a, 0, 1) / level(b, 0, 1);
    let tint = |c| (level(a, c, channels) / level(b, c, channels) / gain).clamp(0.75, 1.25);
    let tints: Vec<f32> = (0..channels).map(tint).collect();
    let b: Vec<f32> =
        b.iter().zip(tints.iter().cycle()).map(|(value, tint)| value * tint).collect();
    let [a, b] = [a, &b].map(centred);
    distance(&a, (dot(&a, &b) / dot(&b, &b).max(1e-3)).clamp(0.5, 2.0), &b)
}

fn centred(patch: &[f32]) -> Vec<f32> {
    let mean = patch.iter().sum::<f32>() / patch.len() as f32;
    patch.iter().map(|value| value - mean).collect()
}

/// Whether `a` is `b` in another light, up to `noise`. Plain patches must be about as bright.
pub fn relit(a: &[f32], b: &[f32], noise: f32) -> bool {
    let channels = a.len() / (SIDE * SIDE);
    let steps = distance(&b[2 * channels * SIDE..], 1.0, b);
    let alike = steps > 2.0 * limit(noise) || (0.75..1.33).contains(&(dot(a, b) / dot(b, b)));
    alike && mismatch(a, b) <= noise + 1.0
}
