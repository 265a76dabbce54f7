use super::{Penalty, PerEntry, Structure, indicator};
use crate::error::ensure;
use crate::{Real, Result};

/// The box lowerⱼ ≤ xⱼ ≤ upperⱼ. Its prox clamps. Its structure is the set of active bounds.
#[derive(Clone, Debug)]
pub struct Bounds {
    lower: PerEntry,
    upper: PerEntry,
}

impl Bounds {
    /// The same bounds on each entry. Either may be infinite.
    pub fn new(lower: f64, upper: f64) -> Result<Self> {
        check_interval(lower, upper)?;
        Ok(Self { lower: PerEntry::All(lower), upper: PerEntry::All(upper) })
    }

    /// Bounds for each entry.
    pub fn each(lower: Vec<f64>, upper: Vec<f64>) -> Result<Self> {
        ensure!(lower.len() == upper.len(), "there must be as many lower bounds as upper ones");
        lower.iter().zip(&upper).try_for_each(|(&lower, &upper)| check_interval(lower, upper))?;
        Ok(Self { lower: PerEntry::Each(lower), upper: PerEntry::Each(upper) })
    }

    /// x ≥ 0
    pub fn nonnegative() -> Self {
        Self { lower: PerEntry::All(0.0), upper: PerEntry::All(f64::INFINITY) }
    }

    fn at<T: Real>(&self, j: usize) -> (T, T) {
        (T::of(self.lower.at(j)), T::of(self.upper.at(j)))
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
        for (j, (x, &z)) in x.iter_mut().zip(z).enumerate() {
            let (lower, upper) = self.at(j);
            *x = num_traits::clamp(z, lower, upper);
        }
        Ok(())
    }

    fn structure(&self, x: &[T]) -> Structure {
        Structure::of(x.iter().enumerate().flat_map(|(j, &x)| {
            let (lower, upper) = self.at(j);
            [x == lower, x == upper && lower != upper]
        }))
    }

    fn check(&self, len: usize) -> Result<()> {
        self.lower.check("bounds", len)
    }
}
