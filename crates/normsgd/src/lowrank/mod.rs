//! Robust PCA: a matrix M as a low-rank background L plus a sparse foreground S.
//!
//! [`fit`] minimises ½‖L + S − M‖² + ν₁‖L‖_* + ν₂‖S‖₁ over the entries that are not NaN. That finds
//! the rank and the foreground, and a refit then removes the penalties' bias. Rows are frames.
//! The arithmetic is in single precision, whatever the type of M.
//!
//! ```
//! use normsgd::lowrank::{Matrix, Settings, fit};
//!
//! // Twenty frames of a still scene, with one bright pixel in each.
//! let entry = |t, j| 0.2 + j as f64 / 200.0 + if j == t { 0.4 } else { 0.0 };
//! let values: Vec<f64> = (0..20 * 64).map(|i| entry(i / 64, i % 64)).collect();
//! let frames = Matrix::new(&values[..], 20, 64)?;
//! let found = fit(frames, &Settings::default(), &normsgd::Silent)?;
//!
//! let mut sparse = vec![0.0; values.len()];
//! found.background.sparse(frames, &found.weights(), &mut sparse)?;
//! assert_eq!((found.rank(), sparse.iter().filter(|&&s| s != 0.0).count()), (1, 20));
//! # Ok::<(), normsgd::Error>(())
//! ```

mod background;
mod certificate;
mod coarse;
mod columns;
mod decomposition;
mod factors;
mod full_batch;
mod matrix;
mod refit;
mod regression;
mod sampled;
mod settings;
mod tiles;
mod tuning;
pub mod video;

pub use background::Background;
pub use decomposition::{Decomposition, Snapshot};
pub use matrix::{Matrix, Values};
pub(crate) use sampled::plan as sampled_plan;
pub use settings::Settings;

use crate::subspace::Subspace;
use crate::{Monitor, Record, Result, Status, parallel};
use certificate::{Certificate, sparse_share};
use factors::{Factors, Svd};
use refit::{Refit, refit};
use tiles::Data;
use tuning::Tuner;

/// Where a method left the convex problem, in the data's unit.
struct Convex {
    l: Svd,
    subspace: Subspace,
    status: Status,
    certificate: Certificate,
    steps: u64,
    epochs: f64,
    records: Vec<Record>,
    /// The share of S that is not zero: at each record, and at the end if the method keeps an S.
    sparse_shares: Vec<f64>,
    sparse_share: Option<f64>,
}

/// Splits `matrix` into a low-rank background and a sparse foreground.
pub fn fit(matrix: Matrix, settings: &Settings, monitor: &dyn Monitor) -> Result<Decomposition> {
    settings.check()?;
    parallel::with_threads(settings.threads, || fit_from(matrix, None, settings, monitor))?
}

/// [`fit`] on the caller's threads, from the given L or from a typical frame.
fn fit_from(
    matrix: Matrix,
    start: Option<Factors>,
    settings: &Settings,
    monitor: &dyn Monitor,
) -> Result<Decomposition> {
    let frames = Data::new(matrix)?;
    let start = match start {
        Some(Factors { left, right }) => Factors { left: left / frames.unit, right },
        None => frames.typical_frame(),
    };
    // The subspace lies along the short side, so the cost is the same for a matrix and its transpose.
    let mut transposed = matrix.rows() > matrix.columns();
    let (mut data, first) = match transposed {
        true => (Data { matrix: matrix.transposed(), ..frames }, start.clone().transposed().svd()?),
        false => (frames, start.svd()?),
    };
    let mut tuner = Tuner::new(&data, &first, settings);
    let first = coarse::start(&data, &mut tuner, settings, monitor)?.unwrap_or(first);
    let convex = match settings.method {
        None => full_batch::solve(data, first, &mut tuner, settings, monitor)?,
        Some(method) => {
            // Every method gets the same problem: the one that the default arrives at.
            if settings.nuclear.and(settings.l1).is_none() {
                full_batch::solve(data, first, &mut tuner, &Settings::default(), monitor)?;
            }
            (data, transposed) = (frames, false);
            sampled::solve(data, start.svd()?, tuner.penalties, method, settings, monitor)?
        }
    };

    let refitted = settings.refit && settings.method.is_none();
    let mut finish = if refitted {
        refit(&data, &convex.l, convex.subspace.clone(), &tuner, monitor)?
    } else {
        let (l, threshold) = (convex.l.clone(), tuner.penalties.l1);
        let sparse_share =
            convex.sparse_share.unwrap_or_else(|| sparse_share(&data, &l, threshold));
        Refit { l, threshold, sparse_share }
    };
    if transposed {
        finish.l = finish.l.factors.transposed().svd()?;
    }
    Ok(Decomposition::new(convex, finish, refitted, &tuner, data.unit))
}
