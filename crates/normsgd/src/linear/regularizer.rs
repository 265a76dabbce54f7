//! The penalty of a linear model, at alpha = 1.
//!
//! With r the L1 ratio, vⱼ a column's penalty weight and sⱼ its scale, column j alone adds
//! vⱼ (r sⱼ|wⱼ| + (1 − r)/2 sⱼ²wⱼ²). In a group only the share τ of its first term stays, and the
//! group adds r (1 − τ) √(Σ vⱼ²) ‖s ∘ w‖₂. Intercepts count as one more column, with v = 0.

use crate::error::{Result, ensure};
use crate::penalty::soft_threshold;
use crate::{buffer, parallel, real::norm};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Which columns to penalise as if their standard deviation were 1. Weights keep their own units.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Standardize {
    /// All the columns of dense data if validation chooses alpha from its own grid, or else none.
    #[default]
    Auto,
    /// All columns, or none.
    All(bool),
    /// A choice per column.
    Each(Vec<bool>),
}

impl Standardize {
    /// Whether it asks for any standardising.
    pub fn is_on(&self) -> bool {
        matches!(self, Self::All(true) | Self::Each(_))
    }
}

/// The settings that shape the penalty.
#[derive(Clone, Copy)]
pub(crate) struct PenaltyOptions<'a> {
    pub l1_ratio: f64,
    pub groups: Option<&'a [usize]>,
    pub group_l1: f64,
    pub weights: Option<&'a [f64]>,
    pub positive: bool,
    pub bounds: Option<&'a (Vec<f64>, Vec<f64>)>,
    pub standardize: &'a Standardize,
    /// Whether the outputs are several targets, whose weights for a column form a group.
    pub shares_support: bool,
    /// What the ridge term is divided by.
    pub target_spread: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Group {
    pub columns: Vec<u32>,
    /// (1 − τ) √(Σ vⱼ²), summed over all classes.
    weight: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Regularizer {
    pub columns: usize,
    pub outputs: usize,
    pub l1_ratio: f64,
    /// The factor on the ridge term.
    ridge: f64,
    /// The bounds of a column that has none of its own.
    pub common_bounds: [f64; 2],
    pub groups: Vec<Group>,
    group_l1: f64,
    // Each of these is empty if it would hold only its default.
    weights: Vec<f64>,
    scales: Vec<f64>,
    grouped: Vec<bool>,
    bounds: Vec<[f64; 2]>,
}

/// No bounds. JSON, in which a penalty may be sent, has no infinity.
const UNBOUNDED: [f64; 2] = [f64::MIN, f64::MAX];

/// One column's own terms: l1 |w| + l2/2 w², for w within the bounds.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub l1: f64,
    pub l2: f64,
    pub lower: f64,
    pub upper: f64,
}

impl Terms {
    #[inline]
    pub fn bounded(self, w: f64) -> f64 {
        if w < self.lower {
            self.lower
        } else if w > self.upper {
            self.upper
        } else {
            w
        }
    }

    /// The minimiser of curvature/2 x² − linear x + these terms.
    #[inline]
    pub fn minimiser(self, linear: f64, curvature: f64) -> f64 {
        let excess = soft_threshold(linear, self.l1);
        self.bounded(if excess == 0.0 { 0.0 } else { excess / (curvature + self.l2) })
    }

    /// The interval around `w` on which the terms are smooth, unless `w` is at a corner.
    pub fn smooth_piece(self, w: f64) -> Option<[f64; 2]> {
        let piece = match w > 0.0 {
            _ if self.l1 == 0.0 => [self.lower, self.upper],
            true => [self.lower.max(0.0), self.upper],
            false => [self.lower, self.upper.min(0.0)],
        };
        (piece[0] < w && w < piece[1]).then_some(piece)
    }

    /// Whether `w` is at a bound that holds it against this gradient.
    pub fn blocks(self, w: f64, gradient: f64) -> bool {
        (w <= self.lower && gradient > 0.0) || (w >= self.upper && gradient < 0.0)
    }
}

/// An entry of a group's problem, in the variables s ∘ x: q/2 x² − a x, beside ν times the length.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    place: usize,
    /// 1/s
    unit: f64,
    a: f64,
    q: f64,
}

