//! The paper's experiment: any of the three methods on (L, S), from a few frames a step.

use super::Settings;
use super::certificate::Certificate;
use super::decomposition::{Parts, Solved};
use super::factors::{Factors, Svd, convert};
use super::tiles::{Data, Tile, add, observed};
use super::tuning::Penalties;
use crate::driver::{Driver, Iterate, Plan};
use crate::method::Rule;
use crate::penalty::soft_threshold;
use crate::simd::add_scaled;
use crate::subspace::Subspace;
use crate::trace::merit;
use crate::{
    Measures, Method, Monitor, Progress, Result, Rng, Schedule, Status, Structure, parallel,
};
use faer::Mat;
use std::ops::ControlFlow;

const DEFAULT_EPOCHS: u64 = 10;
const DEFAULT_PROX_STEP: f64 = 2.0;
/// The Lipschitz constant of the gradient of ½‖L + S − M‖².
const LIPSCHITZ: f64 = 2.0;
/// The prox of the nuclear norm is computed to this share of its threshold,
const PROX_TOL: f64 = 0.05;
/// or for this many passes.
const PROX_PASSES: usize = 8;
/// An entry of z this many times the data's size has diverged.
const HUGE: f32 = 1e10;

struct Sampled<'a> {
    data: Data<'a>,
    penalties: Penalties,
    subspace: Subspace,
    l: Svd,
    /// Where L started.
    anchor: Factors,
    /// z for L and for S, tile after tile.
    z: [Vec<f32>; 2],
    /// S is z for S, moved towards 0 by this much.
    cut: f32,
    diverged: bool,
    sparse_shares: Vec<f64>,
}

pub fn plan(method: Method, frames: usize, settings: &Settings) -> Plan {
    let batch = settings.batch.min(frames);
    let steps_per_epoch = frames.div_ceil(batch) as f64;
    // A sampled frame's gradient counts `steps_per_epoch` times, and so does its curvature.
    let first = settings.step.unwrap_or(1.0 / (LIPSCHITZ * steps_per_epoch));
    let (delay, power) = if method == Method::Rda { (1.0, 0.5) } else { (10.0, 0.75) };
    Plan {
        method,
        schedule: (settings.schedule).unwrap_or(Schedule::starting_at(
            first,
            delay * steps_per_epoch,
            power,
        )),
        prox_step: settings.prox_step.unwrap_or(DEFAULT_PROX_STEP),
        samples: frames,
        batch,
        sampling: settings.sampling,
        seed: settings.seed,
        tol: None,
        trace_every: settings.trace_every,
    }
}

