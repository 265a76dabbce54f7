//! The alphas of a path, or of a validation.

use super::prepare::Prepared;
use crate::linear::settings::Settings;

/// A thrifty search tries this many alphas where `cv` tries `path_length`.
const THRIFTY_LENGTH: usize = 26;

/// A validation may go on until alpha has fallen by this factor.
const DEEPEST: f64 = 1e-16;

/// At this many times the Hessian's trace, a ridge term leaves a thirtieth of any weight.
const STRONG_RIDGE: f64 = 30.0;

/// The alphas that a validation may try, from the largest down.
pub(super) struct Grid {
    pub alphas: Vec<f64>,
    /// It tries all of those above this one, where the loss may yet rise before it falls.
    pub required: f64,
}

impl Grid {
    pub fn new(prepared: &Prepared, settings: &Settings, is_thrifty: bool) -> Self {
        if let Some(alphas) = &settings.alphas {
            return Self { alphas: falling(alphas.clone()), required: -1.0 };
        }
        let problem = &prepared.problem;
        let empty = if settings.l1_ratio > 0.0 {
            prepared.largest_dual_score / settings.l1_ratio
        } else {
            f64::INFINITY
        };
        // The alpha at which the ridge term matches the Hessian's trace. It has no unit of y.
        let ridged = problem.columns.iter().enumerate().filter_map(|(j, column)| {
            let ridge = problem.penalty.terms(1.0, j).l2;
            (ridge > 0.0 && column.spread > 0.0)
                .then(|| problem.units.curvature * column.spread.powi(2) / ridge)
        });
        let (trace, columns) = ridged.fold((0.0, 0), |(sum, count), own| (sum + own, count + 1));
        let rank = columns.min(problem.smooth.shape().rows) as f64;
        let (highest, required) = match columns {
            0 => (prepared.alpha_max(), prepared.alpha_max() / 10.0),
            _ => (empty.min(STRONG_RIDGE * trace), (empty / 10.0).min(trace / rank)),
        };
        let length = if is_thrifty { THRIFTY_LENGTH } else { settings.path_length };
        let depth: f64 = if settings.l1_ratio < 0.01 { 1e-7 } else { 1e-4 };
        let shares = (0..).map(|step| depth.powf(f64::from(step) / (length - 1).max(1) as f64));
        let alphas = shares.take_while(|&share| share >= DEEPEST).map(|share| highest * share);
        Self { alphas: falling(alphas.collect()), required }
    }
}

/// The given alphas, or else a geometric sequence from `highest` to `lowest`.
pub(super) fn path(settings: &Settings, highest: f64, lowest: f64) -> Vec<f64> {
    falling(settings.alphas.clone().unwrap_or_else(|| {
        let steps = settings.path_length - 1;
        let depth = if lowest > 0.0 { (lowest / highest).min(1.0) } else { 1e-4 };
        let above = (0..steps).map(|step| highest * depth.powf(step as f64 / steps as f64));
        above.chain([lowest]).collect()
    }))
}

pub(super) fn falling(mut alphas: Vec<f64>) -> Vec<f64> {
    alphas.sort_by(|a, b| b.total_cmp(a));
    alphas.dedup();
    alphas
}
