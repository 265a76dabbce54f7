//! Cuts parameters into pieces of work, which depend on their shapes alone.

use super::entries::Entries;
use super::tensor::{Output, Slices, Tensor};
use pyo3::prelude::*;

/// About how many entries make one piece of work.
const PIECE: usize = 1 << 17;
/// Runs shorter than this are too short for vector instructions.
const SHORT_RUN: usize = 64;

/// The slices of a piece: `factors[i]` and `weights[i]` hold for every i-th run of `run` entries.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub run: usize,
    pub factors: &'a [f32],
    pub weights: &'a [f32],
    /// The slice of the piece's first run.
    pub first: usize,
}

/// The unit of parallel work. `count` and `log` are those of its [`Tensor`].
pub struct Piece<'a> {
    pub tensor: usize,
    pub entries: Entries<'a>,
    pub count: f64,
    pub log: (f32, f32),
    pub slices: Option<Layout<'a>>,
}

/// A tensor's factors and weights. Short runs are written out, as `repeats` runs of one entry.
pub struct Expanded {
    pub repeats: usize,
    run: usize,
    factors: Vec<f32>,
    weights: Vec<f32>,
}

impl Expanded {
    pub fn new(slices: &Slices) -> PyResult<Self> {
        let repeats = if slices.run < SHORT_RUN { slices.run } else { 1 };
        let expand = |values: &[f32]| {
            values.iter().flat_map(|&value| std::iter::repeat_n(value, repeats)).collect()
        };
        Ok(Self {
            repeats,
            run: slices.run / repeats,
            factors: expand(slices.factors.as_slice()?),
            weights: expand(slices.weights.as_slice()?),
        })
    }
}

/// Appends the pieces of a tensor. Each holds whole runs, or whole rows of single entries.
pub fn cut<'a>(
    index: usize,
    tensor: &'a mut Tensor,
    expanded: Option<&'a Expanded>,
    pieces: &mut Vec<Piece<'a>>,
) -> PyResult<()> {
    fn optional<'a>(array: &'a mut Option<Output>) -> PyResult<&'a mut [f32]> {
        Ok(array.as_mut().map(|array| array.as_slice_mut()).transpose()?.unwrap_or_default())
    }
    let (m, v, count) = &mut tensor.moments;
    let mut all = Entries {
        x: tensor.x.as_slice_mut()?,
        grad: tensor.grad.as_slice()?,
        z: tensor.z.as_slice_mut()?,
        m: optional(m)?,
        v: optional(v)?,
    };
    let len = all.z.len();
    let fits = |other: usize| other == len;
    let moments = [all.m.len(), all.v.len()];
    if !(fits(all.x.len()) && fits(all.grad.len()) && moments.iter().all(|&n| n == 0 || fits(n))) {
        let message = "the optimizer's state does not have the shape of its parameter";
        return Err(pyo3::exceptions::PyValueError::new_err(message));
    }
    let count = optional(count)?.first().map_or(0.0, |&count| f64::from(count));
    let unit = expanded.map_or(1, |s| if s.run == 1 { s.factors.len() } else { s.run });
    let mut done = 0;
    while let Some(entries) = all.take(PIECE.next_multiple_of(unit)) {
        let slices = expanded.map(|Expanded { run, factors, weights, .. }| Layout {
            run: *run,
            factors,
            weights,
            first: done / run % factors.len(),
        });
        done += entries.z.len();
        pieces.push(Piece { tensor: index, entries, count, log: tensor.log, slices });
    }
    Ok(())
}
