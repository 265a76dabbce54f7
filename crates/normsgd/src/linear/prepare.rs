//! From a source to a problem: column statistics, the model with no penalised weight, and alpha_max.

use super::finish::{Aim, Finish};
use super::loss::Criterion;
use super::matrix::Moments;
use super::problem::{Outline, Problem, Units};

use super::source::Source;
use super::watch::Watch;
use super::{Loss, Model, Settings};
use crate::error::{Result, ensure};
use crate::{Monitor, parallel};
use std::sync::Arc;

/// A column whose mean exceeds its variations by this factor loses too many digits when it is
/// centred implicitly, so the data is copied with the mean taken out.
const OFFSET: f64 = 3e3;

/// Columns per parallel piece.
const PIECE: usize = 1 << 15;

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
        ensure!(
            totals.loss.is_finite() && totals.slope_squares.is_finite(),
            "the targets are too large to square"
        );

        let (offset, variances, far) = offset_columns(&*source, criterion, &moments)?;
        let mut shifts = Vec::new();
        if intercept && !settings.plain && far {
            shifts = vec![0.0; moments.len()];
            offset.iter().for_each(|&j| shifts[j as usize] = moments[j as usize][0]);
            source = source.shift(&shifts)?;
            moments = source.survey(criterion, &constant)?.1;
        }
        let variance = |j: usize, moments: &Moments| match offset.binary_search(&(j as u32)) {
            Ok(place) => variances[place],
            Err(_) => variance(moments),
        };
        let problem = Problem {
            source,
            outline: Outline::new(moments, variance, totals, criterion, settings),
        };

        let (null, reach) = null_model(&problem, constant, monitor)?;
        Ok(Self { problem, null, reach, largest_slope: totals.largest_slope, shifts })
    }

    /// The same data under the logistic loss.
    pub fn logistic(&self) -> Self {
        let mut problem = self.problem.clone();
        problem.outline.criterion.loss = Loss::Logistic;
        problem.outline.units = Units::new(std::f64::consts::LN_2, 0.5);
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
        let Outline { columns, penalty, intercept, .. } = &self.problem.outline;
        let entries = model.features.iter().zip(model.weights.chunks_exact(model.outputs()));
        let usable = entries
            .filter(|&(&j, _)| columns.get(j as usize).is_some_and(|column| column.spread > 0.0));
        let columns: Vec<u32> = usable.clone().map(|(&j, _)| j).collect();
        let mut w: Vec<f64> =
            usable.flat_map(|(_, w)| w).map(|w| w.max(penalty.floor(0))).collect();
        if *intercept {
            let mut intercepts = model.intercept.clone();
            self.add_shifts(1.0, &columns, &w, &mut intercepts);
            w.extend(intercepts);
        }
        Weights { columns, w }
    }
}

impl Weights {
    /// The weights of other columns, in rising order: 0 for those that it lacks.
    pub fn on(&self, columns: &[u32], outputs: usize) -> Vec<f64> {
        let mut w = vec![0.0; columns.len() * outputs];
        let entries = self.columns.iter().zip(self.w.chunks_exact(outputs));
        for (j, values) in entries.filter(|(_, w)| w.iter().any(|&w| w != 0.0)) {
            if let Ok(place) = columns.binary_search(j) {
                w[place * outputs..][..outputs].copy_from_slice(values);
            }
        }
        w
    }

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

pub(super) fn variance(&[mean, square, ..]: &Moments) -> f64 {
    (square - mean * mean).max(0.0)
}

/// The columns with a large mean; their variances measured around it, exactly 0 if constant; and
/// whether any of them needs shifting.
fn offset_columns(
    source: &dyn Source,
    criterion: Criterion,
    moments: &[Moments],
) -> Result<(Vec<u32>, Vec<f64>, bool)> {
    let is_plain = |moments: &Moments| {
        moments[0].powi(2) <= OFFSET * OFFSET * variance(moments) && moments[1].is_finite()
    };
    let offset = parallel::map(moments.chunks(PIECE).enumerate(), |(piece, moments)| {
        ((piece * PIECE) as u32..)
            .zip(moments)
            .filter(|(_, moments)| !is_plain(moments))
            .map(|(j, _)| j)
            .collect::<Vec<_>>()
    });
    let offset = offset.concat();
    for &j in &offset {
        ensure!(
            moments[j as usize][1].is_finite(),
            "column {j} of the data contains NaN, infinity or a value too large to square"
        );
    }
    if offset.is_empty() {
        return Ok((offset, Vec::new(), false));
    }
    let means: Vec<f64> = offset.iter().map(|&j| moments[j as usize][0]).collect();
    let (_, centred) = source.restrict(&offset, false)?.shift(&means)?.survey(criterion, &[])?;
    let mut far = false;
    let variances = centred.iter().zip(means).map(|(moments @ &[_, square, size, _], mean)| {
        let varies = variance(moments) > 1e-9 * square + (4.0 * f64::EPSILON * mean).powi(2);
        // A column that moves rarely has a small deviation, yet its moves may be large.
        far |= varies && mean.abs() * size > OFFSET * square;
        if varies { variance(moments) } else { 0.0 }
    });
    let variances = variances.collect();
    Ok((offset, variances, far))
}

/// Fits what is not penalised, and finds the alpha × l1_ratio below which more would enter.
fn null_model(
    problem: &Problem,
    constant: Vec<f64>,
    monitor: &dyn Monitor,
) -> Result<(Weights, f64)> {
    let Outline { penalty, criterion, columns, .. } = &problem.outline;
    let free = penalty.free().filter(|&j| columns[j].spread > 0.0);
    let free: Vec<u32> = free.map(|j| j as u32).collect();
    let mut w = vec![0.0; free.len() * criterion.outputs];
    w.extend(&constant);
    let solved = free.is_empty() && criterion.loss != Loss::Huber || !criterion.loss.is_convex();
    if !solved {
        let (mut finish, aim) =
            (Finish::new(&problem.restrict(&free, false)?), Aim::single(0.0, 1e-12));
        w = finish.begin(aim, w, &mut Watch::new(monitor, false, false))?.point.w;
    }

    let gradient = if solved && criterion.outputs == 1 {
        None
    } else {
        Some(problem.evaluate(problem.widen(&w, &free))?.sums.gradient)
    };
    let scores = crate::real::norm(constant);
    let reach = problem.largest_reach(|i, j| {
        let (column, gradient) =
            (columns[j], gradient.as_ref().map_or(columns[j].slope, |gradient| gradient[i]));
        let is_signal = gradient.abs() > problem.rounding(column, scores);
        if is_signal && column.spread > 0.0 { gradient } else { 0.0 }
    });
    Ok((Weights { columns: free, w }, reach))
}