/// A group's minimiser, aρ/(qρ + ν), where ρ is its own length: each place with its value.
pub(crate) struct Minimiser<'a> {
    members: std::slice::Iter<'a, Member>,
    nu: f64,
    rho: f64,
}

impl Iterator for Minimiser<'_> {
    type Item = (usize, f64);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (&Member { place, unit, a, q }, nu, rho) = (self.members.next()?, self.nu, self.rho);
        Some((place, if a == 0.0 || rho == 0.0 { 0.0 } else { unit * a * rho / (q * rho + nu) }))
    }
}

fn length_of_minimiser(members: &[Member], nu: f64) -> f64 {
    let (squares, bent) =
        members.iter().fold((0.0, 0.0), |(squares, bent), Member { a, q, .. }| {
            (squares + a * a, bent + a * a * q)
        });
    if squares <= nu * nu || nu == 0.0 {
        return f64::from(nu == 0.0);
    }
    // Newton's method on 1/‖a/(qρ + ν)‖ = 1 rises to the root. This is its first step, from 0.
    let mut rho = (f64::sqrt(squares) - nu) * squares / bent;
    for _ in 0..60 {
        let (mut squares, mut slope) = (0.0, 0.0);
        for &Member { a, q, .. } in members {
            let share = 1.0 / (q * rho + nu);
            squares += (a * share).powi(2);
            slope += (a * share).powi(2) * q * share;
        }
        let step = squares * (squares.sqrt() - 1.0) / slope;
        rho += step.max(0.0);
        if step <= 1e-7 * rho {
            break;
        }
    }
    rho
}

impl Regularizer {
    /// The penalty on `columns` columns, of which column j is the options' column `original(j)`
    /// and has this `variance`.
    pub fn new(
        options: PenaltyOptions,
        (columns, outputs): (usize, usize),
        original: impl Fn(usize) -> usize,
        variance: impl Fn(usize) -> f64,
    ) -> Result<Self> {
        let PenaltyOptions { l1_ratio, positive, group_l1, standardize, .. } = options;
        let weights = options.weights.iter().flat_map(|all| (0..columns).map(|j| all[original(j)]));
        let scale = |j: usize| match standardize {
            Standardize::Each(flags) if !flags[original(j)] => 1.0,
            _ => Some(variance(j).sqrt()).filter(|&deviation| deviation > 0.0).unwrap_or(1.0),
        };
        let scales =
            if standardize.is_on() { (0..columns).map(scale).collect() } else { Vec::new() };
        let weights = weights.collect();
        let common_bounds @ [floor, ceiling] = if positive { [0.0, f64::MAX] } else { UNBOUNDED };
        let bounds = options.bounds.iter().flat_map(|(lower, upper)| {
            (0..columns).map(&original).map(move |j| [lower[j].max(floor), upper[j].min(ceiling)])
        });
        let mut penalty = Self {
            columns,
            outputs,
            l1_ratio,
            ridge: (1.0 - l1_ratio) / options.target_spread,
            common_bounds,
            bounds: bounds.collect(),
            group_l1,
            weights,
            scales,
            groups: Vec::new(),
            grouped: Vec::new(),
        };
        let mut members = BTreeMap::<usize, Vec<u32>>::new();
        let label = |j: usize| options.groups.map_or(j, |all| all[original(j)]);
        let labels =
            (0..if options.groups.is_some() || options.shares_support { columns } else { 0 })
                .map(label);
        // Several targets count once in a group's size, as in glmnet and scikit-learn.
        let breadth = if options.shares_support { 1.0 } else { (outputs as f64).sqrt() };
        for (j, label) in labels.enumerate() {
            if !penalty.is_free(j) && group_l1 < 1.0 && l1_ratio > 0.0 {
                members.entry(label).or_default().push(j as u32);
            }
        }
        let groups =
            members.into_values().filter(|columns| columns.len() * outputs > 1).map(|columns| {
                let size = norm(columns.iter().map(|&j| penalty.weight(j as usize))) * breadth;
                Group { columns, weight: (1.0 - group_l1) * size }
            });
        penalty.set_groups(groups.collect());
        for j in (0..penalty.bounds.len()).filter(|&j| penalty.is_grouped(j)) {
            ensure!(
                penalty.bounds(j).iter().all(|&bound| bound == 0.0 || bound.abs() == f64::MAX),
                "a weight in a group, or one of several targets, can only be bounded by 0"
            );
        }
        Ok(penalty)
    }

