//! The rules that move z: SGD with momentum, and Adam.

/// Around a dead neuron, z and the moments decay geometrically. They are set to 0 below this,
/// before their squares become denormal numbers, which slow a processor down many times.
pub const TINY: f32 = 1.1e-19;

/// How a direction d becomes a move of z, given the averages m and v.
pub trait Moves: Copy + Send + Sync {
    fn by(self, d: f32, m: &mut f32, v: &mut f32) -> f32;
}

#[derive(Clone, Copy)]
pub struct Sgd {
    pub lr: f32,
    pub momentum: f32,
}

impl Moves for Sgd {
    #[inline(always)]
    fn by(self, d: f32, m: &mut f32, _: &mut f32) -> f32 {
        *m = flushed(self.momentum * *m + d, TINY);
        self.lr * *m
    }
}

/// Adam, with its corrections for bias folded into `lr` and `eps`.
#[derive(Clone, Copy)]
pub struct Adam {
    pub lr: f32,
    pub eps: f32,
    /// 1 − β₁ and 1 − β₂.
    pub rates: (f32, f32),
}

impl Moves for Adam {
    #[inline(always)]
    fn by(self, d: f32, m: &mut f32, v: &mut f32) -> f32 {
        *m = flushed(*m + self.rates.0 * (d - *m), TINY);
        *v = flushed((1.0 - self.rates.1) * *v + self.rates.1 * d * d, f32::MIN_POSITIVE);
        self.lr * *m / (v.sqrt() + self.eps)
    }
}

#[inline(always)]
pub fn flushed(value: f32, below: f32) -> f32 {
    if value.abs() < below { 0.0 } else { value }
}
