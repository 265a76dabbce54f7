//! Proximal Newton steps.

use super::Reached;
use super::choice::{Costs, choose};
use super::hessian::{Gram, Hessian, Products};
use super::line_search::{Step, line_search};
use super::subproblem::Subproblem;
use crate::linear::Loss;
use crate::linear::certificate::Certificate;
use crate::linear::problem::{Outline, Point, Problem};
use crate::linear::source::Fidelity;
use crate::linear::watch::Watch;
use crate::{Monitor, Result, Status};

const MAX_STEPS: usize = 500;

/// When to stop: at this error, or else at this distance.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub error: f64,
    pub distance: f64,
    /// The error that the user asked for.
    pub tol: f64,
}

/// The Hessian of some columns, kept for as long as it serves.
struct Stored {
    columns: Vec<u32>,
    outline: Outline,
    gram: Gram,
    costs: Costs,
    /// Whether no step has used it yet.
    fresh: bool,
    /// The contraction beyond which a new one would do better.
    serves_below: f64,
}

/// What carries over from one Newton step to the next, and to the next alpha.
pub(super) struct Newton {
    stored: Option<Stored>,
    /// The Hessian products taken at this alpha: a guess at how many are still to come.
    products: f64,
    /// Whether single precision has proved too coarse for the stored Hessian.
    precise: bool,
    /// How far to move the loss's curvature towards its cautious stand-in.
    caution: f64,
}

impl Newton {
    pub fn new(problem: &Problem) -> Self {
        let caution = if problem.criterion.loss.is_convex() { 0.01 } else { 1.0 };
        Self { stored: None, products: 0.0, precise: false, caution }
    }

    /// Steps until the goal is met or the error stops falling.
    pub fn run(
        &mut self,
        problem: &Problem,
        alpha: f64,
        mut point: Point,
        goal: Goal,
        watch: &mut Watch,
    ) -> Result<Reached> {
        let mut certificate = problem.certify(alpha, &point);
        let (mut nearest, mut idle) = (certificate.distance, 0);
        let mut status = Status::Stalled;
        self.products *= 0.5;
        for _ in 0..MAX_STEPS {
            let (error, distance) = (certificate.error(), certificate.distance);
            watch.progress("finishing", error.ln() / goal.tol.max(1e-16).ln());
            let polished = distance < 1e-13 && error <= goal.tol;
            if (error <= goal.error && goal.error > 0.0) || distance < goal.distance || polished {
                status = Status::Converged;
                break;
            }
            if watch.monitor.interrupted() {
                status = Status::Interrupted;
                break;
            }
            if idle >= if error <= goal.tol { 2 } else { 8 } {
                break;
            }

            self.refresh(problem, alpha, &point, &certificate)?;
            let fresh = self.stored.as_mut().is_none_or(|stored| std::mem::take(&mut stored.fresh));
            let Some(Step { point: next, length }) =
                self.step(problem, alpha, &point, &certificate, goal, watch.monitor)?
            else {
                // A stale Hessian, too little caution or too few digits: each gets its turn.
                (self.stored, self.precise, idle) = (None, self.precise || fresh, idle + 1);
                self.caution =
                    if fresh { (6.0 * self.caution).clamp(0.05, 1.0) } else { self.caution };
                continue;
            };
            let reached = problem.certify(alpha, &next);
            let lower = reached.objective < certificate.objective * (1.0 - 1e-13);
            idle = if lower || reached.distance < 0.7 * nearest { 0 } else { idle + 1 };
            nearest = nearest.min(reached.distance);
            self.adapt(
                problem.criterion.loss.is_convex(),
                fresh,
                length,
                reached.distance / distance,
                reached.distance,
            );
            (point, certificate) = (next, reached);
            watch.stepped(certificate.objective, &point.w[..problem.weights()]);
        }
        Ok(Reached { point, certificate, status })
    }

    /// Learns from a step of this length that shrank the distance by `contraction`.
    fn adapt(&mut self, convex: bool, fresh: bool, length: f64, contraction: f64, distance: f64) {
        if fresh {
            self.caution = if length < 1.0 {
                (4.0 * self.caution).clamp(0.01, 1.0)
            } else {
                self.caution * if distance < 1e-3 && convex { 0.02 } else { 0.25 }
            };
            self.precise |= length == 1.0 && contraction > 0.5 && distance < 1e-3;
        }
        self.stored.take_if(|stored| {
            length < 1.0 || contraction.is_nan() || contraction > stored.serves_below
        });
    }

