//! Norm-SGD on batches of rows as they arrive.

use crate::error::{Result, ensure};
use crate::linear::alpha::Alpha;
use crate::linear::data::{ClassWeight, Data, Spread, Task, classes_of};
use crate::linear::loss::{Criterion, Link, Parameter, Totals, outputs};
use crate::linear::matrix::{HeldDesign, Matrix, Moments, Picks};
use crate::linear::model::Model;
use crate::linear::problem::{Counter, Memory, Outline, Problem, variance};
use crate::linear::regularizer::Regularizer;
use crate::linear::settings::{Settings, Solver};
use crate::linear::sgd::{self, Run, WeightState};
use crate::linear::weights::Weights;
use crate::{Monitor, Status};
use std::sync::Arc;

/// An automatic alpha follows the data until this many rows have been seen.
const ALPHA_ROWS: f64 = 10_000.0;

/// A model that learns from one batch of rows after another.
///
/// It continues Norm-SGD from z, so its support stays sparse and stable. It screens nothing, so a
/// column that first appears late can still enter. There is no finish and no certificate.
/// It can be stored with any self-describing serde format, and every later release reads it.
#[derive(Clone)]
pub struct Online {
    pub(super) settings: Settings,
    pub(super) model: Model,
    pub(super) alpha: f64,
    pub(super) seen: Seen,
    /// For each column, its moments times the weight of all the rows so far.
    pub(super) sums: Vec<Moments>,
    /// What z holds of each weight. A batch reads and writes only its own columns and the model's.
    pub(super) weight_states: Vec<WeightState>,
    /// The run on the last batch.
    pub(super) run: Option<Run>,
}

/// Weighted means over all the rows so far.
#[derive(Clone, Default)]
pub(super) struct Seen {
    pub(super) rows: f64,
    pub(super) weight: f64,
    pub(super) targets: Vec<f64>,
    pub(super) amounts: Vec<Spread>,
    pub(super) offsets: Spread,
    /// Of the loss and the squared slope with no weights, and of the gradient there.
    pub(super) totals: [f64; 2],
    pub(super) gradient: Vec<f64>,
    /// The sum of [`breadth`] over the columns.
    pub(super) breadth: f64,
}

/// The root of a column's frequency, times that of the rows' weight: its part in the step's unit.
fn breadth(&[_, square, size, _]: &Moments) -> f64 {
    if square > 0.0 { size / square.sqrt() } else { 0.0 }
}

/// Moves a running mean the share `share` of the way to a batch's.
fn blend(mean: &mut [f64], batch: &[f64], share: f64) {
    mean.iter_mut().zip(batch).for_each(|(mean, batch)| *mean += share * (batch - *mean));
}

impl Online {
    /// `classes` holds every label that will occur, or none for a regression.
    pub fn new(settings: &Settings, classes: Vec<f64>, start: Option<&Model>) -> Result<Self> {
        settings.check()?;
        ensure!(
            !settings.alpha.cross_validates(),
            "batches cannot be cross-validated; give alpha as a number or auto"
        );
        ensure!(
            matches!(settings.method, Solver::Auto | Solver::NormSgd),
            "only Norm-SGD learns from batches, not {}",
            settings.method
        );
        ensure!(
            settings.class_weight != Some(ClassWeight::Balanced),
            "balanced class weights need all the data; give a weight per class"
        );
        let classes = if settings.loss.classifies() { classes_of(&classes)? } else { Vec::new() };
        ensure!(
            !settings.loss.classifies() || classes.len() > 1,
            "a classifier needs more than one class"
        );
        let intercept = vec![0.0; outputs(classes.len(), 1)];
        let empty = Model {
            loss: settings.loss,
            classes,
            features: Vec::new(),
            weights: Vec::new(),
            intercept,
        };
        ensure!(
            start.is_none_or(|start| start.classes == empty.classes),
            "the model to start from has other classes than these"
        );
        let model = start.map_or(empty, |start| Model { loss: settings.loss, ..start.clone() });
        model.check()?;
        let settings = Settings {
            method: Solver::NormSgd,
            epochs: Some(1.0),
            trace: false,
            path: false,
            ..settings.clone()
        };
        let alpha = if let Alpha::Value(alpha) = settings.alpha { alpha } else { 0.0 };
        Ok(Self {
            settings,
            model,
            alpha,
            seen: Seen::default(),
            sums: Vec::new(),
            weight_states: Vec::new(),
            run: None,
        })
    }

