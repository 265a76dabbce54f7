//! The fast default: Norm-SGD on all frames, with S eliminated.
//!
//! With α = λ = 1 its step is L ← prox(X + clip(M − X, ν₂)), and z need not be kept. X is L carried
//! on along its last move, after Nesterov, which takes a third of the steps.

use super::Settings;
use super::certificate::{Certificate, dual_entry, sparse_share};
use super::decomposition::{Parts, Solved};
use super::factors::{Factors, Svd, convert, product32};
use super::refit::{Refit, refit};
use super::tiles::{Data, Projection};
use super::tuning::{Remainder, Tuner};
use crate::driver::{Driver, Iterate, Plan};
use crate::method::{NormSgd, Rule};
use crate::subspace::{Subspace, eigen_roots};
use crate::{Measures, Method, Monitor, Progress, Result, Rng, Schedule, Status, Structure};
use faer::linalg::matmul::matmul;
use faer::{Accum, Par};
use std::ops::ControlFlow;

const DEFAULT_STEPS: u64 = 1000;
/// Steps between two looks at the noise.
const RETUNE_EVERY: u64 = 3;
/// The least and the most by which a look lowers the penalties. A step moves an entry of L by at
/// most ν₂, so L must keep up.
const GENTLY: [f64; 2] = [1.2, 3.0];
/// The same after a refit, which leaves L little way to go, but costs another.
const AT_ONCE: [f64; 2] = [2.0, f64::INFINITY];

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
    remainder: Remainder,
    /// The rank at each of the last two looks that lowered the penalties.
    ranks: [usize; 2],
    sparse_shares: Vec<f64>,
}

pub fn solve(
    data: Data,
    start: Svd,
    tuner: &mut Tuner,
    settings: &Settings,
    monitor: &dyn Monitor,
) -> Result<Solved> {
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
        remainder: Remainder { next: 0.0, square: 0.0 },
        ranks: [0; 2],
        sparse_shares: Vec::new(),
    };
    let (limit, tol) = (settings.epochs.unwrap_or(DEFAULT_STEPS), settings.tol);
    let (status, certificate, refitted) = loop {
        driver.run(&mut point, driver.steps() + 1, |_, _| ControlFlow::Continue(()))?;
        let gap = point.estimate.map_or(1.0, |estimate| estimate.gap());
        monitor.progress(Progress {
            stage: "separating",
            done: gap.max(tol).clamp(1e-9, 1.0).ln() / tol.clamp(1e-9, 0.5).ln(),
        });
        let (interrupted, due) =
            (monitor.interrupted(), gap <= tol || driver.steps().is_multiple_of(RETUNE_EVERY));
        let last = interrupted || driver.steps() >= limit;
        if !last && ((due && point.retune()) || gap > tol) {
            continue;
        }
        let certificate = point
            .certify(if interrupted { 1.0 } else { tol }, if last { f64::INFINITY } else { tol })?;
        let status = match certificate.gap() <= tol {
            _ if interrupted => Status::Interrupted,
            true => Status::Converged,
            false if last => Status::EpochLimit,
            false => continue,
        };
        if !settings.refit && (last || !point.tuner.is_free()) {
            break (status, certificate, None);
        }
        // Only the refit shows the true noise, and the components that shrinkage and outliers hid.
        let found = refit(&data, &point.l, point.subspace.clone(), point.tuner, monitor)?;
        if last || !point.descend(&found, settings.refit) {
            let status = if monitor.interrupted() { Status::Interrupted } else { status };
            break (status, certificate, settings.refit.then_some(found.parts));
        }
    };
    let (steps, epochs, records) = (driver.steps(), driver.epochs(), driver.finish(&mut point)?);
    let FullBatch { l, sparse_shares, tuner, .. } = point;
    let l1 = tuner.penalties.l1;
    let parts = refitted.unwrap_or_else(|| Parts {
        sparse_share: sparse_share(&data, &l, l1),
        l,
        threshold: l1,
        shrinkage: l1,
    });
    Ok(Solved { parts, status, certificate, steps, epochs, records, sparse_shares })
}

impl FullBatch<'_> {
    /// Lowers the penalties if the last step left more than noise, and says so.
    fn retune(&mut self) -> bool {
        let Self { tuner, l, remainder, .. } = self;
        // An L that lags behind the penalties leaves structure too, but gains no rank.
        let gaining = l.values.len() > self.ranks[0] || l.values.is_empty();
        let lowered = gaining && tuner.has_structure(*remainder) && {
            tuner.measure(&l.grown(tuner.penalties.nuclear / tuner.observed).factors);
            tuner.lower(l.values.len(), GENTLY)
        };
        if lowered {
            (self.run, self.estimate, self.ranks) =
                (0.0, None, [self.ranks[1], self.l.values.len()]);
        }
        lowered
    }

    /// Starts again from `refit` at lower penalties, and says so. If `for_rank`, only to raise the rank.
    fn descend(&mut self, refit: &Refit, for_rank: bool) -> bool {
        let (tuner, l) = (&mut *self.tuner, &refit.parts.l);
        tuner.measure(&l.factors);
        let hidden = tuner.has_structure(refit.remainder)
            && refit.remainder.next > tuner.nuclear(tuner.noise);
        let lowered = (hidden || !for_rank) && tuner.lower(l.values.len(), AT_ONCE);
        if lowered {
            self.l = tuner.shrink(l);
            (self.run, self.estimate, self.subspace) = (0.0, None, refit.subspace.clone());
        }
        lowered
    }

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
        let (now, before) = (&self.l.factors, &self.previous.factors);
        let x = if momentum > 0.0 {
            now.combined(1.0 + momentum as f32, before, -momentum as f32)
        } else {
            now.clone()
        };
        let norm =
            (1.0 + momentum) * self.l.nuclear_norm() - momentum * self.previous.nuclear_norm();
        let z = self.advance(&x, rule)?;
        let threshold = rule.prox_step() * nuclear;
        let rank = z.ritz.rank(threshold);
        self.previous = std::mem::replace(&mut self.l, z.shrunk(rank, threshold));

        let square = (z.sums[2] - rank as f64 * threshold.powi(2)).max(0.0);
        self.remainder =
            Remainder { next: z.ritz.values.get(rank).copied().unwrap_or(f64::INFINITY), square };

        // Y = Z − X, so its norm within the subspace takes no pass of its own.
        let mut y = z.coordinates;
        let along = product32(x.left.transpose(), convert(self.subspace.basis()).as_ref());
        matmul(&mut y, Accum::Add, &x.right, along, -1.0, Par::Seq);
        let gram = convert(product32(y.transpose(), y.as_ref()).as_ref());
        let estimate =
            Certificate::new(z.sums, norm, eigen_roots(gram.as_ref(), None)?[0], nuclear);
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
