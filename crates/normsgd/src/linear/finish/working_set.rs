//! A copy of the columns that the solution probably uses.

use super::Reached;
use super::choice::Costs;
use super::newton::{Goal, Newton};
use crate::Result;
use crate::linear::problem::{Point, Problem};
use crate::linear::source::Sums;
use crate::linear::watch::Watch;

pub(super) struct WorkingSet<'a> {
    /// In rising order.
    pub columns: Vec<u32>,
    pub problem: Problem<'a>,
    /// Whether its values are rounded to single precision.
    pub rounded: bool,
    newton: Newton,
}

impl<'a> WorkingSet<'a> {
    /// A set of at least these columns. Spare ones are those of the largest `reach`.
    pub fn gather(
        whole: &Problem<'a>,
        mut columns: Vec<u32>,
        reach: &[f64],
        may_round: bool,
    ) -> Result<Self> {
        let (costs, all) = (Costs::of(whole, &columns), whole.columns.len());
        // With a stored Hessian, passes are few: a copy must save more, and spare columns cost little.
        let few_passes = costs.favour_gram(0.0);
        let worth_copying = costs.pass * if few_passes { 0.5 } else { 0.9 };
        if costs.chosen_pass > worth_copying || whole.len() <= 32 {
            columns = (0..all as u32).collect();
        } else if few_passes {
            let is_spare = |j: &u32| {
                whole.columns[*j as usize].spread > 0.0 && columns.binary_search(j).is_err()
            };
            let mut spare: Vec<u32> = (0..all as u32).filter(is_spare).collect();
            let room = columns.len() / 2 + 8;
            if room < spare.len() {
                spare.select_nth_unstable_by(room, |&a, &b| {
                    reach[b as usize].total_cmp(&reach[a as usize])
                });
                spare.truncate(room);
            }
            columns.append(&mut spare);
            columns.sort_unstable();
        }

        // Rounding errors in the values average out over the rows, and the check sees the originals.
        let is_dense_copy = whole.source.shape().is_dense() && columns.len() < all;
        let rounded = may_round
            && is_dense_copy
            && columns.iter().all(|&j| whole.columns[j as usize].suits_single());
        let problem = whole.restrict(&columns, rounded)?;
        Ok(Self { newton: Newton::new(&problem), columns, problem, rounded })
    }

    pub fn holds(&self, column: u32) -> bool {
        self.columns.binary_search(&column).is_ok()
    }

    pub fn is_all_of(&self, whole: &Problem) -> bool {
        self.columns.len() == whole.columns.len()
    }

    /// A point of the whole problem, as one of this set.
    pub fn narrow(&self, whole: &Problem, point: &Point) -> Point {
        let sums =
            Sums { gradient: whole.narrow(&point.sums.gradient, &self.columns), ..point.sums };
        Point { w: whole.narrow(&point.w, &self.columns), sums }
    }

    /// Solves on the set until it meets the goal, then checks all the columns.
    pub fn solve(
        &mut self,
        whole: &Problem,
        alpha: f64,
        start: Point,
        mut goal: Goal,
        watch: &mut Watch,
    ) -> Result<Reached> {
        if self.rounded {
            goal.error /= 2.0;
        }
        let reached = self.newton.run(&self.problem, alpha, start, goal, watch)?;
        if self.is_all_of(whole) {
            return Ok(reached);
        }
        Ok(Reached::new(
            whole,
            alpha,
            whole.evaluate(whole.widen(&reached.point.w, &self.columns))?,
            reached.status,
        ))
    }
}
