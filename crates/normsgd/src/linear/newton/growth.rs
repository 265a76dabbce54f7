//! When to change the working set, and which columns it then gets.

use super::certified::Certified;
use super::constants::{
    AFTER_CHECK, AFTER_SGD, COPY_SHARE, FEW, INNER_REDUCTION, LEAST_GROWTH, NEARLY_DONE,
    ROWS_PER_COLUMN, SHRINK_BELOW, SPARE,
};
use super::costs::{self, Costs};
use super::direction::Directions;
use super::selection::choose;
use super::stopping::Stopping;
use super::working_set::WorkingSet;
use crate::Result;
use crate::linear::problem::Problem;

impl WorkingSet<'_> {
    /// Takes the columns that a stochastic method has found, and clears the doubtful ones in `w`.
    pub fn cover_estimate(
        &mut self,
        w: &mut [f64],
        dual_scores: &[f64],
        stopping: Stopping,
        directions: &mut Directions,
    ) -> Result<()> {
        let (whole, shape) = (&self.whole, self.whole.smooth.shape());
        // With few rows per weight the structure is mostly noise, which is slow to take out again.
        let trusted =
            (shape.rows / ROWS_PER_COLUMN[usize::from(shape.is_dense())]).max(LEAST_GROWTH);
        let mut used: Vec<usize> = (0..dual_scores.len()).filter(|&j| whole.uses(w, j)).collect();
        let mut margin = AFTER_SGD;
        if used.len() > trusted && stopping.alpha * whole.penalty.l1_ratio > 0.0 {
            let (_, &mut last, others) = used.select_nth_unstable_by(trusted, |&a, &b| {
                dual_scores[b].total_cmp(&dual_scores[a])
            });
            for &j in others.iter().filter(|&&j| dual_scores[j] < dual_scores[last]) {
                w[j * whole.outputs()..][..whole.outputs()].fill(whole.penalty.least(j));
            }
            margin.growth = 0.0;
        }
        let columns = choose(whole, stopping.alpha, w, dual_scores, margin);
        self.replace(columns, dual_scores, false, stopping, directions).map(drop)
    }

    /// Takes other columns if a check has found some missing, or many spare. Returns whether it did.
    pub fn cover(
        &mut self,
        checked: &Certified,
        stopping: &mut Stopping,
        directions: &mut Directions,
    ) -> Result<bool> {
        let Certified { point, certificate, .. } = checked;
        let nonzeros = |w: &[f64]| w.iter().filter(|&&w| w != 0.0).count();
        let lacks = certificate.violators.iter().any(|&(j, _)| !self.holds(j))
            || nonzeros(&self.narrow(&point.w)) < nonzeros(&point.w);
        self.note_check();
        stopping.distance = 0.0;
        let is_nearly_done = stopping.shortfall(certificate) < NEARLY_DONE && !stopping.is_on_path;
        if !lacks && (self.is_fixed || self.whole.len() <= FEW || is_nearly_done) {
            return Ok(false);
        }
        let columns =
            choose(&self.whole, stopping.alpha, &point.w, &certificate.dual_scores, AFTER_CHECK);
        let changed =
            self.replace(columns, &certificate.dual_scores, lacks, *stopping, directions)?;
        // While columns are known to be missing, one digit on the others is enough.
        let outside = certificate.violators.iter().filter(|&&(j, _)| !self.holds(j));
        let outside: f64 = outside.map(|(_, square)| square).sum();
        if outside > 0.0 {
            let inside = (certificate.distance.powi(2) - outside).max(INNER_REDUCTION.1 * outside);
            stopping.distance = INNER_REDUCTION.0 * inside.sqrt();
        }
        Ok(changed)
    }

    /// Takes at least these columns, if that saves time or the set `lacks` some of them.
    fn replace(
        &mut self,
        mut columns: Vec<u32>,
        dual_scores: &[f64],
        lacks: bool,
        stopping: Stopping,
        directions: &mut Directions,
    ) -> Result<bool> {
        let (whole, costs) = (&self.whole, Costs::of(&self.whole, &columns));
        // The fewer passes there will be, the more a copy must save in each.
        let stores_hessian = costs.plan(directions.horizon(), costs.pass, true).is_some();
        let share = match (stores_hessian, stopping.is_on_path) {
            (false, _) => COPY_SHARE.products,
            (true, _) if stopping.is_rough && !whole.evaluates_together() => COPY_SHARE.fold,
            (true, true) => COPY_SHARE.path,
            (true, false) => COPY_SHARE.single,
        };
        let rival = if lacks { whole } else { &self.problem };
        let pays = whole.len() > FEW && costs.pass < share * costs::pass(rival);
        let has_many_spare =
            !stores_hessian && (columns.len() as f64) < SHRINK_BELOW * rival.columns.len() as f64;
        if !lacks && !(pays && (has_many_spare || self.columns.is_none())) {
            return Ok(false);
        }

        // The stored Hessian outlives the set.
        let stored = directions.stored.as_mut().map_or(&mut [][..], |stored| &mut stored.columns);
        if let Some(old) = &self.columns {
            stored.iter_mut().for_each(|j| *j = old[*j as usize]);
        }
        // The old copy goes first, to keep the peak of memory down.
        *self = Self::new(whole);
        if pays {
            // Spare columns save later copies. They slow each product, and each pass of a path.
            if stores_hessian && !stopping.is_on_path {
                let affordable = (SPARE.cost * costs::pass(&self.whole) / costs.column) as usize;
                let most = SPARE.most * (columns.len() + 2 * SPARE.always);
                let room = SPARE.always + affordable.clamp(columns.len() / SPARE.one_in, most);
                add_spare(&self.whole, dual_scores, room, &mut columns);
            }
            columns.extend(&*stored);
            columns.sort_unstable();
            columns.dedup();
            stored.iter_mut().for_each(|j| *j = columns.partition_point(|other| other < j) as u32);
            self.copy(columns, stopping.allows_rounding())?;
        }
        Ok(true)
    }
}

/// Adds the `room` other columns of the largest dual score.
fn add_spare(whole: &Problem, dual_scores: &[f64], room: usize, columns: &mut Vec<u32>) {
    let mut spare: Vec<(f64, u32)> = dual_scores.iter().copied().zip(0..).collect();
    columns.iter().for_each(|&j| spare[j as usize].0 = 0.0);
    spare.retain(|&(score, j)| score > 0.0 && whole.columns[j as usize].spread > 0.0);
    if room < spare.len() {
        spare.select_nth_unstable_by(room, |a, b| b.0.total_cmp(&a.0));
        spare.truncate(room);
    }
    columns.extend(spare.into_iter().map(|(_, j)| j));
}
