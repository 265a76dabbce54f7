use super::{Penalty, PerEntry, Structure, indicator};
use crate::error::ensure;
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
        self.intervals
            .map(z, x, |(lower, upper), z| num_traits::clamp(z, T::of(lower), T::of(upper)));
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
}
