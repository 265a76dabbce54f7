//! A copy of the columns that the solution probably uses, and when to look beyond it.

use super::certified::Certified;
use super::constants::FIRST_PATIENCE;
use super::costs;
use super::direction::Direction;
use crate::Result;
use crate::linear::problem::{Certificate, Point, Problem, Sums};
use crate::simd::{add_scaled, dot};

/// A point as the working set sees it and, if it was checked there, as the whole problem does.
pub(super) struct Position {
    pub inner: Certified,
    pub checked: Option<Certified>,
}

impl Position {
    pub fn certificate(&self) -> &Certificate {
        &self.checked.as_ref().unwrap_or(&self.inner).certificate
    }
}

pub(super) struct WorkingSet<'a> {
    pub whole: Problem<'a>,
    /// The problem on the set.
    pub problem: Problem<'a>,
    /// In rising order. None if they are all the columns.
    pub columns: Option<Vec<u32>>,
    /// Whether the set has given all that it can, so that every step is checked.
    pub checks_each_step: bool,
    /// Whether it must stay all the columns.
    pub is_fixed: bool,
    /// The work since the last check.
    spent: f64,
    /// How many checks' worth of work may go by before the next.
    patience: f64,
}

impl<'a> WorkingSet<'a> {
    /// The set of all columns.
    pub fn new(whole: &Problem<'a>) -> Self {
        let (whole, problem) = (whole.clone(), whole.clone());
        Self {
            whole,
            problem,
            columns: None,
            checks_each_step: false,
            is_fixed: false,
            spent: 0.0,
            patience: FIRST_PATIENCE,
        }
    }

    /// The set as a whole problem of its own, if it is a copy.
    pub fn alone(&self) -> Option<Self> {
        self.columns.as_ref().map(|_| Self { is_fixed: true, ..Self::new(&self.problem) })
    }

    pub fn holds(&self, column: u32) -> bool {
        self.columns.as_ref().is_none_or(|columns| columns.binary_search(&column).is_ok())
    }

    /// Becomes a copy of these columns, in rising order.
    pub fn copy(&mut self, columns: Vec<u32>, may_round: bool) -> Result<()> {
        // Rounding errors in the values average out over the rows, and a check sees the originals.
        let rounded = may_round
            && self.whole.smooth.shape().is_dense()
            && columns.iter().all(|&j| self.whole.columns[j as usize].suits_single());
        self.problem = self.whole.restrict(&columns, rounded)?;
        self.columns = (columns.len() < self.whole.columns.len()).then_some(columns);
        Ok(())
    }

    /// The set's entries of a `w` or a gradient of the whole problem.
    pub fn narrow(&self, w: &[f64]) -> Vec<f64> {
        self.columns.as_ref().map_or_else(|| w.to_vec(), |columns| self.whole.narrow(w, columns))
    }

    /// The inverse of [`Self::narrow`].
    pub fn widen(&self, w: &[f64]) -> Vec<f64> {
        self.columns.as_ref().map_or_else(|| w.to_vec(), |columns| self.whole.widen(w, columns))
    }

    pub fn narrow_point(&self, Point { w, sums }: &Point) -> Point {
        Point { w: self.narrow(w), sums: Sums { gradient: self.narrow(&sums.gradient), ..*sums } }
    }

    /// The point at the set's `w` and, if it `checks`, the same point of the whole problem.
    pub fn evaluate(&self, w: Vec<f64>, checks: bool) -> Result<(Point, Option<Point>)> {
        if !checks || self.columns.is_none() {
            return Ok((self.problem.evaluate(w)?, None));
        }
        let whole = self.whole.evaluate(self.widen(&w))?;
        Ok((self.narrow_point(&whole), Some(whole)))
    }

    /// Certifies what [`Self::evaluate`] gave.
    pub fn position(&self, alpha: f64, point: Point, whole: Option<Point>) -> Position {
        match whole {
            Some(whole) => self.enter(Certified::new(&self.whole, alpha, whole)),
            None if self.columns.is_none() => self.enter(Certified::new(&self.whole, alpha, point)),
            None => Position { inner: Certified::new(&self.problem, alpha, point), checked: None },
        }
    }

    pub fn check(&self, alpha: f64, w: &[f64]) -> Result<Position> {
        let (point, whole) = self.evaluate(w.to_vec(), true)?;
        Ok(self.position(alpha, point, whole))
    }

    /// The position of a point of the whole problem.
    pub fn enter(&self, checked: Certified) -> Position {
        let inner = match &self.columns {
            None => checked.clone(),
            Some(columns) => Certified {
                point: self.narrow_point(&checked.point),
                certificate: checked.certificate.narrowed(columns),
                ..checked
            },
        };
        Position { inner, checked: Some(checked) }
    }

    /// Where a step from a checked point should lead, by the Hessian alone. The certificate stays.
    pub fn estimate(
        &self,
        mut checked: Certified,
        from: &Point,
        direction: &Direction,
    ) -> Certified {
        let (Direction { step, gradient, .. }, Point { w, sums }) = (direction, &mut checked.point);
        sums.totals.loss += 0.5 * (dot(&from.sums.gradient, step) + dot(gradient, step));
        let mut to = from.w.clone();
        add_scaled(&mut to, 1.0, step);
        for (whole, narrow) in [(w, &to), (&mut sums.gradient, gradient)] {
            match &self.columns {
                None => whole.clone_from(narrow),
                Some(columns) => self.whole.overwrite(whole, narrow, columns),
            }
        }
        checked
    }

    /// Checks grow rarer for as long as they find nothing that changes the set.
    pub fn note_check(&mut self) {
        (self.spent, self.patience) = (0.0, 2.0 * self.patience);
    }

    /// Whether a step of this `cost` should end with a check, in place of a pass over the set.
    /// It should if it will likely be the last, by the `shortfall` that it leaves, or once the
    /// work that missing columns would waste has outgrown the check.
    pub fn is_check_due(&mut self, cost: f64, shortfall: f64) -> bool {
        let [own, all] = [&self.problem, &self.whole].map(costs::pass);
        self.spent += cost + own;
        self.checks_each_step
            || shortfall <= 2.0 * own / all
            || self.spent >= self.patience * (all - own)
    }
}
