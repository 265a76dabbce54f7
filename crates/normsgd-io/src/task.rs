//! Whether a file's targets are classes or amounts.

use crate::{Dataset, Features, Message, Note};
use foldhash::HashMap;
use normsgd::linear::Loss;

/// Up to this many distinct whole numbers are classes, unless the user says otherwise.
const PLAINLY_CLASSES: usize = 20;

/// Counting distinct targets stops here.
const ENOUGH: usize = 100_000;

impl Dataset {
    /// The loss to fit with: the one that was `asked` for, or else the one that suits the targets.
    pub fn choose_loss(&mut self, asked: Option<Loss>) -> normsgd::Result<Loss> {
        let refuse = |message: String| Err(Message::new(message).into());
        let has_exposures = self.schema.offset.as_ref().is_some_and(|offset| offset.exposure);
        let asked = if has_exposures { Some(self.loss_for_exposures(asked)?) } else { asked };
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
        } else if self.schema.width() > 1 {
            return Ok(Loss::Squared);
        }
        let counts = self.count_targets()?;
        let values = || counts.keys().map(|&bits| f64::from_bits(bits));
        let (distinct, whole) = (counts.len(), values().all(|y| y.fract() == 0.0));
        let (low, high) = (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
        if distinct <= 2 || (whole && distinct <= PLAINLY_CLASSES) {
            // LIBSVM's labels are classes by convention.
            let may_count =
                distinct > 2 && low == 0.0 && !matches!(self.schema.features, Features::Ids(_));
            let mut rows =
                Vec::from_iter(counts.iter().map(|(&y, &rows)| (f64::from_bits(y), rows as f64)));
            rows.sort_by(|a, b| a.0.total_cmp(&b.0));
            if !(may_count && tails_off(&rows)) {
                return Ok(Loss::default());
            }
            let seen = format!(
                "the targets are whole numbers from 0 to {high} that tail off as counts do"
            );
            if !is_poisson(&rows) {
                return refuse(format!(
                    "{seen}; give ⟨loss poisson⟩ if they are counts, or ⟨loss logistic⟩ if they are classes"
                ));
            }
            self.notes.push(Note::warning(format!(
                "{seen}, so this is a count model, with ⟨loss poisson⟩; give ⟨loss logistic⟩ if they are classes"
            )));
            return Ok(Loss::Poisson);
        }
        // Class codes leave no gaps, and each one recurs.
        if whole && high - low + 1.0 == distinct as f64 && counts.values().all(|&rows| rows > 1) {
            return refuse(format!(
                "the targets are the {distinct} whole numbers from {low} to {high}; give \
                 ⟨loss logistic⟩ if they are classes, or ⟨loss squared⟩ if they are amounts"
            ));
        }
        let more = if distinct == ENOUGH { " or more" } else { "" };
        self.notes.push(Note::warning(format!(
            "the target has {distinct}{more} distinct values, so this is a regression, with \
             ⟨loss squared⟩; give ⟨loss logistic⟩ if they are classes"
        )));
        Ok(Loss::Squared)
    }

    /// An exposure multiplies the expected target, which takes a log link.
    fn loss_for_exposures(&self, asked: Option<Loss>) -> normsgd::Result<Loss> {
        let is_count = |&y: &u64| f64::from_bits(y) >= 0.0 && f64::from_bits(y).fract() == 0.0;
        match asked {
            Some(loss) if loss.has_log_link() => Ok(loss),
            None if self.count_targets()?.keys().all(is_count) => Ok(Loss::Poisson),
            _ => Err(Message::new(
                "an exposure needs a loss with a log link: ⟨loss poisson⟩, gamma or tweedie",
            )
            .into()),
        }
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

/// Whether the rows with each rising target have one peak, up to noise, and then a thin tail.
fn tails_off(rows: &[(f64, f64)]) -> bool {
    let largest = |from: usize| (from..rows.len()).max_by(|&a, &b| rows[a].1.total_cmp(&rows[b].1));
    let (Some(peak), Some(later_peak)) = (largest(0), largest(1)) else { return false };
    // A difference of two counts has a standard error of the root of their sum.
    let rises = |a: f64, b: f64| b - a > 3.0 * (a + b).sqrt();
    let (last, thin) = (rows[rows.len() - 1].1, if rows.len() == 3 { 0.02 } else { 0.08 });
    // Before a long tail, extra zeros may be a peak of their own.
    let (first, top) = if rows.len() >= 8 { (1, later_peak) } else { (0, peak) };
    rows[1].0 == 1.0
        && last <= (thin * rows[peak].1).min(0.5 * rows[later_peak].1)
        && !rows[first..=top].windows(2).any(|pair| rises(pair[1].1, pair[0].1))
        && !rows[top..].windows(2).any(|pair| rises(pair[0].1, pair[1].1))
}

/// Whether there are several targets, and their variance is about their mean. Class codes that are
/// sorted by their frequency are seldom so.
fn is_poisson(rows: &[(f64, f64)]) -> bool {
    let moment = |power: i32| rows.iter().map(|(y, rows)| rows * y.powi(power)).sum::<f64>();
    let mean = moment(1) / moment(0);
    let dispersion = (moment(2) / moment(0) - mean * mean) / mean;
    rows.len() >= 5 && (0.85..1.2).contains(&dispersion)
}
