//! From the labels and sample weights that were given to the targets and weights of a fit.

use super::classes::{class_of, encode};
use super::subset::Subset;
use super::targets::Targets;
use crate::Result;
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, ops::Range};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Weighting {
    /// The labels in rising order, or none for a regression.
    pub classes: Vec<f64>,
    /// One per class, or none.
    pub class_factors: Vec<f64>,
    /// The rows that count, unless all do.
    pub subset: Option<Subset>,
}

impl Weighting {
    /// The weights of the rows with these `numbers`, unless they are all 1.
    pub fn weights<'a>(
        &self,
        given: &'a Targets,
        numbers: &[Range<u64>],
    ) -> Result<Option<Cow<'a, [f64]>>> {
        let mut weights = match &self.subset {
            Some(subset) => subset.counts(numbers),
            None if self.class_factors.is_empty() => {
                return Ok(given.weights.as_deref().map(Cow::Borrowed));
            }
            None => vec![1.0; given.rows()],
        };
        if let Some(given) = &given.weights {
            weights.iter_mut().zip(given.iter()).for_each(|(weight, given)| *weight *= given);
        }
        if !self.class_factors.is_empty() {
            let codes = encode(&given.y, &self.classes)?;
            weights.iter_mut().zip(codes).for_each(|(s, y)| *s *= self.class_factors[class_of(y)]);
        }
        Ok(Some(weights.into()))
    }

    /// The targets as the losses take them, with their weights.
    pub fn apply<'a>(&self, given: &'a Targets, numbers: &[Range<u64>]) -> Result<Targets<'a>> {
        let mut targets = given.reweighted(self.weights(given, numbers)?);
        if !self.classes.is_empty() {
            targets.y = encode(&given.y, &self.classes)?.into();
        }
        Ok(targets)
    }
}