pub fn solve(
    data: Data,
    start: Svd,
    penalties: Penalties,
    method: Method,
    settings: &Settings,
    monitor: &dyn Monitor,
) -> Result<Solved> {
    let mut driver = Driver::new(plan(method, data.matrix.rows(), settings))?;
    let len = data.matrix.rows() * data.matrix.columns().next_multiple_of(data.tile_width());
    let mut point = Sampled {
        data,
        penalties,
        subspace: Subspace::around(convert(start.factors.left.as_ref()).as_ref()),
        anchor: start.factors.clone(),
        l: start,
        z: [vec![0.0; len], vec![0.0; len]],
        cut: 0.0,
        diverged: false,
        sparse_shares: Vec::new(),
    };
    // Every method starts at the same x, which for Norm-SGD is the prox of z.
    let lambda = if method == Method::NormSgd { driver.plan().prox_step } else { 0.0 };
    let z = point.l.grown(lambda * penalties.nuclear).factors;
    update(&data, &mut point.z, |tile, [z_l, _]| {
        tile.expand(&z);
        z_l.copy_from_slice(&tile.values);
        []
    });

    let epoch = driver.steps_per_epoch();
    let (limit, tol) =
        (epoch.saturating_mul(settings.epochs.unwrap_or(DEFAULT_EPOCHS)), settings.tol);
    let mut status = Status::EpochLimit;
    while status == Status::EpochLimit && driver.steps() < limit {
        status = driver.run(&mut point, driver.steps() + epoch, |_, step| {
            monitor.progress(Progress { stage: "separating", done: step as f64 / limit as f64 });
            if monitor.interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if status == Status::EpochLimit && point.certify(tol, tol)?.gap() <= tol {
            status = Status::Converged;
        }
    }
    let certificate = point.certify(tol, f64::INFINITY)?;
    let sparse_share = point.totals(None).sparse_share;
    let (steps, epochs, records) = (driver.steps(), driver.epochs(), driver.finish(&mut point)?);
    let Sampled { l, sparse_shares, .. } = point;
    let parts = Parts { l, threshold: penalties.l1, shrinkage: penalties.l1, sparse_share };
    Ok(Solved { parts, status, certificate, steps, epochs, records, sparse_shares })
}

/// Runs `work` on every tile with its two parts of z, and adds up what it returns.
fn update<const N: usize>(
    data: &Data,
    z: &mut [Vec<f32>; 2],
    work: impl Fn(&mut Tile, [&mut [f32]; 2]) -> [f64; N] + Sync,
) -> [f64; N] {
    let (rows, width) = (data.matrix.rows(), data.tile_width());
    let lengths = data.parts().map(|part| rows * part.len().next_multiple_of(width));
    let [z_l, z_s] = z.each_mut().map(|z| parallel::pieces(z, lengths.clone()));
    let sums = parallel::map(data.parts().zip(z_l).zip(z_s), |((part, z_l), z_s)| {
        let mut tiles = z_l.chunks_mut(rows * width).zip(z_s.chunks_mut(rows * width));
        data.each_tile(part, |tile| work(tile, tiles.next().expect("z has every tile").into()))
    });
    sums.into_iter().fold([0.0; N], add)
}

/// The entries of `z` that belong to `tile`.
fn part_of<'a>(z: &'a [f32], tile: &Tile) -> &'a [f32] {
    &z[tile.columns.start / tile.stride * tile.values.len()..][..tile.values.len()]
}

/// The prox of `threshold` times the nuclear norm, at the matrix whose tiles `fill` writes.
fn prox(
    data: &Data,
    subspace: &mut Subspace,
    threshold: f64,
    fill: impl Fn(&mut Tile) -> [f64; 0] + Sync,
) -> Result<Svd> {
    let mut passes = 1..PROX_PASSES;
    loop {
        let z = data.project(subspace, &fill)?;
        let rank = z.ritz.rank(threshold);
        subspace.advance(&z.ritz, rank);
        if z.ritz.settled(threshold, PROX_TOL * threshold) || passes.next().is_none() {
            return Ok(z.shrunk(rank, threshold));
        }
    }
}

/// Measures that are sums over the entries.
struct Totals {
    objective: f64,
    sparse_share: f64,
    /// The square of S's part of the natural residual.
    sparse_residual: f64,
    normal_map: f64,
}

impl Sampled<'_> {
    fn certify(&self, tol: f64, give_up: f64) -> Result<Certificate> {
        let best_s =
            Certificate::of(&self.data, self.penalties, &self.l, &self.subspace, tol, give_up)?;
        Ok(Certificate { objective: self.totals(None).objective, ..best_s })
    }

    /// Writes the first part of `entry(l, s, gradient, z for L, z for S)`, and sums the second.
    fn map<const N: usize>(
        &self,
        tile: &mut Tile,
        entry: impl Fn(f32, f32, f32, f32, f32) -> (f32, [f32; N]),
    ) -> [f64; N] {
        let [z_l, z_s] = self.z.each_ref().map(|z| part_of(z, tile));
        let mut sums = [0.0; N];
        tile.expand(&self.l.factors);
        tile.each_row(&self.data, |i, values, data| {
            let mut row_sums = [0.0; N];
            for (at, (l, m)) in (i * data.len()..).zip(values.iter_mut().zip(data)) {
                let s = soft_threshold(z_s[at], self.cut);
                let (value, terms) = entry(*l, s, observed(*l + s - m), z_l[at], z_s[at]);
                *l = value;
                (0..N).for_each(|k| row_sums[k] += terms[k]);
            }
            sums = add(sums, row_sums.map(f64::from));
        });
        sums
    }

    fn totals(&self, prox_step: Option<f64>) -> Totals {
        let (l1, inverse) = (self.penalties.l1 as f32, prox_step.map_or(0.0, f64::recip) as f32);
        let [loss, count, sparse_residual, normal_map] = self.data.sum(|tile| {
            self.map(tile, |l, s, g, z_l, z_s| {
                let normal = (g + (z_l - l) * inverse).powi(2) + (g + (z_s - s) * inverse).powi(2);
                let (loss, residual) = (0.5 * g * g + l1 * s.abs(), s - soft_threshold(s - g, l1));
                (l, [loss, f32::from(s != 0.0), residual * residual, normal])
            })
        });
        Totals {
            objective: loss + self.penalties.nuclear * self.l.nuclear_norm(),
            sparse_share: count / (self.data.matrix.rows() * self.data.matrix.columns()) as f64,
            sparse_residual,
            normal_map: normal_map.sqrt(),
        }
    }
}

