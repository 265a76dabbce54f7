//! From the solutions at earlier alphas to the next.

use super::certified::Certified;
use super::constants::{BATCH_FALL, SLOW};
use super::history::History;
use super::line_search::moved;
use super::solver::Newton;
use super::stopping::{PathStep, Stopping};
use crate::Result;
use crate::linear::problem::TOGETHER;
use crate::linear::watch::Watch;
use std::collections::VecDeque;

impl Newton<'_> {
    /// Solves from the solutions at earlier alphas, if there are any.
    pub fn resume(&mut self, path_step: PathStep, watch: &mut Watch) -> Result<Option<Certified>> {
        if self.ready.front().is_none_or(|&(alpha, _)| alpha != path_step.alpha) {
            self.solve_ahead(path_step, watch)?;
        }
        let Some((_, point)) = self.ready.pop_front() else {
            return self.warm_start(path_step, watch);
        };
        let steps = watch.newton_steps;
        let certified = self.begin_at(path_step, point, watch)?;
        if watch.newton_steps > steps {
            // What this one lacked, the later ones lack too.
            self.ready.clear();
        }
        Ok(Some(certified))
    }

    /// Solves the next alphas on the working set alone and checks them together, if that is quicker.
    fn solve_ahead(&mut self, path_step: PathStep, watch: &mut Watch) -> Result<()> {
        self.ready.clear();
        let path_steps = path_step
            .onwards()
            .take_while(|next| BATCH_FALL * next.alpha > path_step.alpha)
            .take(TOGETHER);
        let path_steps: Vec<PathStep> = path_steps.collect();
        let [_, .., last] = path_steps[..] else { return Ok(()) };
        let is_quicker = self.set.whole.evaluates_together();
        let Some(far) = is_quicker.then(|| self.history.extrapolate(last.alpha)).flatten() else {
            return Ok(());
        };
        let far = Certified::new(&self.set.whole, last.alpha, far);
        self.set.cover(&far, &mut Stopping::new(&self.set.whole, last), &mut self.directions)?;
        let Some(set) = self.set.alone() else { return Ok(()) };

        let (directions, mut history) = (self.directions.take(), History::default());
        self.history
            .last()
            .inspect(|last| history.push(path_step.alpha, &self.set.narrow_point(last)));
        let mut inner = Newton { set, directions, history, ready: VecDeque::new() };
        let mut solutions = Vec::new();
        for &path_step in &path_steps {
            // The copy's rounding takes up some of the tolerance.
            let certified =
                inner.warm_start(PathStep { tol: path_step.tol / 2.0, ..path_step }, watch)?;
            solutions.extend(certified.map(|certified| self.set.widen(&certified.point.w)));
        }
        self.directions = inner.directions;
        self.ready = path_steps
            .iter()
            .map(|path_step| path_step.alpha)
            .zip(self.set.whole.evaluate_each(solutions)?)
            .collect();
        Ok(())
    }

    /// Steps from the last solution. Its gradient may be an estimate, so the step has no line search.
    fn warm_start(&mut self, path_step: PathStep, watch: &mut Watch) -> Result<Option<Certified>> {
        let Some(last) = self.history.last() else { return Ok(None) };
        let (mut stopping, alpha) = (Stopping::new(&self.set.whole, path_step), path_step.alpha);
        let (w, last) = (last.w.clone(), Certified::new(&self.set.whole, alpha, last.clone()));
        self.set.cover(&last, &mut stopping, &mut self.directions)?;
        let (objective, from) = (last.certificate.objective, self.set.enter(last).inner);
        let direction =
            self.directions.direction(&self.set.problem, &from, stopping, watch.monitor)?;
        let shortfall = stopping.shortfall_of_step(&self.set.problem, &from, &direction.step);
        let checks = self.set.is_check_due(direction.cost, shortfall * SLOW);
        let to = moved(&self.set.problem, &from.point.w, &direction.step, 1.0);
        let (point, whole) = self.set.evaluate(to, checks)?;
        let at = self.set.position(alpha, point, whole);
        let Certified { point, certificate, .. } = &at.inner;
        if certificate.objective <= objective {
            watch.stepped(certificate.objective, &point.w[..self.set.problem.weights()]);
            return self.iterate(stopping, at, watch).map(Some);
        }
        self.directions.stored = None;
        self.begin(path_step, w, watch).map(Some)
    }
}
