//! z and x in single precision, and the sweep that steps them.
//!
//! The method runs in a diagonal metric D on implicitly centred columns. That is the same method
//! in other variables, so the objective and the theory are unchanged, and sparse rows stay sparse.

use crate::linear::problem::{Column, Problem};
use crate::linear::regularizer::Regularizer;
use crate::method::Rule;
use crate::penalty::Terms;
use crate::real::norm;
use crate::simd::{LANES, vectorized};
use crate::{buffer, parallel};
use serde::{Deserialize, Serialize};

type Lanes = [f32; LANES];

/// Sums over the steps since they were last taken.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    /// Of each batch's mean loss.
    pub loss: f64,
    /// Of the squared length of each step's estimate of the objective's gradient, over the weights
    /// that are not 0.
    pub length: f64,
    /// Of the same estimate's product with the one before.
    pub agreement: f64,
}

/// What stays fixed for some weights: their metric, their columns' centres and their penalty.
#[derive(Clone, Copy, Default, Serialize, Deserialize, bytemuck::Zeroable)]
#[repr(align(64))]
pub(super) struct Fixed {
    metric: Lanes,
    centre: Lanes,
    l1: Lanes,
    l2: Lanes,
}

/// Chunks per parallel piece of a sweep.
const PIECE: usize = 1 << 12;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct State {
    pub fixed: Vec<Fixed>,
    /// The lower and the upper bounds of each chunk, or one pair for all.
    pub bounds: Vec<[Lanes; 2]>,
    /// The weights, padded with zeros to whole chunks.
    pub z: Vec<f32>,
    pub x: Vec<f32>,
    /// The last step's estimate of the objective's gradient, over the nonzero weights and the intercepts.
    pub last: Vec<f32>,
    pub last_sums: Vec<f64>,
    /// The intercepts of the centred columns.
    pub intercepts: Vec<f64>,
    /// Where they started, which is where RDA anchors them.
    pub anchors: Vec<f64>,
    pub intercept_metric: f64,
    /// μᵀx for each output.
    pub centres: Vec<f64>,
    /// Σ D × variance over the columns and the intercept: what curvature of 1 in the loss amounts to.
    pub trace: f64,
    /// The logarithm of what the steps so far have left of a z with no gradient.
    pub fading: f64,
}

/// What a stream keeps of a weight between the batches that have its column.
#[derive(Clone, Copy, Default)]
pub(crate) struct WeightState {
    /// (z − x)/(λD)
    pub pull: f32,
    pub last: f32,
    /// The state's, at the time.
    pub fading: f64,
}

/// Dⱼ before normalising: 1/variance, so that units do not matter, times the root of the share of
/// rows in which the column is large, so that rare columns do not drown the step in noise.
fn metric(column: Column) -> f64 {
    let usable = (1e-15..1e15).contains(&column.spread);
    if usable { column.frequency().sqrt() / column.spread.powi(2) } else { 0.0 }
}

fn bounds_in_lanes(penalty: &Regularizer) -> Vec<[Lanes; 2]> {
    let single = |bound: f64| (bound as f32).clamp(f32::MIN, f32::MAX);
    if !penalty.has_bounds() {
        return vec![penalty.common_bounds.map(|bound| [single(bound); LANES])];
    }
    let lanes = |first: usize, side: usize| {
        std::array::from_fn(|lane| single(penalty.bounds((first + lane) / penalty.outputs)[side]))
    };
    (0..penalty.columns * penalty.outputs)
        .step_by(LANES)
        .map(|first| [lanes(first, 0), lanes(first, 1)])
        .collect()
}

