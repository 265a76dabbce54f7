//! Partitions as the solver's source.

use super::request::{Answer, Change, Question, Request, Transform, Weighing};
use super::{Partitions, rounds};
use crate::Result;
use crate::linear::Settings;
use crate::linear::descent::Descended;
use crate::linear::loss::{Criterion, Totals};
use crate::linear::matrix::Moments;
use crate::linear::problem::Problem;
use crate::linear::source::{Curvature, Fidelity, Shape, Source, Sums};
use crate::linear::watch::Watch;
use std::sync::Arc;

pub(in crate::linear) struct Partitioned {
    pub(super) parts: Arc<dyn Partitions>,
    pub(super) weighing: Weighing,
}

impl Partitioned {
    pub(super) fn request(&self, question: Question) -> Request {
        Request { weighing: self.weighing.clone(), question }
    }

    pub(super) fn ask(&self, question: Question) -> Result<Answer> {
        self.parts.ask(&self.request(question), 0..self.parts.layout().partitions)
    }

    pub fn fingerprint(&self) -> Result<u64> {
        Ok(self.ask(Question::Fingerprint)?.hash)
    }

    fn changed(&self, change: Change) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(Self {
            parts: self.parts.transform(&Transform(change))?,
            weighing: self.weighing.clone(),
        }))
    }
}

impl Source for Partitioned {
    fn shape(&self) -> Shape {
        let super::Layout {
            partitions, rows, columns, stored, single, memory, round_seconds, ..
        } = self.parts.layout();
        Shape { rows, columns, stored, single, partitions, memory, round_seconds }
    }

    fn survey(&self, criterion: Criterion, intercept: &[f64]) -> Result<(Totals, Vec<Moments>)> {
        let Answer { totals, mut sums, .. } =
            self.ask(Question::Survey { criterion, intercept: intercept.to_vec() })?;
        sums.shrink_to_fit();
        Ok((totals, bytemuck::cast_vec(sums)))
    }

    fn evaluate(&self, criterion: Criterion, w: &[f64]) -> Result<Sums> {
        let Answer { totals, sums, .. } =
            self.ask(Question::Evaluate { criterion, w: w.to_vec() })?;
        Ok(Sums { totals, gradient: sums })
    }

    fn curvature(&self, criterion: Criterion, w: &[f64], caution: f64) -> Result<Curvature<'_>> {
        let mut diagonal = self.ask(Question::Diagonal { criterion, w: w.to_vec(), caution })?.sums;
        let (coupling, w) = (diagonal.split_off(w.len()), w.to_vec());
        let product = move |v: &[f64]| {
            Ok(self
                .ask(Question::Product { criterion, w: w.clone(), caution, v: v.to_vec() })?
                .sums)
        };
        Ok(Curvature { diagonal, coupling, product: Box::new(product) })
    }

    fn gram(
        &self,
        criterion: Criterion,
        w: &[f64],
        columns: &[u32],
        caution: f64,
        fidelity: Fidelity,
    ) -> Result<Vec<f64>> {
        Ok(self
            .ask(Question::Gram {
                criterion,
                w: w.to_vec(),
                columns: columns.to_vec(),
                caution,
                fidelity,
            })?
            .sums)
    }

    fn descend(
        &self,
        problem: &Problem,
        alpha: f64,
        start: &[f64],
        settings: &Settings,
        watch: &mut Watch,
    ) -> Result<Descended> {
        rounds::descend(self, problem, alpha, start, settings, watch)
    }

    fn restrict(&self, columns: &[u32], narrow: bool) -> Result<Arc<dyn Source>> {
        self.changed(Change::Restrict { columns: columns.to_vec(), narrow })
    }

    fn shift(&self, shifts: &[f64]) -> Result<Arc<dyn Source>> {
        self.changed(Change::Shift(shifts.to_vec()))
    }
}