    fn set_groups(&mut self, groups: Vec<Group>) {
        self.grouped = vec![false; if groups.is_empty() { 0 } else { self.columns }];
        groups
            .iter()
            .flat_map(|group| &group.columns)
            .for_each(|&j| self.grouped[j as usize] = true);
        self.groups = groups;
    }

    /// The penalty on these columns, in rising order, when the others are 0.
    pub fn restrict(&self, columns: &[u32]) -> Self {
        let pick = |values: &[f64]| {
            columns.iter().filter_map(|&j| values.get(j as usize).copied()).collect()
        };
        let mut places = vec![None; self.grouped.len()];
        columns
            .iter()
            .zip(0..)
            .take(places.len())
            .for_each(|(&j, place)| places[j as usize] = Some(place));
        let is_met = |group: &&Group| group.columns.iter().any(|&j| places[j as usize].is_some());
        let groups = self.groups.iter().filter(is_met).map(|group| {
            let places = group.columns.iter().filter_map(|&j| places[j as usize]);
            Group { columns: places.collect(), ..*group }
        });
        let (weights, scales) = (pick(&self.weights), pick(&self.scales));
        let mut penalty = Self {
            columns: columns.len(),
            bounds: columns.iter().filter_map(|&j| self.bounds.get(j as usize).copied()).collect(),
            weights,
            scales,
            groups: Vec::new(),
            grouped: Vec::new(),
            ..*self
        };
        penalty.set_groups(groups.collect());
        penalty
    }

    #[inline]
    fn weight(&self, j: usize) -> f64 {
        if j < self.columns { self.weights.get(j).copied().unwrap_or(1.0) } else { 0.0 }
    }

    #[inline]
    pub fn scale(&self, j: usize) -> f64 {
        self.scales.get(j).copied().unwrap_or(1.0)
    }

    /// A gradient's entry in column j, for the variable sⱼwⱼ.
    #[inline]
    pub fn unscaled(&self, j: usize, gradient: f64) -> f64 {
        self.scales.get(j).map_or(gradient, |scale| gradient / scale)
    }

    #[inline]
    pub fn is_free(&self, j: usize) -> bool {
        self.weight(j) == 0.0
    }

    /// The columns that may have a weight at any alpha: those that are free, or bounded away from 0.
    pub fn always_used(&self) -> impl Iterator<Item = usize> {
        (0..self.weights.len().max(self.bounds.len()))
            .filter(|&j| self.is_free(j) || self.least(j) != 0.0)
    }

    #[inline]
    pub fn is_grouped(&self, j: usize) -> bool {
        self.grouped.get(j) == Some(&true)
    }

    /// The least and the greatest weight that column j may have.
    #[inline]
    pub fn bounds(&self, j: usize) -> [f64; 2] {
        if j < self.columns {
            self.bounds.get(j).copied().unwrap_or(self.common_bounds)
        } else {
            UNBOUNDED
        }
    }

    /// Whether some columns have bounds of their own.
    pub fn has_bounds(&self) -> bool {
        !self.bounds.is_empty()
    }

    /// Whether column j is penalised, and may take any weight.
    pub fn is_plain(&self, j: usize) -> bool {
        !self.is_free(j) && self.bounds(j) == UNBOUNDED
    }

    /// The weight nearest 0 that column j may have.
    pub fn least(&self, j: usize) -> f64 {
        self.terms(0.0, j).bounded(0.0)
    }

    /// `w`, within the bounds.
    pub fn bounded(&self, mut w: Vec<f64>) -> Vec<f64> {
        if self.has_bounds() || self.common_bounds != UNBOUNDED {
            self.all_entries(w.len()).for_each(|(i, j)| w[i] = self.terms(0.0, j).bounded(w[i]));
        }
        w
    }

