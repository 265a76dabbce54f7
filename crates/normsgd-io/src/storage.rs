//! The arrays of a matrix that is being read, in the form that the solver is fastest with.

use normsgd::linear::Values;
use normsgd::{Real, buffer, simd};

/// Below this many values, starting threads costs more than a pass over them.
pub(crate) const THREADED_FROM: usize = 1 << 19;

/// A search looks at this many values with no branch.
const PIECE: usize = 2048;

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

/// What to tell [`reserve`] of an input whose share `done` is read, when `held` bytes of a `limit`
/// are in use. Room is then never made far past the limit.
pub(crate) fn done_within(done: f64, held: usize, limit: usize) -> f64 {
    let full = (held as f64 / limit as f64).min(1.0);
    if done > 0.0 || full > 0.5 { done.max(full) } else { 0.0 }
}

/// Removes the first `count` items, and gives back the room of a large array.
pub(crate) fn remove_first<T>(items: &mut Vec<T>, count: usize) {
    items.drain(..count);
    items.shrink_to(1 << 18);
}

/// Replaces each row of `cells` with the values that `rewrite` gives it: as many as it returns, of
/// at `most` so many. Fresh memory would cost more time than this does.
#[inline(always)]
pub(crate) fn rewrite_rows(
    cells: &mut Vec<f64>,
    width: usize,
    most: usize,
    mut rewrite: impl FnMut(&[f64], &mut [f64]) -> usize,
) {
    let (mut read, mut written, mut values) = (0, 0, vec![0.0; most]);
    while read < cells.len() {
        let len = rewrite(&cells[read..read + width], &mut values);
        read += width;
        if written + len > read {
            let room = len + cells.len() / 8;
            cells.splice(read..read, std::iter::repeat_n(0.0, room));
            read += room;
        }
        cells[written..written + len].copy_from_slice(&values[..len]);
        written += len;
    }
    cells.truncate(written);
}

/// The position of the first value that is NaN or infinite.
pub(crate) fn first_gap<T: Real>(values: &[T]) -> Option<usize> {
    let has_gap = |values: &[T]| {
        simd::vectorized(
            #[inline(always)]
            || values.iter().fold(false, |found, value| found | !value.is_finite()),
        )
    };
    let start = PIECE * values.chunks(PIECE).position(has_gap)?;
    (start..values.len()).find(|&k| !values[k].is_finite())
}

/// The values in single precision, if that is exact.
pub(crate) fn narrowest(mut values: Vec<f64>) -> Values<'static> {
    if !values.chunks(PIECE).all(simd::fits_f32) {
        values.shrink_to_fit();
        return values.into();
    }
    let mut narrow = Floats::default();
    narrow.extend(&values, 1.0);
    narrow.into()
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
            Self::Single(all) if values.chunks(PIECE).all(simd::fits_f32) => {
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

    pub fn len(&self) -> usize {
        match self {
            Self::Single(values) => values.len(),
            Self::Double(values) => values.len(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.len() * if matches!(self, Self::Single(_)) { 4 } else { 8 }
    }

    pub fn view(&self) -> Values<'_> {
        match self {
            Self::Single(values) => values[..].into(),
            Self::Double(values) => values[..].into(),
        }
    }

    pub fn remove_first(&mut self, count: usize) {
        match self {
            Self::Single(values) => remove_first(values, count),
            Self::Double(values) => remove_first(values, count),
        }
    }

    /// Spreads sparse rows out into dense ones, in place. The values come in `runs`, each with its
    /// first column and its length.
    pub fn spread(
        &mut self,
        starts: &[usize],
        columns: usize,
        runs: impl DoubleEndedIterator<Item = (u32, usize)>,
    ) {
        match self {
            Self::Single(values) => spread(values, starts, columns, runs),
            Self::Double(values) => spread(values, starts, columns, runs),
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
    runs: impl DoubleEndedIterator<Item = (u32, usize)>,
) {
    let (mut row, mut from) = (starts.len() - 1, values.len());
    let mut end = row * columns;
    if end == from {
        return;
    }
    reserve(values, end - from, 1.0);
    values.resize(end, T::zeroed());
    // Values only move up, so going backwards overwrites none that is still needed.
    for (column, len) in runs.rev() {
        from -= len;
        while starts[row] > from {
            row -= 1;
        }
        let to = row * columns + column as usize;
        match len {
            1 => values[to] = values[from],
            _ => values.copy_within(from..from + len, to),
        }
        if to + len < end {
            values[to + len..end].fill(T::zeroed());
        }
        end = to;
    }
    values[..end].fill(T::zeroed());
}
