//! From the solutions at earlier alphas to the next.

use super::goal::{Aim, Goal};
use super::line_search::moved;
use super::{Finish, Reached};
use crate::Result;
use crate::linear::problem::TOGETHER;
use crate::linear::watch::Watch;
use std::collections::VecDeque;

/// How far alpha may fall among solutions that are checked together. Their columns are only foreseen.
const FALL: f64 = 3.0;

impl Finish<'_> {
    /// Finishes from the solutions at earlier alphas, if there are any.
    pub fn resume(&mut self, aim: Aim, watch: &mut Watch) -> Result<Option<Reached>> {
        if self.ready.front().is_none_or(|&(alpha, _)| alpha != aim.alpha) {
            self.solve_ahead(aim, watch)?;
        }
        let Some((_, point)) = self.ready.pop_front() else { return self.leap(aim, watch) };
        let steps = watch.newton_steps;
        let reached = self.begin_at(aim, point, watch)?;
        if watch.newton_steps > steps {
            // What this one lacked, the later ones lack too.
            self.ready.clear();
        }
        Ok(Some(reached))
    }

    /// Solves the next alphas on the working set alone and checks them together, if that is quicker.
    fn solve_ahead(&mut self, aim: Aim, watch: &mut Watch) -> Result<()> {
        self.ready.clear();
        let aims = aim.onwards().take_while(|next| FALL * next.alpha > aim.alpha).take(TOGETHER);
        let aims: Vec<Aim> = aims.collect();
        let [_, .., last] = aims[..] else { return Ok(()) };
        let is_quicker = self.set.whole.evaluates_together();
        let Some(far) = is_quicker.then(|| self.trail.foresee_far(last.alpha)).flatten() else {
            return Ok(());
        };
        let far = Reached::new(&self.set.whole, last.alpha, far);
        self.set.cover(&far, &mut Goal::new(&self.set.whole, last), &mut self.newton)?;
        let Some(set) = self.set.alone() else { return Ok(()) };

        let (newton, trail) =
            (self.newton.take(), self.trail.map(|point| self.set.narrow_point(point)));
        let mut inner = Finish { set, newton, trail, ready: VecDeque::new() };
        let mut solutions = Vec::new();
        for &aim in &aims {
            // The copy's rounding takes up some of the tolerance.
            let reached = inner.leap(Aim { tol: aim.tol / 2.0, ..aim }, watch)?;
            solutions.extend(reached.map(|reached| self.set.widen(&reached.point.w)));
        }
        self.newton = inner.newton;
        self.ready = aims
            .iter()
            .map(|aim| aim.alpha)
            .zip(self.set.whole.evaluate_each(solutions)?)
            .collect();
        Ok(())
    }

    /// Takes the first step from the weights and the gradient that the trail points to.
    fn leap(&mut self, aim: Aim, watch: &mut Watch) -> Result<Option<Reached>> {
        let (mut goal, alpha) = (Goal::new(&self.set.whole, aim), aim.alpha);
        let Some((last, foreseen)) = self.trail.foresee(alpha) else { return Ok(None) };
        let objective = last.sums.totals.loss + self.set.whole.penalty.value(alpha, &last.w);
        let (last, foreseen) = (last.w.clone(), Reached::new(&self.set.whole, alpha, foreseen));
        self.set.cover(&foreseen, &mut goal, &mut self.newton)?;
        let from = self.set.enter(foreseen).inner;
        let direction = self.newton.direction(&self.set.problem, &from, goal, watch.monitor)?;
        let shortfall = goal.shortfall_of_step(&self.set.problem, &from, &direction.step);
        // The foreseen gradient is itself off, so the step gains little on it.
        let checks = self.set.is_check_due(direction.cost, shortfall * 0.5);
        let (point, whole) = self
            .set
            .evaluate(moved(&self.set.problem, &from.point.w, &direction.step, 1.0), checks)?;
        let at = self.set.position(alpha, point, whole);
        if at.inner.certificate.objective <= objective {
            watch.stepped(
                at.inner.certificate.objective,
                &at.inner.point.w[..self.set.problem.weights()],
            );
            return self.iterate(goal, at, watch).map(Some);
        }
        self.newton.stored = None;
        self.begin(aim, last, watch).map(Some)
    }
}
