//! From a source to a problem: column statistics, the model with no penalised weight, and alpha_max.

use super::plan::Plan;
use super::source::Source;
use crate::error::{Result, ensure};
use crate::linear::data::Sample;
use crate::linear::loss::{Criterion, Loss};
use crate::linear::matrix::Moments;
use crate::linear::model::Model;
use crate::linear::newton::{Newton, PathStep};
use crate::linear::problem::{Outline, Problem, Units, variance};
use crate::linear::regularizer::Regularizer;
use crate::linear::watch::Watch;
use crate::linear::weights::Weights;
use crate::{Monitor, parallel};

/// A column whose mean exceeds its variations by this factor loses too many digits when it is
/// centred implicitly, so the data is copied with the mean taken out.
const FAR_FROM_ZERO: f64 = 3e3;

/// Columns per parallel piece.
const PIECE: usize = 1 << 15;

#[derive(Clone)]
pub(super) struct Prepared<'a> {
    pub source: Source<'a>,
    pub problem: Problem<'a>,
    /// The best constant model.
    pub baseline: Model,
    /// The solution at alpha_max and above.
    pub null: Weights,
    /// alpha_max × l1_ratio
    pub largest_dual_score: f64,
    /// The largest |slope| with no weights.
    pub largest_slope: f64,
    /// What was taken from each column; empty if nothing was.
    shifts: Vec<f64>,
}

impl<'a> Prepared<'a> {
    /// `source` holds the rows of `sample`.
    pub fn new(
        mut source: Source<'a>,
        sample: &Sample,
        plan: &Plan,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let &Plan { criterion, intercept, .. } = plan;
        let constant = best_constant(&source, sample, plan, monitor)?;
        let start = match intercept {
            false => Vec::new(),
            true if criterion.loss.is_convex() => constant.clone(),
            true => criterion.start(&sample.means()?),
        };
        let (totals, mut moments) = source.moments(criterion, &start)?;
        ensure!(
            totals.loss.is_finite() && totals.slope_squares.is_finite(),
            "the targets are too large to square"
        );

        let (distant, variances, far) = columns_far_from_zero(&source, criterion, &moments)?;
        let mut shifts = Vec::new();
        if intercept && !plan.sgd.plain && far {
            shifts = vec![0.0; moments.len()];
            distant.iter().for_each(|&j| shifts[j as usize] = moments[j as usize][0]);
            source = source.shifted(&shifts)?;
            moments = source.moments(criterion, &start)?.1;
        }
        let variance = |j: usize, moments: &Moments| match distant.binary_search(&(j as u32)) {
            Ok(place) => variances[place],
            Err(_) => variance(moments),
        };
        let shape = (moments.len(), criterion.outputs);
        let penalty = Regularizer::new(plan.penalty, shape, |j| j, |j| variance(j, &moments[j]))?;
        let outline = Outline::new(moments, variance, totals, criterion, penalty, intercept);
        let problem = source.problem(outline, &plan.counter);

        let (null, largest_dual_score) = null_model(&problem, start, monitor)?;
        let baseline = Weights { columns: Vec::new(), w: constant }
            .model(criterion, &sample.weighting.classes);
        Ok(Self {
            source,
            problem,
            baseline,
            null,
            largest_dual_score,
            largest_slope: totals.largest_slope,
            shifts,
        })
    }

    pub fn alpha_max(&self) -> f64 {
        self.problem.alpha_max(self.largest_dual_score)
    }

    /// The same classes under the logistic loss, whose slopes at 0 are half those of the tanh loss.
    pub fn logistic(&self) -> Self {
        let mut convex = Self {
            largest_dual_score: self.largest_dual_score / 2.0,
            largest_slope: 0.5,
            ..self.clone()
        };
        convex.problem.outline.criterion.loss = Loss::Logistic;
        convex.problem.outline.units = Units::new(std::f64::consts::LN_2, 0.5);
        convex
    }

    /// Adds `sign` × what the shifts contribute to each output.
    fn add_shifts(&self, sign: f64, columns: &[u32], weights: &[f64], intercepts: &mut [f64]) {
        for (&j, weights) in columns.iter().zip(weights.chunks_exact(self.problem.outputs())) {
            let shift = self.shifts.get(j as usize).map_or(0.0, |shift| sign * shift);
            intercepts.iter_mut().zip(weights).for_each(|(b, w)| *b += shift * w);
        }
    }

    pub fn model(&self, weights: &Weights) -> Model {
        let mut model = weights.model(self.problem.criterion, &self.baseline.classes);
        self.add_shifts(-1.0, &model.features, &model.weights, &mut model.intercept);
        model
    }

    /// The inverse of [`Self::model`], less the columns that this problem cannot use.
    pub fn weights(&self, model: &Model) -> Weights {
        let Outline { columns, intercept, .. } = &self.problem.outline;
        let entries = model.features.iter().zip(model.weights.chunks_exact(model.outputs()));
        let usable = entries
            .filter(|&(&j, _)| columns.get(j as usize).is_some_and(|column| column.spread > 0.0));
        let columns: Vec<u32> = usable.clone().map(|(&j, _)| j).collect();
        let mut w: Vec<f64> = usable.flat_map(|(_, w)| w).copied().collect();
        if *intercept {
            let mut intercepts = model.intercept.clone();
            self.add_shifts(1.0, &columns, &w, &mut intercepts);
            w.extend(intercepts);
        }
        Weights { columns, w }
    }
}

