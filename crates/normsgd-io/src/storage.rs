//! The arrays of a matrix that is being read, in the form that the solver is fastest with.

use normsgd::linear::Values;
use normsgd::{buffer, simd};

/// Whether a matrix with this many stored values is better dense: it is then no larger in `f64`.
pub(crate) fn suits_dense(rows: usize, columns: usize, stored: usize) -> bool {
    rows.saturating_mul(columns).saturating_mul(2) <= 3 * stored
}

/// Makes room for `more` items, and for the rest of an input of which the share `done` is read.
///
/// Room that is never written costs nothing, whereas moving a large array does.
pub(crate) fn reserve<T: bytemuck::Pod>(items: &mut Vec<T>, more: usize, done: f64) {
    let needed = items.len() + more;
    if needed > items.capacity() {
        let growth = if done > 0.0 { 1.25 / done } else { 2.0 };
        // An early estimate is rough, so it is trusted only for a small part of the way.
        let growth = if growth > 64.0 { (growth / 32.0).min(64.0) } else { growth };
        let mut larger = buffer::zeros((needed as f64 * growth) as usize);
        larger.clear();
        larger.extend_from_slice(items);
        *items = larger;
    }
}

/// Whether single precision holds every value exactly.
pub(crate) fn fits_f32(values: &[f64]) -> bool {
    let fits = |values: &[f64]| {
        simd::vectorized(
            #[inline(always)]
            || values.iter().fold(true, |all, &value| all & (f64::from(value as f32) == value)),
        )
    };
    values.chunks(1024).all(fits)
}

/// A growing array of values. It stays in single precision for as long as that is exact.
pub(crate) enum Floats {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

impl Default for Floats {
    fn default() -> Self {
        Self::Single(Vec::new())
    }
}

impl Floats {
    /// Appends values from an input of which the share `done` is read.
    pub fn extend(&mut self, values: &[f64], done: f64) {
        match self {
            Self::Single(all) if fits_f32(values) => {
                reserve(all, values.len(), done);
                all.extend(values.iter().map(|&value| value as f32));
            }
            Self::Single(narrow) => {
                let mut all = Vec::new();
                reserve(&mut all, narrow.len() + values.len(), done);
                all.extend(narrow.iter().map(|&value| f64::from(value)));
                all.extend_from_slice(values);
                *self = Self::Double(all);
            }
            Self::Double(all) => {
                reserve(all, values.len(), done);
                all.extend_from_slice(values);
            }
        }
    }

    /// Spreads sparse rows out into dense ones, in place. `column(k)` is where value k belongs,
    /// and rises along each row.
    pub fn spread(&mut self, starts: &[usize], columns: usize, column: impl Fn(usize) -> usize) {
        match self {
            Self::Single(values) => spread(values, starts, columns, column),
            Self::Double(values) => spread(values, starts, columns, column),
        }
    }
}

impl From<Floats> for Values<'static> {
    fn from(floats: Floats) -> Self {
        match floats {
            Floats::Single(values) => values.into(),
            Floats::Double(values) => values.into(),
        }
    }
}

fn spread<T: bytemuck::Pod>(
    values: &mut Vec<T>,
    starts: &[usize],
    columns: usize,
    column: impl Fn(usize) -> usize,
) {
    let len = (starts.len() - 1) * columns;
    reserve(values, len - values.len(), 1.0);
    values.resize(len, T::zeroed());
    // Values only move up, so going backwards overwrites none that is still needed.
    for (row, bounds) in starts.windows(2).enumerate().rev() {
        let (stored, first) = (bounds[0]..bounds[1], row * columns);
        if stored.len() < columns {
            let mut end = first + columns;
            for k in stored.rev() {
                let at = first + column(k);
                values[at] = values[k];
                values[at + 1..end].fill(T::zeroed());
                end = at;
            }
            values[first..end].fill(T::zeroed());
        } else if stored.start < first {
            values.copy_within(stored, first);
        }
    }
}
