use super::{Facts, Penalty, Structure, make_uniform};
use crate::error::ensure;
use crate::{Error, Real, Result};

type Term<'a, T> = Box<dyn Penalty<T> + Send + 'a>;

/// A sum of penalties whose prox is exactly one prox after another. Other sums are refused.
///
/// Its structure is that of the first prox to be applied, constraints aside: the jumps of the fused
/// lasso, or the support of L1 within a ball.
///
/// ```
/// use normsgd::penalty::{L1, Nuclear, Penalty, Sum, TotalVariation};
///
/// let mut fused = Sum::of(L1::new(1.0)?, TotalVariation::new(1.0)?)?;
/// let mut x = [0.0; 3];
/// fused.prox(&[4.0, 4.0, 0.0], 1.0, &mut x)?;
/// assert_eq!(x, [2.5, 2.5, 0.0]);
/// assert!(Sum::<f64>::of(L1::new(1.0)?, Nuclear::new(2, 2, 1.0)?).is_err());
/// # Ok::<(), normsgd::Error>(())
/// ```
pub struct Sum<'a, T: Real = f64> {
    /// In the order of their proxes.
    terms: Vec<Term<'a, T>>,
    /// The term whose members count.
    lead: usize,
    /// Whether the order is exact in any diagonal metric.
    entrywise: bool,
    between: Vec<T>,
}

impl<'a, T: Real> Sum<'a, T> {
    /// The sum of two.
    pub fn of(a: impl Penalty<T> + Send + 'a, b: impl Penalty<T> + Send + 'a) -> Result<Self> {
        Self::new(vec![Box::new(a), Box::new(b)])
    }

    /// The sum of `terms`, in any order.
    pub fn new(mut terms: Vec<Term<'a, T>>) -> Result<Self> {
        ensure!(!terms.is_empty(), "a sum needs at least one penalty");
        let mut entrywise = true;
        for first in 0..terms.len() - 1 {
            let rest: Vec<Facts> = terms[first..].iter().map(|term| term.facts()).collect();
            let met = |i: usize| {
                let others = rest.iter().enumerate().filter(|&(other, _)| other != i);
                others.fold(rest[i].needs, |met, (_, facts)| met & facts.keeps)
            };
            let next = (0..rest.len()).find(|&i| met(i) != 0).ok_or_else(no_exact_prox)?;
            entrywise &= met(next) & (Facts::SIGNS | Facts::CLAMPS) != 0;
            terms[first..=first + next].rotate_right(1);
        }
        let lead =
            terms.iter().position(|term| term.facts().is_finite()).unwrap_or(terms.len() - 1);
        Ok(Self { terms, lead, entrywise, between: Vec::new() })
    }

    fn chain(
        &mut self,
        z: &[T],
        x: &mut [T],
        prox: impl Fn(&mut Term<'a, T>, &[T], &mut [T]) -> Result<()>,
    ) -> Result<()> {
        prox(&mut self.terms[0], z, x)?;
        for term in &mut self.terms[1..] {
            x.clone_into(&mut self.between);
            prox(term, &self.between, x)?;
        }
        Ok(())
    }
}

fn no_exact_prox() -> Error {
    Error::Invalid(
        "this sum of penalties has no exact prox. Those that do include L1 with bounds, groups or a \
         ball, total variation with any penalty that treats all entries alike, and any norm with \
         an L2 ball or a ridge term. A smooth term can go into f instead"
            .into(),
    )
}

impl<T: Real> Penalty<T> for Sum<'_, T> {
    fn value(&self, x: &[T]) -> f64 {
        self.terms.iter().map(|term| term.value(x)).sum()
    }

    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        self.chain(z, x, |term, z, x| term.prox(z, lambda, x))
    }

    fn structure(&self, x: &[T]) -> Structure {
        let others = self.terms.iter().enumerate().filter(|&(i, _)| i != self.lead);
        others.fold(self.terms[self.lead].structure(x), |all, (_, term)| {
            all.refined(term.structure(x))
        })
    }

    fn check(&self, len: usize) -> Result<()> {
        self.terms.iter().try_for_each(|term| term.check(len))
    }

    fn members(&self, x: &[T]) -> Vec<f64> {
        self.terms[self.lead].members(x)
    }

    fn fit_metric(&self, metric: &mut [f64]) {
        match self.entrywise {
            true => self.terms.iter().for_each(|term| term.fit_metric(metric)),
            false => make_uniform(metric),
        }
    }

    fn prox_in(&mut self, metric: &[T], z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        self.chain(z, x, |term, z, x| term.prox_in(metric, z, lambda, x))
    }

    fn add_concave(&self, x: &[T], weight: f64, knee: f64, gradient: &mut [T]) {
        self.terms[self.lead].add_concave(x, weight, knee, gradient);
    }

    fn facts(&self) -> Facts {
        self.terms.iter().map(|term| term.facts()).fold(Facts::finite(!0, !0), Facts::and)
    }
}