impl Iterate for Sampled<'_> {
    fn step(&mut self, batch: &[u32], _rng: &mut Rng, rule: impl Rule) -> Result<()> {
        if self.diverged {
            return Ok(());
        }
        let (data, cut, rows) = (self.data, self.cut, self.data.matrix.rows());
        let mut weights = vec![0.0; rows];
        batch.iter().for_each(|&i| weights[i as usize] += rows as f32 / batch.len() as f32);
        // RDA draws z towards 0, which would lose the start. It is drawn towards the start instead.
        let pull = 1.0 - rule.advance(1.0f32, 1.0, 0.0);
        let [runaway] = update(&data, &mut self.z, |tile, [z_l, z_s]| {
            let mut runaway = false;
            tile.expand(&self.l.factors);
            tile.each_row(
                &data,
                #[inline(always)]
                |i, l, m| {
                    let (start, weight, rule, cut, mut huge) =
                        (i * l.len(), weights[i], rule, cut, false);
                    let z = z_l[start..].iter_mut().zip(&mut z_s[start..]);
                    for ((z_l, z_s), (&l, &m)) in z.zip(l.iter().zip(m)) {
                        let s = soft_threshold(*z_s, cut);
                        let g = weight * observed(l + s - m);
                        (*z_l, *z_s) = (rule.advance(*z_l, l, g), rule.advance(*z_s, s, g));
                        huge |= z_l.abs() > HUGE;
                    }
                    runaway |= huge;
                },
            );
            if pull != 0.0 {
                tile.expand(&self.anchor);
                add_scaled(z_l, pull, &tile.values);
            }
            [runaway.into()]
        });
        self.diverged = runaway > 0.0;
        if self.diverged {
            self.cut = f32::INFINITY;
            return Ok(());
        }
        self.cut = (rule.prox_step() * self.penalties.l1) as f32;
        // The batch's frames are the directions in which z has just moved most.
        let moved = Mat::from_fn(rows, batch.len(), |i, j| f64::from(i == batch[j] as usize));
        self.subspace.extend(moved.as_ref(), self.subspace.basis().ncols() + batch.len());
        self.l =
            prox(&data, &mut self.subspace, rule.prox_step() * self.penalties.nuclear, |tile| {
                let z = part_of(&self.z[0], tile);
                tile.values.copy_from_slice(z);
                []
            })?;
        Ok(())
    }

    fn structure(&self) -> Structure {
        Structure::count(self.l.values.len())
    }

    fn measure(&mut self, prox_step: Option<f64>) -> Result<Measures> {
        let Totals { objective, sparse_share, sparse_residual, normal_map } =
            self.totals(prox_step);
        self.sparse_shares.push(sparse_share);
        let next = prox(&self.data, &mut self.subspace.clone(), self.penalties.nuclear, |tile| {
            self.map(tile, |l, _, g, _, _| (l - g, []))
        })?;
        Ok(Measures {
            objective: Some(objective),
            residual: Some(self.l.factors.distance(&next.factors).hypot(sparse_residual.sqrt())),
            normal_map: prox_step.map(|_| normal_map),
            merit: prox_step.map(|lambda| merit(objective, normal_map, lambda, LIPSCHITZ)),
        })
    }

    fn is_finite(&self) -> bool {
        !self.diverged
    }
}
