use super::{Facts, Penalty, Structure, indicator, secular_root, slack};
use crate::error::positive;
use crate::real::norm;
use crate::{Real, Result};

/// The ball ‖x‖₂ ≤ radius. Its prox rescales. Its structure is whether the constraint is active.
#[derive(Clone, Debug)]
pub struct L2Ball {
    radius: f64,
}

impl L2Ball {
    /// The ball around 0.
    pub fn new(radius: f64) -> Result<Self> {
        Ok(Self { radius: positive("the radius", radius)? })
    }
}

impl<T: Real> Penalty<T> for L2Ball {
    fn value(&self, x: &[T]) -> f64 {
        indicator(norm(x.iter().copied()) <= self.radius * (1.0 + slack::<T>(x.len())))
    }

    fn prox(&mut self, z: &[T], _lambda: f64, x: &mut [T]) -> Result<()> {
        let factor = T::of((self.radius / norm(z.iter().copied())).min(1.0));
        x.iter_mut().zip(z).for_each(|(x, &z)| *x = factor * z);
        Ok(())
    }

    fn structure(&self, x: &[T]) -> Structure {
        let active = norm(x.iter().copied()) >= self.radius * (1.0 - slack::<T>(x.len()));
        Structure::count(active.into())
    }

    fn members(&self, x: &[T]) -> Vec<f64> {
        vec![self.structure(x).size as f64]
    }

    fn fit_metric(&self, _metric: &mut [f64]) {}

    /// xⱼ = zⱼ/(1 + μDⱼ), with the least μ that brings x inside.
    fn prox_in(&mut self, metric: &[T], z: &[T], _lambda: f64, x: &mut [T]) -> Result<()> {
        let entries = z.iter().zip(metric).map(|(z, d)| (z.f64(), d.f64()));
        let mu = secular_root(entries.clone().map(|(z, d)| (z / self.radius, d)), 1.0);
        x.iter_mut().zip(entries).for_each(|(x, (z, d))| *x = T::of(z / (1.0 + mu * d)));
        Ok(())
    }

    fn facts(&self) -> Facts {
        Facts::constraint(Facts::SIGNS | Facts::ORDER | Facts::DIRECTION | Facts::BALL, 0)
    }
}
