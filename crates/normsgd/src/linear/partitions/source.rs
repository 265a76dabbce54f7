//! Sums over all the parts.

use super::parts::Partitions;
use super::request::{Answer, Change, Question, Request, Transform};
use crate::error::{Result, ensure};
use crate::linear::data::{Parts, Query, Reply, Sample, Weighting};
use crate::linear::loss::{Criterion, Totals};
use crate::linear::matrix::Moments;
use crate::linear::problem::{Curvature, Fidelity, Shape, Smooth, Sums};
use crate::linear::scores::ScoreSums;
use crate::{Monitor, Silent};
use std::{ops::Range, sync::Arc};

#[derive(Clone)]
pub(crate) struct Partitioned<'a> {
    pub parts: Arc<dyn Partitions>,
    weighting: Weighting,
    total: f64,
    /// Once it is interrupted, every pass fails.
    monitor: &'a dyn Monitor,
}

impl<'a> Partitioned<'a> {
    /// All the rows, with the targets as they were given.
    pub fn new(parts: Arc<dyn Partitions>) -> Self {
        Self { parts, weighting: Weighting::default(), total: 1.0, monitor: &Silent }
    }

    /// These of its rows.
    pub fn sample(&self, sample: &Sample, monitor: &'a dyn Monitor) -> Self {
        let (weighting, total) = (sample.weighting.clone(), sample.statistics.weight);
        Self { parts: self.parts.clone(), weighting, total, monitor }
    }

    pub(super) fn ask_some(&self, question: Question, parts: Range<usize>) -> Result<Answer> {
        ensure!(!self.monitor.interrupted(), "interrupted");
        let request = Request { weighting: self.weighting.clone(), total: self.total, question };
        self.parts.ask(&request, parts)
    }

    fn ask(&self, question: Question) -> Result<Answer> {
        self.ask_some(question, 0..self.parts.layout().partitions)
    }

    fn changed(&self, change: Change) -> Result<Self> {
        ensure!(!self.monitor.interrupted(), "interrupted");
        Ok(Self { parts: self.parts.transform(&Transform(change))?, ..self.clone() })
    }

    pub fn fingerprint(&self) -> Result<u64> {
        Ok(self.ask(Question::Fingerprint)?.hash)
    }

    pub fn moments(
        &self,
        criterion: Criterion,
        intercept: &[f64],
    ) -> Result<(Totals, Vec<Moments>)> {
        let Answer { totals, mut sums, .. } =
            self.ask(Question::Moments { criterion, intercept: intercept.to_vec() })?;
        sums.shrink_to_fit();
        Ok((totals, bytemuck::cast_vec(sums)))
    }

    pub fn score(&self, criterion: Criterion, w: &[f64], ranked: bool) -> Result<ScoreSums> {
        Ok(self.ask(Question::Score { criterion, ranked, w: w.to_vec() })?.scores)
    }

    pub fn select(&self, columns: &[u32], narrow: bool) -> Result<Self> {
        self.changed(Change::Restrict { columns: columns.to_vec(), narrow })
    }

    pub fn shifted(&self, shifts: &[f64]) -> Result<Self> {
        self.changed(Change::Shift(shifts.to_vec()))
    }
}

impl Parts for Partitioned<'_> {
    fn query(&self, weighting: &Weighting, query: Query) -> Result<Reply> {
        let rows = Self { weighting: weighting.clone(), ..self.clone() };
        Ok(rows.ask(Question::Targets(query))?.reply)
    }
}

impl Smooth for Partitioned<'_> {
    fn shape(&self) -> Shape {
        let layout = self.parts.layout();
        Shape {
            rows: layout.rows,
            columns: layout.columns,
            stored: layout.stored,
            single: layout.single,
            partitions: layout.partitions,
            memory: layout.memory,
            round_seconds: layout.round_seconds,
        }
    }

    fn evaluate(&self, criterion: Criterion, w: &[f64]) -> Result<Sums> {
        let Answer { totals, sums, .. } =
            self.ask(Question::Evaluate { criterion, w: w.to_vec() })?;
        Ok(Sums { totals, gradient: sums })
    }

    fn curvature(&self, criterion: Criterion, w: &[f64], damping: f64) -> Result<Curvature<'_>> {
        let mut diagonal = self.ask(Question::Diagonal { criterion, w: w.to_vec(), damping })?.sums;
        let (coupling, w) = (diagonal.split_off(w.len()), w.to_vec());
        let product = move |v: &[f64]| {
            Ok(self
                .ask(Question::Product { criterion, w: w.clone(), damping, v: v.to_vec() })?
                .sums)
        };
        Ok(Curvature { diagonal, coupling, product: Box::new(product) })
    }

    fn gram(
        &self,
        criterion: Criterion,
        w: &[f64],
        columns: &[u32],
        damping: f64,
        fidelity: Fidelity,
    ) -> Result<Vec<f64>> {
        Ok(self
            .ask(Question::Gram {
                criterion,
                w: w.to_vec(),
                columns: columns.to_vec(),
                damping,
                fidelity,
            })?
            .sums)
    }

    fn restrict<'s>(&self, columns: &[u32], narrow: bool) -> Result<Arc<dyn Smooth + 's>>
    where
        Self: 's,
    {
        Ok(Arc::new(self.select(columns, narrow)?))
    }
}