    /// Holds each penalised weight where an infinite alpha would.
    pub fn pin(&mut self) {
        let pinned = |j| if self.is_free(j) { self.bounds(j) } else { [self.least(j); 2] };
        self.bounds = (0..self.columns).map(pinned).collect();
    }

    /// Column j's terms when the L1 and the ridge parts have these strengths.
    #[inline]
    fn terms_of(&self, j: usize, l1: f64, l2: f64) -> Terms {
        let (weight, scale) = (self.weight(j), self.scale(j));
        let share = if self.is_grouped(j) { self.group_l1 } else { 1.0 };
        let [lower, upper] = self.bounds(j);
        Terms { l1: l1 * share * weight * scale, l2: l2 * weight * scale * scale, lower, upper }
    }

    #[inline]
    pub fn terms(&self, alpha: f64, j: usize) -> Terms {
        self.terms_of(j, alpha * self.l1_ratio, alpha * self.ridge)
    }

    /// The factor on a group's norm.
    pub fn strength(&self, alpha: f64, group: &Group) -> f64 {
        alpha * self.l1_ratio * group.weight
    }

    /// The places in `w` of a group's weights, each with its column.
    pub fn entries<'a>(
        &self,
        group: &'a Group,
    ) -> impl Iterator<Item = (usize, usize)> + Clone + use<'a> {
        let outputs = self.outputs;
        (0..group.columns.len() * outputs).map(
            #[inline(always)]
            move |m| {
                let (member, k) = if outputs == 1 { (m, 0) } else { (m / outputs, m % outputs) };
                (group.columns[member] as usize * outputs + k, group.columns[member] as usize)
            },
        )
    }

    /// The places in a `w` of length `len`, each with its column.
    pub fn all_entries(&self, len: usize) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
        let outputs = self.outputs;
        (0..len).map(move |i| (i, if outputs == 1 { i } else { i / outputs }))
    }

    /// ‖s ∘ w‖₂ over a group.
    pub fn length(&self, group: &Group, w: &[f64]) -> f64 {
        norm(self.entries(group).map(|(i, j)| self.scale(j) * w[i]))
    }

    /// The gradient of alpha × the penalty in the entries of `w` that are not 0, and 0 in the others.
    pub fn gradient(&self, alpha: f64, w: &[f64]) -> Vec<f64> {
        let own = |(i, j): (usize, usize)| {
            let Terms { l1, l2, .. } = self.terms(alpha, j);
            if w[i] == 0.0 { 0.0 } else { l1.copysign(w[i]) + l2 * w[i] }
        };
        let mut gradient: Vec<f64> = self.all_entries(w.len()).map(own).collect();
        for group in &self.groups {
            let factor = self.strength(alpha, group) / self.length(group, w).max(f64::MIN_POSITIVE);
            let used = self.entries(group).filter(|&(i, _)| w[i] != 0.0);
            used.for_each(|(i, j)| gradient[i] += factor * self.scale(j).powi(2) * w[i]);
        }
        gradient
    }

    /// alpha × the penalty at `w`.
    pub fn value(&self, alpha: f64, w: &[f64]) -> f64 {
        self.change(alpha, &vec![0.0; w.len()], w)
    }

    /// The value at `to` less that at `from`, term by term so that a small change keeps its digits.
    pub fn change(&self, alpha: f64, from: &[f64], to: &[f64]) -> f64 {
        let squares = |i: usize| (to[i] - from[i]) * (to[i] + from[i]);
        let own = self.all_entries(to.len()).filter(|&(i, _)| to[i] != from[i]).map(|(i, j)| {
            let Terms { l1, l2, .. } = self.terms(alpha, j);
            l1 * (to[i].abs() - from[i].abs()) + 0.5 * l2 * squares(i)
        });
        let groups = self.groups.iter().map(|group| {
            let rise: f64 =
                self.entries(group).map(|(i, j)| self.scale(j).powi(2) * squares(i)).sum();
            if rise == 0.0 {
                0.0
            } else {
                self.strength(alpha, group) * rise
                    / (self.length(group, to) + self.length(group, from))
            }
        });
        own.chain(groups).sum()
    }

    /// Writes the minimiser of Σ (curvature/2 x² − linear x) + alpha × the penalty, where
    /// `quadratic(place, column)` gives the linear coefficient and the curvature.
    pub fn minimise(
        &self,
        alpha: f64,
        quadratic: impl Fn(usize, usize) -> (f64, f64),
        x: &mut [f64],
    ) {
        for (i, j) in self.all_entries(x.len()).filter(|&(_, j)| !self.is_grouped(j)) {
            let (linear, curvature) = quadratic(i, j);
            x[i] = self.terms(alpha, j).minimiser(linear, curvature);
        }
        let mut scratch = Vec::new();
        for group in &self.groups {
            self.minimise_group(alpha, group, &quadratic, &mut scratch)
                .for_each(|(i, value)| x[i] = value);
        }
    }

    /// [`Self::minimise`] for one group, in any diagonal metric.
    #[inline(always)]
    pub fn minimise_group<'a>(
        &self,
        alpha: f64,
        group: &Group,
        quadratic: impl Fn(usize, usize) -> (f64, f64),
        scratch: &'a mut Vec<Member>,
    ) -> Minimiser<'a> {
        scratch.clear();
        for (place, j) in self.entries(group) {
            let ((linear, curvature), terms) = (quadratic(place, j), self.terms(alpha, j));
            let unit = self.unscaled(j, 1.0);
            let (a, q) = (
                terms.bounded(soft_threshold(linear, terms.l1)) * unit,
                (curvature + terms.l2) * unit * unit,
            );
            scratch.push(Member { place, unit, a, q });
        }
        let nu = self.strength(alpha, group);
        Minimiser { rho: length_of_minimiser(scratch, nu), nu, members: scratch.iter() }
    }

    /// Each column's dual score: the alpha × r below which this gradient would move it, or its group, off 0.
    /// That is infinite for a free column.
    pub fn dual_scores(&self, gradient: impl Fn(usize, usize) -> f64 + Sync) -> Vec<f64> {
        let pull = |i: usize, j: usize| {
            let (g, [lower, upper]) = (gradient(i, j), self.bounds(j));
            if (g > 0.0 && lower >= 0.0) || (g < 0.0 && upper <= 0.0) { 0.0 } else { g.abs() }
        };
        let mut dual_scores = buffer::zeros(self.columns);
        const PIECE: usize = 1 << 13;
        parallel::map(dual_scores.chunks_mut(PIECE).enumerate(), |(piece, dual_scores)| {
            let (first, plain) = (piece * PIECE, self.weights.is_empty() && self.scales.is_empty());
            for (j, score) in (first..).zip(dual_scores).filter(|&(j, _)| !self.is_grouped(j)) {
                let largest = match self.outputs {
                    1 => pull(j, j),
                    outputs => {
                        (0..outputs).fold(0.0, |largest, k| pull(j * outputs + k, j).max(largest))
                    }
                };
                *score = match plain {
                    true => largest,
                    false if self.is_free(j) => f64::INFINITY,
                    false => largest / (self.weight(j) * self.scale(j)),
                };
            }
        });
        let of_group = |group: &Group| {
            // Newton's method on ‖(pull − t τ v)₊‖ = t × weight rises to the root.
            let mut t = 0.0;
            for _ in 0..60 {
                let (mut squares, mut slope) = (0.0, 0.0);
                for (i, j) in self.entries(group) {
                    let l1 = self.group_l1 * self.weight(j);
                    let excess = (self.unscaled(j, pull(i, j)) - t * l1).max(0.0);
                    (squares, slope) = (squares + excess * excess, slope + excess * l1);
                }
                let length = f64::sqrt(squares);
                let step = if length > 0.0 {
                    (length - t * group.weight) / (slope / length + group.weight)
                } else {
                    0.0
                };
                t += step;
                if step <= 1e-9 * t || self.group_l1 == 0.0 {
                    break;
                }
            }
            t
        };
        let pieces = parallel::map(self.groups.chunks(PIECE / 8), |groups| {
            groups.iter().map(of_group).collect::<Vec<_>>()
        });
        for (group, t) in self.groups.iter().zip(pieces.concat()) {
            group.columns.iter().for_each(|&j| dual_scores[j as usize] = t);
        }
        dual_scores
    }
}
