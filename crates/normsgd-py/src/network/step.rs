//! The step on one piece of a parameter.

use super::entries::{Entries, or_zeros};
use super::moves::{Adam, Moves, Sgd, TINY, flushed};
use super::pieces::{Layout, Piece};
use normsgd::simd;
use pyo3::FromPyObject;

/// Single weights take each stage of the step in blocks of this many. One loop for all the stages
/// would wait on its long chain of divisions, and longer blocks leave the memory idle between loads.
const BLOCK: usize = 256;

/// SGD or Adam.
#[derive(Clone, Copy, FromPyObject)]
pub struct Rule {
    lr: f64,
    l2: f32,
    decay: f32,
    momentum: f64,
    /// Adam's β₂ and ε.
    squares: Option<(f64, f64)>,
}

/// λ, the terms of λφ that act on each entry alone, and how they changed since the last step.
#[derive(Clone, Copy, FromPyObject)]
pub struct Penalty {
    prox_step: f64,
    threshold: f32,
    bounds: (f32, f32),
    frozen: bool,
    last_threshold: f32,
    /// The factors by which the L1 term and the other one have grown.
    growth: (f32, f32),
}

/// The nonzeros of a piece and whether its members changed, or its slices' sums of squares.
#[derive(Default)]
pub struct Found {
    pub live: usize,
    pub changed: bool,
    pub squares: Vec<f32>,
}

/// The settings that all tensors share.
#[derive(Clone, Copy)]
pub struct Step {
    pub rule: Rule,
    pub penalty: Penalty,
}

impl Step {
    pub fn run(self, piece: Piece) -> Found {
        let Rule { lr, momentum, .. } = self.rule;
        let Some((beta2, eps)) = self.rule.squares else {
            return self.with(Sgd { lr: lr as f32, momentum: momentum as f32 }, piece);
        };
        let root = (1.0 - beta2.powf(piece.count)).sqrt();
        let adam = Adam {
            lr: (lr * root / (1.0 - momentum.powf(piece.count))) as f32,
            eps: (eps * root) as f32,
            rates: ((1.0 - momentum) as f32, (1.0 - beta2) as f32),
        };
        self.with(adam, piece)
    }

    fn with(self, moves: impl Moves, piece: Piece) -> Found {
        simd::vectorized(
            #[inline(always)]
            || match piece.slices {
                None => self.entries(moves, piece.entries, piece.log),
                Some(layout) => self.slices(moves, piece.entries, layout),
            },
        )
    }

    /// The point that moves and the direction g + pull (z − x), given x and the `excess` z − x.
    ///
    /// Starting from the parameter rather than from z follows edits that were made to it unseen.
    #[inline(always)]
    fn start(self, x: f32, g: f32, excess: f32, pull: f32) -> (f32, f32) {
        ((x + excess) - self.rule.decay * x, g + self.rule.l2 * x + pull * excess)
    }

    #[inline(always)]
    fn entries(self, moves: impl Moves, mut all: Entries, (share, scale): (f32, f32)) -> Found {
        let Penalty { threshold, last_threshold, bounds, growth, frozen, .. } = self.penalty;
        let (pull, slope) = ((f64::from(share) / self.penalty.prox_step) as f32, scale.recip());
        // The members are the nonzeros under L1, and otherwise the entries that are at a bound.
        let special = if threshold > 0.0 { (0.0, 0.0) } else { bounds };
        let is_special = |x: f32| (x == special.0) | (x == special.1);
        let [mut points, mut directions, mut before] = [[0.0; BLOCK]; 3];
        let (mut spare_m, mut spare_v) = Default::default();
        let (mut live, mut changes) = (0u32, 0u32);
        while let Some(Entries { x, grad, z, m, v }) = all.take(BLOCK) {
            let len = z.len().min(BLOCK);
            let (x, grad, z) = (&mut x[..len], &grad[..len], &mut z[..len]);
            for i in 0..len {
                let soft = z[i] - clamp(z[i], (-last_threshold, last_threshold));
                before[i] = clamp(soft, bounds);
                let excess = growth.0 * (z[i] - soft) + growth.1 * (soft - before[i]);
                let pull = pull / (1.0 + x[i].abs() * slope);
                (points[i], directions[i]) = self.start(x[i], grad[i], excess, pull);
            }
            let (m, v) = (or_zeros(m, &mut spare_m, len), or_zeros(v, &mut spare_v, len));
            for i in 0..len {
                points[i] -= moves.by(directions[i], &mut m[i], &mut v[i]);
            }
            for i in 0..len {
                let moved = flushed(points[i], TINY);
                let new = if frozen & ((z[i] == 0.0) | (moved == 0.0)) { z[i] } else { moved };
                let prox = clamp(new - clamp(new, (-threshold, threshold)), bounds);
                (z[i], x[i]) = (new, prox);
                live += u32::from(prox != 0.0);
                changes += u32::from(is_special(prox) != is_special(before[i]));
            }
        }
        Found { live: live as usize, changed: changes > 0, squares: Vec::new() }
    }

    #[inline(always)]
    fn slices(self, moves: impl Moves, mut all: Entries, layout: Layout) -> Found {
        let Layout { run, factors, weights, first } = layout;
        let (growth, pull) = (self.penalty.growth.1, self.penalty.prox_step.recip() as f32);
        let step = |factor: f32, weight: f32, x: f32, g, z: f32, m: &mut f32, v: &mut f32| {
            let (point, direction) = self.start(x, g, growth * (z - z * factor), pull * weight);
            flushed(point - moves.by(direction, m, v), TINY)
        };
        let (mut squares, mut spare) = (vec![0.0; factors.len()], Default::default());
        if run == 1 {
            while let Some(mut row) = all.take(factors.len()) {
                let len = row.z.len();
                let (factors, weights) = (&factors[..len], &weights[..len]);
                let squares = &mut squares[..len];
                row.each(
                    &mut spare,
                    #[inline(always)]
                    |i, x, g, z, m, v| {
                        *z = step(factors[i], weights[i], *x, g, *z, m, v);
                        squares[i] += *z * *z;
                    },
                );
            }
        } else {
            for i in (0..factors.len()).cycle().skip(first) {
                let Some(mut part) = all.take(run) else { break };
                let (factor, weight) = (factors[i], weights[i]);
                part.each(
                    &mut spare,
                    #[inline(always)]
                    |_, x, g, z, m, v| *z = step(factor, weight, *x, g, *z, m, v),
                );
                squares[i] += simd::dot(part.z, part.z);
            }
        }
        Found { squares, ..Found::default() }
    }
}

/// The prox of slices: x ← factor z.
pub fn shrink(Piece { entries: Entries { x, z, .. }, slices, .. }: Piece) {
    let Some(Layout { run, factors, first, .. }) = slices else { return };
    simd::vectorized(
        #[inline(always)]
        || {
            if run == 1 {
                for (x, z) in x.chunks_mut(factors.len()).zip(z.chunks(factors.len())) {
                    x.iter_mut().zip(z).zip(factors).for_each(|((x, z), factor)| *x = factor * z);
                }
            } else {
                let runs = x.chunks_mut(run).zip(z.chunks(run));
                for ((x, z), factor) in runs.zip(factors.iter().cycle().skip(first)) {
                    x.iter_mut().zip(z).for_each(|(x, z)| *x = factor * z);
                }
            }
        },
    );
}

/// Unlike `f32::clamp`, it cannot panic, so it vectorises. NaN stays NaN.
#[inline(always)]
fn clamp(value: f32, (lower, upper): (f32, f32)) -> f32 {
    let value = if value < lower { lower } else { value };
    if value > upper { upper } else { value }
}
