//! From a source to a problem: column statistics, the model with no penalised weight, and alpha_max.

use super::finish::Finish;
use super::loss::Criterion;
use super::matrix::Moments;
use super::problem::{Column, Problem, Units};
use super::regularizer::Regularizer;
use super::source::Source;
use super::watch::{Watch, note};
use super::{Loss, Model, Settings, Standardize};
use crate::error::{Result, ensure};
use crate::{Monitor, buffer, penalty::soft_threshold};
use std::sync::Arc;

/// A column whose mean exceeds this many deviations loses digits when it is centred implicitly.
const OFFSET: f64 = 30.0;

/// The weights of some columns, in rising order, and then the intercepts.
#[derive(Clone, Debug)]
pub(super) struct Weights {
    pub columns: Vec<u32>,
    pub w: Vec<f64>,
}

pub(super) struct Prepared<'a> {
    pub problem: Problem<'a>,
    /// The solution at alpha_max and above.
    pub null: Weights,
    /// alpha_max × l1_ratio
    pub reach: f64,
    /// The largest |slope| with no weights.
    pub largest_slope: f64,
    /// What was taken from each column; empty if nothing was.
    shifts: Vec<f64>,
}

impl<'a> Prepared<'a> {
    /// `means` holds the mean target or each class's share.
    pub fn new(
        mut source: Arc<dyn Source + 'a>,
        criterion: Criterion,
        means: &[f64],
        settings: &Settings,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let intercept = settings.intercept;
        let constant = if intercept { criterion.best_constant(means) } else { Vec::new() };
        let (totals, mut moments) = source.survey(criterion, &constant)?;
        note(|| "surveyed".into());
        ensure!(
            totals.loss.is_finite() && totals.slope_squares.is_finite(),
            "the targets are too large to square"
        );

        let (offset, variances) = offset_columns(&*source, criterion, &moments)?;
        let mut shifts = Vec::new();
        if intercept && !settings.plain && variances.iter().any(|&variance| variance > 0.0) {
            shifts = vec![0.0; moments.len()];
            offset.iter().for_each(|&j| shifts[j as usize] = moments[j as usize][0]);
            source = source.shift(&shifts)?;
            moments = source.survey(criterion, &constant)?.1;
        }
        let variance = |j: usize, moments: &Moments| match offset.binary_search(&(j as u32)) {
            Ok(place) => variances[place],
            Err(_) => variance(moments),
        };
        let scale = |(j, moments)| {
            let standardized = match &settings.standardize {
                Standardize::All(all) => *all,
                Standardize::Each(flags) => flags[j],
            };
            Some(variance(j, moments).sqrt())
                .filter(|&deviation| standardized && deviation > 0.0)
                .unwrap_or(1.0)
        };
        let scales = if settings.standardize == Standardize::All(false) {
            Vec::new()
        } else {
            moments.iter().enumerate().map(scale).collect()
        };
        let penalty = Regularizer::new(settings, moments.len(), criterion.outputs, scales);
        let columns = moments.into_iter().enumerate().map(|(j, moments)| {
            let [mean, square, size, slope] = moments;
            let (centre, square) =
                if intercept { (mean, variance(j, &moments)) } else { (0.0, square) };
            Column { centre, spread: square.sqrt(), size, slope }
        });
        let units = Units { loss: totals.loss, slope: totals.slope_squares.sqrt() };
        let problem = Problem {
            source,
            criterion,
            penalty,
            columns: Arc::new(columns.collect()),
            intercept,
            units,
        };

        let (null, reach) = null_model(&problem, constant, monitor)?;
        note(|| "prepared".into());
        Ok(Self { problem, null, reach, largest_slope: totals.largest_slope, shifts })
    }

    pub fn alpha_max(&self) -> f64 {
        self.reach / self.problem.penalty.l1_ratio.max(1e-3)
    }

    /// The same data under the logistic loss.
    pub fn logistic(&self) -> Self {
        let mut problem = self.problem.clone();
        problem.criterion.loss = Loss::Logistic;
        problem.units = Units { loss: std::f64::consts::LN_2, slope: 0.5 };
        Self {
            problem,
            null: self.null.clone(),
            reach: self.reach / 2.0,
            largest_slope: 0.5,
            shifts: self.shifts.clone(),
        }
    }

    /// Adds `sign` × what the shifts contribute to each output.
    fn add_shifts(&self, sign: f64, columns: &[u32], weights: &[f64], intercepts: &mut [f64]) {
        for (&j, weights) in columns.iter().zip(weights.chunks_exact(self.problem.outputs())) {
            let shift = self.shifts.get(j as usize).map_or(0.0, |shift| sign * shift);
            intercepts.iter_mut().zip(weights).for_each(|(b, w)| *b += shift * w);
        }
    }

    pub fn model(&self, weights: &Weights, classes: &[f64]) -> Model {
        let mut model = weights.model(self.problem.criterion, classes);
        self.add_shifts(-1.0, &model.features, &model.weights, &mut model.intercept);
        model
    }

