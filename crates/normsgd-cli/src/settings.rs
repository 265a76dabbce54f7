//! The flags that describe a linear model and its solver. Their defaults are the library's.

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use normsgd::Schedule;
use normsgd::linear::{Alpha, ClassWeight, Folds, Loss, Metric, Settings, Solver};
use normsgd_io::{Dataset, Schema};
use std::path::PathBuf;
use std::str::FromStr;
use strum::VariantNames;

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// The loss [default: logistic, or squared if the targets are plainly amounts]
    #[arg(long, value_parser = choice::<Loss>())]
    loss: Option<Loss>,
    /// The penalty's strength: auto to choose it on held-out rows; cv or cv-1se for a full
    /// cross-validation; a number; or a share such as max/100 of the least alpha that gives an empty model
    #[arg(long, default_value_t = Settings::default().alpha, allow_negative_numbers = true)]
    alpha: Alpha,
    /// The share of the penalty that makes zeros: 1 is the lasso, 0 is ridge
    #[arg(long, value_name = "R", default_value_t = Settings::default().l1_ratio)]
    l1_ratio: f64,
    /// A feature,group CSV: the features of a group enter or leave the model together
    #[arg(long, value_name = "FILE")]
    pub groups: Option<PathBuf>,
    /// Make the categories of each text column one group
    #[arg(long)]
    group_categories: bool,
    /// With groups, the share of the L1 penalty to keep: above 0, the sparse group lasso
    #[arg(long, value_name = "R", default_value_t = Settings::default().group_l1)]
    group_l1: f64,
    /// A feature,weight CSV of factors on the penalty: 0 exempts a feature, and the rest have 1
    #[arg(long, value_name = "FILE")]
    pub penalty_weights: Option<PathBuf>,
    /// Allow no negative weights
    #[arg(long)]
    positive: bool,
    /// A feature,lower,upper CSV of limits on the weights; an empty cell is no limit
    #[arg(long, value_name = "FILE")]
    pub bounds: Option<PathBuf>,
    /// Fit no intercept
    #[arg(long)]
    no_intercept: bool,
    /// balanced, or weights for some classes such as yes=5,no=1
    #[arg(long, value_name = "WEIGHTS", allow_hyphen_values = true)]
    class_weight: Option<String>,
    /// Penalise numeric columns on a common scale [default for tables, and for dense data if alpha is chosen]
    #[arg(long, overrides_with = "no_standardize")]
    standardize: bool,
    /// Penalise each column in its own units
    #[arg(long)]
    no_standardize: bool,
    /// Where the Huber loss turns from quadratic to linear [default: from the targets' spread]
    #[arg(long, value_name = "DELTA")]
    huber_delta: Option<f64>,
    /// The Tweedie loss's power, from 1 (Poisson) to 2 (Gamma)
    #[arg(long, value_name = "P", default_value_t = Settings::default().power)]
    power: f64,
}

impl ModelFlags {
    /// Sets what does not depend on the data.
    pub fn apply(&self, settings: &mut Settings) {
        settings.loss = self.loss.unwrap_or(settings.loss);
        (settings.alpha, settings.huber_delta, settings.power) =
            (self.alpha, self.huber_delta, self.power);
        (settings.l1_ratio, settings.group_l1) = (self.l1_ratio, self.group_l1);
        (settings.positive, settings.intercept) = (self.positive, !self.no_intercept);
    }

    /// Sets the rest.
    pub fn adapt(&self, settings: &mut Settings, dataset: &mut Dataset) -> Result<()> {
        settings.loss = dataset.choose_loss(self.loss)?;
        ensure!(
            self.power == Settings::default().power || settings.loss == Loss::Tweedie,
            "--power needs --loss tweedie"
        );
        let features = &dataset.schema.features;
        settings.standardize = features
            .standardize((self.standardize || self.no_standardize).then_some(self.standardize));
        if self.group_categories {
            let encoder = features.encoder().context("--group-categories needs a table")?;
            settings.groups = Some(encoder.category_groups());
        }
        if let Some(path) = &self.groups {
            let groups = settings.groups.get_or_insert_with(|| (0..features.count()).collect());
            features.read_groups(path, groups)?;
        }
        let penalty_weights =
            self.penalty_weights.as_ref().map(|path| features.read_penalty_weights(path));
        settings.penalty_weights = penalty_weights.transpose()?;
        settings.bounds =
            self.bounds.as_ref().map(|path| features.read_bounds(path)).transpose()?;
        if let Some(folds) = dataset.folds.take() {
            settings.folds = Folds::Given(folds);
        } else if let Some(times) = dataset.times.take() {
            settings.folds = Folds::Forward { times, count: Folds::USUAL };
        }
        let class_weight =
            self.class_weight.as_deref().map(|text| class_weight(text, &dataset.schema));
        settings.class_weight = class_weight.transpose()?;
        Ok(())
    }
}

