//! The step on one piece of a parameter.

use super::entries::Entries;
use super::moves::{Adam, Moves, Sgd, TINY, flushed};
use super::pieces::{Layout, Piece};
use normsgd::simd;
use pyo3::FromPyObject;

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

    /// z ← z − move(g + weight (z − x)/λ), from the parameter x and the `excess` z − x.
    ///
    /// Starting from the parameter rather than from z follows edits that were made to it unseen.
    #[inline(always)]
    fn advance(self, x: f32, g: f32, excess: f32, pull: f32, by: impl FnOnce(f32) -> f32) -> f32 {
        let direction = g + self.rule.l2 * x + pull * excess;
        flushed((x + excess) - self.rule.decay * x - by(direction), TINY)
    }

    #[inline(always)]
    fn entries(self, moves: impl Moves, mut all: Entries, (share, scale): (f32, f32)) -> Found {
        let Penalty { threshold, last_threshold, bounds, growth, frozen, .. } = self.penalty;
        let (pull, slope) = ((f64::from(share) / self.penalty.prox_step) as f32, scale.recip());
        // The members are the nonzeros under L1, and otherwise the entries that are at a bound.
        let special = if threshold > 0.0 { (0.0, 0.0) } else { bounds };
        let is_special = |x: f32| (x == special.0) | (x == special.1);
        let (mut found, mut spare) = (Found::default(), Default::default());
        while let Some(mut part) = all.take(1 << 12) {
            let (mut live, mut changes) = (0u32, 0u32);
            part.each(
                &mut spare,
                #[inline(always)]
                |_, x, g, z, m, v| {
                    let soft = *z - clamp(*z, (-last_threshold, last_threshold));
                    let before = clamp(soft, bounds);
                    let excess = growth.0 * (*z - soft) + growth.1 * (soft - before);
                    let pull = pull / (1.0 + x.abs() * slope);
                    let moved = self.advance(*x, g, excess, pull, |d| moves.by(d, m, v));
                    *z = if frozen & ((*z == 0.0) | (moved == 0.0)) { *z } else { moved };
                    *x = clamp(*z - clamp(*z, (-threshold, threshold)), bounds);
                    live += u32::from(*x != 0.0);
                    changes += u32::from(is_special(*x) != is_special(before));
                },
            );
            found.live += live as usize;
            found.changed |= changes > 0;
        }
        found
    }

    #[inline(always)]
    fn slices(self, moves: impl Moves, mut all: Entries, layout: Layout) -> Found {
        let Layout { run, factors, weights, first } = layout;
        let (growth, pull) = (self.penalty.growth.1, self.penalty.prox_step.recip() as f32);
        let step = |factor: f32, weight: f32, x: f32, g, z: f32, m: &mut f32, v: &mut f32| {
            self.advance(x, g, growth * (z - z * factor), pull * weight, |d| moves.by(d, m, v))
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

/// Unlike `f32::clamp`, it cannot panic, so it vectorises. NaN stays NaN.
#[inline(always)]
fn clamp(value: f32, (lower, upper): (f32, f32)) -> f32 {
    let value = if value < lower { lower } else { value };
    if value > upper { upper } else { value }
}
