use super::per_entry::PerEntry;
use super::{Facts, Penalty, Step, Structure, indicator};
use crate::error::ensure;
use crate::method::Rule;
use crate::{Real, Result};

/// The box lowerⱼ ≤ xⱼ ≤ upperⱼ. Its prox clamps. Its structure is the set of active bounds.
#[derive(Clone, Debug)]
pub struct Bounds {
    intervals: PerEntry<(f64, f64)>,
}

impl Bounds {
    /// The same bounds on each entry. Either may be infinite.
    pub fn new(lower: f64, upper: f64) -> Result<Self> {
        check_interval(lower, upper)?;
        Ok(Self { intervals: PerEntry::All((lower, upper)) })
    }

    /// Bounds for each entry.
    pub fn each(lower: Vec<f64>, upper: Vec<f64>) -> Result<Self> {
        ensure!(lower.len() == upper.len(), "there must be as many lower bounds as upper ones");
        lower.iter().zip(&upper).try_for_each(|(&lower, &upper)| check_interval(lower, upper))?;
        Ok(Self { intervals: PerEntry::Each(lower.into_iter().zip(upper).collect()) })
    }

    /// x ≥ 0
    pub fn nonnegative() -> Self {
        Self { intervals: PerEntry::All((0.0, f64::INFINITY)) }
    }

    fn at<T: Real>(&self, j: usize) -> (T, T) {
        let (lower, upper) = self.intervals.at(j);
        (T::of(lower), T::of(upper))
    }
}

#[inline(always)]
fn clamp<T: Real>((lower, upper): (f64, f64), z: T) -> T {
    num_traits::clamp(z, T::of(lower), T::of(upper))
}

fn check_interval(lower: f64, upper: f64) -> Result<()> {
    let holds_a_number = lower <= upper && lower < f64::INFINITY && upper > f64::NEG_INFINITY;
    ensure!(holds_a_number, "no number lies between the bounds {lower} and {upper}");
    Ok(())
}

impl<T: Real> Penalty<T> for Bounds {
    fn value(&self, x: &[T]) -> f64 {
        indicator(x.iter().enumerate().all(|(j, &x)| {
            let (lower, upper) = self.at(j);
            x >= lower && x <= upper
        }))
    }

    fn prox(&mut self, z: &[T], _lambda: f64, x: &mut [T]) -> Result<()> {
        self.intervals.map(z, x, clamp);
        Ok(())
    }

    fn structure(&self, x: &[T]) -> Structure {
        let at_upper = |j, &x: &T| {
            let (lower, upper) = self.at(j);
            (x == upper) & (lower != upper)
        };
        Structure::of(x, |j, &x| x == self.at(j).0).and(Structure::of(x, at_upper))
    }

    fn check(&self, len: usize) -> Result<()> {
        self.intervals.check("bounds", len)
    }

    /// The lower bounds, and then the upper ones.
    fn members(&self, x: &[T]) -> Vec<f64> {
        let entries = x.iter().enumerate().map(|(j, &x)| (x, self.at::<T>(j)));
        let lower = entries.clone().map(|(x, (lower, _))| x == lower);
        let upper = entries.map(|(x, (lower, upper))| x == upper && lower != upper);
        lower.chain(upper).map(f64::from).collect()
    }

    fn fit_metric(&self, _metric: &mut [f64]) {}

    fn prox_in(&mut self, _metric: &[T], z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        self.prox(z, lambda, x)
    }

    fn facts(&self) -> Facts {
        let all = |holds: fn(f64, f64) -> bool, fact| {
            if self.intervals.values().iter().all(|&(l, u)| holds(l, u)) { fact } else { 0 }
        };
        let order = if self.intervals.is_uniform() { Facts::ORDER } else { 0 };
        let signs = all(|lower, upper| lower <= 0.0 && upper >= 0.0, Facts::SIGNS);
        let cone = all(|l, u| [l, u].iter().all(|b| *b == 0.0 || b.is_infinite()), Facts::SIGNS);
        Facts::constraint(Facts::CLAMPS | order | signs, cone)
    }

    #[inline(always)]
    fn step(&mut self, rule: impl Rule, _weight: f64, step: Step<T>) -> Result<()> {
        self.intervals.step(rule, step, |interval, z, _| clamp(interval, z));
        Ok(())
    }
}
