//! A stochastic method over parts: in each round some parts continue from the same z, and their
//! results are averaged. It is z that is averaged, since an average of sparse x is not sparse.

use super::request::{Leg, Question};
use super::source::Partitioned;
use crate::error::ensure;
use crate::linear::checkpoint::Position;
use crate::linear::descent::{Descended, Run, SETTLING_EPOCHS, epochs, is_settled};
use crate::linear::problem::Problem;
use crate::linear::watch::Watch;
use crate::linear::{Settings, Solver, Standardize};
use crate::{Record, Result, Rng, Status};
use rand::{SeedableRng, seq::SliceRandom};
use serde::{Deserialize, Serialize};
use std::time::Instant;

/// How far the rounds have come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::linear) struct Rounds {
    run: Option<Run>,
    round: u64,
    rows_seen: f64,
    trace: Vec<Record>,
}

pub(super) fn descend(
    source: &Partitioned,
    problem: &Problem,
    alpha: f64,
    start: &[f64],
    settings: &Settings,
    watch: &mut Watch,
) -> Result<Descended> {
    ensure!(
        settings.method != Solver::Rda,
        "rda needs the data in memory, since it averages all its gradients"
    );
    let (layout, mut keeper) = (source.parts.layout(), watch.keeper.take());
    let (at_once, rows) = (layout.at_once.clamp(1, layout.partitions), layout.rows as f64);
    let per_epoch = layout.partitions.div_ceil(at_once);
    // The penalty travels in the outline.
    let light = Settings {
        groups: None,
        penalty_weights: None,
        standardize: Standardize::All(false),
        trace: false,
        ..settings.clone()
    };
    // Before the finish, the structure of tall data shows in part of an epoch.
    let until_settled = settings.finishes() && settings.epochs.is_none();
    let share = if until_settled && rows > 1e5 {
        (SETTLING_EPOCHS.1 * per_epoch as f64).min(1.0)
    } else {
        1.0
    };
    let last = (epochs(settings) * per_epoch as f64).ceil() as u64;

    let mut at = match keeper.as_mut().and_then(|keeper| keeper.position.take()) {
        Some(Position::InRounds(rounds)) => *rounds,
        _ => Rounds::default(),
    };
    let mut clock = Instant::now();
    let settled = |at: &Rounds| {
        until_settled
            && at.run.as_ref().is_some_and(|run| {
                is_settled(problem, at.rows_seen, 1.001 * at.rows_seen / rows, run.used())
            })
    };
    while at.round < last && !settled(&at) && !watch.monitor.interrupted() {
        watch.progress("descending", at.round as f64 / last as f64);
        let mut order: Vec<usize> = (0..layout.partitions).step_by(at_once).collect();
        order.shuffle(&mut Rng::seed_from_u64(
            settings.seed.wrapping_add(at.round / per_epoch as u64),
        ));
        let first = order[at.round as usize % per_epoch];
        let leg = Leg {
            outline: problem.outline.clone(),
            alpha,
            start: at.run.as_ref().map_or_else(|| start.to_vec(), |run| run.w(problem)),
            earlier: at.run.clone(),
            settings: Settings {
                seed: settings.seed.wrapping_add(at.round),
                epochs: Some(if at.round == 0 { share } else { 1.0 }),
                ..light.clone()
            },
            rows: layout.rows,
        };
        let answer = source.parts.ask(
            &source.request(Question::Descend(Box::new(leg))),
            first..layout.partitions.min(first + at_once),
        )?;
        at.round += 1;
        if let Some((mut run, seen)) = answer.run {
            if at_once > 1 {
                run.take_prox(problem, alpha);
            }
            // A record costs a pass over all the parts, so there are about two an epoch.
            if settings.trace
                && (at.round.is_multiple_of(per_epoch.div_ceil(2) as u64) || at.round == last)
            {
                let epoch = (at.rows_seen + seen) / rows;
                at.trace.push(run.record(
                    problem,
                    alpha,
                    settings,
                    at.trace.last(),
                    epoch,
                    clock.elapsed().as_secs_f64(),
                )?);
                clock = Instant::now();
            }
            (at.run, at.rows_seen) = (Some(run), at.rows_seen + seen);
        }
        keeper.iter().try_for_each(|keeper| {
            keeper.keep(false, || Position::InRounds(Box::new(at.clone())))
        })?;
    }
    keeper
        .iter()
        .try_for_each(|keeper| keeper.keep(true, || Position::InRounds(Box::new(at.clone()))))?;
    watch.descended(at.rows_seen / rows, &at.trace);
    let status = if watch.monitor.interrupted() { Status::Interrupted } else { Status::EpochLimit };
    Ok(match at.run {
        Some(run) => run.descended(problem, status),
        None => Descended::unmoved(
            problem,
            start,
            if last > 0 && status == Status::EpochLimit { Status::Diverged } else { status },
        ),
    })
}
