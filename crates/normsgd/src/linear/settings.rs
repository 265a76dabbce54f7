//! The settings of a linear model, with their defaults and checks.

use super::alpha::Alpha;
use super::data::{ClassWeight, Folds, Spread, TaskOptions};
use super::loss::{Link, Loss};
use super::regularizer::{PenaltyOptions, Standardize};
use super::scores::Metric;
use super::sgd;
use crate::error::{Result, ensure, nonnegative, positive};
use crate::{Method, Schedule};
use serde::{Deserialize, Serialize};

/// What to fit, and how.
///
/// The model minimises `mean loss + alpha × penalty`, where the penalty is
/// `l1_ratio × ‖w‖₁ + (1 − l1_ratio)/2 × ‖w‖²` unless groups or weights change it. On standardised
/// data, the squared and Huber losses divide the ridge term by the target's standard deviation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The loss.
    pub loss: Loss,
    /// Where the Huber loss turns from quadratic to linear. By default it comes from the spread of y.
    pub huber_delta: Option<f64>,
    /// The Tweedie loss's power, from 1 (Poisson) to 2 (Gamma).
    pub power: f64,
    /// The penalty's strength.
    pub alpha: Alpha,
    /// The share of the penalty that makes zeros: 1 is the lasso, 0 is ridge.
    pub l1_ratio: f64,
    /// A label per column. Columns with the same label enter or leave the model together: ‖w‖₁
    /// becomes Σ √|g| ‖w_g‖₂.
    pub groups: Option<Vec<usize>>,
    /// With groups, the share of ‖w‖₁ to keep beside their norms: above 0, the sparse group lasso.
    pub group_l1: f64,
    /// A factor on each column's penalty. A column with 0 is not penalised.
    pub penalty_weights: Option<Vec<f64>>,
    /// Allow no negative weights.
    pub positive: bool,
    /// The least and the greatest weight of each column, in its own units. They may be infinite.
    pub bounds: Option<(Vec<f64>, Vec<f64>)>,
    /// Fit an unpenalised intercept.
    pub intercept: bool,
    /// Weights for the rows of each class.
    pub class_weight: Option<ClassWeight>,
    /// Which columns to penalise as if their standard deviation were 1.
    pub standardize: Standardize,
    /// The solver.
    pub method: Solver,
    /// Run the method as the paper has it: no scaling, centring, screening, tuning or finish, and
    /// sampling with replacement.
    pub plain: bool,
    /// The step sizes. By default they come from the data.
    pub schedule: Option<Schedule>,
    /// The first step size of the default schedule.
    pub step: Option<f64>,
    /// Norm-SGD's λ. By default z remembers about half an epoch.
    pub prox_step: Option<f64>,
    /// Passes over the data by the stochastic method. By default [`Settings::EPOCHS`], or before
    /// the finish as many as the structure needs.
    pub epochs: Option<f64>,
    /// Rows per step. By default it comes from the data's shape.
    pub batch: Option<usize>,
    /// The relative duality gap, or residual, that counts as converged.
    pub tol: f64,
    /// The seed of the sampling and the folds.
    pub seed: u64,
    /// Threads to use. By default one per core. The result does not depend on it.
    pub threads: Option<usize>,
    /// Record the run in [`Fit::trace`](super::Fit::trace).
    pub trace: bool,
    /// Fit the models from `alpha_max` down to `alpha` too, for [`Fit::path`](super::Fit::path).
    pub path: bool,
    /// The number of alphas on a path or in cross-validation.
    pub path_length: usize,
    /// The alphas of a path or of cross-validation, in place of the default grid.
    pub alphas: Option<Vec<f64>>,
    /// The folds of cross-validation.
    pub folds: Folds,
    /// The held-out score that chooses alpha.
    pub score_by: Metric,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            loss: Loss::default(),
            huber_delta: None,
            power: 1.5,
            alpha: Alpha::Auto,
            l1_ratio: 1.0,
            groups: None,
            group_l1: 0.0,
            penalty_weights: None,
            positive: false,
            bounds: None,
            intercept: true,
            class_weight: None,
            standardize: Standardize::Auto,
            method: Solver::default(),
            plain: false,
            schedule: None,
            step: None,
            prox_step: None,
            epochs: None,
            batch: None,
            tol: 1e-6,
            seed: 0,
            threads: None,
            trace: false,
            path: false,
            path_length: 50,
            alphas: None,
            folds: Folds::Auto,
            score_by: Metric::Loss,
        }
    }
}

