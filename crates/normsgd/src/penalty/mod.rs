//! The convex part φ of a problem: penalties and constraints with a cheap prox.

mod blocks;
mod bounds;
mod elastic_net;
mod facts;
mod group_lasso;
mod l1;
mod l1_ball;
mod l2_ball;
mod nuclear;
mod per_entry;
mod simplex;
mod sorted_l1;
mod step;
mod structure;
mod sum;
mod terms;
mod total_variation;

pub use blocks::Blocks;
pub use bounds::Bounds;
pub use elastic_net::ElasticNet;
pub use facts::Facts;
pub use group_lasso::GroupLasso;
pub use l1::{L1, soft_threshold};
pub use l1_ball::L1Ball;
pub use l2_ball::L2Ball;
pub use nuclear::Nuclear;
pub use simplex::Simplex;
pub use sorted_l1::SortedL1;
pub use step::Step;
pub use structure::Structure;
pub use sum::Sum;
pub(crate) use terms::Terms;
pub use total_variation::TotalVariation;

use crate::error::ensure;
use crate::method::Rule;
use crate::simd::vectorized;
use crate::size::log_weight;
use crate::{Real, Result};

/// A convex function with a cheap proximal map.
///
/// `value` and `prox` are all that a penalty needs. The other methods say what else it can do.
pub trait Penalty<T: Real = f64> {
    /// φ(x), which is infinite outside a constraint.
    fn value(&self, x: &[T]) -> f64;

    /// Writes x = prox_{λφ}(z), the minimiser of φ(x) + ‖x − z‖²/(2λ).
    ///
    /// It takes `&mut self` to keep scratch space. A z that is not finite may give any x, but no panic.
    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()>;

    /// The structure of a point that [`prox`](Self::prox) gave. By default it is the support.
    fn structure(&self, x: &[T]) -> Structure {
        Structure::support(x)
    }

    /// Refuses a length of x that this penalty does not fit.
    fn check(&self, _len: usize) -> Result<()> {
        Ok(())
    }

    /// The magnitude of each possible member of the structure, which is 0 if `x` lacks it.
    fn members(&self, x: &[T]) -> Vec<f64> {
        x.iter().map(|x| x.f64().abs()).collect()
    }

    /// Changes a positive diagonal D to the nearest that [`prox_in`](Self::prox_in) can use. By
    /// default that is a multiple of the identity.
    fn fit_metric(&self, metric: &mut [f64]) {
        make_uniform(metric);
    }

    /// Writes the minimiser of φ(x) + Σ (xⱼ − zⱼ)²/(2λDⱼ), for a `metric` D that has been through
    /// [`fit_metric`](Self::fit_metric).
    fn prox_in(&mut self, metric: &[T], z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        self.prox(z, lambda * metric.first().map_or(1.0, |d| d.f64()), x)
    }

    /// Adds to `gradient` `weight` times that of the smooth concave term which turns φ into the log
    /// penalty with this `knee`: see [`log_weight`]. By default φ stays as it is.
    fn add_concave(&self, _x: &[T], _weight: f64, _knee: f64, _gradient: &mut [T]) {}

    /// What is known of this penalty, which decides the [`Sum`]s that it may be part of.
    fn facts(&self) -> Facts {
        Facts::UNKNOWN
    }

    /// One step of a method on `weight` × φ. A separable penalty does it in a single pass.
    #[inline(always)]
    fn step(&mut self, rule: impl Rule, weight: f64, step: Step<T>) -> Result<()>
    where
        Self: Sized,
    {
        let Step { metric, gradient, z, x } = step;
        Step { metric, gradient, z, x }.entrywise(rule, |_, x, _, _| x);
        match metric {
            Some(metric) => self.prox_in(metric, z, weight * rule.prox_step(), x),
            None => self.prox(z, weight * rule.prox_step(), x),
        }
    }
}

macro_rules! through {
    ($pointer:ty) => {
        impl<T: Real, P: Penalty<T> + ?Sized> Penalty<T> for $pointer {
            fn value(&self, x: &[T]) -> f64 {
                (**self).value(x)
            }

            fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
                (**self).prox(z, lambda, x)
            }

            fn structure(&self, x: &[T]) -> Structure {
                (**self).structure(x)
            }

            fn check(&self, len: usize) -> Result<()> {
                (**self).check(len)
            }

            fn members(&self, x: &[T]) -> Vec<f64> {
                (**self).members(x)
            }

            fn fit_metric(&self, metric: &mut [f64]) {
                (**self).fit_metric(metric);
            }

            fn prox_in(&mut self, metric: &[T], z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
                (**self).prox_in(metric, z, lambda, x)
            }

            fn add_concave(&self, x: &[T], weight: f64, knee: f64, gradient: &mut [T]) {
                (**self).add_concave(x, weight, knee, gradient);
            }

            fn facts(&self) -> Facts {
                (**self).facts()
            }
        }
    };
}
through!(Box<P>);
through!(&mut P);

/// xⱼ ← map(j, zⱼ)
#[inline(always)]
fn entrywise<T: Real>(z: &[T], x: &mut [T], map: impl Fn(usize, T) -> T) {
    vectorized(
        #[inline(always)]
        move || {
            for (j, (x, &z)) in x.iter_mut().zip(z).enumerate() {
                *x = map(j, z);
            }
        },
    );
}

/// Gives each entry of a metric the harmonic mean, which stands for the mean curvature.
pub fn make_uniform(metric: &mut [f64]) {
    let mean = metric.len() as f64 / metric.iter().map(|d| d.recip()).sum::<f64>();
    metric.fill(mean);
}

/// The derivative, by a member's magnitude m, of the log penalty less L1, divided by m.
#[inline(always)]
fn concave_slope(magnitude: f64, knee: f64) -> f64 {
    -log_weight(magnitude, knee) / knee
}

/// The least t ≥ 0 with Σ (aⱼ/(qⱼt + b))² ≤ 1, for pairs (aⱼ, qⱼ) and b > 0.
///
/// Newton's method on the inverse root of that sum rises to it from below (Moré and Sorensen).
#[inline(always)]
fn secular_root(pairs: impl Iterator<Item = (f64, f64)> + Clone, b: f64) -> f64 {
    let (squares, bent) = pairs
        .clone()
        .fold((0.0, 0.0), |(squares, bent), (a, q)| (squares + a * a, bent + a * a * q));
    if squares <= b * b {
        return 0.0;
    }
    // The first step, from 0, needs no division for each pair.
    let mut t = (f64::sqrt(squares) - b) * squares / bent;
    for _ in 0..60 {
        let (sum, slope) = pairs.clone().fold((0.0, 0.0), |(sum, slope), (a, q)| {
            let share = 1.0 / (q * t + b);
            (sum + (a * share).powi(2), slope + (a * share).powi(2) * q * share)
        });
        let step = sum * (f64::sqrt(sum) - 1.0) / slope;
        t += step.max(0.0);
        // The error left is about the square of the step.
        if step <= 1e-8 * t {
            break;
        }
    }
    t
}

/// How far, relatively, rounding may leave a sum of `len` projected entries from its bound.
fn slack<T: Real>(len: usize) -> f64 {
    T::epsilon().f64() * 16.0 * (len as f64).sqrt().max(4.0)
}

/// The value of a constraint.
fn indicator(feasible: bool) -> f64 {
    if feasible { 0.0 } else { f64::INFINITY }
}

fn check_len(what: &str, expected: usize, len: usize) -> Result<()> {
    ensure!(expected == len, "the penalty's {what} cover {expected} entries, but x has {len}");
    Ok(())
}