    /// Stores the Hessian if that pays, and the stored one is gone or lacks columns that matter.
    fn refresh(
        &mut self,
        problem: &Problem,
        alpha: f64,
        point: &Point,
        certificate: &Certificate,
    ) -> Result<()> {
        if let Some(stored) = &mut self.stored {
            let lacking = certificate
                .violators
                .iter()
                .filter(|(j, _)| stored.columns.binary_search(j).is_err());
            if lacking.clone().map(|(_, square)| square).sum::<f64>()
                > 0.1 * certificate.distance.powi(2)
            {
                let mut columns: Vec<u32> =
                    lacking.map(|&(j, _)| j).chain(stored.columns.iter().copied()).collect();
                columns.sort_unstable();
                let places: Vec<u32> = stored
                    .columns
                    .iter()
                    .map(|j| columns.partition_point(|other| other < j) as u32)
                    .collect();
                if (columns.len() - places.len()) as f64 > 0.02 * places.len() as f64
                    || stored.serves_below < 0.3
                {
                    self.stored = None;
                } else {
                    stored.outline = problem.subset(&columns);
                    (stored.gram, stored.columns) =
                        (stored.gram.extended(&stored.outline, &places), columns);
                }
            }
        }
        if self.stored.is_some() {
            return Ok(());
        }
        let columns = choose(problem, alpha, &point.w, &certificate.reach, 0.7, 0.3).columns;
        let mut costs = Costs::of(problem, &columns);
        costs.chosen_pass = costs.pass;
        if costs.favour_gram(self.products) {
            let (outline, extreme) =
                (problem.subset(&columns), |size: f64| !(1e-10..1e10).contains(&size));
            let precise = self.precise
                || !problem.source.shape().is_dense()
                || costs.gram < 1e5
                || extreme(problem.units.curvature)
                || outline.columns.iter().any(|column| {
                    extreme(column.spread) || column.magnitude() > 50.0 * column.spread
                });
            let close = certificate.distance < 0.02;
            let stride = if self.precise || costs.gram < 1e5 {
                1
            } else {
                costs.strides[usize::from(close)]
            };
            let entries = problem.source.gram(
                problem.criterion,
                &point.w,
                &columns,
                self.caution,
                Fidelity { stride, precise },
            )?;
            // The dearer a new one is, the slower the progress that keeps this one. A rough one serves once.
            let dearness = costs.gram / (costs.pass + costs.solve + 1e4);
            let serves_below = if stride > 1 && !close {
                0.0
            } else {
                (0.03 * dearness * dearness).clamp(if stride > 1 { 0.1 } else { 0.0 }, 0.5)
            };
            self.stored = Some(Stored {
                gram: Gram::new(&outline, entries, precise),
                columns,
                outline,
                costs,
                fresh: true,
                serves_below,
            });
        }
        Ok(())
    }

    fn step(
        &mut self,
        problem: &Problem,
        alpha: f64,
        point: &Point,
        certificate: &Certificate,
        goal: Goal,
        monitor: &dyn Monitor,
    ) -> Result<Option<Step>> {
        // Solving beyond the goal would be wasted.
        let enough = (0.2 * goal.error / certificate.error())
            .max(0.5 * goal.distance / certificate.distance);
        let search = |direction: &[f64]| {
            line_search(problem, alpha, point, direction, certificate.objective, self.caution < 1.0)
        };
        let Some(Stored { columns, outline, gram, costs, .. }) = &mut self.stored else {
            let hessian = Products::new(problem, &point.w, self.caution)?;
            let forcing = (2.0 * certificate.distance.sqrt()).max(0.01);
            let mut sub = Subproblem::new(
                problem,
                alpha,
                &hessian,
                &point.w,
                point.sums.gradient.clone(),
                monitor,
            );
            let mut direction = sub.solve(forcing.max(enough).min(0.3))?;
            self.products += sub.products as f64;
            hessian.centring().uncentre(&mut direction);
            return search(&direction);
        };

        let (w, gradient) =
            (problem.narrow(&point.w, columns), problem.narrow(&point.sums.gradient, columns));
        let forcing: f64 = if costs.solve < costs.pass + 1e4 { 1e-5 } else { 0.01 };
        let centred = Subproblem::new(outline, alpha, gram, &w, gradient.clone(), monitor)
            .solve(forcing.max(enough).min(0.3))?;
        let mut direction = centred.clone();
        gram.centring().uncentre(&mut direction);
        let step = search(&problem.widen(&direction, columns))?;
        if let Some(Step { point: next, length: 1.0 }) = &step
            && certificate.distance > 1e-10
            && problem.criterion.loss != Loss::Squared
        {
            let mut change = problem.narrow(&next.sums.gradient, columns);
            change.iter_mut().zip(&gradient).for_each(|(change, before)| *change -= before);
            gram.centring().centre(&mut change);
            gram.learn(&centred, &change)?;
        }
        Ok(step)
    }
}
