//! What is to be learnt from some targets: their classes, their weights and the loss's parameter.

use super::classes::{ClassWeight, classes_of};
use super::median::median_and_mean;
use super::query::{Parts, Query};
use super::statistics::Statistics;
use super::weighting::Weighting;
use crate::error::{Result, ensure};
use crate::linear::loss::{Criterion, Domain, Loss, Parameter, outputs};

/// With over this many classes, rows × classes may be at most the second number. Such targets are
/// nearly always ids or amounts, and each pass over the rows costs that product.
const MANY_CLASSES: (usize, usize) = (1000, 20_000_000);

/// The settings that concern the targets.
#[derive(Clone, Copy)]
pub(crate) struct TaskOptions<'a> {
    pub loss: Loss,
    pub huber_delta: Option<f64>,
    pub power: f64,
    pub class_weight: Option<&'a ClassWeight>,
}

/// Some of the rows, and what is known of their targets.
#[derive(Clone)]
pub(crate) struct Sample {
    pub weighting: Weighting,
    pub statistics: Statistics,
}

impl Sample {
    pub fn new(parts: &dyn Parts, weighting: Weighting, loss: Loss) -> Result<Self> {
        let query = Query::Statistics { classifies: loss.classifies() };
        Ok(Self { statistics: parts.query(&weighting, query)?.statistics, weighting })
    }

    /// See [`Statistics::means`].
    pub fn means(&self) -> Result<Vec<f64>> {
        self.statistics.means(&self.weighting.classes)
    }
}

pub(crate) struct Task {
    pub criterion: Criterion,
    pub all: Sample,
}

impl Task {
    /// Refuses targets that cannot be fitted.
    pub fn new(parts: &dyn Parts, options: TaskOptions) -> Result<Self> {
        let task = Self::with_classes(parts, options, None)?;
        let (classes, rows) = (task.all.weighting.classes.len(), task.all.statistics.rows);
        ensure!(
            classes <= MANY_CLASSES.0 || rows * classes <= MANY_CLASSES.1,
            "the targets hold {classes} classes in {rows} rows; above {} classes, rows × classes \
             may be at most {}; for numbers, use a regression loss such as squared",
            MANY_CLASSES.0,
            MANY_CLASSES.1
        );
        task.all.statistics.check_solvable(options.loss)?;
        Ok(task)
    }

    /// With the classes given, the rows may lack some of them.
    pub fn with_classes(
        parts: &dyn Parts,
        TaskOptions { loss, huber_delta, power, class_weight }: TaskOptions,
        classes: Option<&[f64]>,
    ) -> Result<Self> {
        let mut all = Sample::new(parts, Weighting::default(), loss)?;
        all.weighting.classes = classes_of(classes.unwrap_or(&all.statistics.labels()))?;
        check_domain(loss, power, &all)?;
        if let Some(class_weight) = class_weight {
            let classes = all.weighting.classes;
            let class_factors =
                class_weight.factors(&classes, &all.statistics.shares(&classes)?)?;
            all = Sample::new(parts, Weighting { classes, class_factors, subset: None }, loss)?;
        }
        ensure!(all.statistics.weight > 0.0, "every sample weight is zero");
        let parameter = match loss.facts().parameter {
            None => 0.0,
            Some(Parameter::Power) => power,
            Some(Parameter::Delta) => huber_delta.map_or_else(|| default_delta(parts, &all), Ok)?,
        };
        let criterion = Criterion {
            loss,
            outputs: outputs(all.weighting.classes.len(), all.statistics.amounts.len()),
            parameter,
        };
        Ok(Self { criterion, all })
    }
}

fn check_domain(loss: Loss, power: f64, Sample { weighting, statistics }: &Sample) -> Result<()> {
    let (domain, count) = (loss.facts().domain, weighting.classes.len());
    ensure!(
        !loss.classifies() || count > 1,
        "the targets hold only one class; a classifier needs two or more"
    );
    ensure!(
        domain != Domain::TwoClasses || count == 2,
        "the {loss} loss needs two classes, but there are {count}; the logistic loss takes more"
    );
    ensure!(
        count <= 2 || statistics.offsets.weight == 0.0,
        "an offset needs at most two classes, since it would move the scores of all {count} alike"
    );
    ensure!(
        domain != Domain::NonNegative || !statistics.has_negative,
        "the {loss} loss needs targets of 0 or more"
    );
    let is_gamma = domain == Domain::Positive
        || (loss.facts().parameter == Some(Parameter::Power) && power == 2.0);
    ensure!(
        !is_gamma || !(statistics.has_negative || statistics.has_zero),
        "the {loss} loss needs targets above 0; tweedie, with a power below 2, also takes 0"
    );
    Ok(())
}

/// 1.345 robust standard deviations of y, which is 95% as efficient as least squares on normal
/// noise, from the median and the mean distance of y from its median.
fn default_delta(parts: &dyn Parts, Sample { weighting, statistics }: &Sample) -> Result<f64> {
    let count = |histogram| Ok(parts.query(weighting, Query::Histogram(histogram))?.bins);
    let total = statistics.weight * statistics.amounts.len() as f64;
    let (centre, _) = median_and_mean(None, total, count)?;
    let (median, mean) = median_and_mean(Some(centre), total, count)?;
    let deviation = [1.4826 * median, 1.2533 * mean].into_iter().find(|&deviation| deviation > 0.0);
    Ok(1.345 * deviation.unwrap_or(1.0))
}
