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

pub use background::Background;
pub use decomposition::{Decomposition, Snapshot};
pub use matrix::{Matrix, Values};
pub(crate) use sampled::plan as sampled_plan;
pub use settings::Settings;

use crate::{Monitor, Result, parallel};
use tiles::Data;
use tuning::Tuner;

/// The fewest entries for which threads pay.
const LARGE: usize = 1 << 16;

/// Splits `matrix` into a low-rank background and a sparse foreground.
pub fn fit(matrix: Matrix, settings: &Settings, monitor: &dyn Monitor) -> Result<Decomposition> {
    settings.check()?;
    parallel::with_threads_if(matrix.rows() * matrix.columns() >= LARGE, settings.threads, || {
        solve(matrix, settings, monitor)
    })?
}

/// [`fit`] on the caller's threads.
fn solve(matrix: Matrix, settings: &Settings, monitor: &dyn Monitor) -> Result<Decomposition> {
    let frames = Data::new(matrix)?;
    let start = frames.typical_frame();
    // The subspace lies along the short side, so the cost is the same for a matrix and its transpose.
    let mut transposed = matrix.rows() > matrix.columns();

    let (mut data, first) = match transposed {
        true => (Data { matrix: matrix.transposed(), ..frames }, start.clone().transposed()),
        false => (frames, start.clone()),
    };
    let (first, copy) = (first.svd()?, (!data.matrix.is_by_rows()).then(|| data.copy()));
    let mut tuner = Tuner::new(&data, &first, settings);
    if let Some(copy) = &copy {
        data = Data {
            matrix: Matrix::new(&copy[..], data.matrix.rows(), data.matrix.columns())?,
            unit: 1.0,
        };
    }
    let first = coarse::start(&data, &mut tuner, settings, monitor)?.unwrap_or(first);
    let mut solved = match settings.method.filter(|&method| method != crate::Method::Auto) {
        None => full_batch::solve(data, first, &mut tuner, settings, monitor)?,
        Some(method) => {
            // Every method gets the same problem: the one that the default arrives at.
            if tuner.is_free() {
                let default = Settings { refit: settings.refit, ..Settings::default() };
                full_batch::solve(data, first, &mut tuner, &default, monitor)?;
            }
            transposed = false;
            sampled::solve(frames, start.svd()?, tuner.penalties, method, settings, monitor)?
        }
    };

    if transposed {
        solved.parts.l = solved.parts.l.transposed();
    }
    Ok(Decomposition::new(solved, &tuner, frames.unit))
}