/// The columns with a large mean; their variances measured around it, exactly 0 if constant; and
/// whether any of them needs shifting.
fn columns_far_from_zero(
    source: &Source,
    criterion: Criterion,
    moments: &[Moments],
) -> Result<(Vec<u32>, Vec<f64>, bool)> {
    let is_plain = |moments: &Moments| {
        moments[0].powi(2) <= FAR_FROM_ZERO * FAR_FROM_ZERO * variance(moments)
            && moments[1].is_finite()
    };
    let distant = parallel::map(moments.chunks(PIECE).enumerate(), |(piece, moments)| {
        ((piece * PIECE) as u32..)
            .zip(moments)
            .filter(|(_, moments)| !is_plain(moments))
            .map(|(j, _)| j)
            .collect::<Vec<_>>()
    });
    let distant = distant.concat();
    for &j in &distant {
        ensure!(
            moments[j as usize][1].is_finite(),
            "column {j} of the data contains NaN, infinity or a value too large to square"
        );
    }
    if distant.is_empty() {
        return Ok((distant, Vec::new(), false));
    }
    let means: Vec<f64> = distant.iter().map(|&j| moments[j as usize][0]).collect();
    let (_, centred) = source.select(&distant, false)?.shifted(&means)?.moments(criterion, &[])?;
    let mut far = false;
    let variances = centred.iter().zip(means).map(|(moments @ &[_, square, size, _], mean)| {
        let varies = variance(moments) > 1e-9 * square + (4.0 * f64::EPSILON * mean).powi(2);
        // A column that moves rarely has a small deviation, yet its moves may be large.
        far |= varies && mean.abs() * size > FAR_FROM_ZERO * square;
        if varies { variance(moments) } else { 0.0 }
    });
    let variances = variances.collect();
    Ok((distant, variances, far))
}

/// The intercepts of the best model with no weights.
fn best_constant(
    source: &Source,
    sample: &Sample,
    plan: &Plan,
    monitor: &dyn Monitor,
) -> Result<Vec<f64>> {
    let (criterion, offsets) = (plan.criterion, sample.statistics.offsets);
    let mut constant = criterion.best_constant(&sample.means()?);
    constant.iter_mut().for_each(|intercept| *intercept -= offsets.mean);
    if (criterion.loss.facts().constant_is_exact && offsets.variance == 0.0)
        || !criterion.loss.is_convex()
    {
        return Ok(constant);
    }
    let bare = source.select(&[], false)?;
    let (totals, no_columns) = bare.moments(criterion, &constant)?;
    ensure!(totals.slope_squares.is_finite(), "the targets or the offsets are too large to square");
    let penalty = Regularizer::new(plan.penalty, (0, criterion.outputs), |j| j, |_| 0.0)?;
    let outline = Outline::new(no_columns, |_, _| 0.0, totals, criterion, penalty, true);
    unpenalised(&bare.problem(outline, &plan.counter), constant, monitor)
}

/// The minimiser of the loss alone, from `w`.
fn unpenalised(problem: &Problem, w: Vec<f64>, monitor: &dyn Monitor) -> Result<Vec<f64>> {
    let watch = &mut Watch::new(monitor, false, false);
    Ok(Newton::new(problem).begin(PathStep::single(0.0, 1e-12), w, watch)?.point.w)
}

/// Fits what is not penalised, and finds the alpha × l1_ratio below which more would enter.
/// The columns' slopes were taken at the intercepts `constant`.
fn null_model(
    problem: &Problem,
    constant: Vec<f64>,
    monitor: &dyn Monitor,
) -> Result<(Weights, f64)> {
    let Outline { penalty, criterion, columns, .. } = &problem.outline;
    let used =
        penalty.always_used().filter(|&j| columns[j].spread > 0.0 || penalty.least(j) != 0.0);
    let used: Vec<u32> = used.map(|j| j as u32).collect();
    let least = used.iter().flat_map(|&j| vec![penalty.least(j as usize); criterion.outputs]);
    let mut w: Vec<f64> = least.chain(constant.iter().copied()).collect();
    if !used.is_empty() && criterion.loss.is_convex() {
        let mut pinned = problem.restrict(&used, false)?;
        pinned.outline.penalty.pin();
        w = unpenalised(&pinned, w, monitor)?;
    }

    let gradient = if used.is_empty() && criterion.outputs == 1 {
        None
    } else {
        Some(problem.evaluate(problem.widen(&w, &used))?.sums.gradient)
    };
    let scores = crate::real::norm(constant);
    let largest_dual_score = problem.largest_dual_score(|i, j| {
        let (column, gradient) =
            (columns[j], gradient.as_ref().map_or(columns[j].slope, |gradient| gradient[i]));
        let is_signal = gradient.abs() > problem.rounding(column, scores);
        if is_signal && column.spread > 0.0 { gradient } else { 0.0 }
    });
    Ok((Weights { columns: used, w }, largest_dual_score))
}
