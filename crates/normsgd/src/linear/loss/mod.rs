//! Losses of a score u = aᵀw + b against a target y. Each is 0 at best.

mod facts;
mod gamma;
mod huber;
mod logistic;
mod math;
mod poisson;
mod softmax;
mod squared;
mod squared_hinge;
mod tanh;
#[cfg(test)]
mod tests;
mod totals;
mod tweedie;

pub(super) use facts::{Convexity, Domain, Link, Parameter};
pub(super) use math::exp;
pub(super) use softmax::softmax;
pub(super) use totals::{Totals, Want};

use crate::simd::{dot, vectorized};
use facts::{Facts, Pointwise};
use serde::{Deserialize, Serialize};

/// Defines [`Loss`], and the calls that go from it to the file of each loss.
macro_rules! losses {
    ($($(#[$attribute:meta])* $name:ident in $module:ident,)*) => {
        /// The loss of a linear model, for the score u = aᵀw + b.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum Loss {
            $($(#[$attribute])* $name,)*
        }

        impl Loss {
            pub(super) fn facts(self) -> Facts {
                match self {
                    $(Self::$name => $module::$name::FACTS,)*
                }
            }
        }

        /// Evaluates `$body` with `$loss` bound to the criterion's.
        macro_rules! with_loss {
            ($criterion:expr, $loss:ident => $body:expr) => {
                match $criterion.loss {
                    $(Loss::$name => {
                        let $loss = $module::$name::new($criterion.parameter);
                        $body
                    })*
                }
            };
        }
    };
}

losses! {
    /// ln(1 + e^(−yu)) for y = ±1, and softmax above two classes.
    #[default]
    Logistic in logistic,
    /// 1 − tanh(yu), which is not convex.
    Tanh in tanh,
    /// max(0, 1 − yu)²
    SquaredHinge in squared_hinge,
    /// (u − y)²/2
    Squared in squared,
    /// The squared loss near y and linear beyond δ, so that outliers count for less.
    Huber in huber,
    /// Half the Poisson deviance of the mean eᵘ, for counts.
    Poisson in poisson,
    /// Half the Gamma deviance of the mean eᵘ, for amounts above 0 whose errors are relative.
    Gamma in gamma,
    /// Half the Tweedie deviance of the mean eᵘ, for amounts that are often exactly 0.
    Tweedie in tweedie,
}

impl Loss {
    /// Whether the expected target is the exponential of the score.
    pub fn has_log_link(self) -> bool {
        self.facts().link == Link::Log
    }

    /// Whether its targets are classes.
    pub fn classifies(self) -> bool {
        matches!(self.facts().domain, Domain::TwoClasses | Domain::Classes)
    }

    pub(super) fn is_convex(self) -> bool {
        self.facts().convexity != Convexity::Nonconvex
    }

    /// The expected target of a regression at this score.
    pub(super) fn mean(self, score: f64) -> f64 {
        if self.facts().link == Link::Log { score.exp() } else { score }
    }
}

/// The number of scores per row for this many classes, or else this many amounts.
pub(super) fn outputs(classes: usize, amounts: usize) -> usize {
    match classes {
        0 => amounts.max(1),
        1 | 2 => 1,
        _ => classes,
    }
}

/// A loss with all that it needs to know about the targets.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Criterion {
    pub loss: Loss,
    pub outputs: usize,
    /// The value of the loss's [`Parameter`], if it has one.
    pub parameter: f64,
}

impl Criterion {
    /// Whether a row's outputs share one loss, and so one Hessian.
    pub fn is_softmax(self) -> bool {
        self.outputs > 1 && self.loss.classifies()
    }

    /// Replaces the scores of some rows with what is wanted, and returns their totals. The losses
    /// of several targets add up.
    pub fn apply(self, scores: &mut [f64], y: &[f64], weights: &[f64], want: Want) -> Totals {
        if self.is_softmax() {
            return softmax::apply(scores, self.outputs, y, weights, want);
        }
        let repeated =
            || weights.iter().flat_map(|&weight| std::iter::repeat_n(weight, self.outputs));
        let each: Option<Vec<f64>> = (self.outputs > 1).then(|| repeated().collect());
        with_loss!(self, loss => apply(loss, scores, y, each.as_deref().unwrap_or(weights), want))
    }

    /// The intercepts of the best constant model, or a start for them, given the mean target or
    /// each class's share.
    pub fn best_constant(self, means: &[f64]) -> Vec<f64> {
        if !self.is_softmax() {
            return means
                .iter()
                .map(|&y| with_loss!(self, loss => loss.best_constant(y)))
                .collect();
        }
        let centre = means.iter().map(|share| share.ln()).sum::<f64>() / means.len() as f64;
        means.iter().map(|share| share.ln() - centre).collect()
    }

    /// The intercepts to start from. A nonconvex loss may never leave its best constant.
    pub fn start(self, means: &[f64]) -> Vec<f64> {
        if self.loss.is_convex() { self.best_constant(means) } else { vec![0.0; self.outputs] }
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
    let (slopes, damping) =
        if let Want::Curvatures { damping } = want { (false, damping) } else { (true, 0.0) };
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
                            terms.curvature + damping * (terms.damped - terms.curvature)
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
