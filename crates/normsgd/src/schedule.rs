//! Step sizes.

use crate::error::{Error, Result, nonnegative, positive};
use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// The step sizes αₖ = a/(b + k)ᵖ, for k = 1, 2, …
///
/// The convergence theory needs ½ < p ≤ 1. As text, a schedule is `a,b,p`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// The scale.
    pub a: f64,
    /// About how many steps pass before the decay sets in.
    pub b: f64,
    /// The power of the decay.
    pub p: f64,
}

impl Schedule {
    /// The same step size throughout.
    pub fn constant(step: f64) -> Self {
        Self { a: step, b: 0.0, p: 0.0 }
    }

    /// The schedule with the given `b` and `p` whose first step is `step`.
    pub fn starting_at(step: f64, b: f64, p: f64) -> Self {
        Self { a: step * (b + 1.0).powf(p), b, p }
    }

    /// αₖ
    #[inline]
    pub fn at(&self, k: u64) -> f64 {
        if self.p == 0.0 { self.a } else { self.a / (self.b + k as f64).powf(self.p) }
    }

    pub(crate) fn check(&self) -> Result<()> {
        positive("the schedule's a", self.a)?;
        nonnegative("the schedule's b", self.b)?;
        nonnegative("the schedule's p", self.p).map(drop)
    }
}

impl FromStr for Schedule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers: Result<Vec<f64>, _> = text.split(',').map(|n| n.trim().parse()).collect();
        let Ok(&[a, b, p]) = numbers.as_deref() else {
            return Err(Error::Invalid(format!("a schedule is three numbers a,b,p, not {text:?}")));
        };
        let schedule = Self { a, b, p };
        schedule.check().map(|()| schedule)
    }
}
