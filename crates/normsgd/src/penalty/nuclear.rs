use super::{Penalty, Structure, check_len, slack, soft_threshold};
use crate::error::{ensure, nonnegative};
use crate::{Error, Real, Result};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::matmul::matmul;
use faer::linalg::svd::{ComputeSvdVectors::Thin, svd, svd_scratch};
use faer::{Accum, Mat, MatMut, MatRef, Par, diag::Diag};

/// φ(X) = ν Σ σᵢ(X), for a matrix stored row by row.
///
/// Its prox moves each singular value towards 0 by λν. Its structure is the rank.
#[derive(Clone, Debug)]
pub struct Nuclear {
    rows: usize,
    columns: usize,
    nu: f64,
}

impl Nuclear {
    /// For x of `rows` × `columns` entries.
    pub fn new(rows: usize, columns: usize, nu: f64) -> Result<Self> {
        ensure!(
            rows.checked_mul(columns).is_some_and(|len| len > 0),
            "a matrix cannot be {rows} × {columns}"
        );
        Ok(Self { rows, columns, nu: nonnegative("the nuclear norm's weight", nu)? })
    }

    /// U, the singular values from the largest down, and V.
    fn decompose<T: Real>(&self, x: &[T]) -> Option<(Mat<T>, Vec<T>, Mat<T>)> {
        let (m, n, size) = (self.rows, self.columns, self.rows.min(self.columns));
        x.iter().all(|x| x.is_finite()).then_some(())?;
        let (mut u, mut s, mut v) = (Mat::zeros(m, size), Diag::zeros(size), Mat::zeros(n, size));
        let mut scratch =
            MemBuffer::new(svd_scratch::<T>(m, n, Thin, Thin, Par::Seq, Default::default()));
        let (x, stack) = (MatRef::from_row_major_slice(x, m, n), MemStack::new(&mut scratch));
        svd(x, s.as_mut(), Some(u.as_mut()), Some(v.as_mut()), Par::Seq, stack, Default::default())
            .ok()?;
        Some((u, s.column_vector().iter().copied().collect(), v))
    }
}

impl<T: Real> Penalty<T> for Nuclear {
    fn value(&self, x: &[T]) -> f64 {
        self.decompose(x)
            .map_or(f64::NAN, |(_, s, _)| self.nu * s.iter().map(|s| s.f64()).sum::<f64>())
    }

    fn prox(&mut self, z: &[T], lambda: f64, x: &mut [T]) -> Result<()> {
        if !z.iter().all(|z| z.is_finite()) {
            x.copy_from_slice(z);
            return Ok(());
        }
        let (u, s, v) =
            self.decompose(z).ok_or(Error::Numerical("the SVD did not converge".into()))?;
        let kept: Vec<T> = s
            .iter()
            .map(|&s| soft_threshold(s, T::of(lambda * self.nu)))
            .take_while(|s| !s.is_zero())
            .collect();
        let left = Mat::from_fn(self.rows, kept.len(), |i, r| u[(i, r)] * kept[r]);
        let x = MatMut::from_row_major_slice_mut(x, self.rows, self.columns);
        matmul(x, Accum::Replace, left, v.subcols(0, kept.len()).transpose(), T::one(), Par::Seq);
        Ok(())
    }

    fn structure(&self, x: &[T]) -> Structure {
        let s = self.decompose(x).map_or(Vec::new(), |(_, s, _)| s);
        let noise = slack::<T>(self.rows.max(self.columns));
        Structure::count(s.iter().filter(|value| value.f64() > noise * s[0].f64()).count())
    }

    fn check(&self, len: usize) -> Result<()> {
        check_len("rows and columns", self.rows * self.columns, len)
    }
}
