//! Losses of a score u = aᵀw + b against a target y. Each is 0 at best. Two classes are y = ±1.

mod huber;
mod logistic;
mod math;
mod poisson;
mod softmax;
mod squared;
mod squared_hinge;
mod tanh;

pub(super) use math::exp;
pub(super) use softmax::softmax;

use crate::simd::{dot, vectorized};
use serde::{Deserialize, Serialize};

/// The loss of a linear model, for the score u = aᵀw + b.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Loss {
    /// ln(1 + e^(−yu)) for y = ±1, and softmax above two classes.
    #[default]
    Logistic,
    /// 1 − tanh(yu), which is not convex.
    Tanh,
    /// max(0, 1 − yu)²
    SquaredHinge,
    /// (u − y)²/2
    Squared,
    /// The squared loss near y and linear beyond δ, so that outliers count for less.
    Huber,
    /// Half the Poisson deviance of the mean eᵘ, for counts.
    Poisson,
}

impl Loss {
    /// Whether its targets are classes.
    pub fn classifies(self) -> bool {
        matches!(self, Self::Logistic | Self::Tanh | Self::SquaredHinge)
    }

    pub(super) fn is_convex(self) -> bool {
        self != Self::Tanh
    }

    /// The expected target of a regression at this score.
    pub(super) fn mean(self, score: f64) -> f64 {
        if self == Self::Poisson { score.exp() } else { score }
    }
}

/// The number of scores per row for this many classes.
pub(super) fn outputs(classes: usize) -> usize {
    if classes > 2 { classes } else { 1 }
}

/// A loss and its derivatives at one score.
struct Terms {
    value: f64,
    slope: f64,
    curvature: f64,
    /// A positive stand-in for the curvature, for when Newton steps overshoot.
    cautious: f64,
}

/// A loss of one score.
trait Pointwise {
    fn at(&self, u: f64, y: f64) -> Terms;

    /// The constant score to start from, given the mean target.
    fn best_constant(&self, mean: f64) -> f64 {
        mean
    }

    /// A bound on |slope|, if there is one.
    fn max_slope(&self) -> Option<f64> {
        None
    }

    /// The most that scaling the slopes by `s` adds to the duality gap, as a share of the loss.
    /// This default holds for any convex loss that is never negative.
    fn gap_share(&self, s: f64, _largest_slope: f64) -> f64 {
        1.0 - s
    }
}

/// What to leave in place of the scores, times each row's weight.
#[derive(Clone, Copy)]
pub(crate) enum Want {
    Slopes,
    /// The curvature, moved towards its cautious stand-in by the share `caution`.
    Curvatures {
        caution: f64,
    },
}

/// Weighted sums over rows, and one maximum.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub loss: f64,
    pub slope_squares: f64,
    pub largest_slope: f64,
}

impl Totals {
    pub fn add(&mut self, other: Self) {
        self.loss += other.loss;
        self.slope_squares += other.slope_squares;
        self.largest_slope = self.largest_slope.max(other.largest_slope);
    }
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|totals| sum.add(totals));
        sum
    }
}

/// A loss with all that it needs to know about the targets.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Criterion {
    pub loss: Loss,
    pub outputs: usize,
    pub huber_delta: f64,
}

/// The register of pointwise losses: evaluates `$body` with `$loss` bound to the criterion's.
macro_rules! with_loss {
    ($criterion:expr, $loss:ident => $body:expr) => {
        with_loss!(@ $criterion, $loss, $body,
            Logistic => logistic::Logistic,
            Tanh => tanh::Tanh,
            SquaredHinge => squared_hinge::SquaredHinge,
            Squared => squared::Squared,
            Huber => huber::Huber { delta: $criterion.huber_delta },
            Poisson => poisson::Poisson
        )
    };
    (@ $criterion:expr, $loss:ident, $body:expr, $($name:ident => $value:expr),*) => {
        match $criterion.loss {
            $(Loss::$name => {
                let $loss = $value;
                $body
            })*
        }
    };
}

