//! The fast default: Norm-SGD on all frames, with S eliminated.
//!
//! With α = λ = 1 its step is L ← prox(X + clip(M − X, ν₂)), and z need not be kept. X is L carried
//! on along its last move, after Nesterov, which takes a third of the steps.

use super::certificate::{Certificate, dual_entry, sparse_share};
use super::factors::{Factors, Svd, convert, product32};
use super::tiles::{Data, Projection};
use super::tuning::Tuner;
use super::{Convex, Settings};
use crate::driver::{Driver, Iterate, Plan};
use crate::method::{NormSgd, Rule};
use crate::subspace::{Subspace, singular_from_gram};
use crate::{Measures, Method, Monitor, Progress, Result, Rng, Schedule, Status, Structure};
use faer::linalg::matmul::matmul;
use faer::{Accum, Par};
use std::ops::ControlFlow;

const DEFAULT_STEPS: u64 = 1000;
/// Steps between two looks at the noise.
const RETUNE_EVERY: u64 = 3;

struct FullBatch<'a> {
    data: Data<'a>,
    tuner: &'a mut Tuner,
    subspace: Subspace,
    l: Svd,
    previous: Svd,
    /// Steps since the momentum was last dropped.
    run: f64,
    /// A by-product of the last step: about the certificate of the point that it left.
    estimate: Option<Certificate>,
    sparse_shares: Vec<f64>,
}

pub fn solve(
    data: Data,
    start: Svd,
    tuner: &mut Tuner,
    settings: &Settings,
    monitor: &dyn Monitor,
) -> Result<Convex> {
    let mut driver = Driver::new(Plan {
        method: Method::NormSgd,
        schedule: Schedule::constant(1.0),
        prox_step: 1.0,
        samples: 0,
        batch: 1,
        sampling: settings.sampling,
        seed: settings.seed,
        tol: None,
        trace_every: settings.trace_every,
    })?;
    let mut point = FullBatch {
        data,
        tuner,
        subspace: Subspace::around(convert(start.factors.left.as_ref()).as_ref()),
        previous: start.clone(),
        l: start,
        run: 0.0,
        estimate: None,
        sparse_shares: Vec::new(),
    };
    let (limit, tol) = (settings.epochs.unwrap_or(DEFAULT_STEPS), settings.tol);
    let (status, certificate) = loop {
        driver.run(&mut point, driver.steps() + 1, |_, _| ControlFlow::Continue(()))?;
        let gap = point.estimate.map_or(1.0, |estimate| estimate.gap());
        monitor.progress(Progress {
            stage: "separating",
            done: gap.max(tol).clamp(1e-9, 1.0).ln() / tol.clamp(1e-9, 0.5).ln(),
        });
        if monitor.interrupted() {
            break (Status::Interrupted, point.certify(1.0, f64::INFINITY)?);
        } else if driver.steps() >= limit {
            let certificate = point.certify(tol, f64::INFINITY)?;
            let met = certificate.gap() <= tol;
            break (if met { Status::Converged } else { Status::EpochLimit }, certificate);
        }
        let due = gap <= tol || driver.steps().is_multiple_of(RETUNE_EVERY);
        if due && point.tuner.retune(&point.l) {
            (point.run, point.estimate) = (0.0, None);
        } else if gap <= tol {
            let certificate = point.certify(tol, tol)?;
            if certificate.gap() <= tol {
                break (Status::Converged, certificate);
            }
        }
    };
    let (steps, epochs, records) = (driver.steps(), driver.epochs(), driver.finish(&mut point)?);
    let FullBatch { l, subspace, sparse_shares, .. } = point;
    Ok(Convex {
        l,
        subspace,
        status,
        certificate,
        steps,
        epochs,
        records,
        sparse_shares,
        sparse_share: None,
    })
}

impl FullBatch<'_> {
    /// Applies `rule` at `x`, and projects the resulting z.
    fn advance(&self, x: &Factors, rule: impl Rule) -> Result<Projection<3>> {
        let l1 = self.tuner.penalties.l1 as f32;
        self.data.project(&self.subspace, |tile| {
            tile.map(&self.data, x, move |x, residual| {
                let (y, terms) = dual_entry(x, residual, l1);
                (rule.advance(x, x, -y), terms)
            })
        })
    }

    fn certify(&self, tol: f64, give_up: f64) -> Result<Certificate> {
        Certificate::of(&self.data, self.tuner.penalties, &self.l, &self.subspace, tol, give_up)
    }
}

impl Iterate for FullBatch<'_> {
    fn step(&mut self, _batch: &[u32], _rng: &mut Rng, rule: impl Rule) -> Result<()> {
        let (momentum, nuclear) = (self.run / (self.run + 3.0), self.tuner.penalties.nuclear);
        let x = self.l.factors.combined(
            1.0 + momentum as f32,
            &self.previous.factors,
            -momentum as f32,
        );
        let norm =
            (1.0 + momentum) * self.l.nuclear_norm() - momentum * self.previous.nuclear_norm();
        let z = self.advance(&x, rule)?;
        let threshold = rule.prox_step() * nuclear;
        let rank = z.ritz.rank(threshold);
        self.previous = std::mem::replace(&mut self.l, z.shrunk(rank, threshold));

        // Y = Z − X, so its norm within the subspace takes no pass of its own.
        let mut y = z.coordinates;
        let along = product32(x.left.transpose(), convert(self.subspace.basis()).as_ref());
        matmul(&mut y, Accum::Add, &x.right, along, -1.0, Par::Seq);
        let gram = convert(product32(y.transpose(), y.as_ref()).as_ref());
        let estimate =
            Certificate::new(z.sums, norm, singular_from_gram(gram.as_ref())?.0[0], nuclear);
        let overshot = self.estimate.is_some_and(|last| estimate.objective > last.objective);
        (self.run, self.estimate) = (if overshot { 0.0 } else { self.run + 1.0 }, Some(estimate));
        self.subspace.advance(&z.ritz, rank);
        Ok(())
    }

    fn structure(&self) -> Structure {
        Structure::count(self.l.values.len())
    }

    fn measure(&mut self, _prox_step: Option<f64>) -> Result<Measures> {
        let penalties = self.tuner.penalties;
        let z = self.advance(&self.l.factors, NormSgd { step: 1.0, prox_step: 1.0 })?;
        let next = z.shrunk(z.ritz.rank(penalties.nuclear), penalties.nuclear);
        self.sparse_shares.push(sparse_share(&self.data, &self.l, penalties.l1));
        Ok(Measures {
            objective: Some(z.sums[0] + penalties.nuclear * self.l.nuclear_norm()),
            residual: Some(self.l.factors.distance(&next.factors)),
            ..Measures::default()
        })
    }

    fn is_finite(&self) -> bool {
        self.l.nuclear_norm().is_finite()
    }
}
