//! When a validation has gone far enough, and which alpha it then takes.

use super::outcome::Trial;
use crate::linear::alpha::Alpha;
use crate::linear::loss::{Link, Loss};
use crate::linear::problem::{Outline, Point};
use crate::linear::scores::Metric;

/// The search ends once alpha has fallen by this factor with no gain.
const PATIENCE: f64 = 2.4;

/// In a thrifty search, a gain is at least the smaller of these shares: of the loss, and of all that has
/// been gained on the constant model. A full one asks a tenth of that.
const LEAST_GAIN: (f64, f64) = (1e-3, 0.01);

/// `auto` keeps the empty model unless another gains this much held-out log-likelihood, and
/// the logarithm of the number of columns, which is about what the luckiest of them gains.
const EVIDENCE: f64 = 4.0;

pub(super) struct Rule {
    pub alpha: Alpha,
    pub is_thrifty: bool,
    pub metric: Metric,
    pub loss: Loss,
    /// The constant model's held-out loss.
    pub baseline: f64,
    /// The effective number of held-out rows.
    pub rows: f64,
    pub columns: usize,
}

impl Rule {
    fn least_gain(&self, loss: f64) -> f64 {
        let gain = (LEAST_GAIN.0 * loss).min(LEAST_GAIN.1 * (self.baseline - loss)).max(0.0);
        if self.is_thrifty { gain } else { gain / 10.0 }
    }

    /// The score to minimise.
    fn cost(&self, trial: &Trial) -> f64 {
        trial.scores.get(self.metric).map_or(f64::INFINITY, |score| self.metric.sign() * score)
    }

    /// The trial with the best score and, among those, the lowest loss.
    pub fn best(&self, trials: &[Trial]) -> usize {
        let order = |a: &Trial, b: &Trial| {
            self.cost(a).total_cmp(&self.cost(b)).then(a.loss().total_cmp(&b.loss()))
        };
        (0..trials.len()).min_by(|&a, &b| order(&trials[a], &trials[b])).unwrap_or(0)
    }

    /// Whether the last trial predicts so well that nothing is left to gain. On separable classes
    /// the loss would fall for ever.
    pub fn is_perfect(&self, trial: &Trial) -> bool {
        trial.loss() <= self.baseline * if self.loss.classifies() { 1e-4 } else { 1e-10 }
    }

    /// Whether the latest trials have gained nothing on those before them.
    pub fn has_levelled_off(&self, trials: &[Trial]) -> bool {
        let Some(last) = trials.last() else { return false };
        let count = trials.partition_point(|trial| trial.alpha >= PATIENCE * last.alpha);
        let (earlier, later) = trials.split_at(count);
        let least = |trials: &[Trial]| trials.iter().map(Trial::loss).fold(f64::INFINITY, f64::min);
        let scores_better = self.metric != Metric::Loss && self.best(trials) >= count;
        least(earlier) - least(later) <= self.least_gain(least(trials)) && !scores_better
    }

    /// `starts_empty` if the first trial is that of a model with no penalised weight, or nearly.
    pub fn choose(&self, trials: &[Trial], starts_empty: bool) -> usize {
        let best = self.best(trials);
        let slack = match self.alpha {
            Alpha::Cv1se => trials[best].score_error,
            Alpha::Auto if starts_empty && self.may_be_chance(trials) => return 0,
            _ if self.is_thrifty && self.metric == Metric::Loss => {
                self.least_gain(trials[best].loss())
            }
            _ => return best,
        };
        let allowed = self.cost(&trials[best]) + slack;
        trials.iter().position(|trial| self.cost(trial) <= allowed).unwrap_or(best)
    }

    /// Whether the held-out rows gain too little log-likelihood between the first trial and the best.
    fn may_be_chance(&self, trials: &[Trial]) -> bool {
        let (first, least) =
            (trials[0].loss(), trials.iter().map(Trial::loss).fold(f64::INFINITY, f64::min));
        // A loss that is no likelihood counts as half a squared error of unknown variance.
        let dispersion = if self.loss.facts().link == Link::Logit { 1.0 } else { 2.0 * first };
        self.rows * (first - least) / dispersion < EVIDENCE.max((self.columns as f64).ln())
    }
}

/// Whether the residuals at a solution still correlate with some columns, beyond chance and by
/// enough to matter. Where columns differ in scale, the loss may stand still for many alphas
/// before the small ones enter.
pub(super) fn has_signal_left(problem: &Outline, Point { w, sums }: &Point, rows: f64) -> bool {
    let (slope, steepest) = (sums.totals.slope_squares.sqrt(), sums.totals.largest_slope);
    let surprise = ((problem.weights() as f64).ln() + 4.0) / rows;
    let explained = problem.penalty.all_entries(problem.weights()).map(|(i, j)| {
        let column = problem.column(j);
        // What a constraint holds back, no alpha will release.
        let h = problem.units.curvature * column.spread.powi(2);
        let next = problem
            .penalty
            .terms(0.0, j)
            .minimiser(h * w[i] - problem.centred(&sums.gradient, i, j), h);
        let correlation = (h * (w[i] - next)).abs() / (column.spread * slope);
        // Bernstein's bound, whose second term keeps a rare column from passing on a few rows.
        let chance = (2.0 * surprise).sqrt()
            + surprise * steepest / (1.5 * slope * column.frequency().sqrt());
        if correlation > chance.min(0.7) { correlation * correlation } else { 0.0 }
    });
    explained.sum::<f64>() > 0.005
}