impl Criterion {
    /// Replaces the scores of some rows with what is wanted, and returns their totals.
    pub fn apply(self, scores: &mut [f64], y: &[f64], weights: &[f64], want: Want) -> Totals {
        if self.outputs > 1 {
            return softmax::apply(scores, self.outputs, y, weights, want);
        }
        with_loss!(self, loss => apply(loss, scores, y, weights, want))
    }

    /// The intercept to start from, given the mean target or each class's share.
    pub fn best_constant(self, means: &[f64]) -> Vec<f64> {
        if let &[mean] = means {
            return vec![with_loss!(self, loss => loss.best_constant(mean))];
        }
        let centre = means.iter().map(|share| share.ln()).sum::<f64>() / means.len() as f64;
        means.iter().map(|share| share.ln() - centre).collect()
    }

    /// See [`Pointwise::gap_share`]. The logistic loss's bound holds for softmax too.
    pub fn gap_share(self, s: f64, largest_slope: f64) -> f64 {
        with_loss!(self, loss => loss.gap_share(s, largest_slope))
    }

    /// A bound on every |slope|, if there is one.
    pub fn max_slope(self) -> Option<f64> {
        with_loss!(self, loss => loss.max_slope())
    }
}

fn apply(
    loss: impl Pointwise,
    scores: &mut [f64],
    y: &[f64],
    weights: &[f64],
    want: Want,
) -> Totals {
    let (slopes, caution) =
        if let Want::Curvatures { caution } = want { (false, caution) } else { (true, 0.0) };
    const RUN: usize = 256;
    let (mut totals, mut values, mut steepness) = (Totals::default(), [0.0; RUN], [0.0; RUN]);
    vectorized(
        #[inline(always)]
        || {
            for ((scores, y), weights) in
                scores.chunks_mut(RUN).zip(y.chunks(RUN)).zip(weights.chunks(RUN))
            {
                let outs = values.iter_mut().zip(&mut steepness);
                for (((u, &y), &weight), (value, steepness)) in
                    scores.iter_mut().zip(y).zip(weights).zip(outs)
                {
                    let terms = loss.at(*u, y);
                    *u = weight
                        * if slopes {
                            terms.slope
                        } else {
                            terms.curvature + caution * (terms.cautious - terms.curvature)
                        };
                    (*value, *steepness) = (terms.value, terms.slope * terms.slope);
                }
                // The bits of numbers that are not negative sort as the numbers do, and integers vectorise.
                let largest = steepness[..y.len()]
                    .iter()
                    .fold(0, |largest, square: &f64| square.to_bits().max(largest));
                totals.add(Totals {
                    loss: dot(weights, &values),
                    slope_squares: dot(weights, &steepness),
                    largest_slope: f64::from_bits(largest).sqrt(),
                });
            }
        },
    );
    totals
}

#[cfg(test)]
mod tests {
    use super::*;
    use strum::VariantArray;

    #[test]
    fn slopes_and_curvatures_are_derivatives() {
        for &loss in Loss::VARIANTS {
            let criterion = Criterion { loss, outputs: 1, huber_delta: 0.9 };
            let targets = if loss.classifies() { [-1.0, 1.0] } else { [0.0, 2.5] };
            for (y, u) in targets
                .into_iter()
                .flat_map(|y| [-7.0, -1.3, -0.2, 0.0, 0.6, 2.2, 9.0].map(|u| (y, u)))
            {
                let [below, at, above] =
                    [u - 1e-6, u, u + 1e-6].map(|u| with_loss!(criterion, loss => loss.at(u, y)));
                let close =
                    |rise: f64, rate: f64| (rise / 2e-6 - rate).abs() < 1e-7 * (1.0 + rate.abs());
                assert!(close(above.value - below.value, at.slope), "{loss} slope at {u}, {y}");
                assert!(
                    close(above.slope - below.slope, at.curvature),
                    "{loss} curvature at {u}, {y}"
                );
                assert!(
                    at.value >= 0.0 && at.cautious > 0.0 && at.cautious >= at.curvature,
                    "{loss}"
                );
                assert!(
                    criterion.max_slope().is_none_or(|bound| at.slope.abs() <= bound),
                    "{loss}"
                );
            }
        }
    }
}
