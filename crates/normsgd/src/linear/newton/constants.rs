//! The numbers that steer the Newton solver. None of them can make `converged` untrue.
//!
//! Each says how it was chosen:
//!
//! - *Rounding*: from the precision of `f32` or `f64`.
//! - *Textbook*: the usual value, as in Nocedal and Wright's *Numerical Optimization*.
//! - *Limit*: a bound on time or memory, far above what the tests and benchmarks need.
//! - *Timed*: by trial, on the problems of `docs/benchmarks.md`.
//!
//! A pair in brackets holds the value for "no" and then that for "yes". The kernels' own times are
//! in [`super::costs`].

use std::ops::Range;

// Stopping

/// Steps at one alpha. *Limit*.
pub const MAX_STEPS: usize = 2000;

/// With a tolerance of at most [`TIGHT`], so many stored values are solved to rounding error.
/// *Timed*: it costs them under a millisecond.
pub const POLISHED_UP_TO: usize = 1 << 16;

/// The default tolerance.
pub const TIGHT: f64 = 1e-6;

/// The distance that rounding leaves. *Rounding*.
pub const POLISHED: f64 = 1e-13;

/// Below this distance, the solutions of a single-precision copy and of the data may differ. *Rounding*.
pub const ROUNDED: f64 = 1e-6;

/// A fold's solution ends with a step that promises less than this share of the objective, and so
/// leaves about a hundredth of that. *Timed*, with held-out losses right to 1e-3.
pub const ROUGH: f64 = 1e-4;

/// A step makes progress if it gains this share of the objective (*rounding*), or cuts the least
/// distance so far by this factor (*timed*).
pub const PROGRESS: (f64, f64) = (1e-13, 0.7);

/// The steps in a row with no progress that end the search, by whether the tolerance is met. *Limit*.
pub const STALL_STEPS: [usize; 2] = [8, 2];

/// A start with so many times the loss of no weights is dropped. *Limit*.
pub const USELESS_START: f64 = 2.0;

// The working set

/// Up to this many weights, leaving columns out saves nothing. *Timed*.
pub const FEW: usize = 32;

/// Which columns to take besides those in use.
#[derive(Clone, Copy)]
pub struct Margin {
    /// The share of the threshold that a column's dual score must come to.
    pub near: f64,
    /// The most to add per column in use, since far from the solution most have a high score.
    pub growth: f64,
}

/// After a stochastic method, whose z only estimates the dual scores. *Timed*.
pub const AFTER_SGD: Margin = Margin { near: 0.8, growth: 1.5 };

/// After a check. *Timed*; a working set usually doubles.
pub const AFTER_CHECK: Margin = Margin { near: 0.85, growth: 1.0 };

/// For a Gram matrix, whose cost grows with the square. *Timed*.
pub const FOR_GRAM: Margin = Margin { near: 0.7, growth: 0.3 };

/// So many columns may always be added. *Timed*.
pub const LEAST_GROWTH: usize = 64;

/// Within one part in this many of the largest possible support, the Hessian counts as singular. *Timed*.
pub const SURPLUS: usize = 8;

/// The rows that it takes to trust a column that a stochastic method chose, by whether they are dense. *Timed*.
pub const ROWS_PER_COLUMN: [usize; 2] = [4, 20];

/// Within this factor of the tolerance, a single fit keeps its working set. *Timed*.
pub const NEARLY_DONE: f64 = 1e3;

/// While columns are missing, the others' distance need only fall by this factor (*timed*). Its
/// square is a difference, known to this share of the missing columns' part (*rounding*).
pub const INNER_REDUCTION: (f64, f64) = (0.1, 1e-6);

/// The most that a pass over a copy may cost, as a share of the pass that it replaces. The fewer
/// passes there will be, the more it must save in each. *Timed*.
pub const COPY_SHARE: CopyShare = CopyShare { products: 0.9, path: 0.5, single: 0.35, fold: 0.15 };

pub struct CopyShare {
    /// With Hessian products. The others are with a Gram matrix.
    pub products: f64,
    pub path: f64,
    pub single: f64,
    pub fold: f64,
}

/// With Hessian products, a set is copied again once it needs under this share of its columns. *Timed*.
pub const SHRINK_BELOW: f64 = 2.0 / 3.0;

/// How many spare columns a copy gets. *Timed*.
pub const SPARE: Spare = Spare { cost: 0.04, one_in: 5, most: 16, always: 4 };

pub struct Spare {
    /// They may cost this share of a pass over all the columns.
    pub cost: f64,
    /// There is at least one for so many that are needed, and at `most` so many for each.
    pub one_in: usize,
    pub most: usize,
    pub always: usize,
}

