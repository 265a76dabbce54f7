//! Proximal Newton steps with a line search.

use super::Reached;
use super::hessian::{Gram, Hessian, Products};
use super::subproblem::Subproblem;
use crate::linear::certificate::Certificate;
use crate::linear::problem::{Point, Problem};
use crate::linear::watch::{Watch, knob, note};
use crate::simd::dot;
use crate::{Monitor, Result, Status};

const MAX_STEPS: usize = 500;

/// The side of the largest stored Hessian, which takes 200 MB.
const MAX_GRAM: usize = 5000;

/// Rough times in nanoseconds. They choose between equally exact routes, from the shape alone.
struct Costs {
    /// One evaluation or Hessian product.
    pass: f64,
    /// Forming the Gram matrix.
    gram: f64,
    /// Solving one subproblem on it.
    solve: f64,
}

impl Costs {
    fn of(problem: &Problem) -> Self {
        let (shape, outputs, len) =
            (problem.source.shape(), problem.outputs() as f64, problem.len() as f64);
        let (rows, stored) = (shape.rows as f64, shape.stored as f64);
        let (per_value, per_pair) = if shape.is_dense() { (0.15, 0.012) } else { (0.8, 0.8) };
        let widening = if outputs > 1.0 { 0.8 + 0.1 * outputs } else { 0.0 };
        let pass = stored * (per_value + widening) + rows * 6.0 * outputs;
        let block = stored * (0.5 + per_pair * stored / rows) + rows * 8.0;
        Self {
            pass,
            gram: pass + block * outputs * (outputs + 1.0) / 2.0 + 6.0 * len * len,
            solve: 4.0 * len * len,
        }
    }
}

/// What carries over from one Newton step to the next, and to the next alpha.
pub(super) struct Newton {
    costs: Costs,
    /// Whether to store the Hessian instead of taking products with it.
    stores: bool,
    /// The stored Hessian, for as long as it serves.
    gram: Option<Gram>,
    /// Whether single precision has proved too coarse for it.
    precise: bool,
    /// How far to move the loss's curvature towards its cautious stand-in.
    caution: f64,
}

/// A step that the line search accepted.
struct Step {
    point: Point,
    length: f64,
}

impl Newton {
    pub fn new(problem: &Problem) -> Self {
        let costs = Costs::of(problem);
        let stores = problem.len() <= MAX_GRAM
            && 2.0 * costs.gram + 6.0 * costs.solve < knob("PASSES", 60.0) * costs.pass + 2e5;
        let extreme = |size: f64| !(1e-10..1e10).contains(&size);
        let precise = !problem.source.shape().is_dense()
            || costs.gram < 1e5
            || extreme(problem.units.curvature())
            || problem.columns.iter().any(|column| extreme(column.magnitude()));
        Self {
            costs,
            stores,
            gram: None,
            precise,
            caution: if problem.criterion.loss.is_convex() { 0.01 } else { 1.0 },
        }
    }

    /// Steps until the error is at most `goal` or stops falling. `tol` only scales the progress.
    pub fn run(
        &mut self,
        problem: &Problem,
        alpha: f64,
        mut point: Point,
        goal: f64,
        tol: f64,
        watch: &mut Watch,
    ) -> Result<Reached> {
        let mut certificate = problem.certify(alpha, &point);
        let (mut nearest, mut idle) = (certificate.distance, 0);
        let mut status = Status::EpochLimit;
        for _ in 0..MAX_STEPS {
            let error = certificate.error();
            note(|| {
                format!(
                    "  newton: objective {:.9} error {error:.1e} distance {:.1e} nonzeros {} caution {:.0e}",
                    certificate.objective,
                    certificate.distance,
                    point.w.iter().filter(|w| **w != 0.0).count(),
                    self.caution
                )
            });
            watch.progress("finishing", error.ln() / tol.max(1e-16).ln());
            let met = if goal > 0.0 {
                error <= goal
            } else {
                certificate.distance < 1e-14 && error <= tol
            };
            if met || idle >= if error <= tol { 2 } else { 8 } || watch.monitor.interrupted() {
                status = if met {
                    Status::Converged
                } else if watch.monitor.interrupted() {
                    Status::Interrupted
                } else {
                    Status::Stalled
                };
                break;
            }

            let fresh = self.gram.is_none();
            let Some(Step { point: next, length }) =
                self.step(problem, alpha, &point, &certificate, goal, watch.monitor)?
            else {
                // A stale Hessian, too little caution or too few digits: each gets its turn.
                (self.gram, self.precise, idle) = (None, self.precise || fresh, idle + 1);
                self.caution =
                    if fresh { (30.0 * self.caution).clamp(0.03, 1.0) } else { self.caution };
                continue;
            };
            let reached = problem.certify(alpha, &next);
            let contraction = reached.distance / certificate.distance;
            let lower = reached.objective < certificate.objective * (1.0 - 1e-13);
            idle = if lower || reached.distance < 0.7 * nearest { 0 } else { idle + 1 };
            nearest = nearest.min(reached.distance);
            if fresh {
                self.caution = if length < 1.0 {
                    (4.0 * self.caution).clamp(0.01, 1.0)
                } else {
                    self.caution * knob("CAUT", 0.25)
                };
                self.precise |= length == 1.0 && contraction > 0.5 && reached.distance < 1e-3;
            }
            // The dearer a new Gram matrix is, the slower the progress that keeps the old one.
            let keep_below = (knob("KEEP", 0.1) * self.costs.gram
                / (self.costs.pass + self.costs.solve))
                .min(0.5);
            if length < 1.0 || contraction.is_nan() || contraction > keep_below {
                self.gram = None;
            }
            (point, certificate) = (next, reached);
            watch.stepped(certificate.objective, &point.w[..problem.weights()]);
        }
        Ok(Reached { point, certificate, status })
    }