impl State {
    /// The state whose x is `start`, with steps in units that allow for the columns `left_out`.
    pub fn new(problem: &Problem, alpha: f64, start: &[f64], plain: bool, left_out: f64) -> Self {
        let (outputs, weights) = (problem.outputs(), problem.weights());
        let own = |column: Column| {
            if plain {
                (1.0, 0.0, column.magnitude())
            } else {
                (metric(column), column.centre, column.spread)
            }
        };
        let sum = problem
            .columns
            .iter()
            .map(|&column| own(column))
            .map(|(metric, _, size)| metric * size * size)
            .sum::<f64>();
        let sum = (sum + left_out + f64::from(problem.intercept)).max(f64::MIN_POSITIVE);
        let (unit, trace) = if plain { (1.0, sum) } else { (1.0 / sum, 1.0) };

        let len = weights.next_multiple_of(LANES);
        let (mut fixed, mut x) = (buffer::zeros::<Fixed>(len / LANES), buffer::sums::<f32>(len));
        for (i, j) in problem.penalty.all_entries(weights) {
            let ((metric, centre, _), terms) =
                (own(problem.columns[j]), problem.penalty.terms(alpha, j));
            let (fixed, lane, metric) = (&mut fixed[i / LANES], i % LANES, unit * metric);
            (fixed.metric[lane], fixed.centre[lane]) = (metric as f32, centre as f32);
            (fixed.l1[lane], fixed.l2[lane]) = (terms.l1 as f32, terms.l2 as f32);
            x[i] = start[i] as f32;
        }
        let intercepts = start[weights..].to_vec();
        let mut state = Self {
            fixed,
            bounds: bounds_in_lanes(&problem.penalty),
            z: x.clone(),
            last: buffer::sums(len),
            last_sums: vec![0.0; outputs],
            x,
            intercepts,
            anchors: Vec::new(),
            intercept_metric: unit,
            centres: vec![0.0; outputs],
            trace,
            fading: 0.0,
        };
        state.recentre();
        state.intercepts.iter_mut().zip(&state.centres).for_each(|(b, centre)| *b += centre);
        state.anchors.clone_from(&state.intercepts);
        state
    }

    /// Moves z out from x by the penalty's own gradient, so that the first prox leaves x as it is.
    pub fn lift(&mut self, prox_step: f64) {
        for (i, (z, &x)) in
            self.z.iter_mut().zip(&self.x).enumerate().filter(|(_, (_, x))| **x != 0.0)
        {
            let fixed = &self.fixed[i / LANES];
            *z = x + prox_step as f32
                * fixed.metric[i % LANES]
                * (fixed.l1[i % LANES].copysign(x) + fixed.l2[i % LANES] * x);
        }
    }

    /// Takes (z − x)/(λD) from an earlier state with the same x, whose λ was `factor` times smaller.
    pub fn inherit(&mut self, earlier: &Self, factor: f64) {
        for i in (0..self.z.len()).filter(|&i| earlier.metric(i) > 0.0) {
            self.z[i] = self.x[i]
                + (factor * self.metric(i) / earlier.metric(i)) as f32
                    * (earlier.z[i] - earlier.x[i]);
        }
        self.last.clone_from(&earlier.last);
        self.last_sums.clone_from(&earlier.last_sums);
        self.fading = earlier.fading;
    }

    pub fn weight_states(&self, prox_step: f64) -> impl Iterator<Item = WeightState> {
        (0..self.z.len()).map(move |i| {
            let pull = f64::from(self.z[i] - self.x[i]) / (prox_step * self.metric(i));
            WeightState {
                pull: if pull.is_finite() { pull as f32 } else { 0.0 },
                last: self.last[i],
                fading: self.fading,
            }
        })
    }

    /// A state of other weights, with just what [`Self::inherit`] reads.
    pub fn with_weights(&self, weights: impl Iterator<Item = WeightState>, prox_step: f64) -> Self {
        let recall = |WeightState { pull, last, fading }| {
            (
                if fading == self.fading {
                    pull
                } else {
                    pull * ((self.fading - fading) as f32).exp()
                },
                last,
            )
        };
        let (mut z, mut last): (Vec<f32>, Vec<f32>) = weights.map(recall).unzip();
        let len = z.len().next_multiple_of(LANES);
        z.resize(len, 0.0);
        last.resize(len, 0.0);
        let fixed = Fixed { metric: [(1.0 / prox_step) as f32; LANES], ..Fixed::default() };
        Self {
            fixed: vec![fixed; len / LANES],
            bounds: Vec::new(),
            x: vec![0.0; len],
            z,
            last,
            last_sums: self.last_sums.clone(),
            intercepts: Vec::new(),
            anchors: Vec::new(),
            centres: Vec::new(),
            ..*self
        }
    }

    /// Moves the share `share` of the way to another state, whose λ is `factor` times smaller.
    pub fn blend(&mut self, other: &Self, share: f64, factor: f64) {
        for ((z, x), (other_z, other_x)) in
            self.z.iter_mut().zip(&mut self.x).zip(other.z.iter().zip(&other.x))
        {
            *z += share as f32 * (other_x + factor as f32 * (other_z - other_x) - *z);
            *x += share as f32 * (other_x - *x);
        }
        self.intercepts
            .iter_mut()
            .zip(&other.intercepts)
            .for_each(|(b, other)| *b += share * (other - *b));
    }

