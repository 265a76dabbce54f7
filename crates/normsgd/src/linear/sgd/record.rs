//! A stochastic method's state as it is stored, in checkpoints and in a stream's own record.
//!
//! These structs are a file format, and the live ones are not. A field may be added only with a
//! default. Format 1 had more fields, which the problem gives, and they are passed over.

use super::run::Run;
use super::state::{State, Tally};
use super::tuning::Tuning;
use crate::Schedule;
use crate::driver::Driver;
use crate::error::{Result, ensure};
use crate::linear::problem::Problem;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DescentRecord {
    pub(super) run: RunRecord,
    pub(super) driver: Driver,
    pub(super) restarts: usize,
    pub(super) next_check: u64,
    pub(super) early_end: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RunRecord {
    state: StateRecord,
    tuning: TuningRecord,
    tally: TallyRecord,
    steps: u64,
    prox_step: f64,
}

#[derive(Clone, Serialize, Deserialize)]
struct StateRecord {
    z: Vec<f32>,
    x: Vec<f32>,
    last: Vec<f32>,
    last_sums: Vec<f64>,
    intercepts: Vec<f64>,
    anchors: Vec<f64>,
    centres: Vec<f64>,
    #[serde(default)]
    fading: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct TuningRecord {
    batch: usize,
    schedule: Schedule,
    prox_step: f64,
    rows: f64,
    restraint: f64,
    adapts: bool,
    given_prox_step: Option<f64>,
    before: f64,
    chosen_at: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct TallyRecord {
    loss: f64,
    length: f64,
    agreement: f64,
}

impl From<&Run> for RunRecord {
    fn from(Run { state, tuning, tally, steps, prox_step }: &Run) -> Self {
        let Tuning {
            batch,
            schedule,
            prox_step: lambda,
            rows,
            restraint,
            adapts,
            given_prox_step,
            before,
            chosen_at,
        } = *tuning;
        Self {
            state: StateRecord {
                z: state.z.clone(),
                x: state.x.clone(),
                last: state.last.clone(),
                last_sums: state.last_sums.clone(),
                intercepts: state.intercepts.clone(),
                anchors: state.anchors.clone(),
                centres: state.centres.clone(),
                fading: state.fading,
            },
            tuning: TuningRecord {
                batch,
                schedule,
                prox_step: lambda,
                rows,
                restraint,
                adapts,
                given_prox_step,
                before,
                chosen_at,
            },
            tally: TallyRecord {
                loss: tally.loss,
                length: tally.length,
                agreement: tally.agreement,
            },
            steps: *steps,
            prox_step: *prox_step,
        }
    }
}

impl RunRecord {
    /// The run, to go on with the problem that it was on.
    pub fn resume(self, problem: &Problem, alpha: f64, plain: bool) -> Result<Run> {
        let fresh = State::new(problem, alpha, &vec![0.0; problem.len()], plain, 0.0);
        let lengths = |s: &State| {
            [
                s.z.len(),
                s.x.len(),
                s.last.len(),
                s.last_sums.len(),
                s.intercepts.len(),
                s.anchors.len(),
                s.centres.len(),
            ]
        };
        let expected = lengths(&fresh);
        let run = self.on(fresh);
        ensure!(lengths(&run.state) == expected, "the checkpoint has the weights of other columns");
        Ok(run)
    }

    /// The run without its problem, from which a stream goes on to the next batch.
    pub fn detached(self) -> Run {
        self.on(State::default())
    }

    /// `state` has what the problem gives.
    fn on(self, state: State) -> Run {
        let StateRecord { z, x, last, last_sums, intercepts, anchors, centres, fading } =
            self.state;
        let TuningRecord {
            batch,
            schedule,
            prox_step,
            rows,
            restraint,
            adapts,
            given_prox_step,
            before,
            chosen_at,
        } = self.tuning;
        let TallyRecord { loss, length, agreement } = self.tally;
        Run {
            state: State { z, x, last, last_sums, intercepts, anchors, centres, fading, ..state },
            tuning: Tuning {
                batch,
                schedule,
                prox_step,
                rows,
                restraint,
                adapts,
                given_prox_step,
                before,
                chosen_at,
            },
            tally: Tally { loss, length, agreement },
            steps: self.steps,
            prox_step: self.prox_step,
        }
    }
}
