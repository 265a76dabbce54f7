use super::{Facts, Penalty, Structure, check_len, concave_slope, slack};
use crate::error::{ensure, nonnegative};
use crate::subspace::{Subspace, product, scale_columns};
use crate::{Error, Real, Result};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::svd::{ComputeSvdVectors::Thin, svd, svd_scratch};
use faer::{Mat, MatRef, Par, diag::Diag};

/// The subspace pays while the matrix's short side is this many times its width.
const NARROW: usize = 6;
/// Steps for which new random directions are kept.
const PROBES: usize = 3;
/// The power method's error, relative to the largest singular value.
const TOL: f64 = 1e-11;

/// φ(X) = ν Σ σᵢ(X), for a matrix stored row by row.
///
/// Its prox moves each singular value towards 0 by λν. Its structure is the rank. While the rank is
/// low, the cost follows it: the prox starts from the last one's singular vectors.
#[derive(Clone, Debug)]
pub struct Nuclear {
    rows: usize,
    columns: usize,
    nu: f64,
    /// It holds the columns of the last prox, if their rank was low.
    subspace: Option<Subspace>,
    /// The last prox and its factors, which a trace or the log penalty asks for next.
    last: Option<(Vec<f64>, Shrunk)>,
}

/// The matrix left · rightᵀ. Each pair of columns gives one of the singular `values`, none of them 0.
#[derive(Clone, Debug)]
struct Shrunk {
    left: Mat<f64>,
    right: Mat<f64>,
    values: Vec<f64>,
}

impl Shrunk {
    /// A matrix with this decomposition, less `threshold` on each singular value.
    fn new((u, s, v): &(Mat<f64>, Vec<f64>, Mat<f64>), threshold: f64) -> Self {
        let values: Vec<f64> = s.iter().map(|s| s - threshold).take_while(|&s| s > 0.0).collect();
        let left = Mat::from_fn(u.nrows(), values.len(), |i, r| u[(i, r)] * values[r]);
        Self { left, right: v.subcols(0, values.len()).to_owned(), values }
    }

    /// Calls `update` with each entry of `x` and that of the matrix.
    fn update<T>(&self, x: &mut [T], update: impl Fn(&mut T, f64)) {
        let matrix = product(self.left.as_ref(), self.right.transpose());
        for (row, column) in x.chunks_exact_mut(matrix.nrows()).zip(matrix.col_iter()) {
            row.iter_mut().zip(column.iter()).for_each(|(x, &value)| update(x, value));
        }
    }
}

/// U, the singular values from the largest down, and V.
fn decompose(x: MatRef<f64>) -> Option<(Mat<f64>, Vec<f64>, Mat<f64>)> {
    let (m, n, size) = (x.nrows(), x.ncols(), x.nrows().min(x.ncols()));
    x.is_all_finite().then_some(())?;
    let (mut u, mut s, mut v) = (Mat::zeros(m, size), Diag::zeros(size), Mat::zeros(n, size));
    let mut scratch =
        MemBuffer::new(svd_scratch::<f64>(m, n, Thin, Thin, Par::Seq, Default::default()));
    let stack = MemStack::new(&mut scratch);
    svd(x, s.as_mut(), Some(u.as_mut()), Some(v.as_mut()), Par::Seq, stack, Default::default())
        .ok()?;
    Some((u, s.column_vector().iter().copied().collect(), v))
}

impl Nuclear {
    /// For x of `rows` × `columns` entries.
    pub fn new(rows: usize, columns: usize, nu: f64) -> Result<Self> {
        ensure!(
            rows.checked_mul(columns).is_some_and(|len| len > 0),
            "a matrix cannot be {rows} × {columns}"
        );
        Ok(Self {
            rows,
            columns,
            nu: nonnegative("the nuclear norm's weight", nu)?,
            subspace: None,
            last: Default::default(),
        })
    }

    /// Xᵀ, whose columns lie in memory as the rows of x do.
    fn matrix<T: Real>(&self, x: &[T]) -> Mat<f64> {
        Mat::from_fn(self.columns, self.rows, |j, i| x[i * self.columns + j].f64())
    }

    fn factors<T: Real>(&self, x: &[T]) -> Option<Shrunk> {
        match &self.last {
            Some((last, factors)) if x.iter().map(|x| x.f64()).eq(last.iter().copied()) => {
                Some(factors.clone())
            }
            _ => Some(Shrunk::new(&decompose(self.matrix(x).as_ref())?, 0.0)),
        }
    }

