//! A quadratic model of f, by limited-memory BFGS, and its minimiser with the penalty.

use crate::Result;
use crate::minimize::geometry::Geometry;
use crate::minimize::oracle::{Oracle, Point};
use crate::minimize::vector::{add, dot, length, minus, moved, plus, slope, zip};
use serde::{Deserialize, Serialize};

const MOST_PAIRS: usize = 30;
/// A minimisation ends at a residual of this share of the change that it makes to the gradient.
const ACCURACY: f64 = 0.1;
/// The most proxes that one minimisation takes. The next starts where it ends.
const MOST_PROXES: usize = 1000;

/// Moves s, with the changes y that they made to the gradient, from the oldest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pairs: Vec<(Vec<f64>, Vec<f64>)>,
    /// Without the pairs, the Hessian is this over the scales.
    curvature: f64,
    /// A factor on the whole Hessian, after steps that failed or met no curvature.
    pub damping: f64,
    /// The step size that the last minimisation ended with.
    pub step: f64,
}

/// B = diagonal + Σ sign · uuᵀ
struct Hessian {
    diagonal: Vec<f64>,
    terms: Vec<(f64, Vec<f64>)>,
}

impl Hessian {
    fn times(&self, s: &[f64]) -> Vec<f64> {
        let mut product = zip(&self.diagonal, s, |b, s| b * s);
        self.terms.iter().for_each(|(factor, u)| add(&mut product, factor * dot(u, s), u));
        product
    }
}

impl Model {
    /// The model whose minimiser is about a proximal gradient step of this size.
    pub fn new(geometry: &Geometry, step: f64) -> Self {
        let ratios = zip(&geometry.scales, &geometry.metric, |scale, d| scale / d);
        let ratio = ratios.into_iter().fold(f64::INFINITY, f64::min);
        Self { pairs: Vec::new(), curvature: ratio / step, damping: 1.0, step }
    }

    /// Learns from a move and its change of gradient, if that shows a positive curvature.
    pub fn learn(&mut self, s: Vec<f64>, y: Vec<f64>, scales: &[f64]) -> bool {
        let along = dot(&s, &y);
        let is_curved = along > 1e-10 * length(&s, scales) * slope(&y, scales);
        if is_curved {
            // As many pairs as a few million numbers hold.
            if self.pairs.len() >= (2_000_000 / s.len()).clamp(5, MOST_PAIRS) {
                self.pairs.remove(0);
            }
            self.pairs.push((s, y));
            self.rescale(scales);
        }
        is_curved
    }

    /// Fits the diagonal to the last pair, between the two curvatures of Barzilai and Borwein.
    pub fn rescale(&mut self, scales: &[f64]) {
        if let Some((s, y)) = self.pairs.last() {
            let within = zip(y, s, |y, s| if s == 0.0 { 0.0 } else { y });
            self.curvature = slope(&within, scales) / length(s, scales);
        }
    }

    /// Drops the pairs, and returns whether there were any.
    pub fn forget(&mut self) -> bool {
        !std::mem::take(&mut self.pairs).is_empty()
    }

    /// The least curvature along any of the moves.
    pub fn flattest(&self, scales: &[f64]) -> Option<f64> {
        self.pairs.iter().map(|(s, y)| dot(s, y) / length(s, scales).powi(2)).reduce(f64::min)
    }

    fn hessian(&self, scales: &[f64]) -> Hessian {
        let diagonal = scales.iter().map(|d| self.damping * self.curvature / d).collect();
        let mut hessian = Hessian { diagonal, terms: Vec::new() };
        for (s, y) in &self.pairs {
            let image = hessian.times(s);
            let (old, new) = (dot(s, &image), dot(s, y));
            if old > 0.0 {
                hessian.terms.extend([(-old.recip(), image), (self.damping / new, y.clone())]);
            }
        }
        hessian
    }

    /// The minimiser with enough more damping to lie within about `radius` of x.
    pub fn minimize_within(
        &mut self,
        radius: f64,
        oracle: &mut dyn Oracle,
        geometry: &Geometry,
        x: &[f64],
        g: &[f64],
    ) -> Result<Point> {
        let point = self.minimize(oracle, geometry, x, g)?;
        let excess = length(&minus(&point.x, x), &geometry.scales) / radius;
        if !(excess > 2.0 && excess.is_finite()) {
            return Ok(point);
        }
        let damping = self.damping;
        self.damping *= excess;
        let point = self.minimize(oracle, geometry, x, g);
        self.damping = damping;
        point
    }

    /// Roughly minimises gᵀs + ½sᵀBs + φ(x + s), by accelerated proximal gradient steps with
    /// restarts. It takes proxes, and no gradients of f.
    fn minimize(
        &mut self,
        oracle: &mut dyn Oracle,
        geometry: &Geometry,
        x: &[f64],
        g: &[f64],
    ) -> Result<Point> {
        let Geometry { metric, scales, .. } = geometry;
        let hessian = self.hessian(scales);
        let resolution = 4.0 * oracle.epsilon() * length(x, metric);
        let widest = zip(&hessian.diagonal, metric, |b, d| b * d).into_iter().fold(0.0, f64::max);
        self.step = widest.recip();
        // Each point goes with the change of the model's gradient from x to there.
        let mut last = (x.to_vec(), vec![0.0; x.len()]);
        let (mut ahead, mut momentum) = (last.clone(), 0.0);
        for proxes in 1.. {
            let z = moved(&ahead.0, -self.step, metric, &plus(g, 1.0, &ahead.1));
            let point = Point::prox(oracle, &z, self.step, metric)?;
            let change = hessian.times(&minus(&point.x, x));
            let s = minus(&point.x, &ahead.0);
            let distance = length(&s, metric);
            let residual = slope(&plus(&plus(g, 1.0, &point.v), 1.0, &change), scales);
            let is_done = residual <= ACCURACY * slope(&change, scales) || distance <= resolution;
            if is_done || proxes == MOST_PROXES || !residual.is_finite() {
                return Ok(point);
            }
            let longest = distance.powi(2) / dot(&s, &minus(&change, &ahead.1));
            if longest > 0.0 && self.step > 1.01 * longest {
                self.step = 0.8 * longest;
                continue;
            }
            let progress = zip(&minus(&point.x, &last.0), metric, |s, d| s / d);
            momentum = if dot(&s, &progress) < 0.0 { 0.0 } else { momentum + 1.0 };
            let beyond = |now: f64, before: f64| {
                now + (momentum - 1.0_f64).max(0.0) / (momentum + 2.0) * (now - before)
            };
            ahead = (zip(&point.x, &last.0, beyond), zip(&change, &last.1, beyond));
            last = (point.x, change);
        }
        unreachable!("the proxes are counted")
    }
}