    /// x ← prox(z)
    pub fn take_prox(&mut self, prox_step: f64, penalty: &Regularizer, alpha: f64) {
        let mut x = vec![0.0; penalty.columns * penalty.outputs];
        penalty.minimise(alpha, |i, _| self.quadratic(i, prox_step), &mut x);
        self.x.iter_mut().zip(x).for_each(|(old, x)| *old = x as f32);
        self.recentre();
    }

    /// Keeps x and (z − x)/λ while λ grows by `factor`.
    pub fn rescale(&mut self, factor: f64) {
        self.z.iter_mut().zip(&self.x).for_each(|(z, x)| *z = x + factor as f32 * (*z - x));
    }

    pub fn metric(&self, i: usize) -> f64 {
        self.fixed[i / LANES].metric[i % LANES].into()
    }

    pub fn centre(&self, i: usize) -> f64 {
        self.fixed[i / LANES].centre[i % LANES].into()
    }

    pub fn intercept_metric(&self) -> f64 {
        self.intercept_metric
    }

    fn recentre(&mut self) {
        let outputs = self.centres.len();
        let mut centres = vec![0.0; outputs];
        for (i, &x) in self.x.iter().enumerate().filter(|(_, x)| **x != 0.0) {
            centres[if outputs == 1 { 0 } else { i % outputs }] += self.centre(i) * f64::from(x);
        }
        self.centres = centres;
    }

    /// The intercepts of the data's own columns.
    pub fn intercepts(&self) -> Vec<f64> {
        self.intercepts.iter().zip(&self.centres).map(|(b, centre)| b - centre).collect()
    }

    /// x as weights and intercepts. In single precision it may lie a hair outside the bounds.
    pub fn w(&self, problem: &Problem) -> Vec<f64> {
        let weights = self.x[..problem.weights()].iter().map(|&x| x.into());
        problem.penalty.bounded(weights.chain(self.intercepts()).collect())
    }

    /// Applies `rule` to the batch gradient `g`, which it clears, and to `sums`, the intercepts'.
    pub fn step(
        &mut self,
        rule: impl Rule,
        g: &mut [f32],
        sums: &[f64],
        penalty: &Regularizer,
        alpha: f64,
        tally: &mut Tally,
    ) {
        let outputs = self.centres.len();
        // The outputs of a chunk's lanes repeat after this many chunks.
        let period = outputs;
        let output = |chunk: usize, lane: usize| (chunk * LANES + lane) % outputs;
        let sum_of = |k: usize| sums.get(k).map_or(0.0, |&sum| sum as f32);
        let lane_sums: Vec<Lanes> = (0..period)
            .map(|chunk| std::array::from_fn(|lane| sum_of(output(chunk, lane))))
            .collect();

        let piece = PIECE.next_multiple_of(period);
        let [z, x, last, g] = [&mut self.z[..], &mut self.x, &mut self.last, g]
            .map(|values| values.as_chunks_mut::<LANES>().0.chunks_mut(piece));
        let pieces = z.zip(x).zip(last).zip(g).zip(self.fixed.chunks(piece));
        let bounds = self.bounds.chunks(piece).cycle();
        let pieces = parallel::map(pieces.zip(bounds), |(((((z, x), last), g), fixed), bounds)| {
            sweep(rule, bounds, [z, x, last, g], fixed, &lane_sums)
        });
        self.centres.fill(0.0);
        for (centres, [length, agreement]) in pieces {
            tally.length += f64::from(crate::simd::total(length));
            tally.agreement += f64::from(crate::simd::total(agreement));
            centres
                .as_flattened()
                .chunks_exact(outputs)
                .for_each(|lanes| crate::simd::add_scaled(&mut self.centres, 1.0, lanes));
        }

        self.fading += rule.advance(1.0_f64, 0.0, 0.0).max(1e-30).ln();
        if !penalty.groups.is_empty() {
            self.shrink_groups(rule.prox_step(), penalty, alpha);
        }
        for ((b, last), &sum) in self.intercepts.iter_mut().zip(&mut self.last_sums).zip(sums) {
            *b = rule.advance(*b, *b, self.intercept_metric * sum);
            tally.length += self.intercept_metric * sum * sum;
            tally.agreement += self.intercept_metric * sum * std::mem::replace(last, sum);
        }
        // RDA lets z fade towards 0, and the other methods keep all of it.
        crate::simd::add_scaled(
            &mut self.intercepts,
            1.0 - rule.advance(1.0, 1.0, 0.0),
            &self.anchors,
        );
    }