impl Settings {
    /// The default number of epochs of a method with no finish.
    pub const EPOCHS: f64 = sgd::EPOCHS;

    /// The most alphas on a path, and the most folds.
    pub const MAX_COUNT: usize = Folds::MAX;

    /// Refuses settings that are wrong for any data.
    pub fn check(&self) -> Result<()> {
        match self.alpha {
            Alpha::Value(alpha) => drop(nonnegative("alpha", alpha)?),
            Alpha::MaxOver(divisor) => drop(positive("the divisor of alpha_max", divisor)?),
            Alpha::Auto | Alpha::Cv | Alpha::Cv1se => {}
        }
        for (name, share) in [("l1_ratio", self.l1_ratio), ("group_l1", self.group_l1)] {
            ensure!((0.0..=1.0).contains(&share), "{name} must be between 0 and 1, not {share}");
        }
        for (name, value) in
            [("huber_delta", self.huber_delta), ("step", self.step), ("prox_step", self.prox_step)]
        {
            value.map(|value| positive(name, value)).transpose()?;
        }
        ensure!(
            (1.0..=2.0).contains(&self.power),
            "power must be between 1 and 2, not {}",
            self.power
        );
        nonnegative("tol", self.tol)?;
        self.epochs.map(|epochs| nonnegative("epochs", epochs)).transpose()?;
        self.schedule.map(|schedule| schedule.check()).transpose()?;
        ensure!(
            self.schedule.is_none() || self.step.is_none(),
            "give a step or a schedule, not both"
        );
        ensure!(self.batch != Some(0), "batch must be at least 1");
        crate::parallel::check_threads(self.threads)?;
        for (name, values) in
            [("each penalty weight", &self.penalty_weights), ("each alpha", &self.alphas)]
        {
            values.iter().flatten().try_for_each(|&value| nonnegative(name, value).map(drop))?;
        }
        for (&lower, &upper) in
            self.bounds.iter().flat_map(|(lower, upper)| lower.iter().zip(upper))
        {
            let has_room = lower <= upper && lower < f64::INFINITY && upper > f64::NEG_INFINITY;
            ensure!(has_room, "no weight lies between the bounds {lower} and {upper}");
            ensure!(
                upper >= 0.0 || !self.positive,
                "no positive weight lies below the bound {upper}"
            );
        }
        let (points, most) =
            (self.alphas.as_ref().map_or(self.path_length, Vec::len), Self::MAX_COUNT);
        ensure!((1..=most).contains(&points), "a path must have between 1 and {most} alphas");
        if let Some(folds) = self.folds.count() {
            ensure!((2..=most).contains(&folds), "there must be between 2 and {most} folds");
        }
        if let Some(class_weight) = &self.class_weight {
            ensure!(
                self.loss.classifies(),
                "class weights need a classification loss, not {}",
                self.loss
            );
            if let ClassWeight::Given(weights) = class_weight {
                weights
                    .iter()
                    .try_for_each(|&(_, w)| nonnegative("each class weight", w).map(drop))?;
            }
        }
        ensure!(
            self.finishes() || !(self.path || self.alpha.cross_validates()),
            "paths and cross-validation need exact solutions: use method auto, without plain"
        );
        Ok(())
    }

    pub(super) fn check_columns(&self, columns: usize) -> Result<()> {
        let flags =
            if let Standardize::Each(flags) = &self.standardize { Some(flags.len()) } else { None };
        for (name, len) in [
            ("groups", self.groups.as_ref().map(Vec::len)),
            ("penalty_weights", self.penalty_weights.as_ref().map(Vec::len)),
            ("standardize", flags),
            ("the lower of bounds", self.bounds.as_ref().map(|(lower, _)| lower.len())),
            ("the upper of bounds", self.bounds.as_ref().map(|(_, upper)| upper.len())),
        ] {
            let len = len.unwrap_or(columns);
            ensure!(len == columns, "{name} has {len} entries, but the data has {columns} columns");
        }
        Ok(())
    }

