//! Norm-SGD, Prox-SGD and RDA side by side, on equal terms.
//!
//! The methods see the same samples in the same scaling, and try the same step sizes with the same
//! seeds. Each then runs again, traced, at the step size that gave it the lowest objective.
//!
//! ```
//! use normsgd::compare::{self, Grid};
//! use normsgd::linear::{Alpha, Data, Loss, Matrix, Settings};
//!
//! // Of 8 features, only the first matters.
//! let x: Vec<f64> = (0..400 * 8).map(|i| f64::from(i * i).sin()).collect();
//! let y: Vec<f64> = x.chunks(8).zip(0..).map(|(row, i)| row[0] + f64::from(i).sin() / 4.0).collect();
//! let data = Data::new(Matrix::dense(400, 8, x)?, y)?;
//! let settings = Settings { loss: Loss::Squared, alpha: Alpha::Value(0.1), ..Settings::default() };
//!
//! let found = compare::linear(&data, None, &settings, &Grid::default(), &normsgd::Silent)?;
//! assert_eq!(found.methods[0].best().median(|end| end.structure as f64), 1.0);
//! # Ok::<(), normsgd::Error>(())
//! ```

mod linear;
mod lowrank;
mod picture;
mod search;

pub use linear::linear;
pub use lowrank::lowrank;
pub use picture::Picture;

use crate::error::{Result, ensure, positive};
use crate::{Method, Record};

/// The settings that each method tries.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    /// The step sizes span this many powers of ten, and more if a method does best at an end.
    pub decades: u32,
    /// Step sizes to each power of ten.
    pub per_decade: u32,
    /// Seeds for each setting, counted from the problem's own.
    pub seeds: u32,
    /// Factors on Norm-SGD's λ to try as well. They never count as its best setting, since the
    /// other methods get no such tuning.
    pub prox_factors: Vec<f64>,
    /// Whether to trace each method at its best step size. It takes about as long as the grid.
    pub trace: bool,
}

impl Default for Grid {
    fn default() -> Self {
        Self { decades: 4, per_decade: 2, seeds: 3, prox_factors: Vec::new(), trace: true }
    }
}

impl Grid {
    /// Refuses a grid that is empty or far too large.
    pub fn check(&self) -> Result<()> {
        ensure!((1..=12).contains(&self.decades), "decades must be between 1 and 12");
        ensure!((1..=10).contains(&self.per_decade), "per_decade must be between 1 and 10");
        ensure!((1..=1000).contains(&self.seeds), "seeds must be between 1 and 1000");
        self.prox_factors.iter().try_for_each(|&f| positive("each prox factor", f).map(drop))
    }
}

/// The result of a comparison.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// What was solved.
    pub problem: Problem,
    /// The solution by an exact method. For a nonconvex loss it is the best local one found.
    pub optimum: End,
    /// Whether a duality gap certifies `optimum`.
    pub certified: bool,
    /// Passes over the samples in each run.
    pub epochs: f64,
    /// Samples per step.
    pub batch: usize,
    /// Norm-SGD, Prox-SGD and RDA, in that order.
    pub methods: Vec<Results>,
    /// Which weights were nonzero when, for a traced linear model.
    pub picture: Option<Picture>,
}

impl Comparison {
    /// How far `objective` lies above the optimum's, relative to that.
    pub fn gap(&self, objective: f64) -> f64 {
        let least = self.optimum.objective;
        ((objective - least) / if least > 0.0 { least } else { 1.0 }).clamp(0.0, f64::INFINITY)
    }

    /// A gap that counts as good, and at how many step sizes each method met it.
    ///
    /// The bar is the same for all: twice the best gap of the method that came second.
    pub fn good_steps(&self) -> (f64, Vec<usize>) {
        let gap = |trial: &Trial| self.gap(trial.objective());
        let [second] = quantiles(self.methods.iter().map(|results| gap(results.best())), [0.5]);
        let good =
            |results: &Results| results.trials.iter().filter(|t| gap(t) <= 2.0 * second).count();
        (2.0 * second, self.methods.iter().map(good).collect())
    }
}

