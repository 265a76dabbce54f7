//! What a fit tells the outside while it runs, and what it counts.

use crate::driver::Driver;
use crate::{Measures, Monitor, Progress, Record, Structure};
use std::time::Instant;

pub(crate) struct Watch<'a> {
    pub monitor: &'a dyn Monitor,
    /// Whether to report progress. One fit among many leaves that to its caller.
    pub reports: bool,
    pub trace: Option<Vec<Record>>,
    pub epochs: f64,
    pub newton_steps: usize,
    /// Present when the method itself is under study: it then gets one try, and its driver is kept.
    pub probe: Option<Vec<Driver>>,
    /// When the last record was made, and its structure.
    last: (Instant, Structure),
}

impl<'a> Watch<'a> {
    pub fn new(monitor: &'a dyn Monitor, reports: bool, traces: bool) -> Self {
        let last = (Instant::now(), Structure::default());
        Self {
            monitor,
            reports,
            trace: traces.then(Vec::new),
            epochs: 0.0,
            newton_steps: 0,
            probe: None,
            last,
        }
    }

    pub fn probes(&self) -> bool {
        self.probe.is_some()
    }

    pub fn progress(&self, stage: &'static str, done: f64) {
        if self.reports {
            self.monitor.progress(Progress { stage, done: done.clamp(0.0, 1.0) });
        }
    }

    /// Takes over the records of a stochastic method.
    pub fn descended(&mut self, epochs: f64, records: &[Record]) {
        self.epochs += epochs;
        self.trace.iter_mut().for_each(|trace| records.clone_into(trace));
        self.last.0 = Instant::now();
    }

    /// Counts a Newton step, and continues the trace with it.
    pub fn stepped(&mut self, objective: f64, weights: &[f64]) {
        self.newton_steps += 1;
        let Some(trace) = &mut self.trace else { return };
        let (step, seconds, changed) =
            trace.last().map_or((0, 0.0, 0), |r| (r.step, r.seconds, r.last_change));
        let structure = Structure::support(weights);
        trace.push(Record {
            step: step + 1,
            epoch: self.epochs,
            seconds: seconds + self.last.0.elapsed().as_secs_f64(),
            measures: Measures { objective: Some(objective), ..Measures::default() },
            structure: structure.size,
            last_change: if structure == self.last.1 { changed } else { step + 1 },
        });
        self.last = (Instant::now(), structure);
    }
}
