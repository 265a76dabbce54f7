//! A low-rank matrix, kept as its factors.

use crate::subspace::{RESOLUTION, product, scale_columns, singular_from_gram};
use crate::{Real, Result};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

/// The matrix `left` · `right`ᵀ.
#[derive(Clone, Debug)]
pub struct Factors {
    pub left: Mat<f32>,
    pub right: Mat<f32>,
}

/// Factors U and V·diag(`values`), with U and V orthonormal.
#[derive(Clone, Debug)]
pub struct Svd {
    pub factors: Factors,
    pub values: Vec<f64>,
}

pub fn convert<A: Real, B: Real>(matrix: MatRef<A>) -> Mat<B> {
    let mut out = Mat::zeros(matrix.nrows(), matrix.ncols());
    faer::zip!(&mut out, matrix).for_each(|faer::unzip!(out, entry)| *out = entry.to());
    out
}

/// a · b, on this thread.
pub fn product32(a: MatRef<f32>, b: MatRef<f32>) -> Mat<f32> {
    let mut out = Mat::zeros(a.nrows(), b.ncols());
    matmul(&mut out, Accum::Replace, a, b, 1.0, Par::Seq);
    out
}

impl Factors {
    pub fn rank(&self) -> usize {
        self.left.ncols()
    }

    pub fn transposed(self) -> Self {
        Self { left: self.right, right: self.left }
    }

    /// a · `self` + b · `other`
    pub fn combined(&self, a: f32, other: &Self, b: f32) -> Self {
        let (split, rank) = (self.rank(), self.rank() + other.rank());
        let join = |first: &Mat<f32>, second: &Mat<f32>| {
            let mut both = Mat::zeros(first.nrows(), rank);
            both.subcols_mut(0, split).copy_from(first);
            both.subcols_mut(split, rank - split).copy_from(second);
            both
        };
        let (mut left, right) = (join(&self.left, &other.left), join(&self.right, &other.right));
        scale_columns(&mut left, |r| if r < split { a } else { b });
        Self { left, right }
    }

    /// The Frobenius norm of `self` − `other`.
    pub fn distance(&self, other: &Self) -> f64 {
        let Self { left, right } = self.combined(1.0, other, -1.0);
        let [left, right] = [left, right].map(|factor| gram(factor.as_ref()));
        product(left.as_ref(), right.as_ref()).diagonal().column_vector().sum().max(0.0).sqrt()
    }

    /// The SVD, without the singular values that rounding alone could give.
    pub fn svd(&self) -> Result<Svd> {
        let (lengths, axes) = singular_from_gram(gram(self.left.as_ref()).as_ref())?;
        let rank = lengths.iter().take_while(|&&length| length > RESOLUTION * lengths[0]).count();
        let scaled = |power: i32| {
            Mat::from_fn(self.rank(), rank, |i, r| axes[(i, r)] * lengths[r].powi(power))
        };
        let right = product(convert(self.right.as_ref()).as_ref(), scaled(1).as_ref());
        let (mut values, rotation) =
            singular_from_gram(product(right.transpose(), right.as_ref()).as_ref())?;
        values.truncate(values.iter().take_while(|&&value| value > RESOLUTION * values[0]).count());
        let rotation = rotation.subcols(0, values.len());
        let to_left = product(scaled(-1).as_ref(), rotation);
        let left =
            convert(product(convert(self.left.as_ref()).as_ref(), to_left.as_ref()).as_ref());
        let right = convert(product(right.as_ref(), rotation).as_ref());
        Ok(Svd { factors: Self { left, right }, values })
    }
}

/// AᵀA, summed in `f64`.
fn gram(a: MatRef<f32>) -> Mat<f64> {
    let a = convert(a);
    product(a.transpose(), a.as_ref())
}

impl Svd {
    pub fn nuclear_norm(&self) -> f64 {
        self.values.iter().sum()
    }

    /// The same vectors, with each singular value larger by `by`.
    pub fn grown(&self, by: f64) -> Self {
        let mut factors = self.factors.clone();
        scale_columns(&mut factors.right, |r| (1.0 + by / self.values[r]) as f32);
        Self { factors, values: self.values.iter().map(|value| value + by).collect() }
    }

    pub fn transposed(self) -> Self {
        let (mut factors, values) = (self.factors.transposed(), self.values);
        scale_columns(&mut factors.left, |r| values[r].recip() as f32);
        scale_columns(&mut factors.right, |r| values[r] as f32);
        Self { factors, values }
    }
}