    /// The model so far.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The penalty's strength.
    pub fn alpha(&self) -> f64 {
        self.alpha
    }

    /// Takes one pass over these rows. After an error or an interruption, nothing has changed.
    pub fn update(&mut self, data: &Data, monitor: &dyn Monitor) -> Result<Status> {
        let columns = if self.run.is_some() { self.sums.len() } else { data.x.columns() };
        ensure!(
            columns == data.x.columns(),
            "the batch has {} columns, but earlier ones had {columns}",
            data.x.columns()
        );
        self.settings.check_columns(columns)?;
        crate::linear::fit::with_threads(data.x.stored(), self.settings.threads, || {
            self.learn(data, monitor)
        })
    }

    fn follows_alpha(&self) -> bool {
        !matches!(self.settings.alpha, Alpha::Value(_)) && self.seen.rows < ALPHA_ROWS
    }

    /// The columns to work on: those of the batch and the model if they are few, or else all.
    fn columns(&self, x: &Matrix) -> Vec<u32> {
        let may_leave_out = self.settings.groups.is_none()
            && self.settings.bounds.is_none()
            && !self.settings.plain
            && !self.follows_alpha();
        let few =
            |(_, indices): &(_, &[u32])| may_leave_out && (1..x.columns()).contains(&indices.len());
        let Some((_, indices)) = x.pattern().filter(few) else {
            return (0..x.columns() as u32).collect();
        };
        let mut words = vec![0_u64; x.columns().div_ceil(64)];
        let in_model = self.model.features.iter().filter(|&&j| (j as usize) < x.columns());
        indices.iter().chain(in_model).for_each(|&j| words[j as usize / 64] |= 1 << (j % 64));
        let bits = |(first, word): (u32, u64)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take(word.count_ones() as usize).map(move |rest| first + rest.trailing_zeros())
        };
        (0..).step_by(64).zip(words).flat_map(bits).collect()
    }

    fn learn(&mut self, data: &Data, monitor: &dyn Monitor) -> Result<Status> {
        let (columns, view) = (self.columns(&data.x), data.view());
        let x = match columns.len() < data.x.columns() {
            true => {
                HeldDesign::Owned(data.x.select(Picks::range(0, data.x.rows()), &columns, false))
            }
            false => HeldDesign::Borrowed(&data.x),
        };
        let Task { criterion, all } =
            Task::with_classes(&view, self.settings.task(), Some(&self.model.classes))?;
        let is_new = self.run.is_none() && self.model.features.is_empty();
        ensure!(
            is_new || criterion.outputs == self.model.outputs(),
            "the batch has other targets than the model"
        );
        let (rows, means) = (data.x.rows() as f64, all.means()?);
        let mut seen = self.seen.clone();
        (seen.rows, seen.weight) = (seen.rows + rows, seen.weight + all.statistics.weight);
        let share = all.statistics.weight / seen.weight;
        seen.offsets.merge(all.statistics.offsets);
        Spread::merge_each(&mut seen.amounts, all.statistics.amounts.iter().copied());
        seen.targets.resize(means.len(), 0.0);
        blend(&mut seen.targets, &means, share);

        // A batch of heavy rows must count for more than one of light rows.
        let heaviness = share * seen.rows / rows;
        let mut source = Memory::new(x, all.weighting.apply(&data.targets, &view.numbers(0))?);
        source.scale_weights(heaviness);
        let source = Arc::new(source);
        let constant = if self.settings.intercept { seen.constant(criterion) } else { Vec::new() };
        let (totals, mut sums) = source.moments(criterion, &constant);
        ensure!(
            sums.iter().all(|moments| moments[1].is_finite()),
            "the data contains NaN, infinity or a value too large to square"
        );
        for (sums, &j) in sums.iter_mut().zip(&columns) {
            let before = self.sums.get(j as usize).copied().unwrap_or_default();
            *sums = std::array::from_fn(|m| before[m] + sums[m] * share * seen.weight / heaviness);
            seen.breadth += breadth(sums) - breadth(&before);
        }
        let left_out = (seen.breadth - sums.iter().map(breadth).sum::<f64>()) / seen.weight.sqrt();
        blend(
            &mut seen.totals,
            &[totals.loss / heaviness, totals.slope_squares / heaviness],
            share,
        );
        let totals =
            Totals { loss: seen.totals[0], slope_squares: seen.totals[1], largest_slope: 0.0 };
        let beyond_rounding = |_, moments: &Moments| {
            Some(variance(moments)).filter(|&v| v > 1e-12 * moments[1]).unwrap_or(0.0)
        };
        let moments: Vec<Moments> =
            sums.iter().map(|sums| sums.map(|sum| sum / seen.weight)).collect();
        let penalty = Regularizer::new(
            self.settings.penalty(&self.settings.standardize, &seen.amounts),
            (columns.len(), criterion.outputs),
            |j| columns[j] as usize,
            |j| beyond_rounding(j, &moments[j]),
        )?;
        let outline = Outline::new(
            moments,
            beyond_rounding,
            totals,
            criterion,
            penalty,
            self.settings.intercept,
        );
        let problem = Problem::new(source.clone(), outline, Counter::default());

        let mut alpha = self.alpha;
        if self.follows_alpha() {
            let gradient = problem.evaluate(problem.widen(&constant, &[]))?.sums.gradient;
            seen.gradient.resize(gradient.len(), 0.0);
            blend(
                &mut seen.gradient,
                &gradient.iter().map(|g| g / heaviness).collect::<Vec<_>>(),
                share,
            );
            let score = problem.largest_dual_score(|i, j| problem.centred(&seen.gradient, i, j));
            alpha = self.settings.alpha.without_validation(problem.alpha_max(score));
        }
        let known = Weights { columns: self.model.features.clone(), w: self.model.weights.clone() };
        let mut start = known.on(&columns, criterion.outputs);
        start.extend(if is_new || constant.is_empty() { &constant } else { &self.model.intercept });
        let start = problem.penalty.bounded(start);
        let places = columns
            .iter()
            .flat_map(|&j| (j as usize * criterion.outputs..).take(criterion.outputs));
        let earlier = self
            .run
            .as_ref()
            .map(|run| run.with_weights(places.clone().map(|i| self.weight_states[i])));
        let seed = self.settings.seed.wrapping_add(self.seen.rows as u64);
        let task = sgd::Task {
            rows: &source,
            problem: &problem,
            alpha,
            start: &start,
            options: &sgd::Options { seed, ..self.settings.sgd() },
            earlier: earlier.as_ref(),
            epoch_rows: None,
            left_out: left_out.max(0.0),
        };
        let (run, status) = task.run_quietly(monitor)?;
        if let Some(run) = run.filter(|_| status != Status::Interrupted) {
            self.sums.resize(data.x.columns(), Moments::default());
            self.weight_states.resize(data.x.columns() * criterion.outputs, WeightState::default());
            columns.iter().zip(sums).for_each(|(&j, sums)| self.sums[j as usize] = sums);
            places.zip(run.weight_states()).for_each(|(i, latest)| self.weight_states[i] = latest);
            let weights = Weights { columns, w: run.w(&problem) };
            self.model = weights.model(criterion, &self.model.classes);
            self.settings.huber_delta = (criterion.loss.facts().parameter
                == Some(Parameter::Delta))
            .then_some(criterion.parameter);
            (self.alpha, self.seen, self.run) = (alpha, seen, Some(run));
        }
        Ok(status)
    }
}

impl Seen {
    /// The best constant score, with two neutral rows added since the first batches may lack a class.
    fn constant(&self, criterion: Criterion) -> Vec<f64> {
        let neutral = |mean: f64| match criterion.loss {
            _ if criterion.is_softmax() => 1.0 / criterion.outputs as f64,
            loss if loss.facts().link == Link::Log && mean == 0.0 => 1.0,
            loss if loss.classifies() => 0.0,
            _ => mean,
        };
        let smoothed = self
            .targets
            .iter()
            .map(|&mean| mean + (neutral(mean) - mean) * 2.0 / (self.rows + 2.0));
        let start = criterion.start(&smoothed.collect::<Vec<_>>());
        start.iter().map(|intercept| intercept - self.offsets.mean).collect()
    }
}