/// How many checks' worth of work may go by before the first one. *Timed*.
pub const FIRST_PATIENCE: f64 = 4.0;

// Paths

/// The solutions that are kept. *Timed*.
pub const HISTORY: usize = 3;

/// How many times their span in alpha a gradient may be extrapolated. *Limit*.
pub const MOST_EXTRAPOLATION: f64 = 5.0;

/// How far alpha may fall among solutions that are checked together. *Timed*.
pub const BATCH_FALL: f64 = 3.0;

// The Hessian

/// The side of the largest Gram matrix, which takes 200 MB. *Limit*.
pub const MAX_GRAM: usize = 5000;

/// A Gram matrix may be in single precision from so many nanoseconds and columns on. *Timed*.
pub const SINGLE_FROM: (f64, usize) = (1e5, 16);

/// The curvatures whose products single precision holds. *Rounding*.
pub const SINGLE_RANGE: Range<f64> = 1e-10..1e10;

/// The relative error of a Gram matrix, by whether it is in double precision. *Rounding*.
pub const GRAM_NOISE: [f64; 2] = [2e-6, 1e-13];

/// That of conjugate gradients on Hessian products. *Rounding*.
pub const PRODUCT_NOISE: f64 = 1e-10;

/// The least diagonal entry, as a share of a typical one. *Rounding*.
pub const LEAST_CURVATURE: f64 = 1e-18;

/// The shares that are added to the diagonal in turn, until Cholesky's method succeeds. *Rounding*.
pub const RIDGES: [f64; 4] = [0.0, 1e-10, 1e-7, 1e-4];

/// A Gram matrix is kept while the columns that it lacks hold this share of the squared distance. *Timed*.
pub const UNCOVERED: f64 = 0.1;

/// A BFGS update is skipped unless the true curvature is within these factors of the stored one. *Limit*.
pub const BFGS_RATIO: Range<f64> = 0.1..10.0;

/// It leaves at least this share of a diagonal entry. *Limit*.
pub const BFGS_FLOOR: f64 = 1e-3;

/// Below this distance, a step shows only rounding, and gives no update. *Rounding*.
pub const UPDATES_FROM: f64 = 1e-10;

/// How far the loss's curvature is moved towards an upper bound on it, as in Levenberg and
/// Marquardt's method. The factor is *textbook*, and the rest *timed*.
pub const DAMPING: Damping =
    Damping { least: 0.01, factor: 4.0, when_close: 50.0, on_failure: (6.0, 0.05) };

pub struct Damping {
    /// At the start, and after a shortened step.
    pub least: f64,
    /// It is multiplied by this after a shortened step, and divided after a whole one.
    pub factor: f64,
    /// The divisor within [`CLOSE`].
    pub when_close: f64,
    /// The factor and the least value after a line search has failed.
    pub on_failure: (f64, f64),
}

// The forecast that chooses between a Gram matrix and Hessian products

/// Beyond this distance from the solution, a Hessian serves for about one step. *Timed*.
pub const FAR: f64 = 0.04;

/// Within this distance, the loss is nearly quadratic. *Timed*.
pub const CLOSE: f64 = 1e-3;

/// A step that leaves over this share of the distance is slow. *Timed*.
pub const SLOW: f64 = 0.5;

/// The share of the distance that a step leaves. *Timed*.
pub const CONTRACTION: Contraction = Contraction { first: 0.1, of_exact: 0.7 };

pub struct Contraction {
    /// The guess before any step.
    pub first: f64,
    /// Above this, even the squared loss's Gram matrix is doubted.
    pub of_exact: f64,
}

/// The digits that one Hessian will have to gain. *Timed*.
pub const DIGITS: Digits =
    Digits { far: 1.5, whole_fit: 6.0, most: 14.0, later_in_fold: 3.0, later_on_path: 8.0 };

pub struct Digits {
    /// Beyond [`FAR`], or at one alpha of a fold.
    pub far: f64,
    pub whole_fit: f64,
    pub most: f64,
    /// At the next two alphas.
    pub later_in_fold: f64,
    pub later_on_path: f64,
}

/// The digits that a step on a Gram matrix gains. *Timed*.
pub const PACE: Pace =
    Pace { exact: 12.0, stale: 1.3, per_digit: 0.8, most: 3.0, of_dear_solves: 2.0, least: 0.4 };

