//! All that a problem knows without reading its rows.

use crate::linear::loss::{Convexity, Criterion, Totals};
use crate::linear::matrix::Moments;
use crate::linear::regularizer::Regularizer;
use crate::parallel;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

pub(crate) fn variance(&[mean, square, ..]: &Moments) -> f64 {
    (square - mean * mean).max(0.0)
}

/// What is known of a column. All means are weighted.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub(crate) struct Column {
    /// The mean, or 0 if the model has no intercept to absorb it.
    pub centre: f64,
    /// The root mean square around the centre. A column with 0 can explain nothing.
    pub spread: f64,
    /// The mean of |a|.
    pub size: f64,
    /// The first output's gradient at the model with no weights.
    pub slope: f64,
}

impl Column {
    /// The column of ones that an intercept multiplies.
    const ONES: Self = Self { centre: 0.0, spread: 1.0, size: 1.0, slope: 0.0 };

    /// Within a factor √2 of the root mean square.
    pub fn magnitude(self) -> f64 {
        self.centre.abs() + self.spread
    }

    /// Whether single precision keeps its variations, and holds their squares.
    pub fn suits_single(self) -> bool {
        self.magnitude() < 40.0 * self.spread && (1e-10..1e10).contains(&self.spread)
    }

    /// The share of rows in which the column is large: exactly that, if it holds only 0 and 1.
    pub fn frequency(self) -> f64 {
        self.size * self.size
            / (self.centre * self.centre + self.spread * self.spread).max(f64::MIN_POSITIVE)
    }
}

/// The loss with no weights, which sets the units of steps and tolerances.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Units {
    pub loss: f64,
    /// The root mean square slope.
    pub slope: f64,
    /// A typical second derivative: exactly that of the squared loss.
    pub curvature: f64,
}

impl Units {
    pub fn new(loss: f64, slope: f64) -> Self {
        let curvature =
            Some(slope * slope / (2.0 * loss)).filter(|c| c.is_normal() && *c > 0.0).unwrap_or(1.0);
        Self { loss, slope, curvature }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub criterion: Criterion,
    pub penalty: Regularizer,
    pub columns: Arc<Vec<Column>>,
    pub intercept: bool,
    pub units: Units,
}

impl Outline {
    /// From the columns' moments, whose sums `variance(column, moments)` may refine, and the totals
    /// with no weights.
    pub fn new(
        mut moments: Vec<Moments>,
        variance: impl Fn(usize, &Moments) -> f64 + Sync,
        totals: Totals,
        criterion: Criterion,
        penalty: Regularizer,
        intercept: bool,
    ) -> Self {
        const PIECE: usize = 1 << 15;
        parallel::map(moments.chunks_mut(PIECE).enumerate(), |(piece, moments)| {
            for (j, moments) in (piece * PIECE..).zip(moments) {
                let [mean, square, size, slope] = *moments;
                let (centre, square) =
                    if intercept { (mean, variance(j, moments)) } else { (0.0, square) };
                *moments = bytemuck::cast(Column { centre, spread: square.sqrt(), size, slope });
            }
        });
        let units = Units::new(totals.loss, totals.slope_squares.sqrt());
        Self {
            criterion,
            penalty,
            columns: Arc::new(bytemuck::cast_vec(moments)),
            intercept,
            units,
        }
    }

    /// Entry i of a gradient, which belongs to column j, as if that column were centred.
    #[inline]
    pub fn centred(&self, gradient: &[f64], i: usize, j: usize) -> f64 {
        let sum = gradient.get(self.weights() + i - j * self.outputs()).unwrap_or(&0.0);
        gradient[i] - self.column(j).centre * sum
    }

    /// The alpha × l1_ratio below which this gradient would move some penalised weight off 0.
    pub fn largest_dual_score(&self, gradient: impl Fn(usize, usize) -> f64 + Sync) -> f64 {
        let finite =
            self.penalty.dual_scores(gradient).into_iter().filter(|score| score.is_finite());
        finite.fold(0.0, |largest, score| if score > largest { score } else { largest })
    }

    /// From the largest dual score with no weights. A pure ridge has no such alpha, so it gets a large one.
    pub fn alpha_max(&self, score: f64) -> f64 {
        score / self.penalty.l1_ratio.max(1e-3)
    }

    /// Whether the Hessian is the same at every point.
    pub fn is_quadratic(&self) -> bool {
        self.criterion.loss.facts().convexity == Convexity::Quadratic
    }

    pub fn outputs(&self) -> usize {
        self.criterion.outputs
    }

    /// The number of weights, without the intercepts.
    pub fn weights(&self) -> usize {
        self.columns.len() * self.outputs()
    }

    /// The length of `w`.
    pub fn len(&self) -> usize {
        self.weights() + if self.intercept { self.outputs() } else { 0 }
    }

    /// Column j, or the intercept's column after the last.
    #[inline]
    pub fn column(&self, j: usize) -> Column {
        self.columns.get(j).copied().unwrap_or(Column::ONES)
    }

    /// The outline of these columns, in rising order.
    pub fn subset(&self, columns: &[u32]) -> Self {
        let picked = columns.iter().map(|&j| self.columns[j as usize]);
        Self {
            penalty: self.penalty.restrict(columns),
            columns: Arc::new(picked.collect()),
            ..*self
        }
    }

    /// The entries of `w`, or of a gradient, that belong to these columns and to the intercepts.
    pub fn narrow(&self, w: &[f64], columns: &[u32]) -> Vec<f64> {
        let picked =
            columns.iter().flat_map(|&j| &w[j as usize * self.outputs()..][..self.outputs()]);
        picked.chain(&w[self.weights()..]).copied().collect()
    }

    /// The inverse of [`Self::narrow`], with 0 for the other columns.
    pub fn widen(&self, narrow: &[f64], columns: &[u32]) -> Vec<f64> {
        let mut w = vec![0.0; self.len()];
        self.overwrite(&mut w, narrow, columns);
        w
    }

    /// Writes the entries that [`Self::narrow`] reads.
    pub fn overwrite(&self, w: &mut [f64], narrow: &[f64], columns: &[u32]) {
        let (intercepts, outputs) = (self.columns.len() as u32, self.outputs());
        for (&j, values) in columns.iter().chain([&intercepts]).zip(narrow.chunks_exact(outputs)) {
            match *values {
                [value] => w[j as usize] = value,
                _ => w[j as usize * outputs..][..outputs].copy_from_slice(values),
            }
        }
    }

    /// Whether column j has a nonzero weight.
    #[inline]
    pub fn uses(&self, w: &[f64], j: usize) -> bool {
        w[j * self.outputs()..][..self.outputs()].iter().any(|&w| w != 0.0)
    }
}
