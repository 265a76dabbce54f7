//! What a keeper of parts must provide.

use super::request::{Answer, Request, Transform};
use crate::Result;
use std::{ops::Range, sync::Arc};

/// The size and whereabouts of partitioned data.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Layout {
    /// The number of parts.
    pub partitions: usize,
    /// How many of them to run a stochastic method on side by side, before z is averaged: 1 for a
    /// stream, and all of them for a cluster.
    pub at_once: usize,
    /// Rows in all.
    pub rows: usize,
    /// Columns of each part.
    pub columns: usize,
    /// Stored values in all.
    pub stored: usize,
    /// Whether the values are in single precision.
    pub single: bool,
    /// Bytes that the solver may use for Hessians, if they are limited.
    pub memory: Option<usize>,
    /// What a request to all parts costs in seconds, beyond the arithmetic. It must not be measured,
    /// since it steers the solver and so decides the result's last bits.
    pub round_seconds: f64,
}

/// Rows in parts. Stochastic methods do best if each part is a fair sample of the rows. Parts that
/// are [numbered](crate::linear::Data::numbered) get the folds that the rows would get in memory.
pub trait Partitions: Send + Sync {
    /// Its size.
    fn layout(&self) -> Layout;

    /// [`Request::answer`] for each of these parts that has rows, merged in an order that never varies.
    fn ask(&self, request: &Request, partitions: Range<usize>) -> Result<Answer>;

    /// The same parts, rows, targets and weights, after [`Transform::apply`].
    fn transform(&self, transform: &Transform) -> Result<Arc<dyn Partitions>>;
}