pub struct Pace {
    /// On the squared loss's.
    pub exact: f64,
    /// On one that was formed some way off.
    pub stale: f64,
    /// On a new one, per digit that the point already has, up to `most`.
    pub per_digit: f64,
    pub most: f64,
    /// When a subproblem costs more than a pass.
    pub of_dear_solves: f64,
    /// A sample of the rows that would gain less is too small.
    pub least: f64,
}

/// The Hessian products that gain a digit. *Timed*.
pub const PRODUCTS_PER_DIGIT: ProductsPerDigit =
    ProductsPerDigit { first: [14.0, 40.0], growth: 1.2 };

pub struct ProductsPerDigit {
    /// The guess before any step, by whether the columns are dense, and so often correlated.
    pub first: [f64; 2],
    /// Each digit takes so many times those of the one before.
    pub growth: f64,
}

/// What a sampled row is worth at first, and the divisor each time that a sample misleads. *Timed*.
pub const ROW_WORTH: (f64, f64) = (0.4, 4.0);

/// What a row of the rarest column is worth beside that. *Timed*.
pub const RARE_COLUMN_WORTH: f64 = 1.0 / 3.0;

// The subproblem

/// The factor by which a subproblem's distance must fall: an inexact Newton method's forcing term.
/// The root is *textbook*, and the values are *timed*.
pub const FORCING: Forcing = Forcing {
    loosest: 0.3,
    of_root: 2.0,
    in_fold: 0.1,
    dear: 0.01,
    cheap: 1e-3,
    exact: 1e-8,
    of_shortfall: 0.2,
};

pub struct Forcing {
    pub loosest: f64,
    /// With Hessian products, this times the root of the distance, but at least `in_fold` or `dear`.
    pub of_root: f64,
    pub in_fold: f64,
    /// When a subproblem costs more than a pass.
    pub dear: f64,
    /// When it costs less.
    pub cheap: f64,
    /// The same with the squared loss's Gram matrix.
    pub exact: f64,
    /// It need never fall below this share of the tolerance.
    pub of_shortfall: f64,
}

/// With a nonconvex loss, a step is at most so many proximal gradient steps long. *Limit*.
pub const TRUST_RADIUS: f64 = 30.0;

/// Linear solves in one subproblem, by whether the Hessian is stored. *Limit*.
pub const INNER_ROUNDS: [usize; 2] = [10, 30];

/// Shortenings of one solve's step. *Limit*.
pub const BACKTRACKS: Backtracks = Backtracks { by_products: 12, by_gram: 30, of_groups: 2 };

pub struct Backtracks {
    pub by_products: usize,
    pub by_gram: usize,
    /// With whole groups pinned, before they are left free.
    pub of_groups: usize,
}

/// The factor by which a search lengthens or shortens a step. *Textbook*.
pub const STEP_FACTOR: f64 = 3.0;

/// A step that has become this short goes straight to the first corner. *Timed*.
pub const SHORT_STEP: f64 = 0.05;

/// Sweeps of coordinate descent between two solves. *Limit*.
pub const MAX_SWEEPS: u32 = 100;

/// A proximal gradient step descends if the curvature is under twice the metric. *Textbook*, with a margin.
pub const STABLE: f64 = 1.8;

/// Tries at such a step. *Limit*.
pub const STIFFENINGS: usize = 10;

/// Conjugate gradients take at least this many iterations before they doubt their face (*timed*),
/// and at most this many (*limit*).
pub const CG_ITERATIONS: (usize, usize) = (6, 500);

/// They give the face up once its corners would undo this share of their gain. *Timed*.
pub const CG_DAMAGE: f64 = 0.2;

/// One solve finds at most so many columns of an inverse, and one in so many of all. *Timed*.
pub const PIN_BATCH: (usize, usize) = (64, 16);

// The line search

/// The share of the predicted decrease that a step must give (Armijo). *Textbook*.
pub const ARMIJO: f64 = 0.01;

/// The range of the factor that shortens a step. *Textbook*.
pub const SHORTENING: (f64, f64) = (0.1, 0.5);

/// Its tries, by whether a better direction may follow. *Limit*.
pub const LINE_SEARCH_TRIES: [usize; 2] = [25, 4];

/// The relative error of the objective. *Rounding*.
pub const OBJECTIVE_NOISE: f64 = 1e-14;

/// Below this relative change, the loss of a single-precision copy shows nothing. *Rounding*.
pub const TINY_CHANGE: f64 = 1e-7;

/// A nonconvex loss that gives this share of the predicted decrease is near a saddle (*timed*), and
/// its step may grow so many times (*limit*).
pub const SADDLE: (f64, f64) = (0.8, 1e3);