    /// Whether the exact finish follows the stochastic method.
    pub fn finishes(&self) -> bool {
        self.method.parts().1 && !self.plain
    }

    /// Whether held-out rows choose alpha, given enough of them.
    pub fn validates(&self) -> bool {
        self.alpha.cross_validates() || (self.alpha == Alpha::Auto && self.finishes())
    }

    /// The name of the first setting that differs.
    pub(super) fn first_difference(&self, other: &Self) -> Option<&'static str> {
        macro_rules! compare {
            ($($name:ident)*) => {{
                // The pattern fails to compile if it lacks a field.
                let Self { $($name),* } = self;
                [$((stringify!($name), *$name != other.$name)),*]
            }};
        }
        let fields = compare!(loss huber_delta power alpha l1_ratio groups group_l1 penalty_weights positive bounds
            intercept class_weight standardize method plain schedule step prox_step epochs batch tol
            seed threads trace path path_length alphas folds score_by);
        fields.into_iter().find(|&(_, differs)| differs).map(|(name, _)| name)
    }

    pub(super) fn task(&self) -> TaskOptions<'_> {
        let Self { loss, huber_delta, power, .. } = *self;
        TaskOptions { loss, huber_delta, power, class_weight: self.class_weight.as_ref() }
    }

    /// On standardised data, the spread of the `amounts` takes their unit out of the ridge term.
    pub(super) fn penalty<'a>(
        &'a self,
        standardize: &'a Standardize,
        amounts: &[Spread],
    ) -> PenaltyOptions<'a> {
        let variance = Spread::mean_variance(amounts);
        let has_unit = standardize.is_on() && self.loss.facts().link == Link::Identity;
        PenaltyOptions {
            l1_ratio: self.l1_ratio,
            groups: self.groups.as_deref(),
            group_l1: self.group_l1,
            weights: self.penalty_weights.as_deref(),
            positive: self.positive,
            bounds: self.bounds.as_ref(),
            standardize,
            shares_support: amounts.len() > 1,
            target_spread: if has_unit && variance.is_normal() { variance.sqrt() } else { 1.0 },
        }
    }

    pub(super) fn sgd(&self) -> sgd::Options {
        let Self { plain, schedule, step, prox_step, epochs, batch, tol, seed, trace, .. } = *self;
        let (method, finishes) = (self.method.parts().0, self.finishes());
        sgd::Options {
            method,
            finishes,
            plain,
            schedule,
            step,
            prox_step,
            epochs,
            batch,
            tol,
            seed,
            trace,
        }
    }
}

/// A stochastic method, with or without the exact finish.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Solver {
    /// Norm-SGD finds the structure, and Newton steps finish on it.
    #[default]
    Auto,
    /// Norm-SGD alone.
    NormSgd,
    /// Prox-SGD alone.
    ProxSgd,
    /// Regularised dual averaging alone.
    Rda,
    /// Prox-SGD, then the finish: a baseline that shows what Norm-SGD contributes.
    ProxSgdFinish,
}

impl Solver {
    /// The stochastic method, and whether the finish follows.
    fn parts(self) -> (Method, bool) {
        match self {
            Self::Auto => (Method::NormSgd, true),
            Self::NormSgd => (Method::NormSgd, false),
            Self::ProxSgd => (Method::ProxSgd, false),
            Self::Rda => (Method::Rda, false),
            Self::ProxSgdFinish => (Method::ProxSgd, true),
        }
    }
}

impl From<Method> for Solver {
    fn from(method: Method) -> Self {
        match method {
            Method::Auto => Self::Auto,
            Method::NormSgd => Self::NormSgd,
            Method::ProxSgd => Self::ProxSgd,
            Method::Rda => Self::Rda,
        }
    }
}
