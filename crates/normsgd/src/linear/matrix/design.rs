//! What the solvers ask of a matrix, whatever its layout.

use super::row::Picks;
use super::storage::{Matrix, Values};

/// The size of a [`Design`], and what its copies are like.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// The number of stored values.
    pub stored: usize,
    /// Whether a copy is sparse.
    pub is_sparse: bool,
    /// Whether a copy is in single precision.
    pub is_single: bool,
}

/// A matrix with one row per sample, in any layout.
///
/// The solvers go through it in blocks of rows that fit in the cache, and copy only the columns
/// that the model may use. A layout needs just [`form`](Self::form) and [`gather`](Self::gather):
/// the products then work on a copy of each block. It can replace any of them with a quicker one.
///
/// With K outputs, weights are stored column by column and scores row by row, K numbers each.
///
/// ```
/// use normsgd::linear::{Alpha, Data, Design, Form, Loss, Matrix, Picks, Settings, fit};
///
/// /// Columns of bytes, one after another.
/// struct Genotypes(Vec<Vec<i8>>);
///
/// impl Design for Genotypes {
///     fn form(&self) -> Form {
///         let (rows, columns) = (self.0[0].len(), self.0.len());
///         Form { rows, columns, stored: rows * columns, is_sparse: false, is_single: true }
///     }
///
///     fn gather(&self, picks: Picks, columns: &[u32], _: bool) -> Matrix<'static> {
///         let row = |i: usize| columns.iter().map(move |&j| f32::from(self.0[j as usize][i]));
///         Matrix::dense(picks.len(), columns.len(), Vec::from_iter(picks.iter().flat_map(row))).unwrap()
///     }
/// }
///
/// let data = Data::new(Genotypes(vec![vec![0, 0, 2, 2], vec![1, 0, 0, 1]]), vec![1., 3., 5., 7.])?;
/// let settings = Settings { loss: Loss::Squared, alpha: Alpha::Value(0.5), ..Settings::default() };
/// assert!((fit(&data, &settings)?.model.weights[0] - 1.5).abs() < 1e-12);
/// # Ok::<(), normsgd::Error>(())
/// ```
pub trait Design: Send + Sync {
    /// Its size.
    fn form(&self) -> Form;

    /// A copy of the picked rows with these columns, which rise. It may be rounded to single
    /// precision if `narrow`.
    fn gather(&self, picks: Picks, columns: &[u32], narrow: bool) -> Matrix<'static>;

    /// Itself, if it is laid out as a [`Matrix`] is, which needs no copies.
    fn as_matrix(&self) -> Option<&Matrix<'_>> {
        None
    }

    /// scores ← A w
    fn multiply(&self, picks: Picks, w: &[f64], outputs: usize, scores: &mut [f64]) {
        on_block(self, picks, |x, picks| x.scores(picks, w, outputs, scores));
    }

    /// [`Self::multiply`] in single precision.
    fn multiply_single(&self, picks: Picks, w: &[f32], outputs: usize, scores: &mut [f32]) {
        on_block(self, picks, |x, picks| x.scores(picks, w, outputs, scores));
    }

    /// sums ← sums + Aᵀ slopes
    fn accumulate(&self, picks: Picks, slopes: &[f64], outputs: usize, sums: &mut [f64]) {
        on_block(self, picks, |x, picks| x.add_slopes(picks, slopes, outputs, sums));
    }

    /// [`Self::accumulate`] in single precision.
    fn accumulate_single(&self, picks: Picks, slopes: &[f32], outputs: usize, sums: &mut [f32]) {
        on_block(self, picks, |x, picks| x.add_slopes(picks, slopes, outputs, sums));
    }

    /// sums ← sums + (A ∘ A)ᵀ factors
    fn accumulate_squares(&self, picks: Picks, factors: &[f64], outputs: usize, sums: &mut [f64]) {
        on_block(self, picks, |x, picks| x.add_squares(picks, factors, outputs, sums));
    }

    /// Adds each column's Σ s a, Σ s a², Σ s |a| and Σ d a, for weights s and slopes d. The four are
    /// side by side for a sparse layout, and otherwise in four runs.
    fn accumulate_moments(&self, picks: Picks, weights: &[f64], slopes: &[f64], sums: &mut [f64]) {
        on_block(self, picks, |x, picks| {
            assert_eq!(
                x.pattern().is_some(),
                self.form().is_sparse,
                "a copy must be as its form says"
            );
            x.add_moments(picks, weights, slopes, sums);
        });
    }
}

/// Gives `work` the picked rows as those of a matrix.
pub(crate) fn on_block<R>(
    design: &(impl Design + ?Sized),
    picks: Picks,
    work: impl FnOnce(&Matrix, Picks) -> R,
) -> R {
    match design.as_matrix() {
        Some(x) => work(x, picks),
        None => {
            let columns = Vec::from_iter(0..design.form().columns as u32);
            work(&design.gather(picks, &columns, false), Picks::range(0, picks.len()))
        }
    }
}

impl Design for Matrix<'_> {
    fn form(&self) -> Form {
        Form {
            rows: self.rows(),
            columns: self.columns(),
            stored: self.stored(),
            is_sparse: self.pattern().is_some(),
            is_single: matches!(self.values(), Values::F32(_)),
        }
    }

    fn gather(&self, picks: Picks, columns: &[u32], narrow: bool) -> Matrix<'static> {
        self.select(picks, columns, narrow)
    }

    fn as_matrix(&self) -> Option<&Matrix<'_>> {
        Some(self)
    }
}

/// The user's rows, or a copy of some.
pub(crate) enum HeldDesign<'a> {
    Borrowed(&'a dyn Design),
    Owned(Matrix<'static>),
}

impl<'a> std::ops::Deref for HeldDesign<'a> {
    type Target = dyn Design + 'a;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Borrowed(design) => *design,
            Self::Owned(matrix) => matrix,
        }
    }
}