/// What a comparison solved.
#[derive(Clone, Copy, Debug)]
#[expect(clippy::large_enum_variant, reason = "a comparison holds one")]
pub enum Problem {
    /// A sparse linear model.
    Linear {
        /// Its loss.
        loss: crate::linear::Loss,
        /// The exact fit's alpha, and the data's shape.
        summary: crate::linear::Summary,
        /// Whether the methods ran as the paper has them.
        plain: bool,
    },
    /// Low rank plus sparse.
    LowRank {
        /// The rows of the matrix.
        frames: usize,
        /// Its columns.
        pixels: usize,
        /// ν₁
        nuclear: f64,
        /// ν₂
        l1: f64,
    },
}

/// All the runs of one method.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Results {
    /// The method.
    pub method: Method,
    /// A trial for each step size, from the smallest up.
    pub trials: Vec<Trial>,
    /// The same for each of [`Grid::prox_factors`]. Only Norm-SGD has any.
    pub prox_trials: Vec<(f64, Vec<Trial>)>,
    /// The method with its default steps.
    pub untuned: Trial,
    /// The trace of each seed at the best step size.
    pub traces: Vec<Trace>,
}

impl Results {
    /// The trial with the lowest median objective.
    pub fn best(&self) -> &Trial {
        let best = self.trials.iter().min_by(|a, b| a.objective().total_cmp(&b.objective()));
        best.expect("a grid is never empty")
    }

    /// The median time that the steps of a traced run took: NaN if there is none.
    pub fn seconds(&self) -> f64 {
        let ends = self.traces.iter().filter_map(|trace| trace.records.last());
        quantiles(ends.map(|record| record.seconds), [0.5])[0]
    }
}

/// One setting, run with every seed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// The first step size.
    pub step: f64,
    /// Norm-SGD's λ.
    pub prox_step: f64,
    /// Where each seed ended, unless it diverged.
    pub ends: Vec<Option<End>>,
}

impl Trial {
    /// Whether any seed diverged.
    pub fn diverged(&self) -> bool {
        self.ends.iter().any(Option::is_none)
    }

    /// The least, the median and the greatest `measure` over the seeds: NaN if any diverged.
    pub fn spread(&self, measure: impl Fn(&End) -> f64) -> [f64; 3] {
        let values = self.ends.iter().flatten().filter(|_| !self.diverged()).map(measure);
        quantiles(values, [0.0, 0.5, 1.0])
    }

    /// The median `measure` over the seeds: NaN if any diverged.
    pub fn median(&self, measure: impl Fn(&End) -> f64) -> f64 {
        self.spread(measure)[1]
    }

    /// The median objective: infinite if any seed diverged.
    pub fn objective(&self) -> f64 {
        if self.diverged() { f64::INFINITY } else { self.median(|end| end.objective) }
    }
}

/// Where a run ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct End {
    /// The objective.
    pub objective: f64,
    /// The number of nonzero weights, or the rank.
    pub structure: usize,
    /// For low rank plus sparse, the share of S that is not zero.
    pub foreground: Option<f64>,
    /// On test rows: a classifier's accuracy, or a regression's root mean squared error.
    pub test: Option<f64>,
}

/// One run, at about 100 evenly spaced steps.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Trace {
    /// The measures.
    pub records: Vec<Record>,
    /// For low rank plus sparse, the share of S that is not zero at each record.
    pub foreground: Vec<f64>,
}

/// The values below which these `shares` of `values` lie, by linear interpolation: NaN of none.
pub fn quantiles<const N: usize>(
    values: impl IntoIterator<Item = f64>,
    shares: [f64; N],
) -> [f64; N] {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let Some(last) = values.len().checked_sub(1) else { return [f64::NAN; N] };
    shares.map(|share| {
        let at = share * last as f64;
        let (low, high) = (values[at.floor() as usize], values[at.ceil() as usize]);
        if low == high { low } else { low + at.fract() * (high - low) }
    })
}
