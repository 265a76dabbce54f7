//! The comparison on low rank plus sparse, with sampled frames.

use super::search::{Found, Job, Muted, Run, Search};
use super::{Comparison, End, Grid, Problem, Trace};
use crate::error::ensure;
use crate::lowrank::{Decomposition, Matrix, Settings, fit, sampled_plan};
use crate::{Monitor, Result, Status};

/// The exact fit's relative gap, which single precision allows.
const EXACT: f64 = 1e-5;
/// The records of a trace. Each costs more than a step.
const RECORDS: u64 = 50;

/// Compares the methods on the robust PCA of `frames`, with a few sampled frames a step.
///
/// The settings' `step`, if any, is the middle of the grid. Their `method` and `tol` are not used.
pub fn lowrank(
    frames: Matrix,
    settings: &Settings,
    grid: &Grid,
    monitor: &dyn Monitor,
) -> Result<Comparison> {
    grid.check()?;
    ensure!(settings.schedule.is_none(), "a comparison chooses the steps, so it takes no schedule");
    let Settings { nuclear, l1, threads, .. } = *settings;
    let exact = Settings { nuclear, l1, threads, refit: false, ..Settings::default() };
    let tuned = fit(frames, &exact, monitor)?;
    let (nuclear, l1) = (Some(tuned.nuclear), Some(tuned.l1));
    let optimum = fit(frames, &Settings { nuclear, l1, tol: EXACT, ..exact }, monitor)?;

    let model = Settings { nuclear, l1, tol: 0.0, ..*settings };
    Settings { method: Some(Default::default()), ..model }.check()?;
    let epochs = settings.epochs.unwrap_or(crate::linear::Settings::EPOCHS as u64);
    let steps = epochs.saturating_mul(frames.rows().div_ceil(settings.batch) as u64);
    let run = |Job { method, step, prox_step, seed, traced, threads, .. }| {
        let settings = Settings {
            method: Some(method),
            step,
            prox_step: prox_step.or(model.prox_step),
            seed: model.seed.wrapping_add(seed),
            trace_every: traced.then_some(steps.div_ceil(RECORDS)),
            epochs: Some(epochs),
            threads,
            ..model
        };
        let found = fit(frames, &settings, &Muted(monitor))?;
        let finite = found.status != Status::Diverged && found.objective.is_finite();
        let (records, foreground) = found.trace.iter().map(|at| (at.record, at.foreground)).unzip();
        Ok(Run::<()> {
            plan: sampled_plan(method, frames.rows(), &settings),
            end: finite.then(|| end(&found)),
            trace: Trace { records, foreground },
            members: Vec::new(),
            kept: None,
        })
    };
    let search = Search {
        run: &run,
        grid,
        centre: settings.step,
        threads,
        reduces_variance: false,
        monitor,
    };
    let Found { methods, batch, .. } = search.all()?;
    let Decomposition { nuclear, l1, .. } = optimum;
    Ok(Comparison {
        problem: Problem::LowRank { frames: frames.rows(), pixels: frames.columns(), nuclear, l1 },
        optimum: end(&optimum),
        certified: optimum.gap <= 10.0 * EXACT,
        epochs: epochs as f64,
        batch,
        methods,
        picture: None,
    })
}

fn end(found: &Decomposition) -> End {
    let Decomposition { objective, foreground, .. } = *found;
    End { foreground: Some(foreground), ..End::new(objective, found.rank()) }
}
