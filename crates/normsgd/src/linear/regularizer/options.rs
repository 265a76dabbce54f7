//! The settings that shape the penalty.

use serde::{Deserialize, Serialize};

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
