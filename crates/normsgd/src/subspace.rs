//! The leading singular vectors of a matrix that changes a little at a time.
//!
//! A [`Subspace`] is an orthonormal basis Q, a little wider than the rank. The caller multiplies
//! its matrix Z by Q, which costs in proportion to the width. With V a basis of ZᵀQ, that gives
//! the SVD of ZVVᵀ, whose left vectors are the next Q: one step of the power method.

use crate::{Error, Real, Result, Rng};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par, diag::Diag};
use rand::{RngExt, SeedableRng};

/// Directions kept beyond the rank, in which a new singular value can show itself.
pub const SPARE: usize = 3;
/// Singular values below this share of the largest count as zero.
pub const RESOLUTION: f64 = 1e-6;

/// a · b, on this thread.
pub fn product(a: MatRef<f64>, b: MatRef<f64>) -> Mat<f64> {
    let mut out = Mat::zeros(a.nrows(), b.ncols());
    matmul(&mut out, Accum::Replace, a, b, 1.0, Par::Seq);
    out
}

/// The singular values of W, from the largest down, and its right singular vectors, from WᵀW.
pub fn singular_from_gram(gram: MatRef<f64>) -> Result<(Vec<f64>, Mat<f64>)> {
    let mut vectors = Mat::zeros(gram.nrows(), gram.nrows());
    Ok((eigen_roots(gram, Some(vectors.as_mut()))?, vectors.reverse_cols().to_owned()))
}

/// The roots of the eigenvalues, from the largest down. The `vectors` are in the other order.
pub fn eigen_roots(gram: MatRef<f64>, vectors: Option<MatMut<f64>>) -> Result<Vec<f64>> {
    let (n, mut values) = (gram.nrows(), Diag::zeros(gram.nrows()));
    if n > 0 {
        let size = self_adjoint_evd_scratch::<f64>(
            n,
            ComputeEigenvectors::Yes,
            Par::Seq,
            Default::default(),
        );
        let mut scratch = MemBuffer::new(size);
        let stack = MemStack::new(&mut scratch);
        self_adjoint_evd(gram, values.as_mut(), vectors, Par::Seq, stack, Default::default())
            .map_err(|_| Error::Numerical("the SVD did not converge".into()))?;
    }
    Ok(values.column_vector().iter().rev().map(|value| value.max(0.0).sqrt()).collect())
}

pub fn scale_columns<T: Real>(matrix: &mut Mat<T>, factor: impl Fn(usize) -> T) {
    for j in 0..matrix.ncols() {
        let factor = factor(j);
        matrix.col_as_slice_mut(j).iter_mut().for_each(|entry| *entry *= factor);
    }
}

/// Each column over its length, or zero if rounding alone could give that length.
fn divided(mut columns: Mat<f64>, lengths: &[f64]) -> Mat<f64> {
    scale_columns(&mut columns, |j| {
        if lengths[j] > RESOLUTION * lengths[0] { lengths[j].recip() } else { 0.0 }
    });
    columns
}

#[derive(Clone, Debug)]
pub struct Subspace {
    basis: Mat<f64>,
    rng: Rng,
}

/// The SVD of ZVVᵀ, from the largest singular value down.
pub struct Ritz {
    pub values: Vec<f64>,
    /// The left singular vectors.
    pub vectors: Mat<f64>,
    /// ZᵀQ times this is the right singular vectors, each times its value.
    pub rotation: Mat<f64>,
    /// ‖ZZᵀu − σ²u‖ for the singular pairs of QQᵀZ, which are half a step less accurate.
    errors: Vec<f64>,
    /// Whether Q spans everything, so that nothing is approximate.
    complete: bool,
}

impl Subspace {
    /// A basis that holds the columns of `vectors`, and spare directions.
    pub fn around(vectors: MatRef<f64>) -> Self {
        let mut subspace =
            Self { basis: Mat::zeros(vectors.nrows(), 0), rng: Rng::seed_from_u64(0) };
        subspace.extend(vectors, vectors.ncols() + SPARE);
        subspace
    }

