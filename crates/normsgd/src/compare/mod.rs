//! Norm-SGD, Prox-SGD and RDA side by side, on equal terms. On the caller's own finite sum,
//! Prox-SVRG joins them.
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

mod function;
mod lent;
mod linear;
mod lowrank;
mod picture;
mod results;
mod search;
mod svrg;

pub use function::{Runs, function};
pub use linear::linear;
pub use lowrank::lowrank;
pub use picture::Picture;
pub use results::{End, Results, Trace, Trial, quantiles};

use crate::error::{Result, ensure, positive};
use results::{Place, count_wrong};

/// The settings that each method tries.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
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
    /// Passes over the samples in each run, or its steps if there are no samples.
    pub epochs: f64,
    /// Samples per step.
    pub batch: usize,
    /// Norm-SGD, Prox-SGD and RDA, in that order, and then perhaps Prox-SVRG.
    pub methods: Vec<Results>,
    /// Which members the structure had when, unless it is a video or nothing was traced.
    pub picture: Option<Picture>,
}

impl Comparison {
    /// How far `objective` lies above the optimum's, relative to that.
    ///
    /// The caller's own f may have any offset, so there it is relative to the start's excess.
    pub fn gap(&self, objective: f64) -> f64 {
        let least = self.optimum.objective;
        let unit = match self.problem {
            Problem::Function { start, .. } => start - least,
            _ => least,
        };
        ((objective - least) / if unit > 0.0 { unit } else { 1.0 }).clamp(0.0, f64::INFINITY)
    }

    /// A gap that counts as good, and at how many step sizes each method met it.
    ///
    /// The bar is the same for all: twice the best gap of the method that came second.
    pub fn good_steps(&self) -> (f64, Vec<usize>) {
        let gap = |trial: &Trial| self.gap(trial.objective());
        let place = 1.0 / (self.methods.len() - 1) as f64;
        let [second] = quantiles(self.methods.iter().map(|results| gap(results.best())), [place]);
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
    /// The caller's own f and penalty.
    Function {
        /// The length of x.
        entries: usize,
        /// The terms of f if it is a finite sum, else 0.
        samples: usize,
        /// The objective at the start.
        start: f64,
        /// Whether the methods ran as the paper has them.
        plain: bool,
        /// Whether an exact gradient shows the best solution to be stationary.
        stationary: bool,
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