fn class_weight(text: &str, schema: &Schema) -> Result<ClassWeight> {
    if text.eq_ignore_ascii_case("balanced") {
        return Ok(ClassWeight::Balanced);
    }
    let pair = |pair: &str| {
        let parts = pair
            .rsplit_once(['=', ':'])
            .and_then(|(l, w)| Some((l.trim(), w.trim().parse().ok()?)));
        let (label, weight) = parts.with_context(|| {
            format!("--class-weight takes balanced, or pairs such as yes=5,no=1, not {pair:?}")
        })?;
        let class = schema.class(label);
        Ok((
            class.with_context(|| format!("--class-weight names {label:?}, which is no class"))?,
            weight,
        ))
    };
    Ok(ClassWeight::Given(text.split(',').map(pair).collect::<Result<_>>()?))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Validation and paths")]
pub struct PathFlags {
    /// The number of alphas on a path or in cross-validation
    #[arg(long, value_name = "N", default_value_t = Settings::default().path_length)]
    path_length: usize,
    /// The alphas to try, in place of the default grid
    #[arg(long, value_name = "A,B,...", value_delimiter = ',', conflicts_with = "path_length")]
    alphas: Option<Vec<f64>>,
    #[arg(long, value_name = "N", help = format!(
        "The number of folds: random ones, stretches of --time-column, or whole groups of \
         --fold-column [default: {} for cv, what auto needs, or one for each group]",
        Folds::USUAL
    ))]
    folds: Option<usize>,
    /// The held-out score that chooses alpha
    #[arg(long, value_parser = choice::<Metric>(), default_value_t = Settings::default().score_by)]
    score: Metric,
}

impl PathFlags {
    /// Refuses flags that the other settings would leave unused.
    pub fn apply(&self, settings: &mut Settings) -> Result<()> {
        let validates = settings.validates();
        ensure!(
            self.alphas.is_none() || validates || settings.path,
            "--alphas needs --path, or an alpha that is validated"
        );
        ensure!(
            self.path_length == settings.path_length
                || settings.alpha.cross_validates()
                || settings.path,
            "--path-length needs --alpha cv or --path"
        );
        let is_usual =
            self.folds.is_none_or(|count| count == Folds::USUAL) && self.score == settings.score_by;
        ensure!(
            is_usual || validates,
            "--folds and --score need an alpha that is validated: auto, cv or cv-1se"
        );
        (settings.path_length, settings.alphas) = (self.path_length, self.alphas.clone());
        (settings.folds, settings.score_by) =
            (self.folds.map_or(Folds::Auto, Folds::Count), self.score);
        Ok(())
    }

    /// Gives the number of folds to those that the data's columns made.
    pub fn adapt(&self, settings: &mut Settings) {
        match (&mut settings.folds, self.folds) {
            (Folds::Forward { count, .. }, Some(given)) => *count = given,
            (Folds::Given(groups), Some(count)) => {
                settings.folds = Folds::Groups { groups: std::mem::take(groups), count }
            }
            _ => {}
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Solver")]
pub struct SolverFlags {
    /// auto is Norm-SGD and then the exact finish, and prox-sgd-finish is its baseline; the others
    /// have no finish
    #[arg(long, value_parser = choice::<Solver>(), default_value_t = Settings::default().method)]
    method: Solver,
    /// Run the method as the paper has it: no scaling, centring, screening, tuning or finish
    #[arg(long)]
    plain: bool,
    /// Step sizes a/(b + k)^p [default: from the data]
    #[arg(long, value_name = "a,b,p")]
    schedule: Option<Schedule>,
    /// The first step size [default: from the data]
    #[arg(long)]
    step: Option<f64>,
    /// Norm-SGD's fixed λ [default: from the data]
    #[arg(long, value_name = "LAMBDA")]
    prox_step: Option<f64>,
    #[arg(long, value_name = "N", help = format!(
        "Passes by the stochastic method [default: as many as the finish needs, or {} without it]",
        Settings::EPOCHS
    ))]
    epochs: Option<f64>,
    /// Rows per step [default: from the data's shape]
    #[arg(long, value_name = "ROWS")]
    batch: Option<usize>,
    /// The relative duality gap, or residual, that counts as converged
    #[arg(long, default_value_t = Settings::default().tol)]
    tol: f64,
    /// The seed of the sampling and the folds
    #[arg(long, default_value_t = Settings::default().seed)]
    seed: u64,
    /// Threads to use; the result does not depend on it [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

impl SolverFlags {
    pub fn apply(&self, settings: &mut Settings) {
        (settings.method, settings.plain) = (self.method, self.plain);
        (settings.schedule, settings.step, settings.prox_step) =
            (self.schedule, self.step, self.prox_step);
        (settings.epochs, settings.batch, settings.tol) = (self.epochs, self.batch, self.tol);
        (settings.seed, settings.threads) = (self.seed, self.threads);
    }
}

/// A parser for one of the library's named choices, which the help and the completions list.
pub fn choice<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse())
}