    pub fn basis(&self) -> MatRef<'_, f64> {
        self.basis.as_ref()
    }

    /// Grows to `width` with the columns of `vectors`, then with random ones.
    pub fn extend(&mut self, vectors: MatRef<f64>, width: usize) {
        let (len, mut given) = (self.basis.nrows(), 0..vectors.ncols());
        self.basis.reserve(len, width.min(len));
        while self.basis.ncols() < width.min(len) {
            let mut new = match given.next() {
                Some(j) => vectors.subcols(j, 1).to_owned(),
                None => Mat::from_fn(len, 1, |_, _| self.rng.random_range(-1.0..1.0)),
            };
            let before = new.norm_l2();
            // A second round of Gram-Schmidt removes the rounding errors of the first.
            for _ in 0..2 {
                let along = product(self.basis.transpose(), new.as_ref());
                matmul(&mut new, Accum::Add, &self.basis, along, -1.0, Par::Seq);
            }
            let after = new.norm_l2();
            if after > 1e-10 * before {
                self.basis.resize_with(len, self.basis.ncols() + 1, |i, _| new[(i, 0)] / after);
            }
        }
    }

    /// With W = ZᵀQ, `gram` is WᵀW and `image` is ZW.
    pub fn ritz(&self, gram: MatRef<f64>, image: MatRef<f64>) -> Result<Ritz> {
        let (lengths, axes) = singular_from_gram(gram)?;
        // With V = W · to_v, Z·V is `zv`, and QᵀZV is the axes, each times its length.
        let mut seen = axes.clone();
        scale_columns(&mut seen, |j| lengths[j]);
        // Stopping at QQᵀZ would leave the left vectors a step behind Z, and the methods oscillate.
        let to_v = divided(axes, &lengths);
        let zv = product(image, to_v.as_ref());
        let square = product(zv.transpose(), zv.as_ref());
        let (values, turn) = singular_from_gram(square.as_ref())?;
        let mut rotation = product(to_v.as_ref(), turn.as_ref());
        scale_columns(&mut rotation, |j| values[j]);
        let mut outside = zv.clone();
        matmul(&mut outside, Accum::Add, &self.basis, seen, -1.0, Par::Seq);
        let error = |r: usize| {
            if lengths[r] > RESOLUTION * lengths[0] {
                lengths[r] * outside.col(r).norm_l2()
            } else {
                0.0
            }
        };
        Ok(Ritz {
            vectors: product(zv.as_ref(), divided(turn, &values).as_ref()),
            errors: (0..values.len()).map(error).collect(),
            complete: self.basis.ncols() == self.basis.nrows(),
            values,
            rotation,
        })
    }

    /// Takes a step of the power method, and fits the width to `rank`.
    pub fn advance(&mut self, ritz: &Ritz, rank: usize) {
        let full = rank == self.basis.ncols();
        self.turn(ritz, rank + SPARE + if full { rank } else { rank / 4 });
    }

    /// Takes a step of the power method, to the given width.
    pub fn turn(&mut self, ritz: &Ritz, width: usize) {
        // The vectors of the large singular values are orthonormal as they are.
        let large = ritz.rank(1e-2 * ritz.values[0]).min(width);
        let (sure, rest) = ritz.vectors.split_at_col(large);
        self.basis = sure.to_owned();
        self.extend(rest, width);
    }
}

impl Ritz {
    /// The number of singular values above `threshold`.
    pub fn rank(&self, threshold: f64) -> usize {
        let threshold = threshold.max(RESOLUTION * self.values[0]);
        self.values.iter().take_while(|&&value| value > threshold).count()
    }

    /// Whether shrinking these singular values by `threshold` is, to about `tol`, the same as
    /// shrinking those of Z: the vectors above it have converged, and the next one stays below it.
    pub fn settled(&self, threshold: f64, tol: f64) -> bool {
        let (rank, width) = (self.rank(threshold), self.values.len());
        self.complete
            || (rank < width
                && (0..rank).all(|i| self.errors[i] <= tol * (self.values[i] + threshold))
                && self.values[rank].powi(2) + self.errors[rank] <= (threshold + tol).powi(2))
    }
}
