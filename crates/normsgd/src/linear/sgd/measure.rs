//! The measures of a stochastic method's point, for its trace.

use super::state::State;
use crate::linear::problem::Problem;
use crate::real::norm;
use crate::{Measures, Result};

impl State {
    /// The normal map and the natural residual are those of the centred columns, in their own
    /// units. The merit is that of the scaled variables, in which the method runs.
    pub fn measure(
        &self,
        problem: &Problem,
        alpha: f64,
        prox_step: Option<f64>,
    ) -> Result<Measures> {
        let (weights, outputs) = (problem.weights(), problem.outputs());
        let point = problem.evaluate(self.w(problem))?;
        let (w, mut g) = (&point.w, point.sums.gradient.clone());
        for i in (0..weights).filter(|_| problem.intercept) {
            g[i] -= self.centre(i) * g[weights + i % outputs];
        }
        let objective = point.sums.totals.loss + problem.penalty.value(alpha, w);
        let mut next = vec![0.0; w.len()];
        problem.penalty.minimise(alpha, |i, _| (w[i] - g[i], 1.0), &mut next);
        let residual = norm(w.iter().zip(next).map(|(w, next)| w - next));
        let mut measures = Measures {
            objective: Some(objective),
            residual: Some(residual),
            ..Measures::default()
        };
        if let Some(lambda) = prox_step {
            let metric =
                |i: usize| if i < weights { self.metric(i) } else { self.intercept_metric() };
            let pull = |i: usize| {
                if i < weights {
                    f64::from(self.z[i] - self.x[i]) / (lambda * metric(i))
                } else {
                    0.0
                }
            };
            let normal_map =
                (0..w.len()).filter(|&i| metric(i) > 0.0).map(|i| (g[i] + pull(i), metric(i)));
            let scaled = norm(normal_map.clone().map(|(entry, metric)| entry * metric.sqrt()));
            measures.normal_map = Some(norm(normal_map.map(|(entry, _)| entry)));
            measures.merit = Some(crate::trace::merit(
                objective,
                scaled,
                lambda,
                2.0 * problem.units.curvature * self.trace,
            ));
        }
        Ok(measures)
    }
}
