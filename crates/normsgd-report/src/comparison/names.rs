//! The words and colours that a comparison's parts share.

use crate::plot::COLOURS;
use crate::text::name;
use normsgd::compare::{Comparison, Problem, Results};
use plotters::style::RGBColor;

/// What a problem's structure is called.
pub fn structure_name(found: &Comparison) -> &'static str {
    match found.problem {
        Problem::Linear { .. } => "Nonzero weights",
        Problem::Function { .. } => "Members",
        Problem::LowRank { .. } => "Rank",
    }
}

/// What one of its members is called.
pub fn member_name(found: &Comparison) -> &'static str {
    if matches!(found.problem, Problem::Function { .. }) { "member" } else { "weight" }
}

/// Whether a run's length is told in epochs, or else in steps.
pub fn has_epochs(found: &Comparison) -> bool {
    !matches!(found.problem, Problem::Function { samples: 0, .. })
}

pub fn clock_name(found: &Comparison) -> &'static str {
    if has_epochs(found) { "epoch" } else { "step" }
}

/// A method's name in prose.
pub fn method_name(results: &Results) -> &'static str {
    if results.variance_reduced { "Prox-SVRG" } else { name(results.method) }
}

pub fn colour(results: &Results) -> RGBColor {
    if results.variance_reduced { COLOURS[3] } else { crate::plot::colour(results.method) }
}

/// What the score on test rows is called, if there is one.
pub fn test_name(found: &Comparison) -> Option<&'static str> {
    let classifies = matches!(found.problem, Problem::Linear { loss, .. } if loss.classifies());
    found.optimum.test.map(|_| if classifies { "Test accuracy" } else { "Test RMSE" })
}