    fn step(
        &mut self,
        problem: &Problem,
        alpha: f64,
        point: &Point,
        certificate: &Certificate,
        goal: f64,
        monitor: &dyn Monitor,
    ) -> Result<Option<Step>> {
        if self.stores && self.gram.is_none() {
            self.gram = Some(Gram::new(problem, &point.w, self.caution, self.precise)?);
            note(|| {
                format!(
                    "    gram precise {} predicted {:.2} ms, pass {:.2}",
                    self.precise,
                    self.costs.gram / 1e6,
                    self.costs.pass / 1e6
                )
            });
        }
        let products;
        let (hessian, reduction): (&dyn Hessian, f64) = match &self.gram {
            Some(gram) => {
                (gram, if self.costs.solve < self.costs.pass + 1e4 { 1e-5 } else { 0.01 })
            }
            None => {
                products = Products::new(problem, &point.w, self.caution)?;
                (
                    &products,
                    (knob("FORCE", 1.0) * certificate.distance.sqrt())
                        .clamp(knob("FMIN", 0.01), 0.3),
                )
            }
        };
        let reduction = reduction.max(0.2 * goal / certificate.error()).min(0.3);
        let mut gradient = point.sums.gradient.clone();
        hessian.centring().centre(&mut gradient);
        let (penalty, x, slope) = (&problem.penalty, point.w.clone(), gradient.clone());
        let mut sub = Subproblem { penalty, alpha, hessian, x, slope, products: 0, monitor };
        sub.solve(reduction)?;
        note(|| format!("    solved with {} products", sub.products));

        let centred: Vec<f64> = sub.x.iter().zip(&point.w).map(|(x, w)| x - w).collect();
        let mut direction = centred.clone();
        hessian.centring().uncentre(&mut direction);
        // An ill-conditioned problem needs so many products that storing is cheaper after all.
        self.stores |= problem.len() <= MAX_GRAM
            && sub.products as f64 * self.costs.pass > self.costs.gram + 4.0 * self.costs.solve;
        let step = line_search(
            problem,
            alpha,
            point,
            &direction,
            certificate.objective,
            self.caution < 1.0,
        )?;

        if let (Some(gram), Some(Step { point: next, length: 1.0 })) = (&mut self.gram, &step)
            && certificate.distance > 1e-10
            && problem.criterion.loss != crate::linear::Loss::Squared
        {
            let mut change = next.sums.gradient.clone();
            gram.centring().centre(&mut change);
            change.iter_mut().zip(&gradient).for_each(|(change, before)| *change -= before);
            gram.learn(&centred, &change)?;
        }
        Ok(step)
    }
}

/// Backtracks until the objective falls by a fair share of what its slope promises.
fn line_search(
    problem: &Problem,
    alpha: f64,
    from: &Point,
    direction: &[f64],
    objective: f64,
    may_retry: bool,
) -> Result<Option<Step>> {
    let along = |length: f64| {
        from.w.iter().zip(direction).map(|(w, d)| w + length * d).collect::<Vec<f64>>()
    };
    let slope = dot(&from.sums.gradient, direction);
    let promised = slope + problem.penalty.change(alpha, &from.w, &along(1.0));
    let noise = 1e-13 * objective;
    if promised.is_nan() || promised > noise || direction.iter().all(|&d| d == 0.0) {
        return Ok(None);
    }
    let mut length = 1.0;
    for _ in 0..if may_retry { 4 } else { 25 } {
        let point = problem.evaluate(along(length))?;
        // A tiny change is lost in the loss's rounding, but the trapezoid rule still shows it.
        let mut rise = point.sums.totals.loss - from.sums.totals.loss;
        if rise.abs() < 1e-9 * objective {
            rise = 0.5 * length * (slope + dot(&point.sums.gradient, direction));
        }
        rise += problem.penalty.change(alpha, &from.w, &point.w);
        if rise <= 0.01 * length * promised + 1e-3 * noise {
            return Ok(Some(Step { point, length }));
        }
        let parabola = -0.5 * promised * length / (rise - length * promised);
        length *= if parabola.is_nan() { 0.1 } else { parabola.clamp(0.1, 0.5) };
    }
    Ok(None)
}
