//! Which terms each column and each group has.

use super::options::{PenaltyOptions, Standardize};
use crate::error::{Result, ensure};
use crate::penalty::Terms;
use crate::real::norm;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Group {
    pub columns: Vec<u32>,
    /// (1 − τ) √(Σ vⱼ²), summed over all classes.
    pub(super) weight: f64,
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
    pub(super) group_l1: f64,
    // Each of these is empty if it would hold only its default.
    weights: Vec<f64>,
    scales: Vec<f64>,
    grouped: Vec<bool>,
    bounds: Vec<[f64; 2]>,
}

/// No bounds. JSON, in which a penalty may be sent, has no infinity.
const UNBOUNDED: [f64; 2] = [f64::MIN, f64::MAX];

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
    pub(super) fn weight(&self, j: usize) -> f64 {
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

    /// Whether every column has a weight and a scale of 1.
    pub fn is_uniform(&self) -> bool {
        self.weights.is_empty() && self.scales.is_empty()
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
}
