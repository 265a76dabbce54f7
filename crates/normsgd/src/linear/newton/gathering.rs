//! When to change the working set, and which columns it then gets.

use super::Reached;
use super::choice::{FEW, Margin, choose};
use super::costs::{self, Costs};
use super::direction::Newton;
use super::goal::Goal;
use super::working_set::WorkingSet;
use crate::Result;
use crate::linear::problem::Problem;

/// The set after a stochastic method, whose z only estimates each column's reach.
const ESTIMATED: Margin = Margin { near: 0.8, growth: 1.5 };

/// The set after a check.
const CHECKED: Margin = Margin { near: 0.85, growth: 1.0 };

impl WorkingSet<'_> {
    /// Takes the columns that a stochastic method has found, and clears the doubtful ones in `w`.
    pub fn cover_estimate(
        &mut self,
        w: &mut [f64],
        reach: &[f64],
        goal: Goal,
        newton: &mut Newton,
    ) -> Result<()> {
        let (whole, shape) = (&self.whole, self.whole.smooth.shape());
        // With few rows per weight the structure is mostly noise, which is slow to take out again.
        let trusted = (shape.rows / if shape.is_dense() { 20 } else { 4 }).max(64);
        let mut used: Vec<usize> = (0..reach.len()).filter(|&j| whole.uses(w, j)).collect();
        let mut margin = ESTIMATED;
        if used.len() > trusted && goal.alpha * whole.penalty.l1_ratio > 0.0 {
            let (_, &mut last, others) =
                used.select_nth_unstable_by(trusted, |&a, &b| reach[b].total_cmp(&reach[a]));
            for &j in others.iter().filter(|&&j| reach[j] < reach[last]) {
                w[j * whole.outputs()..][..whole.outputs()].fill(whole.penalty.least(j));
            }
            margin.growth = 0.0;
        }
        let columns = choose(whole, goal.alpha, w, reach, margin);
        self.gather(columns, reach, false, goal, newton).map(drop)
    }

    /// Takes other columns if a check has found some missing, or many spare. Returns whether it did.
    pub fn cover(
        &mut self,
        checked: &Reached,
        goal: &mut Goal,
        newton: &mut Newton,
    ) -> Result<bool> {
        let Reached { point, certificate, .. } = checked;
        let nonzeros = |w: &[f64]| w.iter().filter(|&&w| w != 0.0).count();
        let lacks = certificate.violators.iter().any(|&(j, _)| !self.holds(j))
            || nonzeros(&self.narrow(&point.w)) < nonzeros(&point.w);
        self.note_check();
        goal.distance = 0.0;
        let is_nearly_done = goal.shortfall(certificate) < 1e3 && !goal.goes_on;
        if !lacks && (self.is_fixed || self.whole.len() <= FEW || is_nearly_done) {
            return Ok(false);
        }
        let columns = choose(&self.whole, goal.alpha, &point.w, &certificate.reach, CHECKED);
        let changed = self.gather(columns, &certificate.reach, lacks, *goal, newton)?;
        // While columns are known to be missing, one digit on the others is enough.
        let outside = certificate.violators.iter().filter(|&&(j, _)| !self.holds(j));
        let outside: f64 = outside.map(|(_, square)| square).sum();
        if outside > 0.0 {
            let inside = (certificate.distance.powi(2) - outside).max(1e-6 * outside);
            goal.distance = 0.1 * inside.sqrt();
        }
        Ok(changed)
    }

    /// Takes at least these columns, if that saves time or the set `lacks` some of them.
    fn gather(
        &mut self,
        mut columns: Vec<u32>,
        reach: &[f64],
        lacks: bool,
        goal: Goal,
        newton: &mut Newton,
    ) -> Result<bool> {
        let (whole, costs) = (&self.whole, Costs::of(&self.whole, &columns));
        // The fewer passes there will be, the more a copy must save in each.
        let stores_hessian = costs.plan(newton.horizon(), costs.pass, true).is_some();
        let share = match (stores_hessian, goal.goes_on) {
            (false, _) => 0.9,
            (true, _) if goal.is_rough && !whole.evaluates_together() => 0.15,
            (true, true) => 0.5,
            (true, false) => 0.35,
        };
        let rival = if lacks { whole } else { &self.problem };
        let pays = whole.len() > FEW && costs.pass < share * costs::pass(rival);
        let has_many_spare = !stores_hessian && 3 * columns.len() < 2 * rival.columns.len();
        if !lacks && !(pays && (has_many_spare || self.columns.is_none())) {
            return Ok(false);
        }

        // The stored Hessian outlives the set.
        let stored = newton.stored.as_mut().map_or(&mut [][..], |stored| &mut stored.columns);
        if let Some(old) = &self.columns {
            stored.iter_mut().for_each(|j| *j = old[*j as usize]);
        }
        // The old copy goes first, to keep the peak of memory down.
        *self = Self::new(whole);
        if pays {
            // Spare columns save later copies, but without a stored Hessian they slow every product.
            if stores_hessian {
                let affordable = if goal.goes_on { 0.08 } else { 0.04 } * costs::pass(&self.whole)
                    / costs.column;
                let room = (affordable as usize).clamp(columns.len() / 5, 16 * (columns.len() + 8));
                add_spare(&self.whole, reach, room + 4, &mut columns);
            }
            columns.extend(&*stored);
            columns.sort_unstable();
            columns.dedup();
            stored.iter_mut().for_each(|j| *j = columns.partition_point(|other| other < j) as u32);
            self.copy(columns, goal.allows_rounding())?;
        }
        Ok(true)
    }
}

/// Adds the `room` other columns of the largest reach.
fn add_spare(whole: &Problem, reach: &[f64], room: usize, columns: &mut Vec<u32>) {
    let mut spare: Vec<(f64, u32)> = reach.iter().copied().zip(0..).collect();
    columns.iter().for_each(|&j| spare[j as usize].0 = 0.0);
    spare.retain(|&(reach, j)| reach > 0.0 && whole.columns[j as usize].spread > 0.0);
    if room < spare.len() {
        spare.select_nth_unstable_by(room, |a, b| b.0.total_cmp(&a.0));
        spare.truncate(room);
    }
    columns.extend(spare.into_iter().map(|(_, j)| j));
}