    /// The inverse of [`Self::model`], less what this problem does not allow.
    pub fn weights(&self, model: &Model) -> Weights {
        let Problem { columns, penalty, intercept, .. } = &self.problem;
        let entries = model.features.iter().zip(model.weights.chunks_exact(model.outputs()));
        let usable = entries
            .filter(|&(&j, _)| columns.get(j as usize).is_some_and(|column| column.spread > 0.0));
        let columns: Vec<u32> = usable.clone().map(|(&j, _)| j).collect();
        let mut w: Vec<f64> =
            usable.flat_map(|(_, w)| w).map(|w| w.max(penalty.terms(0.0, 0).floor)).collect();
        if *intercept {
            let mut intercepts = model.intercept.clone();
            self.add_shifts(1.0, &columns, &w, &mut intercepts);
            w.extend(intercepts);
        }
        Weights { columns, w }
    }
}

impl Weights {
    pub fn model(&self, criterion: Criterion, classes: &[f64]) -> Model {
        let (weights, intercepts) = self.w.split_at(self.columns.len() * criterion.outputs);
        let used = self
            .columns
            .iter()
            .zip(weights.chunks_exact(criterion.outputs))
            .filter(|(_, w)| w.iter().any(|&w| w != 0.0));
        let mut intercept = intercepts.to_vec();
        intercept.resize(criterion.outputs, 0.0);
        if criterion.outputs > 1 {
            // Softmax ignores a common shift; this picks one.
            let mean = intercept.iter().sum::<f64>() / criterion.outputs as f64;
            intercept.iter_mut().for_each(|b| *b -= mean);
        }
        Model {
            loss: criterion.loss,
            classes: classes.to_vec(),
            features: used.clone().map(|(&j, _)| j).collect(),
            weights: used.flat_map(|(_, w)| w).map(|w| w + 0.0).collect(),
            intercept,
        }
    }
}

fn variance(&[mean, square, ..]: &Moments) -> f64 {
    (square - mean * mean).max(0.0)
}

/// The columns with a large mean, and their variances measured around it: exactly 0 if constant.
fn offset_columns(
    source: &dyn Source,
    criterion: Criterion,
    moments: &[Moments],
) -> Result<(Vec<u32>, Vec<f64>)> {
    let (mut offset, mut means) = (Vec::new(), Vec::new());
    for (j, moments @ [mean, square, ..]) in moments.iter().enumerate() {
        ensure!(
            square.is_finite(),
            "column {j} of the data contains NaN, infinity or a value too large to square"
        );
        if mean * mean > OFFSET * OFFSET * variance(moments) {
            offset.push(j as u32);
            means.push(*mean);
        }
    }
    if offset.is_empty() {
        return Ok((offset, means));
    }
    let (_, centred) = source.restrict(&offset, false)?.shift(&means)?.survey(criterion, &[])?;
    let beyond_rounding = |(moments, mean): (&Moments, f64)| {
        let noise = 1e-9 * moments[1] + (4.0 * f64::EPSILON * mean).powi(2);
        Some(variance(moments)).filter(|&variance| variance > noise).unwrap_or(0.0)
    };
    Ok((offset, centred.iter().zip(means).map(beyond_rounding).collect()))
}

/// Fits what is not penalised, and finds the alpha × l1_ratio below which more would enter.
fn null_model(
    problem: &Problem,
    constant: Vec<f64>,
    monitor: &dyn Monitor,
) -> Result<(Weights, f64)> {
    let Problem { penalty, criterion, columns, .. } = problem;
    let free = (0..columns.len()).filter(|&j| penalty.is_free(j) && columns[j].spread > 0.0);
    let free: Vec<u32> = free.map(|j| j as u32).collect();
    let mut w = buffer::zeros(free.len() * criterion.outputs);
    w.extend(&constant);
    let solved = free.is_empty() && criterion.loss != Loss::Huber || !criterion.loss.is_convex();
    if !solved {
        let unpenalised = problem.restrict(&free, false)?;
        let start = unpenalised.evaluate(w)?;
        w = Finish::default()
            .resume(&unpenalised, 0.0, start, 1e-12, &mut Watch::new(monitor, false, false))?
            .point
            .w;
    }

    let gradient = if solved && criterion.outputs == 1 {
        None
    } else {
        Some(problem.evaluate(problem.widen(&w, &free))?.sums.gradient)
    };
    let rounding = 8.0
        * f64::EPSILON
        * (problem.units.slope + problem.units.curvature() * crate::real::norm(constant));
    let reach = penalty.reach(|i, j| {
        let (column, gradient) =
            (columns[j], gradient.as_ref().map_or(columns[j].slope, |gradient| gradient[i]));
        let is_signal =
            soft_threshold(gradient, rounding * (column.centre.abs() + column.spread)) != 0.0;
        if is_signal && column.spread > 0.0 { gradient } else { 0.0 }
    });
    Ok((
        Weights { columns: free, w },
        reach.into_iter().filter(|reach| reach.is_finite()).fold(0.0, f64::max),
    ))
}