    /// The singular values of `x`, but for those that its rounding to a relative `noise` could give.
    fn singular_values<T: Real>(&self, x: &[T], noise: f64) -> Option<Vec<f64>> {
        let mut values = self.factors(x)?.values;
        values.truncate(values.iter().filter(|&&value| value > noise * values[0]).count());
        Some(values)
    }

    /// The prox by the power method, if it settles for less than a full SVD costs.
    fn shrink_leading(&mut self, z: MatRef<f64>, threshold: f64) -> Option<Shrunk> {
        let (subspace, short) = (self.subspace.as_mut()?, self.rows.min(self.columns));
        // Random directions, given a few steps, find a singular vector at right angles to the last ones.
        subspace.extend(Mat::zeros(0, 0).as_ref(), subspace.basis().ncols() + 2);
        for step in 0..2 * short / subspace.basis().ncols() {
            let w = product(z.transpose(), subspace.basis());
            let gram = product(w.transpose(), w.as_ref());
            let ritz = subspace.ritz(gram.as_ref(), product(z, w.as_ref()).as_ref()).ok()?;
            let rank = ritz.rank(threshold);
            if step < PROBES {
                subspace.turn(&ritz, ritz.values.len())
            } else {
                subspace.advance(&ritz, rank)
            }
            // Squaring leaves values far below the largest too coarse.
            if threshold < 1e-4 * ritz.values[0] || NARROW * subspace.basis().ncols() > short {
                break;
            } else if step >= PROBES && ritz.settled(threshold, TOL * ritz.values[0]) {
                let left = Mat::from_fn(z.nrows(), rank, |i, r| {
                    ritz.vectors[(i, r)] * (1.0 - threshold / ritz.values[r])
                });
                let right = product(w.as_ref(), ritz.rotation.subcols(0, rank));
                let values = ritz.values[..rank].iter().map(|s| s - threshold).collect();
                return Some(Shrunk { left, right, values });
            }
        }
        None
    }

    fn shrink(&mut self, z: MatRef<f64>, threshold: f64) -> Result<Shrunk> {
        if let Some(x) = self.shrink_leading(z, threshold) {
            return Ok(x);
        }
        let svd = decompose(z).ok_or(Error::Numerical("the SVD did not converge".into()))?;
        let shrunk = Shrunk::new(&svd, threshold);
        // With the vectors just below the threshold, which are the likeliest to cross it.
        let width = shrunk.values.len() + 2;
        self.subspace = (NARROW * (width + 3) <= svd.1.len())
            .then(|| Subspace::around(svd.0.subcols(0, width)));
        Ok(shrunk)
    }
}

impl<T: Real> Penalty<T> for Nuclear {
    fn value(&self, x: &[T]) -> f64 {
        let values = self.singular_values(x, 16.0 * T::epsilon().f64());
        values.map_or(f64::NAN, |values| self.nu * values.iter().sum::<f64>())
    }

    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        if !z.iter().all(|z| z.is_finite()) {
            x.copy_from_slice(z);
            return Ok(());
        }
        let shrunk = self.shrink(self.matrix(z).as_ref(), lambda * self.nu)?;
        shrunk.update(x, |x, value| *x = T::of(value));
        self.last = Some((x.iter().map(|x| x.f64()).collect(), shrunk));
        Ok(())
    }

    fn structure(&self, x: &[T]) -> Structure {
        Structure::count(self.members(x).iter().filter(|&&value| value > 0.0).count())
    }

    fn check(&self, len: usize) -> Result<()> {
        check_len("rows and columns", self.rows * self.columns, len)
    }

    fn members(&self, x: &[T]) -> Vec<f64> {
        let noise = slack::<T>(self.rows.max(self.columns));
        let mut values = self.singular_values(x, noise).unwrap_or_default();
        values.resize(self.rows.min(self.columns), 0.0);
        values
    }

    fn add_concave(&self, x: &[T], weight: f64, knee: f64, gradient: &mut [T]) {
        if let Some(mut factors) = self.factors(x) {
            let Shrunk { left, values, .. } = &mut factors;
            scale_columns(left, |r| weight * self.nu * concave_slope(values[r], knee));
            factors.update(gradient, |g, value| *g += T::of(value));
        }
    }

    fn facts(&self) -> Facts {
        Facts::finite(0, Facts::DIRECTION)
    }
}