    fn shrink_groups(&mut self, prox_step: f64, penalty: &Regularizer, alpha: f64) {
        let (mut x, mut scratch) = (std::mem::take(&mut self.x), Vec::new());
        // Most groups are far from leaving 0, which the entries' own prox already shows.
        let (mut pulls, t) = (vec![0.0; x.len()], prox_step as f32);
        vectorized(
            #[inline(always)]
            || {
                let chunks =
                    pulls.as_chunks_mut::<LANES>().0.iter_mut().zip(x.as_chunks::<LANES>().0);
                for ((pulls, x), Fixed { metric, l2, .. }) in chunks.zip(&self.fixed) {
                    for i in 0..LANES {
                        let pull = x[i] * (1.0 / (t * metric[i]) + l2[i]);
                        pulls[i] = if x[i] == 0.0 { 0.0 } else { pull };
                    }
                }
            },
        );
        for group in &penalty.groups {
            let pull =
                norm(penalty.entries(group).map(|(i, j)| penalty.unscaled(j, pulls[i].into())));
            if pull <= penalty.strength(alpha, group) {
                penalty.entries(group).for_each(|(i, _)| x[i] = 0.0);
            } else {
                let quadratic = |i, _| self.quadratic(i, prox_step);
                penalty
                    .minimise_group(alpha, group, quadratic, &mut scratch)
                    .for_each(|(i, value)| x[i] = value as f32);
            }
        }
        self.x = x;
        self.recentre();
    }

    /// The linear coefficient and the curvature of entry i in the problem that the prox solves.
    pub fn quadratic(&self, i: usize, prox_step: f64) -> (f64, f64) {
        let curvature = 1.0 / (prox_step * self.metric(i));
        if curvature.is_finite() {
            (curvature * f64::from(self.z[i]), curvature)
        } else {
            (0.0, 1.0)
        }
    }
}

/// Steps z, takes its prox and clears g, in one pass. Returns the lanes of μᵀx, and of the tally's
/// length and agreement.
fn sweep(
    rule: impl Rule,
    bounds: &[[Lanes; 2]],
    [z, x, last, g]: [&mut [Lanes]; 4],
    fixed: &[Fixed],
    sums: &[Lanes],
) -> (Vec<Lanes>, [Lanes; 2]) {
    let mut centres = vec![[0.0; LANES]; sums.len()];
    let t = rule.prox_step() as f32;
    let tally = vectorized(
        #[inline(always)]
        || {
            let (mut length, mut agreement, mut phase) = ([0.0; LANES], [0.0; LANES], 0);
            let chunks = z.iter_mut().zip(x).zip(last).zip(g).zip(fixed);
            for (chunk, ((((z, x), last), g), fixed)) in chunks.enumerate() {
                let [lower, upper] = bounds[chunk.min(bounds.len() - 1)];
                // Working on copies tells the compiler that nothing overlaps.
                let (mut zs, mut xs, mut lasts, mut means) = (*z, *x, *last, centres[phase]);
                let (gs, slopes, Fixed { metric, centre, l1, l2 }) =
                    (std::mem::take(g), sums[phase], *fixed);
                for i in 0..LANES {
                    let centred = gs[i] - centre[i] * slopes[i];
                    // (z − x)/t is the penalty's gradient, whatever the penalty.
                    let normal_map = centred + (zs[i] - xs[i]) / (t * metric[i]);
                    let downhill = if xs[i] == 0.0 || metric[i] == 0.0 { 0.0 } else { normal_map };
                    length[i] += metric[i] * downhill * downhill;
                    agreement[i] +=
                        metric[i] * downhill * std::mem::replace(&mut lasts[i], downhill);

                    zs[i] = rule.advance(zs[i], xs[i], metric[i] * centred);
                    let (l1, l2) = (t * metric[i] * l1[i], t * metric[i] * l2[i]);
                    xs[i] =
                        Terms { l1, l2, lower: lower[i], upper: upper[i] }.minimiser(zs[i], 1.0);
                    means[i] += centre[i] * xs[i];
                }
                (*z, *x, *last, centres[phase]) = (zs, xs, lasts, means);
                phase = if phase + 1 == sums.len() { 0 } else { phase + 1 };
            }
            [length, agreement]
        },
    );
    (centres, tally)
}
