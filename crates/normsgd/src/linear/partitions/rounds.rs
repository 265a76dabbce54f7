//! A stochastic method over parts: in each round some parts continue from the same z, and their
//! results are averaged. It is z that is averaged, since an average of sparse x is not sparse.

use super::request::{LocalEpoch, Question};
use super::source::Partitioned;
use crate::error::ensure;
use crate::linear::problem::Problem;
use crate::linear::sgd::{Descended, Options, Run, RunRecord, SETTLING_EPOCHS, Saver, is_settled};
use crate::linear::watch::Watch;
use crate::{Method, Record, Result, Rng, Status};
use rand::{SeedableRng, seq::SliceRandom};
use serde::{Deserialize, Serialize};
use std::time::Instant;

/// How far the rounds have come.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Rounds<R> {
    run: Option<R>,
    round: u64,
    rows_seen: f64,
    trace: Vec<Record>,
}

/// The same as a checkpoint holds it.
pub(crate) type RoundsRecord = Rounds<RunRecord>;

impl Rounds<Run> {
    fn record(&self) -> RoundsRecord {
        let Self { round, rows_seen, .. } = *self;
        Rounds {
            run: self.run.as_ref().map(RunRecord::from),
            round,
            rows_seen,
            trace: self.trace.clone(),
        }
    }
}

pub(crate) fn descend(
    source: &Partitioned,
    problem: &Problem,
    alpha: f64,
    start: &[f64],
    options: &Options,
    saver: Option<&dyn Saver<RoundsRecord>>,
    watch: &mut Watch,
) -> Result<Descended> {
    ensure!(
        options.method != Method::Rda,
        "rda needs the data in memory, since it averages all its gradients"
    );
    let layout = source.parts.layout();
    let (at_once, rows) = (layout.at_once.clamp(1, layout.partitions), layout.rows as f64);
    let per_epoch = layout.partitions.div_ceil(at_once);
    // Before the finish, the structure of tall data shows in part of an epoch.
    let until_settled = options.finishes && options.epochs.is_none();
    let share = if until_settled && rows > 1e5 {
        (SETTLING_EPOCHS.1 * per_epoch as f64).min(1.0)
    } else {
        1.0
    };
    let last = (options.most_epochs() * per_epoch as f64).ceil() as u64;

    let mut at = Rounds { run: None, round: 0, rows_seen: 0.0, trace: Vec::new() };
    if let Some(Rounds { run, round, rows_seen, trace }) = saver.and_then(Saver::take) {
        let run = run.map(|run| run.resume(problem, alpha, options.plain)).transpose()?;
        at = Rounds { run, round, rows_seen, trace };
    }
    let mut clock = Instant::now();
    let settled = |at: &Rounds<Run>| {
        until_settled
            && at.run.as_ref().is_some_and(|run| {
                is_settled(problem, at.rows_seen, 1.001 * at.rows_seen / rows, run.used())
            })
    };
    while at.round < last && !settled(&at) && !watch.monitor.interrupted() {
        watch.progress("descending", at.round as f64 / last as f64);
        let mut order: Vec<usize> = (0..layout.partitions).step_by(at_once).collect();
        order.shuffle(&mut Rng::seed_from_u64(
            options.seed.wrapping_add(at.round / per_epoch as u64),
        ));
        let first = order[at.round as usize % per_epoch];
        let local = LocalEpoch {
            outline: problem.outline.clone(),
            alpha,
            start: at.run.as_ref().map_or_else(|| start.to_vec(), |run| run.w(problem)),
            earlier: at.run.clone(),
            options: Options {
                seed: options.seed.wrapping_add(at.round),
                epochs: Some(if at.round == 0 { share } else { 1.0 }),
                trace: false,
                ..*options
            },
            rows: layout.rows,
        };
        let answer = source.ask_some(
            Question::Descend(Box::new(local)),
            first..layout.partitions.min(first + at_once),
        )?;
        at.round += 1;
        if let Some((mut run, seen)) = answer.run {
            if at_once > 1 {
                run.take_prox(problem, alpha);
            }
            // A record costs a pass over all the parts, so there are about two an epoch.
            if options.trace
                && (at.round.is_multiple_of(per_epoch.div_ceil(2) as u64) || at.round == last)
            {
                let epoch = (at.rows_seen + seen) / rows;
                at.trace.push(run.record(
                    problem,
                    alpha,
                    options,
                    at.trace.last(),
                    epoch,
                    clock.elapsed().as_secs_f64(),
                )?);
                clock = Instant::now();
            }
            (at.run, at.rows_seen) = (Some(run), at.rows_seen + seen);
        }
        saver.map(|saver| saver.save(false, &|| at.record())).transpose()?;
    }
    saver.map(|saver| saver.save(true, &|| at.record())).transpose()?;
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
