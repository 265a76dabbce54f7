//! Whether a file's targets are classes or amounts.

use crate::dataset::{Dataset, Note};
use foldhash::HashMap;
use normsgd::linear::Loss;

/// Up to this many distinct whole numbers are classes, unless the user says otherwise.
const PLAINLY_CLASSES: usize = 20;

/// Counting distinct targets stops here.
const ENOUGH: usize = 100_000;

impl Dataset {
    /// The loss to fit with: the one that was `asked` for, or else the one that suits the targets.
    pub fn choose_loss(&mut self, asked: Option<Loss>) -> normsgd::Result<Loss> {
        let refuse = |message: String| Err(normsgd::Error::Invalid(message));
        if let Some(labels) = &self.schema.labels {
            let example = crate::text::quoted(labels.first().map_or("", String::as_str));
            return match asked.unwrap_or_default() {
                loss if loss.classifies() => Ok(loss),
                loss => {
                    refuse(format!("the {loss} loss needs numbers, but one target is {example}"))
                }
            };
        }
        if let Some(loss) = asked {
            return Ok(loss);
        }
        let counts = self.count_targets()?;
        let values = || counts.keys().map(|&bits| f64::from_bits(bits));
        let (distinct, whole) = (counts.len(), values().all(|y| y.fract() == 0.0));
        if distinct <= 2 || (whole && distinct <= PLAINLY_CLASSES) {
            return Ok(Loss::default());
        }
        let (low, high) = (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
        // Class codes leave no gaps, and each one recurs.
        if whole && high - low + 1.0 == distinct as f64 && counts.values().all(|&rows| rows > 1) {
            return refuse(format!(
                "the targets are the {distinct} whole numbers from {low} to {high}; give \
                 --loss logistic if they are classes, or --loss squared if they are amounts"
            ));
        }
        let more = if distinct == ENOUGH { " or more" } else { "" };
        self.notes.push(Note::Warning(format!(
            "the target has {distinct}{more} distinct values, so this is a regression, with \
             --loss squared; give --loss logistic if they are classes"
        )));
        Ok(Loss::Squared)
    }

    /// The rows with each target, by its bits.
    fn count_targets(&self) -> crate::Result<HashMap<u64, usize>> {
        let mut counts: HashMap<u64, usize> = HashMap::default();
        let mut has_enough = |targets: &[f64]| {
            targets.iter().any(|y| {
                *counts.entry((y + 0.0).to_bits()).or_default() += 1;
                counts.len() == ENOUGH
            })
        };
        has_enough(&self.y);
        for targets in self.spool.iter().flat_map(|spool| spool.targets()) {
            if has_enough(&targets?) {
                break;
            }
        }
        Ok(counts)
    }
}
